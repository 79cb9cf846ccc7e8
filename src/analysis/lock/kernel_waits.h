// Pairs the beginning of each wait for a kernel lock with its end.
//
// Where records were lost, the beginning of one wait could meet the end of a later one. So a wait that a loss may have
// touched gets no length. A CPU tells of a loss only with its next record, and until then ended waits are held back.
#pragma once

#include "analysis/analysis.h"
#include "base/set.h"

#define NO_ROW UINT32_MAX

struct kernel_wait {
	struct kernel_wait_key {
		/// Each CPU's idle thread is thread 0, and is told apart by the upper half.
		uint64_t thread, lock;
	} key;
	uint64_t start, end;
	/// Of its first beginning.
	uint64_t site, flags;
	int32_t cpu;
	/// The caller's, or NO_ROW.
	uint32_t row;
};

/// The time of a CPU's latest event.
struct last_heard {
	uint64_t key, time;
};

/// The owner sets `take` and its context in a zeroed one.
struct kernel_waits {
	/// Is given each wait that has a row and a sure length.
	void (*take)(void *context, const struct kernel_wait *wait);
	void *context;
	/// How many had a row and lost their lengths.
	uint64_t doubted;

	SET(struct kernel_wait) open;
	VECTOR(struct kernel_wait) held;
	SET(struct last_heard) cpus;
};

/// Gives the new wait, whose row is for the caller to set, or NULL if one only goes on. SITE tells call chains apart.
MUST_USE struct stint_error *kernel_waits_begin(struct kernel_waits *waits, const struct occurrence *occurrence,
						uint64_t site, struct kernel_wait **out);
MUST_USE struct stint_error *kernel_waits_end(struct kernel_waits *waits, const struct occurrence *occurrence);

/// For a PERF_RECORD_LOST of this CPU.
void kernel_waits_lose(struct kernel_waits *waits, int32_t cpu);

/// Hands over those that are still held back.
void kernel_waits_finish(struct kernel_waits *waits);
void kernel_waits_release(struct kernel_waits *waits);
