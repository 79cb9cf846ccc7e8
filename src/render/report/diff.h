// `diff`: a comparison as perf's table, or as JSON or Markdown.
#pragma once

#include "profile/compare/changes.h"

struct diff_style {
	struct change_method method;
	/// One for each profile.
	char *const *paths;
	/// The profile by which rows are put in order.
	unsigned order;
	/// Stands between cells in place of spaces. May be NULL.
	const char *separator;
	/// Keys that are not shown.
	struct columns hidden;
	/// Rows that are smaller in every profile are left out.
	double least_percent;
	/// What --fail-above found, and why, for the two forms below. They are NULL without it, and the reason may be
	/// empty.
	const char *verdict, *reason;
	bool json, markdown;
	bool periods, formulas, baseline_only, marks, list_files, quiet, colour;
};

cell_namer text_compared_cell;

MUST_USE struct stint_error *write_diff(const struct comparison *comparison, const struct diff_style *style, int fd);
