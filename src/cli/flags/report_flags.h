// The flags of `report`, and the work that they ask for.
#pragma once

#include "cli/flags/input_flags.h"
#include "cli/terminal.h"
#include "profile/collect/collect.h"
#include "render/report/report.h"

struct graph_flags {
	struct graph_options options;
	bool has_threshold, has_order;
	enum chain_order order;
	enum tree_key key;
};

/// For a struct graph_flags.
flag_parser parse_graph;

struct report_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	const char *sort, *fields, *separator;
	/// Unless NULL, stands for comm,dso,symbol.
	const char *default_keys;
	enum choice browser, children, group, skips_empty, branches;
	struct annotator annotator;
	struct listing_style listing;
	struct graph_flags graph;
	bool inverted, show_samples, show_period, show_modes, hierarchy, relative, memory, raw_fields, stats, dump;
	bool by_latency;
	/// Negative if it was not given.
	double least_percent;
	uint64_t time_slot_ns;
	/// How many waits to list in place of the table, or 0.
	unsigned longest;
	struct caller_patterns callers;
	struct column_widths widths;
	const char *name_part, *socket;
	uint64_t least_samples;
	unsigned leading_member;
	bool thread_counts, raw_counts, tasks, mappings;
};

/// Before and after flags_parse().
void report_flags_begin(struct report_flags *flags);
MUST_USE struct stint_error *report_flags_check(const struct report_flags *flags);
void report_flags_release(struct report_flags *flags);

/// Checks the flags, and prints or browses what they ask for.
MUST_USE struct stint_error *report_as_flagged(struct report_flags *flags);

struct report_plan {
	struct collect_options collect;
	struct rows_request rows;
	struct report_style style;
	struct field_keys fields;
	/// It has the columns of latency only in case they tell something.
	bool offers_latency;
};

/// Settles what the flags leave to the recording, and completes their filter. PLAN must not move, and must be released
/// even after an error.
MUST_USE struct stint_error *report_plan_make(struct report_flags *flags, const struct recording *recording,
					      struct report_plan *plan);
/// Settles what the flags leave to the samples.
void report_plan_settle(struct report_plan *plan, const struct profile *profile, const struct census *census);
void report_plan_release(struct report_plan *plan);

/// Adds what the browser needs to a plan, which the result points into.
struct browser_options report_browser_options(struct report_flags *flags, const struct recording *recording,
					      struct report_plan *plan);
