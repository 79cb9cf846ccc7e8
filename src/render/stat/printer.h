// What the lines of counts have in common, in each format. Private to this folder.
#pragma once

#include "count/metrics/plan.h"
#include "render/stat/stat.h"

enum {
	CGROUP_WIDTH = 16
};

struct stat_printer {
	const struct sheet *sheet;
	const struct stat_style *style;
	enum stat_stamp stamp;
	struct text *out;
	/// Holds a name while it is put together.
	struct text scratch;
	int unit_width;
};

struct stat_printer printer_for(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
				struct text *out);
void stat_printer_release(struct stat_printer *printer);
void print_json_key(struct text *out, const char *key);
void print_json_text(struct text *out, const char *key, const char *value);

/// As in perf, it may hold the separator, as the terms of an event do.
void print_csv_field(const struct stat_printer *printer, const char *field);

/// For a name that others chose, which must not move the columns that follow.
void print_csv_name(const struct stat_printer *printer, const char *name);

/// Starts a line with its time and place.
void print_line_start(struct stat_printer *printer, const struct count_row *row);

void print_line_end(const struct stat_printer *printer);
void print_place_heading(const struct stat_printer *printer);

/// With only_ratios: a column for each ratio or metric, and a line for each place.
void print_column_heading(struct stat_printer *printer);
void print_column_lines(struct stat_printer *printer);

static inline int ratio_decimals(const struct ratio *ratio)
{
	return ratio->style == RATIO_THREE_DECIMALS ? 3 : 2;
}

/// As in perf, a metric without a unit has one more.
static inline int metric_decimals(const struct planned_metric *planned)
{
	return *planned->metric.unit ? 1 : 2;
}
