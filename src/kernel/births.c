#include "kernel/births.h"

#include "base/clock.h"
#include "kernel/open_errors.h"
#include "kernel/rings.h"
#include "perfdata/records.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
	MOST_PASSES = 500,
	BIRTH_RING_BYTES = 256 << 10,
	/// clone() copies the events about this long, at most, before it reports the birth.
	CLONE_NS = 150 * NS_PER_US,
	/// In a FORK record, after the four ids.
	FORK_TIME_OFFSET = 24,
};

static const struct perf_event_attr watch_attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof(watch_attr),
	.config = PERF_COUNT_SW_DUMMY,
	.exclude_kernel = 1,
	.inherit = 1,
	.task = 1,
	.use_clockid = 1,
	.clockid = CLOCK_MONOTONIC,
};

struct known_thread {
	pid_t key;
	/// Both 0 if its birth was not seen.
	pid_t parent;
	uint64_t born;
	/// When its own opens began and ended, or 0.
	uint64_t opening, opened;
};

struct births {
	/// One for each online CPU.
	VECTOR(struct ring) rings;
	VECTOR(int) fds;
	SET(struct known_thread) threads;
	struct text records;
};

static void births_release(struct births *births)
{
	FOR_EACH(ring, &births->rings)
		ring_unmap(ring);
	FOR_EACH(fd, &births->fds)
		close(*fd);
	VECTOR_RELEASE(&births->rings);
	VECTOR_RELEASE(&births->fds);
	SET_RELEASE(&births->threads);
	text_release(&births->records);
}

/// The rings hang on events of our own, which outlive any thread of the target. They are the first descriptors.
static struct stint_error *map_rings(struct births *births, const struct cpu_list *cpus)
{
	FOR_EACH(cpu, cpus) {
		struct ring *ring = VECTOR_ADD(&births->rings);
		TRY_ALLOC(ring);
		AUTO_CLOSE int fd = open_perf_event(&watch_attr, 0, *cpu, -1, 0);
		if (fd < 0 || !ring_map(ring, fd, BIRTH_RING_BYTES))
			return error_system(errno, "cannot watch for new threads");
		TRY_ALLOC(VECTOR_PUSH(&births->fds, take_fd(&fd)));
	}
	return NULL;
}

static struct stint_error *watch(struct births *births, const struct cpu_list *cpus, pid_t tid)
{
	for (size_t i = 0; i < births->rings.count; i++) {
		AUTO_CLOSE int fd = open_perf_event(&watch_attr, tid, cpus->items[i], -1, 0);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, births->fds.items[i]))
			return errno == ESRCH || errno == ENODEV ? NULL
								 : error_system(errno, "cannot watch for new threads");
		TRY_ALLOC(VECTOR_PUSH(&births->fds, take_fd(&fd)));
	}
	return NULL;
}

static struct stint_error *collect(struct births *births)
{
	births->records.count = 0;
	FOR_EACH(ring, &births->rings)
		ring_take(ring, ring->size, &births->records);
	TRY_ALLOC(!births->records.failed);
	for (size_t at = 0; at < births->records.count;) {
		const uint8_t *record = (const uint8_t *)births->records.items + at;
		at += record_size(record);
		if (record_type(record) == PERF_RECORD_LOST)
			return error_new(STINT_ERROR_LIMIT, "threads begin too fast to follow");
		struct task_record task;
		if (record_type(record) != PERF_RECORD_FORK || !decode_task(record, &task))
			continue;
		struct known_thread *thread = SET_ADD(&births->threads, task.tid);
		TRY_ALLOC(thread);
		thread->parent = task.parent_tid;
		thread->born = load_u64(record + FORK_TIME_OFFSET);
	}
	return NULL;
}

/// The thread to open so that TID gets its events: itself, an ancestor to open again, or 0 if it has them all.
static pid_t whom_to_open(const struct births *births, pid_t tid)
{
	const struct known_thread *thread = SET_FIND(&births->threads, tid);
	if (thread && thread->opened)
		return 0;
	for (const struct known_thread *parent; thread && (parent = SET_FIND(&births->threads, thread->parent));
	     thread = parent) {
		if (parent->opened)
			return thread->born < parent->opening		  ? tid
			       : thread->born > parent->opened + CLONE_NS ? 0
									  : parent->key;
		// Its parent's id has been used again.
		if (parent->born >= thread->born)
			break;
	}
	return tid;
}

static struct stint_error *cover(struct births *births, const struct target *target, const struct target_thread *thread,
				 const struct thread_opener *opener, bool *acted)
{
	pid_t tid = whom_to_open(births, thread->key);
	if (tid == thread->key) {
		TRY(watch(births, &target->online, tid));
		// /proc shows a thread just before its birth is reported.
		TRY(collect(births));
		tid = whom_to_open(births, thread->key);
	}
	if (!tid)
		return NULL;
	*acted = true;
	if (tid != thread->key)
		opener->close(opener->context, tid);
	struct known_thread *known = SET_ADD(&births->threads, tid);
	TRY_ALLOC(known);
	const struct target_thread *living = SET_FIND(&target->threads, tid);
	known->opening = monotonic_ns();
	if (living)
		TRY(opener->open(opener->context, living));
	known->opened = monotonic_ns();
	return NULL;
}

struct stint_error *attach_among_births(struct target *target, const struct thread_opener *opener)
{
	SCOPED(births) births = { 0 };
	TRY(map_rings(&births, &target->online));
	for (int pass = 0; pass < MOST_PASSES; pass++) {
		size_t count;
		SET_CLEAR(&target->threads);
		TRY(target_find_new_threads(target, &count));
		TRY(collect(&births));
		bool acted = false;
		FOR_EACH(thread, &target->threads)
			TRY(cover(&births, target, thread, opener, &acted));
		if (!acted)
			return NULL;
	}
	return error_new(STINT_ERROR_LIMIT, "threads begin too fast to follow");
}
