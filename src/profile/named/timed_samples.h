// Every sample of a named profile, with its thread and time. Those that memory should not hold wait in temporary files
// that have no name, and are sorted there.
#pragma once

#include "base/error.h"
#include "base/vector.h"

/// Samples that are alike in all else are one, once they are sorted.
struct timed_sample {
	/// That of a wait is its last moment.
	uint64_t time;
	uint64_t period;
	uint32_t stack, thread, count;
	uint32_t event : 30;
	/// Of enum thread_state.
	uint32_t state : 2;
};

/// A zeroed one is empty.
struct timed_samples {
	size_t count;
	/// Private: the samples from `first` on. Without a file, that is all of them.
	VECTOR(struct timed_sample) block;
	size_t first;
	bool has_file;
	int fd;
};

MUST_USE struct stint_error *timed_samples_add(struct timed_samples *samples, struct timed_sample sample);

struct timed_order {
	/// It sees each sample first, may change it, and says whether it stays.
	bool (*prepare)(struct timed_sample *sample, void *context);
	/// It gives 0 for samples that are to become one.
	int (*compare)(const void *a, const void *b, void *context);
	void *context;
};

/// Nothing can be added afterwards.
MUST_USE struct stint_error *timed_samples_sort(struct timed_samples *samples, const struct timed_order *order);

/// For sorted samples. It is quick for neighbours.
MUST_USE struct stint_error *timed_samples_get(struct timed_samples *samples, size_t index,
					       struct timed_sample *sample);

void timed_samples_release(struct timed_samples *samples);
