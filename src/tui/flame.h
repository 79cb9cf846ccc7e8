// A flame graph that hangs from the top of the screen, laid out in whole columns.
//
// A box under half a column wide appears only when its caller is widened.
#pragma once

#include "tui/scope.h"

struct flame_box {
	/// NULL for the root, which stands for every sample.
	const struct frame *frame;
	struct sum sum;
	/// A hash of the functions from the root down to here, which outlasts a new layout.
	uint64_t id;
	uint32_t parent;
	int depth, x, width;
};

/// A zeroed one is empty.
struct flame_view {
	/// The leaves are at the top.
	bool inverted;
	/// The box_name() of each box below the root, down to the one that has the whole width.
	VECTOR(uint64_t) focus;
	/// By depth, and then from the left. So those of the focus come first.
	VECTOR(struct flame_box) boxes;
	int width;
	/// Of the samples that have a frame that the search finds.
	uint64_t found_period;

	uint32_t cursor;
	uint64_t cursor_id;
	int top_depth;
};

/// Makes the boxes. The focus is widened until it has samples.
MUST_USE struct stint_error *flame_lay_out(struct flame_view *flame, const struct scope *scope, const char *search,
					   int width);
void flame_release(struct flame_view *flame);

bool search_finds_frame(const char *word, const struct frame *frame);

/// Tells a frame's box from its neighbours, as TREE_BY_NAME does.
uint64_t box_name(const struct frame *frame);
