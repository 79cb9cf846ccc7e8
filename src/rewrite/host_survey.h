// What a host's recording says that a merge with its guests needs, and which may be anywhere in it.
#pragma once

#include "perfdata/clocks.h"
#include "perfdata/reader.h"

/// A thread came to a CPU.
struct arrival {
	uint64_t time;
	uint32_t cpu;
};

struct host_thread {
	int32_t key;
	/// In time order. Without switch records there are none.
	VECTOR(struct arrival) arrivals;
};

struct vcpu_thread {
	int32_t key, tid;
	/// Another thread that had the same name, or 0.
	int32_t rival;
};

struct hypervisor {
	int32_t key;
	SET(struct vcpu_thread) vcpus;
	SET(struct host_thread) threads;
	/// Some thread of it is named; its guest is in the index already.
	bool is_seen, is_merged;
	/// Its ratio is 0 unless the recorder stored it.
	struct guest_cycles cycles;
};

/// Zero it, and add the hypervisors.
struct host_survey {
	SET(struct hypervisor) hypervisors;
	/// Its multiplier is 0 if there is none.
	struct cycle_clock clock;
	/// Of the records that have a time; 0 if none has.
	uint64_t first_time, last_time;
	uint64_t highest_id;
};

MUST_USE struct stint_error *host_survey_take(struct host_survey *survey, const char *path);

/// The CPU that a thread was last seen to come to by this time, or 0.
uint32_t hypervisor_cpu_at(const struct hypervisor *hypervisor, int32_t tid, uint64_t time);

void host_survey_release(struct host_survey *survey);
