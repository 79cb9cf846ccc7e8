// A row's call chains, in the styles of `report -g`.
#pragma once

#include "base/text.h"
#include "profile/rows/tree.h"

enum graph_style {
	GRAPH_NONE,
	/// A tree with shares of the table's whole.
	GRAPH_TREE,
	/// A tree with shares of each parent.
	GRAPH_FRACTAL,
	/// Each chain by itself, a frame a line.
	GRAPH_FLAT,
	/// Each chain on one line.
	GRAPH_FOLDED,
};

struct graph_options {
	enum graph_style style;
	double least_percent;
	/// The most branches of a node, or chains of a row, that are shown. 0 for all.
	unsigned most_entries;
	enum graph_value {
		GRAPH_PERCENT,
		GRAPH_PERIOD,
		GRAPH_SAMPLES,
	} value;
	/// The row's own function opens its line, so a tree with one root does not repeat it.
	bool skip_first_frame;
	bool colour;
};

/// TREE is working memory.
MUST_USE struct stint_error *text_graph(struct text *out, const struct rows *rows, const struct row *row,
					const struct graph_options *options, struct tree *tree);
