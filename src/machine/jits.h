// The processes that generate code: which map or jitdump names it, and when each function of a dump comes into force.
//
// The code may lie in anonymous memory, in a memfd, or in any file that is not ELF. In perf's recordings such a file
// counts only if it is shared or a memfd, and without -k mono only addresses that held a single function are named.
#pragma once

#include "machine/generated.h"
#include "perfdata/clocks.h"

struct jit_process {
	int32_t key;
	/// What the recorder saw of it. Zeroed for a recording of perf's.
	struct jit_stamp stamp;
	const char *cure;
	struct binary *map, *dump;
};

/// A dump that has changes to come.
struct running_dump {
	struct generated *generated;
	/// It holds a reference.
	struct space *space;
	/// The time of the next change.
	uint64_t due;
};

/// A dump that is still being written. What each look finds is a part, with a binary of its own.
struct followed_dump {
	int32_t pid;
	struct binary *first, *last;
	/// It holds a reference.
	struct space *space;
};

/// Zero it, and set the first two members.
struct jits {
	const struct recording *recording;
	struct binaries *binaries;
	SET(struct jit_process) processes;
	VECTOR(struct generated *) dumps;
	/// A heap, with the earliest on top.
	VECTOR(struct running_dump) running;
	/// From the cycle counter to the kernel's own clock. Zeroed if the recording has none.
	struct cycle_clock cycles;
	bool saw_java;
	/// The processes are running, so their dumps are followed.
	bool is_live;
	VECTOR(struct followed_dump) followed;
	/// Unless NULL, it tells the clock in place of the recording's first event.
	const struct perf_event_attr *attr;
};

MUST_USE struct stint_error *jits_stamp(struct jits *jits, const struct jit_stamp *stamp);

/// The binary of a process's anonymous code.
MUST_USE struct stint_error *jits_map_of(struct jits *jits, int32_t pid, struct binary **out);

/// Learns from a file that was mapped into SPACE, which is a runtime or a jitdump.
MUST_USE struct stint_error *jits_see_file(struct jits *jits, const struct mmap_record *mmap, struct space *space,
					   moment_t now);

/// Lets a process that was just forked into SPACE have names from the maps of PARENT. TIME is of the fork.
MUST_USE struct stint_error *jits_see_fork(struct jits *jits, const struct task_record *fork,
					   const struct space *parent, struct space *space, uint64_t time,
					   moment_t now);

/// Looks at what the dumps of running processes have gained.
MUST_USE struct stint_error *jits_follow(struct jits *jits, moment_t now);

/// A time of a dump that is not `untimed`, on the recording's clock.
uint64_t jits_recorded_time(const struct jits *jits, const struct generated *generated, uint64_t time);

/// Whether a change of some dump is due by TIME.
static inline bool jits_have_due(const struct jits *jits, uint64_t time)
{
	return jits->running.count && jits->running.items[0].due <= time;
}

/// Lets the earliest change be born, and gives its time.
MUST_USE struct stint_error *jits_advance(struct jits *jits, moment_t now, uint64_t *time);

void jits_release(struct jits *jits);
