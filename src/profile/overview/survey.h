// What the parts of an overview share: each pile that the filter shows, with its thread, its cause and its stack.
#pragma once

#include "profile/overview/actors.h"
#include "profile/overview/paths.h"

/// A distinct way in which a thread spent time.
struct activity {
	struct activity_key {
		struct identity thread;
		struct short_path path;
		/// Of enum thread_state. The rest is only for a blocked thread.
		uint32_t state, depth;
		/// Of enum call_style and enum object_kind.
		uint32_t style, object_kind;
		/// NULL if it is unknown, or says no more than the path.
		const char *object;
	} key;
	uint64_t nanoseconds, truncated_ns, count;
	/// The part of a wait, other than a sleep, that nobody is known to have ended.
	uint64_t unexplained_ns;
	/// As in struct told_stack.
	struct binary *nameless;
	/// It is a wait for work.
	bool is_idle;
};

struct surveyed_pile {
	const struct pile *pile;
	uint32_t activity;
	enum waker_kind waker_kind;
	struct identity waker;
};

struct surveyed_thread {
	int32_t key;
	uint64_t state_ns[STATE_PREEMPTED + 1];
	/// It did next to nothing but wait for work.
	bool is_idle;
};

/// Zero it, and set `teller` and `cast`.
struct survey {
	struct path_teller teller;
	struct cast *cast;
	SET(struct activity) activities;
	VECTOR(struct surveyed_pile) piles;
	SET(struct surveyed_thread) threads;
};

/// The paths of running threads get RUNNING_ROOM.
MUST_USE struct stint_error *survey_take(struct survey *survey, const struct filter *filter, size_t running_room,
					 size_t waiting_room);
void survey_release(struct survey *survey);

// Each of these is a file of its own, and they are called in this order.

/// Empties the activities of a path that says nothing of the command's work.
MUST_USE struct stint_error *list_chain(struct survey *critical, struct overview *overview);
/// Marks the activities and threads that are idle.
MUST_USE struct stint_error *find_idleness(struct survey *wall, const struct survey *critical);
MUST_USE struct stint_error *list_waits(struct survey *wall, struct path_room room, struct overview *overview);
MUST_USE struct stint_error *note_caveats(const struct survey *wall, const struct overview *overview,
					  const struct stream *stream);

/// Whether PART is at least this many hundredths of WHOLE, and not nothing.
static inline bool reaches_percent(uint64_t part, uint64_t whole, unsigned percent)
{
	return part && 100.0 * (double)part >= (double)whole * percent;
}
