// One worker's part in `script`: the text of a run of a window's entries.
#pragma once

#include "base/pages.h"
#include "render/script/chain_text.h"
#include "render/script/drafts.h"
#include "render/script/script.h"
#include "stream/trace.h"
#include "stream/walk_chains.h"

/// How an event's samples are printed.
struct event_form {
	/// Of enum script_field.
	uint64_t fields;
	bool chain, terse;
	/// Of enum source_detail.
	unsigned source;
	/// Its name as it stands in a line.
	struct text label;
};

/// What all workers share, and none changes.
struct script_plan {
	const struct script_options *options;
	VECTOR(struct event_form) forms;
	uint64_t time_origin;
	bool any_symbols;
};

/// The start of a thread's lines, up to the fraction of the time, and what decides it.
struct line_opening {
	struct opening_key {
		const char *comm;
		uint64_t second;
		int32_t pid, tid, cpu, machine_pid, vcpu;
		uint32_t event;
		/// The record's type and misc.
		uint64_t kind;
	} key;
	struct text text;
	/// What follows the time in its last sample, up to the event's name, and that sample's period.
	struct text middle;
	uint64_t period;
};

enum {
	OPENING_SLOTS = 512
};

/// Take it from cache_alloc(), and set the plan.
struct script_worker {
	/// For samples' own addresses.
	struct span_cache spans;
	struct chain_texts chains;
	struct file_texts files;
	struct line_opening openings[OPENING_SLOTS];
	const struct script_plan *plan;
	/// That of the slice in hand.
	struct walker *walker;
	/// Unless NULL, the slice is a draft.
	struct blanks *blanks;
};

MUST_USE struct stint_error *text_script_lines(struct text *out, struct script_worker *worker, struct slice slice);

/// The start of a line about a record, up to the end of the time.
void text_line_opening(struct text *out, struct script_worker *worker, const struct observation *seen);

/// The first time other than 0 that the window's lines have, or UINT64_MAX.
uint64_t first_printed_time(const struct script_plan *plan, const struct window *window);

void script_worker_free(struct script_worker *worker);
