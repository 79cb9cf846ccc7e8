// How a recording holds waits: samples of the event `offcpu-time`, whose period is the wait in nanoseconds.
//
// stint writes ordinary samples with call chains, as perf 6.1 does. Their innermost frame may be a mark:
//
//   blocked     ip = pc                chain = USER, pc, callers
//   preempted   ip = PREEMPTED_FRAME   chain = USER, PREEMPTED_FRAME [, USER, pc, callers]
//   no stack    ip = UNSAMPLED_WAIT_FRAME, which is then the whole chain
//
// The second marker says that the pc is no return address. perf 7.2 keeps everything in the RAW field instead.
#pragma once

#include "base/text.h"
#include "perfdata/sample.h"

#define WAIT_EVENT_NAME "offcpu-time"

/// perf gives its sums of waits false times from this one up, so that they sort last.
#define FIRST_FALSE_TIME 0xffffffff00000000ULL

enum thread_state {
	STATE_RUNNING,
	STATE_BLOCKED,
	/// It could have run, but another thread had the CPU.
	STATE_PREEMPTED,
};

static inline const char *thread_state_name(enum thread_state state)
{
	return state == STATE_RUNNING ? "running" : state == STATE_BLOCKED ? "blocked" : "preempted";
}

static inline enum thread_state sample_state(const struct recorded_event *event, const struct sample *sample)
{
	return !event->is_wait ? STATE_RUNNING : sample->ip == PREEMPTED_FRAME ? STATE_PREEMPTED : STATE_BLOCKED;
}

static inline bool has_raw_waits(const struct recorded_event *event)
{
	return event->is_wait && event->attr.sample_type & PERF_SAMPLE_RAW;
}

/// Replaces the fields of a sample in perf 7.2's layout with the true ones. False if it is too short for them.
MUST_USE bool decode_raw_wait(struct sample *sample, uint64_t *cgroup);

/// How long a thread has run since its last such record. Samples miss some of that: all of the kernel's part for a
/// plain user. It travels as RECORD_EVENT_TYPE, after the magic number, in words of 64 bits.
struct running_time {
	uint64_t time, nanoseconds;
	int32_t pid, tid;
	/// The thread or the recording ends here.
	bool is_last;
	/// It is the kernel's count. Those of version 1 are only what no wait accounted for, and do not overrule
	/// samples.
	bool is_counted;
};

/// "stintrt1"
#define RUNNING_TIME_MAGIC 0x317472746e697473ULL

void encode_running_time(struct text *out, const struct running_time *running);
/// Also false for a RECORD_EVENT_TYPE of another kind.
MUST_USE bool decode_running_time(const uint8_t *record, struct running_time *out);
