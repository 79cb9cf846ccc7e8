// Shares each thread's running time among its samples, for the wall view.
//
// The recorder writes running times at its ticks, and a window ends only there. So a sample and the running time that
// covers it are in one window, and the sample's period can still be changed.
#pragma once

#include "base/set.h"
#include "perfdata/wait_spans.h"
#include "stream/passes/completed.h"

struct thread_share {
	int32_t key, last_cpu;
	/// Running time that no sample has accounted for yet. Samples that none covered make it negative.
	int64_t credit_ns;
	/// Its latest sample in `samples`, counting from 1, if that is of the present `tick`.
	uint32_t latest, tick;
};

struct shared_sample {
	uint64_t time, period;
	/// Its place among the window's terms, and the thread's sample before it.
	uint32_t index, earlier;
};

/// The owner fills in the first member of a zeroed one.
struct running_shares {
	/// The time between the samples of a clock, or 0 if they are of cycles, which only give ratios.
	uint64_t clock_period_ns;

	SET(struct thread_share) threads;
	VECTOR(struct shared_sample) samples;
	/// Counts the ticks that are over. `tick_time` is that of the one that is being read, or 0.
	uint32_t tick;
	uint64_t tick_time;
	/// Of all the cycles that were covered.
	uint64_t cycles, cycles_ns;
	bool has_times;
};

void running_shares_begin_window(struct running_shares *shares);

/// Takes the sample that was added to DONE last, and gives it a period in nanoseconds for now.
MUST_USE struct stint_error *running_shares_add_sample(struct running_shares *shares, struct completed *done,
						       const struct sample *sample);

struct unsampled_running {
	uint64_t nanoseconds;
	int32_t cpu;
};

/// Settles the periods of the samples that it covers, and leaves in SPANS where the rest of it lies.
MUST_USE struct stint_error *running_shares_add_time(struct running_shares *shares, struct completed *done,
						     const struct running_time *running, struct time_spans *spans,
						     struct unsampled_running *rest);

/// At the end of a window: whether it has cycles, in a recording that has shown no running time.
static inline bool running_shares_lack_time(const struct running_shares *shares)
{
	return !shares->clock_period_ns && shares->samples.count && !shares->has_times;
}

void running_shares_release(struct running_shares *shares);
