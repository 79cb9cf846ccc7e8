// A profile as tables of rows: one table for each event or group, one row for each distinct value of the keys.
#pragma once

#include "base/percent.h"
#include "base/workers.h"
#include "profile/filter.h"
#include "profile/keys/columns.h"

enum chain_order {
	/// From the root towards the leaf.
	CALLER_FIRST,
	CALLEE_FIRST,
};

/// What tells the frames of a tree apart.
enum tree_key {
	TREE_BY_FUNCTION,
	TREE_BY_LINE,
	TREE_BY_ADDRESS,
	/// As by function, but what has no name is known by its file.
	TREE_BY_NAME,
};

/// Which events share a table.
enum grouping {
	GROUPING_NONE,
	/// The members of a group share their leader's.
	GROUPING_RECORDED,
	GROUPING_ALL,
};

struct rows_request {
	/// The measures and keys by which rows are put in order. The keys among them tell rows apart.
	struct columns order;
	/// Also add each sample, once, to the rows of its callers.
	bool children;
	enum grouping grouping;
	/// Shares are of the samples that the filter shows, not of all.
	bool relative;
	/// Files are told apart by their paths, not by their names alone.
	bool by_path;
	const struct filter *filter;
	/// Rows under this percentage are dropped, and those with fewer samples of their own.
	double least_percent;
	uint64_t least_samples;
	/// Unless NULL, so are those whose function's name lacks this. It takes `symbol_key`.
	const char *name_part;
	/// The event of each table by which its rows are put in order first, if it has so many.
	unsigned leading_member;

	/// Rows of at least `least_chain_percent` keep their chains, from which trees are made.
	bool chains;
	enum chain_order chain_order;
	enum tree_key tree_key;
	double least_chain_percent;

	/// Unless NULL, they share the work.
	struct workers *workers;
};

/// A pile's call chain, from one position on in the request's order.
struct chain_part {
	uint32_t pile, start;
};

struct row {
	struct subject subject;
	/// One for each event of its table.
	struct measures *measures;
	struct chain_part *chains;
	uint32_t chain_count;
	/// Of its longest chain.
	uint32_t depth;
	uint32_t table;
};

struct row_table {
	uint32_t first_event, event_count;
	/// The event whose chains the rows have and by which they are judged: the first that has samples.
	uint32_t main_member;
	struct row *rows;
	size_t row_count;
	/// Of the chains that the kernel walked and that are cut.
	uint64_t cut_period;
};

/// A zeroed one is empty.
struct rows {
	const struct profile *profile;
	const struct rows_request *request;
	/// Only those with samples.
	VECTOR(struct row_table) tables;
	/// For each event, the whole that its shares are of.
	struct sum *totals;
	/// Likewise of latency, or NULL if no column needs that. It counts in fractions of a period, so that sums do
	/// not depend on how samples fell into piles.
	uint64_t *latency_totals, latency_unit;
	VECTOR(struct row) all;
	/// What the rows point into.
	struct measures *measures;
	struct arena arena;
};

/// ROWS must be released even after an error.
MUST_USE struct stint_error *rows_build(const struct profile *profile, const struct recording *recording,
					const struct rows_request *request, struct rows *rows);
void rows_release(struct rows *rows);

/// The columns that a table shows: all but the fields that none of its events has. NESTED rows keep at least one key.
struct columns columns_of_table(const struct columns *columns, const struct recording *recording,
				const struct row_table *table, bool nested);

/// Rows in order point all over memory. This fetches what one will need when a walk from ROW towards END reaches it.
/// The compiler drops a call to a function that only prefetches, unless that is inline.
ALWAYS_INLINE void row_look_ahead(const struct row *row, const struct row *end)
{
	enum {
		AHEAD = 12
	};
	if (end - row > AHEAD) {
		__builtin_prefetch(row[AHEAD].measures);
		__builtin_prefetch(row[AHEAD].subject.frame);
		__builtin_prefetch(&row[AHEAD].subject.frame->symbol);
		__builtin_prefetch(row[AHEAD / 2].subject.frame->symbol);
	}
}

/// The rows must have latency.
static inline uint64_t pile_latency(const struct rows *rows, const struct pile *pile)
{
	uint64_t running = key_trait(&parallelism_key, &rows->profile->contexts.items[pile->key.context].key).number;
	return pile->sum.period * (rows->latency_unit / MAX(running, 1));
}

/// What a measure of an event is a share of.
static inline uint64_t measure_whole(const struct rows *rows, const struct column *measure, size_t event)
{
	return needs_parallelism(measure) ? rows->latency_totals[event] : rows->totals[event].period;
}

/// The period that a row's tree adds up to, and that limits are applied to.
static inline uint64_t row_period(const struct rows *rows, const struct row *row)
{
	const struct measures *measures = &row->measures[rows->tables.items[row->table].main_member];
	return rows->request->children ? measures->children : measures->self.period;
}

static inline uint64_t table_period(const struct rows *rows, const struct row_table *table)
{
	return rows->totals[table->first_event + table->main_member].period;
}

static inline double row_percent(const struct rows *rows, const struct row *row)
{
	return percent_of(row_period(rows, row), table_period(rows, &rows->tables.items[row->table]));
}
