// When each thread of a recording was there, so that threads that follow one another add up and others do not.
#pragma once

#include "profile/filter.h"
#include "stream/stream.h"

struct thread_span {
	/// The tid.
	int32_t key;
	uint64_t start, end;
};

/// A zeroed one is empty.
struct thread_spans {
	SET_OF(struct thread_span);
};

/// Reads a whole stream of the wall view. It finds none if the times of the waits are not known, as in perf's files.
MUST_USE struct stint_error *thread_spans_read(struct stream *stream, const struct filter *filter,
					       struct thread_spans *spans);

void thread_spans_release(struct thread_spans *spans);

/// A stretch of time, and how much of it is not yet covered.
struct layer {
	uint64_t start, end, bare;
};

/// Sets `bare` in each, as the earlier ones leave it. False if there is no memory.
MUST_USE bool layers_stack(struct layer *layers, size_t count);
