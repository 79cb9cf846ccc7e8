// The virtual machines of a recording. Each has a timeline of its own, which shares the host's moments, so that equal
// pids and addresses never mix. A guest is known by the pid of its hypervisor.
//
// The host samples a thread that runs a VCPU. The index of ids tells whose VCPU that is, and the guest's switch records
// tell which of its tasks was on it.
//
// Before the first of those, and after the guest's recording ends, a sample keeps the host thread's name and pid.
#pragma once

#include "machine/timeline.h"

/// Makes the next moment from an ID_INDEX, or from a record in a guest's mode.
MUST_USE struct stint_error *guests_apply(struct timeline *host, const uint8_t *record, uint64_t time);

/// Says that this process was sampled in a guest's mode. What is known of its kernel then holds for every moment.
MUST_USE struct stint_error *guests_meet(struct timeline *host, int32_t pid);

MUST_USE struct stint_error *guests_retire_threads(struct guests *guests, uint64_t time, moment_t now);
void guests_advance_horizon(struct guests *guests, uint64_t time);
void guests_free(struct guests *guests);

/// The task that made a sample or another record in a guest's mode. ID is its event's, and PID and TID are as it has
/// them. Where no switch record tells, it is the host's thread, without its mappings.
struct task guests_task(const struct timeline *host, uint64_t id, int32_t pid, int32_t tid, moment_t moment);

/// The VCPU that a thread of this name runs, by the custom of the common hypervisors, or -1.
int32_t vcpu_of_thread_name(const char *name);
