// Loads the BPF program that times functions, and takes what it reports. All of it ends with its descriptors.
#pragma once

#include "kernel/bpf/function_probe.h"
#include "kernel/probes.h"

struct function_timer;

struct function_messages {
	VECTOR_OF(struct function_message);
};

MUST_USE struct stint_error *function_timer_new(struct function_timer **out);
void function_timer_free(struct function_timer *timer);
DEFINE_OWNED(function_timer)

/// The cookies are those of union site_cookie.
MUST_USE struct stint_error *function_timer_attach(struct function_timer *timer, const struct uprobe_set *sites,
						   pid_t pid, struct probe_links *links);

/// Its calls count in the processes that are followed, and in all that those start.
MUST_USE struct stint_error *function_timer_attach_kernel(struct function_timer *timer, const char *name,
							  uint32_t number);
MUST_USE struct stint_error *function_timer_follow(struct function_timer *timer, pid_t pid);

/// It starts off.
MUST_USE struct stint_error *function_timer_switch(struct function_timer *timer, bool on);

/// Gives what was reported since the last time, until the next.
MUST_USE struct stint_error *function_timer_take(struct function_timer *timer, const struct function_messages **out);

MUST_USE struct stint_error *function_timer_count(struct function_timer *timer, uint32_t number,
						  struct function_counts *sum);

/// What a probe costs each time that it fires, by a trial in this process. The trial is reported as TRIAL_FUNCTION.
MUST_USE struct stint_error *function_timer_measure(struct function_timer *timer, bool is_stepped, uint64_t *hit_ns);
