// The few figures of a wall-time profile that answer "why is it slow".
#pragma once

#include "perfdata/waits.h"
#include "profile/keys/columns.h"

/// What the profile must tell apart.
#define OVERVIEW_DETAILS (DETAIL_COMM | DETAIL_THREAD | DETAIL_STATE)
/// The weight of a wait is how many it stands for.
#define OVERVIEW_COLUMNS (&(const struct columns){ { &local_weight_key }, 1 })

enum {
	MOST_PATH_FRAMES = 6
};

/// The inner end of a stack, and the time spent there.
struct path_time {
	struct path_key {
		/// Only waits are told apart by their thread's name.
		const char *comm;
		/// From the innermost, up to the first without a binary. Frames without a symbol count as their file.
		struct path_frame {
			struct binary *binary;
			const struct symbol *symbol;
		} frames[MOST_PATH_FRAMES];
		/// There are more callers.
		uint64_t is_cut;
	} key;
	uint64_t nanoseconds;
	/// How many waits, if the recording tells.
	uint64_t count;
};

struct path_times {
	SET_OF(struct path_time);
};

/// A zeroed one is empty.
struct overview {
	/// The longest life among the threads.
	uint64_t wall_ns;
	size_t threads;
	/// By enum thread_state, summed over the threads.
	uint64_t state_ns[STATE_PREEMPTED + 1];
	/// The part of running time that no sample accounts for.
	uint64_t unsampled_running_ns;
	/// The longest first. They can no longer be searched.
	struct path_times functions, paths, waits;
};

MUST_USE struct stint_error *overview_build(const struct profile *profile, struct overview *overview);
void overview_release(struct overview *overview);

/// The name of a frame's function, or else of its file.
const char *path_frame_name(const struct path_frame *frame);
