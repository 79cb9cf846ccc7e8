// The memory that records are read into. Records stay where they were read until their block is released, and blocks
// are then used again, so that memory follows what the reader's caller holds and not the size of the file.
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
	BLOCK_SIZE = 256 << 10
};

struct block {
	/// Rises with each block that a lane moves to.
	uint32_t serial;
	/// It is still being filled.
	bool open;
	uint8_t bytes[] __attribute__((aligned(64)));
};

struct blocks {
	VECTOR(struct block *) held, spare;
	uint32_t next_serial;
};

/// A stream of bytes that passes through blocks. Those from `at` to `end` have arrived but are not consumed.
struct lane {
	struct block *block;
	uint8_t *at, *end;
};

static inline size_t lane_ready(const struct lane *lane)
{
	return lane->block ? (size_t)(lane->end - lane->at) : 0;
}

/// An open block for lane_move(), or NULL if there is no memory.
struct block *blocks_take(struct blocks *blocks);

/// Goes on in BLOCK, with the bytes that are ready at OFFSET.
void lane_move(struct lane *lane, struct blocks *blocks, struct block *block, size_t offset);

/// Makes room after `end`, if need be by moving the bytes that are ready, at most one record's, to a new block.
MUST_USE struct stint_error *lane_make_room(struct lane *lane, struct blocks *blocks, size_t *room);

/// Releases the blocks whose serial is less than this one.
void blocks_release_before(struct blocks *blocks, uint32_t serial);
void blocks_release(struct blocks *blocks);
