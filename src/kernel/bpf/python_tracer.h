// Has the BPF program of python_probe.bpf.c read Python's frames.
//
// Checking that program takes the kernel tens of milliseconds, so it is loaded only when a Python is found. But a task
// gets an event's program only as it inherits the event. So the events are given a relay of a few instructions, which
// goes on to the program once there is one.
//
// With a program on an event, the kernel drops the samples that fall within another tool's program on a kprobe or a
// tracepoint.
#pragma once

#include "kernel/bpf/python_probe.h"
#include "kernel/rings.h"

struct python_tracer {
	/// One for each CPU, once the program is loaded. A sample has a thread, a time, and a message in its RAW field.
	VECTOR(struct ring) rings;

	/// The relay, and the array in which it finds the program.
	int relay, slot;
	struct bpf_object *object;
	struct bpf_link *links[2];
};

/// Makes the relay. It fails for a user who may not use BPF.
MUST_USE struct stint_error *python_tracer_new(struct python_tracer **out);
void python_tracer_free(struct python_tracer *tracer);
DEFINE_OWNED(python_tracer)

/// Gives the relay to the events that copy stacks, unless they are of a kind that takes no such program.
void python_tracer_relay(const struct python_tracer *tracer, const struct counters *counters);

/// MODEL has the clock for the messages. With WAITS, frames are read at switches and wake-ups too. Unless it
/// is -1, CALLS is the `frame_readers` of a struct syscall_tracer.
MUST_USE struct stint_error *python_tracer_load(struct python_tracer *tracer, const struct target *target,
						const struct perf_event_attr *model, bool waits, int calls);

/// Has a process read, and its forks. Among those of an attached target, only the ones that are given here too have
/// their waits read. False if the process is gone.
bool python_tracer_add(const struct python_tracer *tracer, pid_t pid, const struct python_process *process);
