// On a hybrid CPU one name makes an event for each kind of core. Such events are twins: cpu_atom/cycles/u and
// cpu_core/cycles/u are the two halves of cycles:u.
//
// A name from libpfm is opened only on the kind whose encoding it has. Before Linux 6.6 an Arm kernel finds the PMU
// only by the CPU, so a task's events are opened on each CPU there.
#pragma once

#include "base/text.h"

#include <linux/perf_event.h>

/// The type of the PMU that a hardware or cache event is meant for, or 0 for any and for other events.
static inline uint32_t attr_core_kind(const struct perf_event_attr *attr)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	return generic ? attr->config >> PERF_PMU_TYPE_SHIFT : 0;
}

/// The type of the PMU that counts an event.
static inline uint32_t attr_pmu_type(const struct perf_event_attr *attr)
{
	return attr_core_kind(attr) ?: attr->type;
}

/// Whether two events count the same on different PMUs. A file does not say so, but their attrs and names show it.
bool events_are_twins(const struct perf_event_attr *a, const char *a_name, const struct perf_event_attr *b,
		      const char *b_name);

/// Appends what a twin would be called on a CPU with one kind of core.
void text_name_on_any_core(struct text *out, const char *name);
