// Raw counts, whether live or from a file: for each event, a running total on each CPU or thread.
#pragma once

#include "base/set.h"
#include "count/topology.h"
#include "event/event.h"

#include <sys/types.h>

struct reading {
	uint64_t value, enabled_ns, running_ns;
};

struct cell {
	/// Each is -1 for any.
	int cpu;
	pid_t tid;
	uint64_t id;
	/// So far, and at the end of the previous interval.
	struct reading total, previous;
	/// What a switch watch has seen, which stands in for the total's value.
	uint64_t watched;
};

struct tallied_event {
	/// The tally owns the strings, of which it fills only name, pmu, unit and cpus.
	struct event event;
	/// NULL if it has none.
	const char *cgroup;
	/// If it is not, its cells only hold its places.
	bool supported;
	/// Its switch watch missed some, so its cells say that it has not counted.
	bool is_unknown;
	VECTOR(struct cell) cells;
};

struct thread_name {
	pid_t key;
	char name[16];
};

/// A zeroed one is empty.
struct tally {
	VECTOR_OF(struct tallied_event);
	SET(struct thread_name) threads;
	/// Filled only if counts are summed by it.
	struct topology topology;
	/// Since counting began: until now, and until the end of the previous interval.
	uint64_t elapsed_ns, previous_ns;
	struct arena arena;
};

/// Adds an event without cells, which is then the tally's last.
MUST_USE struct stint_error *tally_add_event(struct tally *tally, const struct event *event, bool supported);

MUST_USE struct stint_error *tally_name_thread(struct tally *tally, pid_t tid, const char *name, size_t length);

void tally_end_interval(struct tally *tally);
void tally_release(struct tally *tally);
