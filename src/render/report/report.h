// `report --stdio`: tables of rows, with their call chains.
#pragma once

#include "base/workers.h"
#include "profile/source_text.h"
#include "render/report/graph.h"
#include "stream/census.h"

/// From left to right; 0 leaves a column to fit its contents.
struct column_widths {
	uint16_t items[MOST_COLUMNS];
};

struct report_style {
	/// What is shown, from left to right.
	struct columns columns;
	struct column_widths widths;
	/// Stands between cells in place of spaces. May be NULL.
	const char *separator;
	struct cell_style cells;
	struct graph_options graph;
	bool colour;
	/// Overhead is headed Self even where Children is not beside it.
	bool says_self;
	/// No comment lines.
	bool quiet;
	/// Nest the rows by their keys, leaving out what is under `least_percent`.
	bool hierarchy;
	double least_percent;
	/// The rows are weighted by the cost of memory accesses.
	bool by_weight;
	/// The name of the field that they are weighted by instead, or NULL.
	const char *weight_field;
	/// The user's words for the times that were picked, or NULL.
	const char *times;
	/// Likewise for the socket.
	const char *socket;
};

MUST_USE struct stint_error *write_report(struct rows *rows, const struct recording *recording,
					  const struct census *census, const struct report_style *style,
					  struct workers *workers, int fd);
