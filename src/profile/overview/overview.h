// The few figures of a recording that answer "why is it slow". docs/hot-path.md tells what they mean.
//
// An overview owns its names, which are as the recording has them: print them with text_name().
#pragma once

#include "base/words.h"
#include "perfdata/wait_causes.h"
#include "profile/filter.h"
#include "stream/stream.h"

enum {
	MOST_PATH_FRAMES = 10,
	/// Of each list.
	MOST_OVERVIEW_ROWS = 10,
};

#define UNSAMPLED_WAIT_NAME "[unsampled wait]"
#define PATH_ARROW " > "
#define ELLIPSIS "..."

/// The inner end of a stack, as it is shown. Paths that read the same are equal as bytes.
struct short_path {
	/// From the innermost, up to the first NULL.
	const char *frames[MOST_PATH_FRAMES];
	/// There are more callers.
	uint64_t is_cut;
};

/// Some threads of one name, or of names that differ only in a number.
struct thread_group {
	const char *name;
	/// The words of their command line that others of the name lack, or NULL.
	const char *arguments;
	/// 0 unless they are of one process among several.
	int32_t pid;
	size_t threads;
};

struct function_row {
	struct shown_function {
		/// The file is NULL for all the code without names in a file, which the name then tells.
		const char *name, *file;
	} key;
	uint64_t nanoseconds;
};

struct path_row {
	struct short_path key;
	uint64_t nanoseconds;
};

/// A part of the critical path. One without frames is all the small parts of its actor.
struct chain_step {
	uint64_t nanoseconds;
	enum thread_state state;
	struct thread_group actor;
	struct short_path path;
	const char *object;
	/// The path would go on in another thread, if it were known which.
	bool has_unknown_waker;
};

struct wait_row {
	uint64_t nanoseconds;
	struct thread_group actor;
	struct short_path path;
	/// NULL if it is unknown, or there are several `objects`.
	const char *object;
	size_t objects;
	/// All 0 if the recording does not tell.
	uint64_t count, longest_ns, p99_ns;
	/// Who ended most of this time. It has no name if that is unknown.
	struct thread_group waker;
	enum waker_kind waker_kind;
	struct short_path waker_path;
	/// With its share of the time before timeouts, if this is a wait for a lock.
	uint64_t woken_ns;
	/// Of a lock, if this waker is not in its queue: the time that was ended by those who are.
	uint64_t passed_on_ns;
};

struct wait_rows {
	VECTOR_OF(struct wait_row);
};

/// A zeroed one is empty. Each list has the longest first.
struct overview {
	uint64_t wall_ns;
	size_t threads;
	/// By enum thread_state, summed over the threads.
	uint64_t state_ns[STATE_PREEMPTED + 1];
	/// The part of the blocked time that was spent waiting for work.
	uint64_t idle_ns;
	VECTOR(struct function_row) functions;
	VECTOR(struct path_row) paths;

	uint64_t chain_ns;
	VECTOR(struct chain_step) chain;

	/// Rows with one actor and path are neighbours.
	struct wait_rows waits;
	/// Waits for work, from that of the threads which ran most. Those of idle threads only if no thread works.
	struct wait_rows idle_waits;
	/// The threads that did nothing else, by name.
	VECTOR(struct thread_group) idle_actors;
	size_t idle_threads;
	uint64_t idle_threads_ns;
	struct strings names;
};

/// How many bytes the frames of a path may take with their arrows, and a name. SIZE_MAX is no limit.
struct path_room {
	size_t running, waiting, name;
};

/// Reads the rest of a stream in the wall view or the critical one, for overview_build().
MUST_USE struct stint_error *overview_collect(struct stream *stream, const struct filter *filter,
					      struct profile *profile);

/// Whether the threads of the wall view have one chain of work to their end, which a critical path would tell.
bool overview_wants_chain(const struct stream *stream, const struct profile *wall, const struct filter *filter);

struct overview_sources {
	/// That of the wall view. Its notes are told whatever makes the answer less than whole.
	const struct stream *stream;
	const struct filter *filter;
	/// The second may be empty.
	const struct profile *wall, *critical;
	struct path_room room;
};

MUST_USE struct stint_error *overview_build(const struct overview_sources *sources, struct overview *overview);
void overview_release(struct overview *overview);

/// The time of the threads that was not spent waiting for work.
static inline uint64_t overview_busy_ns(const struct overview *overview)
{
	return overview->state_ns[STATE_RUNNING] + overview->state_ns[STATE_BLOCKED] - overview->idle_ns;
}

/// An order that depends only on the names. Either name may be NULL.
int compare_names(const char *a, const char *b);
int compare_short_paths(const struct short_path *a, const struct short_path *b);
