// The NUMA node of each CPU and each physical address on a recording's machine.
#pragma once

#include "count/topology.h"
#include "perfdata/sample.h"

enum {
	NO_NODE = -1
};

struct node_blocks {
	int node;
	/// A bit for each block of physical memory.
	struct cursor bitmap;
};

/// A zeroed one knows nothing. It points into the recording.
struct memory_nodes {
	struct topology cpus;
	uint64_t block_bytes;
	VECTOR(struct node_blocks) blocks;
	/// The machine has no other than node 0.
	bool is_uniform;
};

MUST_USE struct stint_error *memory_nodes_read(const struct recording *recording, struct memory_nodes *nodes);

/// NO_NODE if the recording does not say.
int memory_node_of(const struct memory_nodes *nodes, uint64_t physical_address);

void memory_nodes_release(struct memory_nodes *nodes);
