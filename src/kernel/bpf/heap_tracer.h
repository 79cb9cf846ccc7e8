// Owns the BPF program that watches an allocator, its probes and its rings.
#pragma once

#include "kernel/bpf/heap_probe.h"
#include "kernel/probes.h"
#include "kernel/rings.h"

struct heap_tracer {
	struct bpf_object *object;
	/// The programs, for uprobes_attach().
	int on_entry, on_return;
	struct probe_links links;
	struct heap_probe_shared *shared;
	/// Each CPU has one for samples with stacks and one for the rest, whose events have these ids.
	VECTOR(struct ring) rings;
	VECTOR(uint64_t) copy_ids, message_ids;
};

/// Both kinds of sample have a struct heap_probe_message as their raw data.
MUST_USE struct stint_error *heap_tracer_new(const struct cpu_list *cpus, const struct perf_event_attr *copy_attr,
					     const struct perf_event_attr *message_attr, struct heap_tracer **out);
void heap_tracer_free(struct heap_tracer *tracer);
DEFINE_OWNED(heap_tracer)
