#include "perfdata/blocks.h"

struct block *blocks_take(struct blocks *blocks)
{
	// With this room, releasing cannot fail.
	if (!VECTOR_RESERVE(&blocks->held, 1) || !VECTOR_RESERVE(&blocks->spare, blocks->held.count + 1))
		return NULL;
	struct block *block = blocks->spare.count ? blocks->spare.items[--blocks->spare.count]
						  : aligned_alloc(_Alignof(struct block), sizeof(*block) + BLOCK_SIZE);
	if (block) {
		*block = (struct block){ .open = true };
		blocks->held.items[blocks->held.count++] = block;
	}
	return block;
}

void lane_move(struct lane *lane, struct blocks *blocks, struct block *block, size_t offset)
{
	size_t ready = lane_ready(lane);
	if (lane->block) {
		memcpy(block->bytes + offset, lane->at, ready);
		lane->block->open = false;
	}
	block->serial = blocks->next_serial++;
	*lane = (struct lane){ block, block->bytes + offset, block->bytes + offset + ready };
}

struct stint_error *lane_make_room(struct lane *lane, struct blocks *blocks, size_t *room)
{
	if (!lane->block || lane->end == lane->block->bytes + BLOCK_SIZE) {
		struct block *block = blocks_take(blocks);
		TRY_ALLOC(block);
		lane_move(lane, blocks, block, 0);
	}
	*room = lane->block->bytes + BLOCK_SIZE - lane->end;
	return NULL;
}

void blocks_release_before(struct blocks *blocks, uint32_t serial)
{
	size_t kept = 0;
	FOR_EACH(block, &blocks->held) {
		if ((*block)->open || (*block)->serial >= serial)
			blocks->held.items[kept++] = *block;
		else
			blocks->spare.items[blocks->spare.count++] = *block;
	}
	blocks->held.count = kept;
}

void blocks_release(struct blocks *blocks)
{
	FOR_EACH(block, &blocks->held)
		free(*block);
	FOR_EACH(block, &blocks->spare)
		free(*block);
	VECTOR_RELEASE(&blocks->held);
	VECTOR_RELEASE(&blocks->spare);
}
