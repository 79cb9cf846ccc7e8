// Events as the user asks for them: perf's -e syntax, turned into attrs. Nothing here opens an event.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/notes.h"
#include "base/vector.h"

#include <linux/perf_event.h>

/// Where the machine describes itself. NULL stands for the real place, as does a NULL pointer to this struct.
struct event_roots {
	/// Holds bus/event_source/devices.
	const char *sysfs;
	/// Holds events.
	const char *tracefs;
};

/// What the tool measures itself. Such an event must not be opened.
enum tool_event {
	TOOL_NONE,
	TOOL_DURATION_TIME,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
};

/// What the event's own text decided, which flags and defaults must leave alone.
enum event_given {
	/// period= or freq=: attr.freq and attr.sample_period. A period of 0 means count only.
	GIVEN_RATE = 1 << 0,
	/// name=.
	GIVEN_NAME = 1 << 1,
	/// Any of :u, :k and :h: the three exclude bits.
	GIVEN_PRIVILEGE = 1 << 2,
	/// :G or :H.
	GIVEN_GUEST = 1 << 3,
	/// :p or :P.
	GIVEN_PRECISE = 1 << 4,
	/// inherit or no-inherit: attr.inherit.
	GIVEN_INHERIT = 1 << 5,
	/// overwrite or no-overwrite: attr.write_backward.
	GIVEN_OVERWRITE = 1 << 6,
	/// time=: PERF_SAMPLE_TIME in attr.sample_type.
	GIVEN_TIME = 1 << 7,
	/// max-stack=: attr.sample_max_stack.
	GIVEN_MAX_STACK = 1 << 8,
	/// cpu=: the event's `cpus`.
	GIVEN_CPUS = 1 << 9,
};

/// Its strings belong to the list.
struct event {
	/// As perf names it: as typed, with its own modifiers but not its group's.
	const char *name;
	/// Holds the type, size, configs, modifier bits and what `given` names. The rest is zero, for tracepoints too.
	struct perf_event_attr attr;
	unsigned given;
	enum tool_event tool;

	/// The index of its group's leader; its own if it leads or stands alone. Members follow their leader directly.
	size_t leader;
	/// How many events it leads, itself included: 1 if it stands alone, 0 for a member.
	size_t group_size;
	/// Of a leader: NAME in NAME{a,b}, or NULL.
	const char *group_name;
	/// Events that came of one name, one for each PMU that has it, share this number. Others have their own.
	size_t origin;

	/// "software", "tracepoint", "breakpoint", "tool", "cpu", or another name in sysfs.
	const char *pmu;
	/// The only CPUs to open it on, as in "0-3,8", or NULL for any.
	const char *cpus;
	/// The kernel takes no PMU in the upper half of its config. It is opened without, and only on `cpus`.
	bool finds_pmu_by_cpu;
	/// It happens only in the kernel, so it counts nothing if that is left out.
	bool only_in_kernel;
	/// Its PMU has a cpumask: it counts for a whole package, so never for a task.
	bool uncore;
	/// False if its PMU is known only to count. If true, the kernel may still refuse.
	bool can_sample;

	/// A count times this is in `unit`, which may be empty.
	double scale;
	const char *unit;
	/// Its value is a level, so intervals take no differences.
	bool snapshot;

	/// :P, for which attr.precise_ip is 3, to be lowered until the kernel takes it.
	bool most_precise;
	/// :S.
	bool sample_read;
	/// Its records cannot crowd out those of other events.
	bool has_own_rings;
	/// :W.
	bool weak_group;
	/// The term percore: `stat` sums the threads of a core.
	bool per_core;
	/// The terms call-graph= (fp, dwarf, lbr, auto or no) and branch_type= (as for -j), or NULL.
	const char *call_graph, *branch_type;
	/// stack-size=, or 0.
	uint32_t stack_size;
	/// For PERF_EVENT_IOC_SET_FILTER, or NULL.
	const char *filter;
	/// Of a tracepoint; otherwise NULL. Its format is in TRACEFS/events/SYSTEM/NAME/format.
	const char *trace_system, *trace_name;
	/// It is no tracepoint yet, and those two are globs of SDT markers. See probe/marker_events.h.
	bool is_marker;
};

/// A zeroed list is empty, and describes the real machine. Set `roots` and `notes` before adding to it.
struct event_list {
	VECTOR_OF(struct event);
	struct event_roots roots;
	/// Is told when a group is split.
	const struct notes *notes;
	/// Its owner will look for the markers that no tracepoint has the name of.
	bool takes_markers;
	/// The tracefs in which the tracepoints were found, or NULL if there are none.
	const char *tracefs;
	/// Where the events of the latest event_list_parse() start.
	size_t latest;
	size_t origins;
	struct arena arena;
	struct pmu_catalog *pmus;
};

/// Adds the events of one -e. After a failure the list is as it was.
MUST_USE struct stint_error *event_list_parse(struct event_list *list, const char *text);

/// Gives --filter to the tracepoints of the latest -e. Several filters must all hold.
MUST_USE struct stint_error *event_list_filter(struct event_list *list, const char *filter);

/// Adds modifier letters to an event's name as perf does after a fallback: cycles:u, cycles:ppu, cpu/event=1/u.
MUST_USE struct stint_error *event_list_mark(struct event_list *list, struct event *event, const char *letters);

/// Whether the machine has several kinds of core, each with a PMU of its own.
bool event_list_is_hybrid(struct event_list *list);

/// Whether its PMU is the kernel's own work, and so has no counters to run short of.
bool event_joins_any_group(const struct event *event);

void event_list_release(struct event_list *list);

static inline bool attr_is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

/// Its counts and periods are nanoseconds.
static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
	return attr_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) || attr_is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool event_is_clock(const struct event *event)
{
	return !event->tool && attr_is_clock(&event->attr);
}

/// It counts context switches, or migrations, which the records of switches show too.
static inline bool event_counts_switches(const struct event *event)
{
	return attr_is_software(&event->attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       attr_is_software(&event->attr, PERF_COUNT_SW_CPU_MIGRATIONS);
}

/// It counts nothing, and is there for its side-band records.
static inline bool event_is_dummy(const struct event *event)
{
	return !event->tool && attr_is_software(&event->attr, PERF_COUNT_SW_DUMMY);
}
