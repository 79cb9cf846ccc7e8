// Metrics and their groups, as `list` prints them.
#pragma once

#include "count/metrics/metric.h"
#include "render/event_list.h"

enum metric_listing {
	LIST_METRICS,
	LIST_GROUPS,
	/// Each group, with the metrics in it.
	LIST_GROUPED_METRICS,
};

/// Whether a pattern asks for the name of a metric or of a group.
typedef bool name_filter(const char *name, const void *context);

struct metric_list_style {
	enum metric_listing listing;
	enum list_format format;
	bool with_formulas;
	/// NULL for all.
	name_filter *filter;
	const void *context;
};

/// In JSON these are items of an array, each after a comma unless OUT ends with the bracket. Gives how many it shows.
size_t render_metric_list(const struct metric_table *table, const struct metric_list_style *style, struct text *out);
