// What was mapped where, and named what, at each moment of a recording.
//
// Side-band records are applied in time order, and each makes a new moment. The past stays answerable back to the
// horizon, so workers can take a window's samples in any order, with no lock, while nothing is being applied.
#pragma once

#include "machine/catalogue.h"
#include "machine/tasks.h"
#include "perfdata/sample.h"

struct cgroup_name {
	uint64_t key;
	const char *path;
};

struct guests;

/// One machine's. The host's holds those of its guests, and what they all share.
struct timeline {
	moment_t now;
	/// Itself, unless it is a guest's.
	struct timeline *host;
	/// NULL if there are none.
	struct guests *guests;
	uint32_t spaces_made;
	struct tasks tasks;
	struct space *kernel;
	/// The kernel itself, once it has been mapped.
	struct binary *kernel_binary;
	struct catalogue catalogue;
	struct strings names;
	SET(struct cgroup_name) cgroups;
	SET(struct cause_mark { const char *key; }) cause_marks;
	/// Their paths; see perfdata/runtime_frames.h.
	VECTOR(const char *) interpreters;
};

/// What stands for a file or function that has no name.
#define UNKNOWN_NAME "[unknown]"

static inline const char *path_or_unknown(const struct binary *binary)
{
	return binary ? binary_identity(binary)->path : UNKNOWN_NAME;
}

/// An address, and what it was in.
struct place {
	uint64_t address;
	/// NULL outside every mapping. The offset is then the address.
	struct binary *binary;
	uint64_t offset;
};

/// An alias (machine/aliases.h) is an address plus that of a plane, which no processor can map.
#define ALIASED_BITS (BIT(48) - 1)
#define FIRST_ALIAS BIT(62)
/// The last plane, which stays empty.
#define UNMAPPED_ALIAS (BIT(63) - BIT(49))

/// What an address that leads to BINARY was in its own process.
static inline uint64_t true_address(const struct binary *binary, uint64_t address)
{
	return binary && address - FIRST_ALIAS < UNMAPPED_ALIAS - FIRST_ALIAS ? address & ALIASED_BITS : address;
}

/// A sample, and the user space in which it was taken.
struct sample_setting {
	const struct recording *recording;
	const struct recorded_event *event;
	const struct sample *sample;
	const struct space *space;
	moment_t moment;
};

/// TIMELINE must be zeroed.
MUST_USE struct stint_error *timeline_init(struct timeline *timeline, const struct recording *recording,
					   struct binaries *binaries);
MUST_USE struct stint_error *timeline_init_guest(struct timeline *timeline, struct timeline *host, int32_t pid);
void timeline_release(struct timeline *timeline);

/// Makes ADDRESS a frame of this name in every process, from the start.
MUST_USE struct stint_error *timeline_map_mark(struct timeline *timeline, uint64_t address, const char *name);

/// Whether a record can change the timeline.
bool timeline_wants(const uint8_t *record);

/// Makes the next moment. A record that is too short changes nothing.
MUST_USE struct stint_error *timeline_apply(struct timeline *timeline, const uint8_t *record, uint64_t time);

/// Changes the present moment of this one machine, whatever the record's mode.
MUST_USE struct stint_error *timeline_change(struct timeline *timeline, const uint8_t *record, uint64_t time);

/// For a timeline whose `jits` are live: learns what was compiled since the last call.
MUST_USE static inline struct stint_error *timeline_follow_code(struct timeline *timeline)
{
	return jits_follow(&timeline->catalogue.jits, timeline->now);
}

/// Whether a jitdump has a function that was loaded or moved by TIME, and is yet to be applied.
static inline bool timeline_has_code_due(const struct timeline *timeline, uint64_t time)
{
	return jits_have_due(&timeline->catalogue.jits, time);
}

/// Makes the next moment from the earliest of those, and gives its time.
MUST_USE struct stint_error *timeline_apply_code(struct timeline *timeline, uint64_t *time);

/// A thread runs on for a little after its EXIT record.
#define EXIT_GRACE_NS (2 * NS_PER_SECOND)

/// Makes the threads that exited before TIME unknown from the present moment on.
MUST_USE struct stint_error *timeline_retire_threads(struct timeline *timeline, uint64_t time);

/// Says that no earlier moment than now will be asked about, nor any thread that exited before TIME.
void timeline_advance_horizon(struct timeline *timeline, uint64_t time);

/// For timeline_space() and timeline_task_beside().
const struct space *timeline_guest_space(const struct timeline *host, const struct task *task, uint16_t mode);
struct task timeline_guest_task(const struct timeline *host, const struct task *beside, int32_t pid, int32_t tid,
				moment_t moment);

/// A thread of the same machine as another.
static inline struct task timeline_task_beside(const struct timeline *timeline, const struct task *other, int32_t pid,
					       int32_t tid, moment_t moment)
{
	return other->machine_pid ? timeline_guest_task(timeline, other, pid, tid, moment)
				  : tasks_find(&timeline->tasks, pid, tid, moment);
}

/// The space in which a task's addresses of this PERF_RECORD_MISC_* mode are, or NULL.
static inline const struct space *timeline_space(const struct timeline *timeline, const struct task *task,
						 uint16_t mode)
{
	if (UNLIKELY(task->machine_pid))
		return timeline_guest_space(timeline, task, mode);
	if (mode == PERF_RECORD_MISC_USER)
		return task->space ? task->space : timeline->tasks.marks;
	return mode == PERF_RECORD_MISC_KERNEL ? timeline->kernel : NULL;
}

static inline struct place place_in(const struct space *space, uint64_t address, moment_t moment)
{
	const struct mapping *mapping = space_find(space, address, moment);
	return mapping ? (struct place){ address, mapping->binary, address - mapping->bias }
		       : (struct place){ address, NULL, address };
}

static inline const struct symbol *place_symbol(const struct place *place)
{
	return place->binary ? binary_symbol_at(place->binary, place->offset) : NULL;
}

bool timeline_is_interpreter(const struct timeline *timeline, const struct binary *binary);

/// A cgroup's path, or NULL.
const char *timeline_cgroup(const struct timeline *timeline, uint64_t id);
