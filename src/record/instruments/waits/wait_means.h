// Choosing the means by which waits are seen, and the attrs that each needs.
//
// With `switch`, the copies of stacks have rings of their own, so that an overflow there costs stacks and never times.
#pragma once

#include "kernel/bpf/wait_tracer.h"
#include "record/instruments/instrument.h"

/// Turns on what recording waits needs of every event, and fills in its defaults.
MUST_USE struct stint_error *plan_waits(struct record_options *options, struct instrument_needs *needs);

/// It is a dummy until a means is chosen.
MUST_USE struct stint_error *add_wait_event(struct event_list *events);

struct chosen_means {
	/// The caller sets this: the present on the kernel's monotonic clock.
	uint64_t start;
	enum wait_means means;
	/// Of samples that have a copy of the stack of a thread which is leaving the CPU.
	struct perf_event_attr copy_attr;
	bool has_kernel_frames;
	/// For BPF, loaded and attached. The caller frees it.
	struct wait_tracer *tracer;
};

/// Takes the means that the options ask for, or the best that works, and says which. It changes the planned attrs of
/// the event of waits and of the tracker to suit.
MUST_USE struct stint_error *choose_wait_means(const struct instrument_setting *setting, struct chosen_means *chosen);

/// The event of waits as the file describes it.
struct perf_event_attr stored_wait_attr(const struct perf_event_attr *opened, bool has_kernel_frames);
