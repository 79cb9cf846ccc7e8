// --off-cpu: chooses a means of seeing waits, and drives it. All functions are for the draining thread.
//
//   bpf      a program on the scheduler times each wait and takes its stack
//   switch   SWITCH records time it, and a sample of context-switches has its stack
//   poll     SWITCH records time it, and its stack is read through /proc while it lasts
//
// Each leaves notes and copies of stacks in the backlog, and the ledger makes samples of those once they are unwound.
// The last two read the kernel's counts of each thread, for its time in a CPU's queue.
// The first two also poll, for the waits that were under way when we came or whose copy found no room.
#pragma once

#include "kernel/rings.h"
#include "record/backlog.h"
#include "record/instruments/waits/wait_ledger.h"
#include "record/plan.h"

struct wait_summary {
	/// WAITS_OFF if none were recorded.
	enum wait_means means;
	struct wait_totals totals;
};

struct waits;

/// Makes the planned events fit the means that it chooses. The arguments must outlive the result.
MUST_USE struct stint_error *waits_new(const struct record_options *options, struct target *target,
				       const struct plan *plan, struct event_list *events, struct waits **out);
void waits_free(struct waits *waits);
DEFINE_OWNED(waits)

/// Fills LAYOUTS for the rings, and then makes the listed events' attrs describe the file.
MUST_USE struct stint_error *waits_describe(struct waits *waits, struct written_event *listed, size_t count,
					    struct event_layouts *layouts);

/// Gives the waits their backlog. RINGS gets COUNT more rings that are to be drained into it.
void waits_connect(struct waits *waits, struct backlog *backlog, struct ring **rings, size_t *count);

/// These two come just before the tracker is enabled, and when the other events are.
MUST_USE struct stint_error *waits_watch(struct waits *waits);
MUST_USE struct stint_error *waits_start(struct waits *waits, bool on);

MUST_USE struct stint_error *waits_switch(struct waits *waits, bool on);

/// The next round that is finished will end all waits for the present file.
MUST_USE struct stint_error *waits_cut(struct waits *waits);

/// Looks at each record that is taken from a ring, and says whether it is to go on.
MUST_USE struct stint_error *waits_see(struct waits *waits, const uint8_t *record, bool *is_kept);

/// Follows each pass over the rings. The next pass is due after waits_patience_ns().
MUST_USE struct stint_error *waits_end_pass(struct waits *waits);
uint64_t waits_patience_ns(const struct waits *waits);

/// As wait_ledger_take_round().
MUST_USE struct stint_error *waits_take_round(struct waits *waits, const struct text **records);

/// When the earliest wait or running time of that round began, or 0.
uint64_t waits_round_start(const struct waits *waits);

/// Also notes whatever makes the waits less than whole. LOST is how many records the rings had no room for.
struct wait_summary waits_conclude(const struct waits *waits, uint64_t lost);
