// The call tree of one row. It is made by sorting the row's chains into ever smaller groups, and a group under the
// threshold is not looked into, so the cost follows what is shown.
#pragma once

#include "profile/rows/rows.h"

/// A run of frames that its chains share, up to where one of them ends or they part.
struct tree_node {
	/// Of the chains that pass through it, and of those that end with it.
	struct sum total, self;
	/// One of those chains, from the node's first frame on.
	struct chain_part chain;
	uint32_t length, parent;
	/// Those that reach the threshold, the heaviest first.
	uint32_t first_child, child_count;
	/// Private: its chains, until it has been looked into.
	uint32_t first_part, part_count;
};

struct tree_threshold {
	double percent;
	/// Of what a node's parent passes on, rather than of the table's whole.
	bool of_parent;
};

static inline uint64_t tree_least_period(uint64_t whole, double percent)
{
	return (uint64_t)((long double)whole * (percent / 100));
}

/// One may be used again for another row of the same struct rows. A zeroed one is ready.
struct tree {
	const struct rows *rows;
	/// The first is the root, which has no frames.
	VECTOR(struct tree_node) nodes;
	VECTOR(struct chain_part) parts, sorted;
	VECTOR(uint32_t) group_of_part;
	SET(struct tree_group) groups;
};

MUST_USE struct stint_error *tree_build(struct tree *tree, const struct rows *rows, const struct row *row,
					struct tree_threshold threshold);
void tree_release(struct tree *tree);

/// The node's frame at INDEX, in the rows' order.
const struct frame *tree_frame(const struct tree *tree, const struct tree_node *node, size_t index);
