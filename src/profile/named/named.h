// A profile as names alone: the stacks that a filter shows, from the root, with what each weighs. Flame graphs and
// exports are made from one. It owns its text, so it can outlive its recordings and hold several.
//
// Add to it, and then settle it. After that nothing in it is there twice, and every order follows from the names.
#pragma once

#include "profile/filter.h"
#include "profile/keys/fields.h"
#include "profile/named/line_sums.h"
#include "profile/named/timed_samples.h"

/// What tells functions apart. What does not is left empty.
enum naming {
	BY_NAME,
	/// Also the file's short name, and the kind.
	BY_FILE,
	/// Also the file's path and build id.
	BY_BUILD,
};

enum function_kind {
	FUNCTION_USER,
	FUNCTION_KERNEL,
	/// Made while the program ran.
	FUNCTION_GENERATED,
	/// No code, but a frame with a meaning, such as [truncated].
	FUNCTION_MARK,
	/// A thread's name, at the root.
	FUNCTION_THREAD,
};

/// No text is NULL. It is as the recording has it, and so may hold any byte.
struct named_function {
	struct function_key {
		/// The places in a file that have no symbol are one function, such as [libc.so.6].
		const char *name;
		const char *file, *path, *build_id;
		enum function_kind kind;
		uint32_t inlined;
	} key;
};

/// Functions from the root to the leaf, and at least one. Self belongs to the last that is neither inlined nor
/// [waiting].
struct named_stack {
	const uint32_t *functions;
	uint32_t depth;
};

/// A member whose detail was not collected is 0 or empty.
struct named_thread {
	struct thread_key {
		const char *name;
		int32_t pid, tid;
		/// The pid of its guest, or 0. Once it is settled, its ids tell that too. A key has no padding.
		int64_t machine;
	} key;
};

/// An event of one of the sources that were added.
struct named_event {
	const char *name;
	/// Its periods are nanoseconds.
	bool is_time;
	/// Its samples are waits.
	bool waiting;
	/// Counts the sources from 0.
	uint32_t source;
	/// Of its weights.
	struct sum total;
	/// Its periods are bytes.
	bool is_bytes;
};

struct weight {
	uint32_t stack, event, thread;
	/// The start of its slot of time.
	uint64_t time;
	struct sum sum;
};

static inline bool weights_share_cell(const struct weight *a, const struct weight *b)
{
	return a->stack == b->stack && a->event == b->event && a->thread == b->thread && a->time == b->time;
}

struct named_slots {
	/// Unless 0, that of the weights' slots of time. It grows if they would be too many.
	uint64_t width_ns;
	/// With no more than so many slots, it stays as it is.
	uint64_t few;
	/// Private: what they span.
	uint64_t first, end;
};

/// Set `naming` and perhaps the slots, and zero the rest.
struct named_profile {
	enum naming naming;
	/// Settled, these three are in the order of their names, a stack before those that it begins.
	SET(struct named_function) functions;
	SET(struct named_stack) stacks;
	SET(struct named_thread) threads;
	/// Those of each recording in its order, also if they have no samples.
	VECTOR(struct named_event) events;
	/// Settled, in the order of stack, event, thread and time.
	SET(struct weight) weights;
	struct named_slots slots;
	/// Whoever has added all of a source counts it.
	uint32_t source_count;
	/// Those that had samples, shown or not.
	SET(struct { int64_t key; }) guests;
	/// Once it is settled: for each of them as it was numbered before, its index.
	const uint32_t *settled_functions, *settled_stacks, *settled_threads;
	struct strings strings;
	/// Holds the stacks' functions.
	struct arena arena;
};

/// What a command asks of any recording.
struct named_plan {
	/// Of enum detail, beyond the thread's name and what the filter needs.
	unsigned details;
	uint64_t time_slot_ns;
	bool thread_roots;
	/// The result can hold only one event. Without --event, that is the first that has samples.
	bool one_event;
	/// In the wall view, running and waiting are two events, and no frame marks the waits.
	bool waits_apart;
	/// Unless NULL, these are added to as well.
	struct line_sums *lines;
	/// Unless NULL, it gets each sample, also of the events that `one_event` leaves out. Weights then have no time.
	struct timed_samples *samples;
};

struct named_request {
	const struct filter *filter;
	/// Only this event of the recording, unless it is NO_EVENT.
	uint32_t event;
	/// Each stack begins with its thread's name.
	bool thread_roots;
	/// The profile is of the wall view.
	bool wall;
	/// Its waits then make an event of their own, after the recording's, and lose their mark. It needs
	/// DETAIL_STATE.
	bool waits_apart;
	/// As in struct collect_options. The events that have it are named EVENT.FIELD.
	const struct trace_choice *weight_field;
	/// As in the plan.
	struct line_sums *lines;
	struct timed_samples *samples;
};

/// The profile needs DETAIL_COMM, and the details that the filter goes by. If it has the traits of `cmdline`, those
/// name the threads. It may be one of several batches of its recording.
MUST_USE struct stint_error *named_add_profile(struct named_profile *named, const struct profile *profile,
					       const struct recording *recording, const struct named_request *request);

/// For other sources than a profile. They copy what they are given, and return an index, or NO_INDEX if there is no
/// memory. A NULL text is an empty one.
uint32_t named_add_function(struct named_profile *named, struct function_key key);
uint32_t named_add_stack(struct named_profile *named, const uint32_t *functions, size_t depth);
uint32_t named_add_thread(struct named_profile *named, struct thread_key key);
uint32_t named_add_event(struct named_profile *named, struct named_event event);
MUST_USE struct stint_error *named_add_weight(struct named_profile *named, struct weight weight);

/// Drops the weights of all others. Nothing can be added afterwards.
void named_keep_event(struct named_profile *named, uint32_t event);

/// Nothing can be added afterwards.
MUST_USE struct stint_error *named_settle(struct named_profile *named);

/// How many functions two stacks share at their roots.
static inline uint32_t stacks_shared_depth(const struct named_stack *a, const struct named_stack *b)
{
	uint32_t depth = 0, most = MIN(a->depth, b->depth);
	while (depth < most && a->functions[depth] == b->functions[depth])
		depth++;
	return depth;
}

void named_profile_release(struct named_profile *named);
