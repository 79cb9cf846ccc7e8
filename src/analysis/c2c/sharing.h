// Accesses to memory, summed by cache line.
//
// Samples that are alike in all that a table can ask about make one touch. At the end, the touches of the lines that
// were contended are sorted by line, offset and what the user coalesces by, so a line, and each of its rows, is a run
// of them.
#pragma once

#include "analysis/analysis.h"
#include "analysis/c2c/memory_nodes.h"
#include "analysis/c2c/outcomes.h"
#include "base/percent.h"

/// Which memory it is, whatever the address at which a process sees it.
struct cache_line_key {
	/// The kernel's memory has 0, a process's its pid, and a shared mapping a number above every pid.
	uint64_t owner;
	/// The address, or the offset in what is shared.
	uint64_t start;
};

struct touch {
	struct {
		struct cache_line_key line;
		uint64_t ip, physical_line;
		struct binary *binary;
		/// Only contended loads and stores have one.
		const struct call_stack *stack;
		int32_t pid, tid, cpu;
		uint32_t outcomes;
		/// In the line.
		uint64_t offset;
	} key;
	uint64_t samples, cycles;
	uint64_t code_offset;
	const char *comm;
};

struct touch_run {
	struct touch *items;
	size_t count;
};

struct cache_line {
	struct cache_line_key key;
	/// As the first process that contended for it saw it. The binary is NULL unless it is a file's variable.
	struct place place;
	/// These two are set by sharing_conclude().
	struct touch_run touches;
	struct outcome_counts counts;
};

enum coalesce_field {
	COALESCE_PID,
	COALESCE_TID,
	COALESCE_CODE,
	COALESCE_FILE,
	COALESCE_FIELDS
};

#define COALESCE_WORDS ((const char *const[]){ "pid", "tid", "iaddr", "dso" })

/// What a line's rows are told apart by, after their offset.
struct coalescing {
	enum coalesce_field fields[COALESCE_FIELDS];
	size_t count;
};

/// What counts as contention.
struct contention_kind {
	const char *word, *title;
	uint32_t outcomes;
	/// Two lines over the column of shares, and the plural in a sentence.
	const char *above_share, *share_title, *noun;
};

struct shared_object {
	struct {
		uint64_t device, inode;
		const char *path;
	} key;
};

/// The mapping that was made at a moment.
struct shared_mapping {
	moment_t key;
	uint64_t owner, file_offset;
};

/// The report's state. Zero it, and set the flags.
struct sharing {
	const struct contention_kind *contention;
	struct coalescing coalescing;
	unsigned node_detail;
	bool only_totals, shows_all, hides_source, hides_callers, full_symbols, doubles_lines;

	uint64_t line_bytes;
	struct outcome_counts totals;
	SET(struct touch) touches;
	/// Those that were contended, or with `shows_all` every one. In the end, the most contended come first.
	SET(struct cache_line) lines;
	SET(struct shared_object) objects;
	SET(struct shared_mapping) mappings;
	struct memory_nodes nodes;
};

MUST_USE struct stint_error *sharing_take(void *state, struct analysis_run *run, const struct occurrence *occurrence);
MUST_USE struct stint_error *sharing_take_mapping(void *state, struct analysis_run *run,
						  const struct observation *seen);
/// After it, neither `touches` nor `lines` can be searched.
void sharing_conclude(struct sharing *sharing);
void sharing_release(void *state);

bool coalesces_by(const struct sharing *sharing, enum coalesce_field field);

/// Takes the touches of one row from the start of REST.
struct touch_run sharing_next_row(const struct sharing *sharing, struct touch_run *rest);

/// Of the kind that the user asked for.
static inline uint64_t contended_loads(const struct sharing *sharing, const struct outcome_counts *counts)
{
	return outcome_sum(counts, sharing->contention->outcomes);
}

/// The most contended first. Of two that are equal in one kind of HITM, the other kind decides.
static inline int compare_contention(const struct sharing *sharing, const struct outcome_counts *a,
				     const struct outcome_counts *b)
{
	uint32_t kin = sharing->contention->outcomes & PEER_OUTCOMES ?: HITM_OUTCOMES;
	return COMPARE(contended_loads(sharing, b), contended_loads(sharing, a))
		       ?: COMPARE(outcome_sum(b, kin), outcome_sum(a, kin));
}

/// Its function, or else its address; and its FILE:LINE, or nothing. Neither is made fit for a terminal.
void text_touch_function(struct text *out, const struct touch *touch);
void text_touch_source(struct text *out, const struct touch *touch);

/// The variable at an offset of a line, as NAME+0xOFFSET, or nothing.
void text_variable(struct text *out, const struct cache_line *line, uint64_t offset);

// The parts of the report, in order. COUNT is how many of the lines are shown.
MUST_USE struct stint_error *show_verdicts(const struct sharing *sharing, size_t count, struct analysis_run *run);
void show_totals(const struct sharing *sharing, struct analysis_run *run);
MUST_USE struct stint_error *show_line_tables(const struct sharing *sharing, size_t count, struct analysis_run *run);
MUST_USE struct stint_error *show_callers(struct touch_run touches, struct table_sink *tables);

/// TITLE between two rules, with INDENT spaces before it.
void show_banner(struct table_sink *tables, int indent, const char *title);
