// Turns switches and stacks into samples of `offcpu-time`, whichever means saw them.
//
// It takes the rounds after they are unwound, and follows each thread through them in the order of time. A long wait is
// written as it ends. Short ones are summed by thread and stack, and written at each tick and before the thread ends or
// changes its program or name. What is left of a thread's life is its running time. Every time comes from the kernel,
// so none depends on when the recorder gets to run.
#pragma once

#include "kernel/settings.h"
#include "perfdata/wait_spans.h"
#include "record/layouts.h"

struct ledger_rules {
	/// Of the samples that are written: their fields, and their event's id.
	uint64_t sample_type, id;
	/// Waits this long are not summed.
	uint64_t least_ns_apart;
	/// Notes tell of every wait, and SWITCH records mean nothing.
	bool is_traced;
	/// The kernel's counts follow a thread's returns.
	bool has_counts;
	/// SWITCH records go on to the file.
	bool keeps_switches;
	/// Threads that are born are watched too.
	bool follows_births;
	/// Nothing counts before the first exec.
	bool awaits_exec;
	/// Only some waits count, so the rest of a thread's time is not known to be running.
	bool is_partial;
	/// Those that count begin on one of these CPUs, unless this is NULL; and with a sample, if that is set.
	const struct cpu_list *cpus;
	bool needs_samples;
};

struct wait_totals {
	uint64_t blocked_ns, preempted_ns;
	/// The parts of the blocked time that have no stack, and one that ends in [truncated].
	uint64_t unsampled_ns, truncated_ns;
	/// The part whose waker's stack ends so.
	uint64_t cut_waker_ns;
	/// The part of the preempted time that no counts bore out.
	uint64_t estimated_ns;
	bool has_lost_switches;
	/// The earliest time that the latest round speaks of, or 0.
	uint64_t round_start;
};

/// A wait this long is not summed before its time is noted.
static inline uint64_t exact_wait_ns(uint64_t least_ns_apart)
{
	return MIN(least_ns_apart, EXACT_WAIT_NS);
}

struct wait_ledger;

/// LAYOUTS and the rules' CPUs must outlive it.
MUST_USE struct stint_error *wait_ledger_new(const struct event_layouts *layouts, const struct ledger_rules *rules,
					     struct wait_ledger **out);
void wait_ledger_free(struct wait_ledger *ledger);
DEFINE_OWNED(wait_ledger)

/// Replaces a round's records by those to be written, which last until the next call.
MUST_USE struct stint_error *wait_ledger_take_round(struct wait_ledger *ledger, const struct text **records);

const struct wait_totals *wait_ledger_totals(const struct wait_ledger *ledger);
