#include "analysis/c2c/memory_nodes.h"

#include "perfdata/features.h"

enum {
	WORD_BITS = 64
};

struct stint_error *memory_nodes_read(const struct recording *recording, struct memory_nodes *nodes)
{
	TRY(topology_nodes_of_recording(recording, &nodes->cpus));
	struct cursor body = feature_body(recording, FEATURE_NUMA_TOPOLOGY);
	uint32_t count = cursor_u32(&body), first = cursor_u32(&body);
	nodes->is_uniform = count == 1 && first == 0;
	body = feature_body(recording, FEATURE_MEM_TOPOLOGY);
	uint64_t version = cursor_u64(&body);
	nodes->block_bytes = cursor_u64(&body);
	for (uint64_t left = version == 1 && nodes->block_bytes ? cursor_u64(&body) : 0; left; left--) {
		int node = (int)(cursor_u64(&body) & INT32_MAX);
		// The number of blocks comes twice.
		cursor_u64(&body);
		uint64_t blocks = cursor_u64(&body);
		struct cursor bitmap =
			cursor_part(&body, (blocks / WORD_BITS + !!(blocks % WORD_BITS)) * sizeof(uint64_t));
		if (body.overrun)
			break;
		TRY_ALLOC(VECTOR_PUSH(&nodes->blocks, (struct node_blocks){ node, bitmap }));
	}
	return NULL;
}

int memory_node_of(const struct memory_nodes *nodes, uint64_t physical_address)
{
	FOR_EACH(blocks, &nodes->blocks) {
		uint64_t block = physical_address / nodes->block_bytes;
		struct cursor bitmap = blocks->bitmap;
		cursor_take(&bitmap, block / WORD_BITS, sizeof(uint64_t));
		if (cursor_u64(&bitmap) & BIT(block % WORD_BITS))
			return blocks->node;
	}
	return nodes->is_uniform ? 0 : NO_NODE;
}

void memory_nodes_release(struct memory_nodes *nodes)
{
	VECTOR_RELEASE(&nodes->cpus);
	VECTOR_RELEASE(&nodes->blocks);
}
