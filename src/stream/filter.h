// Which samples a view is of. An empty list lets everything through.
#pragma once

#include "base/ranges.h"
#include "stream/window.h"

/// In the order of strcmp().
struct name_list {
	char *const *names;
	size_t count;
	/// Some are the shell's patterns. Each still matches itself, as a thread may be called `[x]`.
	bool has_globs;
	/// Some are functions with their parameters.
	bool has_signatures;
};

/// Whether only one name can pass.
static inline bool name_list_is_one(const struct name_list *list)
{
	return list->count == 1 && !list->has_globs;
}

struct filter {
	/// A sample outside these is as if it had never been taken.
	struct ranges cpus, times;
	/// A sample outside these is hidden, but still counts towards the whole.
	struct ranges pids, tids;
	/// By its hypervisor's pid; the host is machine 0, and has no VCPU.
	struct ranges machines, vcpus;
	bool only_host, only_guests;
	struct name_list comms, files, symbols;
	/// Hides the places that no symbol covers.
	bool only_named;
	/// Only a profile applies the rest: see profile/filter.h. How many threads were running, CPUs that hide the
	/// others' samples, and whether a sample needs a parent (profile/callers.h).
	struct ranges parallelisms, shown_cpus;
	bool only_with_parent;
};

/// Adds the numbers of a list such as "0,2-3".
MUST_USE struct stint_error *ranges_parse(struct ranges *ranges, const char *text);

/// Sets the times from "START,END" in seconds, either of which may be left out, several of those between spaces, or
/// slices of the recording such as "10%/2" and "0%-10%" between commas. RELATIVE seconds count from its first sample.
MUST_USE struct stint_error *filter_set_times(struct filter *filter, const char *text, bool relative,
					      const struct recording *recording);

/// Fails if the recording lacks what the filter goes by.
MUST_USE struct stint_error *filter_check(const struct filter *filter, const struct recording *recording);

static inline bool filter_spans(const struct filter *filter, const struct sample *sample)
{
	return ranges_allow(&filter->cpus, (uint32_t)sample->cpu) && ranges_allow(&filter->times, sample->time);
}

static inline bool filter_shows_machine(const struct filter *filter, int32_t machine_pid)
{
	return !(machine_pid ? filter->only_host : filter->only_guests) &&
	       ranges_allow(&filter->machines, (uint32_t)machine_pid);
}

static inline bool filter_shows_vcpu(const struct filter *filter, const struct task *task)
{
	return filter_shows_machine(filter, task->machine_pid) &&
	       ranges_allow(&filter->vcpus, task->machine_pid ? (uint32_t)task->vcpu : UINT32_MAX);
}

static inline bool filter_picks_tasks(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->comms.count || filter->machines.count ||
	       filter->vcpus.count || filter->only_host || filter->only_guests || filter->parallelisms.count ||
	       filter->shown_cpus.count || filter->only_with_parent;
}

static inline bool filter_picks_places(const struct filter *filter)
{
	return filter->files.count || filter->symbols.count || filter->only_named;
}

bool filter_shows_task(const struct filter *filter, const struct task *task);

/// BINARY and SYMBOL may be NULL.
bool filter_shows_place(const struct filter *filter, struct binary *binary, const struct symbol *symbol);

/// Applies all of it. As in perf, a record that is no sample is shown whatever its time and task, since it explains the
/// samples that are.
bool filter_shows_record(const struct filter *filter, const struct window *window, const struct observation *seen);

void filter_release(struct filter *filter);
