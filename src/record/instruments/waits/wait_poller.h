// Reads what blocked threads wait on, and the stacks of those that have none yet, from outside and while they stay
// blocked.
//
// Each stack becomes a sample with a copy, as the kernel would make it, and is unwound with the others. The ledger has
// the exact times of the switches, so it is there that either is dropped if its thread woke during the read.
#pragma once

#include "kernel/calls/blocked_call.h"
#include "kernel/calls/syscall_sites.h"
#include "record/backlog.h"
#include "record/instruments/waits/wait_notes.h"

/// No event of the kernel's has this id.
#define POLLED_EVENT_ID UINT64_MAX

struct watched_thread {
	int32_t key, pid;
	/// When it last left a CPU to block, came back to one, and had its stack sampled.
	uint64_t blocked, returned, sampled;
};

/// The owner fills in the first members of a zeroed one.
struct wait_poller {
	/// From polled_attr().
	struct perf_event_attr attr;
	/// The mount point of cgroups if they are recorded, or NULL.
	const char *cgroup_root;
	uint64_t (*clock)(const void *context);
	const void *context;

	/// Those heard of since the last poll, and those that were left for later.
	SET(struct watched_thread) threads;
	struct text sample;
	struct object_finder finder;
	struct syscall_sites sites;
	/// A process whose memory we may not read, or 0.
	pid_t denied;
};

void wait_poller_release(struct wait_poller *poller);

/// Describes the samples, given the attr of those that the kernel would take.
struct perf_event_attr polled_attr(const struct perf_event_attr *model);

/// Takes notes of leaving, of returning and of stacks, in any order. False if there is no memory.
MUST_USE bool wait_poller_hear(struct wait_poller *poller, const struct wait_note *note);

/// Leaves for later the waits that have only just begun, and all after the first millisecond's work, unless IS_LAST.
MUST_USE struct stint_error *wait_poller_poll(struct wait_poller *poller, struct backlog *backlog, bool is_last);

/// Notes the pipe that a process writes to, by which it can be known as the waker of that pipe's reader.
void wait_poller_see_exec(struct wait_poller *poller, pid_t pid, struct backlog *backlog);

/// Notes what the sample of a switch tells of its wait, which may be too short to be polled.
void wait_poller_see_registers(struct wait_poller *poller, const struct recorded_event *event,
			       const struct sample *sample, struct backlog *backlog);

/// The id of a thread's cgroup, or 0 if cgroups are not recorded.
uint64_t wait_poller_cgroup(const struct wait_poller *poller, pid_t tid);
