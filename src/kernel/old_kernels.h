// Attr features that older kernels lack.
#pragma once

#include "event/event.h"

/// Sets `finds_pmu_by_cpu` where it is needed: on Arm CPUs with several kinds of core, before Linux 6.6.
void mind_kinds_of_core(struct event_list *events);

/// The attr as this kernel takes it.
struct perf_event_attr attr_to_open(const struct event *event);

/// Tries each newer feature that the events use, and takes those that the kernel refuses out of every attr. A feature
/// that the user asked for is an error instead. CHANGED says whether opening is worth another try.
MUST_USE struct stint_error *give_up_missing_features(struct event_list *events, const struct notes *notes,
						      bool *changed);
