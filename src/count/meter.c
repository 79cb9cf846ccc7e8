#include "count/meter.h"

#include "base/clock.h"
#include "base/file.h"
#include "count/cpu_times.h"

#include <sched.h>

enum {
	MOST_PROC_STAT_BYTES = 16 << 20
};

struct stint_error *add_default_events(struct event_list *events, bool for_cpus)
{
	TRY(event_list_parse(events, for_cpus ? "cpu-clock" : "task-clock"));
	return event_list_parse(events, "context-switches,cpu-migrations,page-faults,"
					"cycles,instructions,branches,branch-misses");
}

struct stint_error *add_detailed_events(struct event_list *events, unsigned detail)
{
	static const char *const details[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};
	for (size_t level = 0; level < MIN(detail, COUNT_OF(details)); level++)
		TRY(event_list_parse(events, details[level]));
	return NULL;
}

static void prepare_attr(struct event *event, bool on_exec, const struct meter_options *options)
{
	struct perf_event_attr *attr = &event->attr;
	attr->sample_period = attr->freq = attr->write_backward = 0;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (event->group_size != 1)
		attr->read_format |= PERF_FORMAT_ID | PERF_FORMAT_GROUP;
	if (!(event->given & GIVEN_INHERIT))
		attr->inherit = !options->no_inherit;
	attr->disabled = event->group_size > 0;
	attr->enable_on_exec = attr->disabled && on_exec;
	if (!(event->given & GIVEN_PRIVILEGE)) {
		attr->exclude_kernel |= options->only_user;
		attr->exclude_user |= options->only_kernel;
	}
}

/// The places of an event that has no descriptors to tell them.
static struct stint_error *add_target_cells(const struct meter *meter, struct tallied_event *event)
{
	const struct target *target = meter->target;
	if (target->kind == TARGET_CPUS)
		FOR_EACH(cpu, &target->cpus)
			TRY_ALLOC(VECTOR_PUSH(&event->cells, (struct cell){ .cpu = *cpu, .tid = -1 }));
	FOR_EACH(thread, &target->threads)
		if (!event->event.tool || !meter->times_by_process || thread->key == thread->pid)
			TRY_ALLOC(VECTOR_PUSH(&event->cells, (struct cell){ .cpu = -1, .tid = thread->key }));
	if (event->event.tool == TOOL_DURATION_TIME)
		event->cells.count = MIN(event->cells.count, 1);
	return NULL;
}

/// As the kernel layer hands them out: one name serves every event, and several go to the events as typed.
static struct stint_error *name_cgroups(struct tally *tally, const char *names)
{
	bool several = strchr(names, ',');
	FOR_EACH(event, tally) {
		if (several && event > tally->items && event->event.origin != event[-1].event.origin) {
			names = strchrnul(names, ',');
			names += *names == ',';
		}
		if (event->event.group_size)
			TRY_ALLOC(event->cgroup = arena_string(&tally->arena, names, strcspn(names, ",")));
		else
			event->cgroup = event[-1].cgroup;
	}
	return NULL;
}

static struct stint_error *name_threads(struct meter *meter)
{
	FOR_EACH(thread, &meter->target->threads) {
		struct task_status status;
		if (task_read_status(thread->key, &status))
			TRY(tally_name_thread(&meter->tally, thread->key, status.name, strlen(status.name)));
	}
	return NULL;
}

/// A task has one cell, also if its event had to be opened on each CPU.
static bool opens_cell(const struct counter *counter, const struct descriptor *descriptor)
{
	return descriptor == counter->descriptors.items || descriptor->tid < 0 || descriptor->tid != descriptor[-1].tid;
}

static struct stint_error *lay_out_tally(struct meter *meter, enum aggregation aggregation)
{
	struct tally *tally = &meter->tally;
	bool needs_topology = aggregation != BY_NOTHING && aggregation != BY_THREAD;
	FOR_EACH(counter, meter->counters) {
		TRY(tally_add_event(tally, counter->event, !counter->failure));
		struct tallied_event *event = VECTOR_LAST(tally);
		FOR_EACH(descriptor, &counter->descriptors) {
			struct cell cell = { descriptor->tid < 0 ? descriptor->cpu : -1, descriptor->tid,
					     descriptor->id };
			TRY_ALLOC(!opens_cell(counter, descriptor) || VECTOR_PUSH(&event->cells, cell));
		}
		if (counter->failure || counter->event->tool)
			TRY(add_target_cells(meter, event));
	}
	if (meter->target->options.cgroups && meter->target->kind == TARGET_CPUS)
		TRY(name_cgroups(tally, meter->target->options.cgroups));
	if (target_is_attached(meter->target))
		TRY(name_threads(meter));
	return needs_topology ? topology_of_machine(&tally->topology) : NULL;
}

/// The kernel's own count would be 0. The event is opened all the same, for its times and its group.
static bool needs_switch_watch(const struct meter *meter, size_t index)
{
	const struct counter *counter = &meter->counters->items[index];
	return event_counts_switches(counter->event) && counter->event->attr.exclude_kernel && !counter->failure &&
	       meter->target->kind != TARGET_CPUS;
}

static void watch_switches(struct meter *meter, struct target *target, bool on_exec)
{
	for (size_t index = 0; index < meter->counters->count; index++) {
		if (!needs_switch_watch(meter, index))
			continue;
		if (!meter->switches && !meter->no_switches)
			meter->no_switches = error_within(
				switch_watch_open(target, meter->counters->items[index].event->attr.inherit, on_exec,
						  &meter->switches),
				"cannot count switches and migrations");
		meter->tally.items[index].supported = meter->switches;
	}
}

const struct stint_error *meter_failure(const struct meter *meter, size_t index)
{
	return needs_switch_watch(meter, index) ? meter->no_switches : meter->counters->items[index].failure;
}

struct stint_error *meter_open(struct meter *meter, struct event_list *events, struct target *target,
			       const struct meter_options *options)
{
	meter->target = target;
	meter->times_by_process = options->aggregation != BY_THREAD && !target->tids.count;
	bool on_exec = target->kind == TARGET_COMMAND && !options->delayed;
	FOR_EACH(event, events)
		prepare_attr(event, on_exec, options);
	struct counters_options opening = { .keep_going = true,
					    .switches_are_watched = true,
					    .show_opens = options->show_opens,
					    .notes = options->notes };
	TRY(counters_open(events, target, &opening, &meter->counters));
	FOR_EACH(counter, meter->counters)
		if (counter->event->attr.disabled && !counter->event->attr.enable_on_exec)
			counter->state = COUNTER_OFF;
	TRY(lay_out_tally(meter, options->aggregation));
	if (options->aggregation == BY_CACHE)
		TRY(topology_add_machine_caches(&meter->tally.topology, options->cache_level));
	meter->visits_cpus = options->visits_cpus && target->kind == TARGET_CPUS;
	watch_switches(meter, target, on_exec);
	return NULL;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

/// 0 if it cannot be known any more.
static uint64_t cpu_time_ns(const struct meter *meter, enum tool_event tool, const struct cell *cell,
			    const struct workload *command, const char *statistics)
{
	struct cpu_times times = { 0 };
	if (cell->cpu >= 0)
		cpu_times_of_cpu(statistics, cell->cpu, &times);
	else if (command && command->ended && command->pid == cell->tid)
		times = (struct cpu_times){ timeval_ns(command->usage.ru_utime), timeval_ns(command->usage.ru_stime) };
	else if (meter->times_by_process)
		cpu_times_of_process(cell->tid, &times);
	else
		cpu_times_of_thread(cell->tid, &times);
	return tool == TOOL_USER_TIME ? times.user_ns : times.system_ns;
}

/// The first call only notes where each time starts.
static struct stint_error *read_tools(struct meter *meter, const struct workload *command)
{
	SCOPED(text) statistics = { 0 };
	uint64_t elapsed = meter->tally.elapsed_ns;
	size_t position = 0;
	FOR_EACH(event, &meter->tally) {
		enum tool_event tool = event->event.tool;
		if (!tool)
			continue;
		if (tool != TOOL_DURATION_TIME && meter->target->kind == TARGET_CPUS && !statistics.count)
			TRY(file_read_all("/proc/stat", MOST_PROC_STAT_BYTES, &statistics));
		FOR_EACH(cell, &event->cells) {
			uint64_t now = tool == TOOL_DURATION_TIME
					       ? elapsed
					       : cpu_time_ns(meter, tool, cell, command, text_string(&statistics));
			if (position == meter->times_at_start.count)
				TRY_ALLOC(VECTOR_PUSH(&meter->times_at_start, now));
			uint64_t start = meter->times_at_start.items[position++];
			cell->total = (struct reading){ MAX(now, start + cell->total.value) - start, elapsed, elapsed };
		}
	}
	return NULL;
}

struct stint_error *meter_start(struct meter *meter, bool enable)
{
	TRY(read_tools(meter, NULL));
	if (enable)
		TRY(counters_start(meter->counters));
	if (enable && meter->switches)
		TRY(switch_watch_start(meter->switches));
	meter->start_ns = monotonic_ns();
	return NULL;
}

struct stint_error *meter_note_times(struct meter *meter)
{
	return meter->start_ns ? read_tools(meter, NULL) : NULL;
}

/// Adds to the events that are on what has happened since the last call.
static struct stint_error *read_switches(struct meter *meter)
{
	const struct switch_news *news = NULL;
	if (meter->switches)
		TRY(switch_watch_news(meter->switches, &news));
	for (size_t index = 0; index < meter->counters->count; index++) {
		const struct counter *counter = &meter->counters->items[index];
		struct tallied_event *event = &meter->tally.items[index];
		if (!needs_switch_watch(meter, index) || !event->cells.count)
			continue;
		bool migrations = counter->event->attr.config == PERF_COUNT_SW_CPU_MIGRATIONS;
		event->is_unknown = !news || (migrations ? news->lacks_migrations : news->lacks_switches);
		if (event->is_unknown || counter->state == COUNTER_OFF ||
		    meter->counters->items[counter->event->leader].state == COUNTER_OFF)
			continue;
		FOR_EACH(sums, news) {
			// A thread that began between the two openings has no cell, and is counted with the first.
			struct cell *cell = VECTOR_LAST(&event->cells);
			while (cell > event->cells.items && cell->tid != sums->key)
				cell--;
			cell->watched += migrations ? sums->migrations : sums->switches;
		}
	}
	return NULL;
}

struct stint_error *meter_switch(struct meter *meter, struct counter *counter, bool on)
{
	// The watch serves two events, so it goes off only with them all. They are told what it saw while they were on.
	if (meter->switches && !on && !counter)
		TRY(switch_watch_switch(meter->switches, false));
	if (meter->switches && (!on || counter))
		TRY(read_switches(meter));
	if (meter->switches && on)
		TRY(switch_watch_switch(meter->switches, true));
	return counter ? counter_switch(counter, on) : counters_switch(meter->counters, on);
}

static void add_reading(struct cell *cell, bool is_first, struct reading reading)
{
	struct reading sum = is_first ? (struct reading){ 0 } : cell->total;
	// On each CPU a task's event is enabled for all of the task's time, and runs for that CPU's part.
	cell->total = (struct reading){ sum.value + reading.value, MAX(sum.enabled_ns, reading.enabled_ns),
					sum.running_ns + reading.running_ns };
	cell->total.enabled_ns = MAX(cell->total.enabled_ns, cell->total.running_ns);
}

/// One read gives a whole group, so that its counts are of the same moment. CPU is -1 for all.
static struct stint_error *read_group(const struct counter *leader, struct tallied_event *events, int cpu)
{
	size_t cells = 0;
	FOR_EACH(descriptor, &leader->descriptors) {
		bool is_first = opens_cell(leader, descriptor);
		cells += is_first;
		if (cpu >= 0 && descriptor->cpu != cpu)
			continue;
		uint64_t words[MOST_READING_BYTES / sizeof(uint64_t)];
		size_t size;
		TRY(counter_read_raw(leader, descriptor, words, &size));
		// Alone: value, enabled, running. In a group: how many, enabled, running, then each value and id.
		size_t at = leader->event->attr.read_format & PERF_FORMAT_GROUP ? 3 : 0;
		for (size_t member = 0; member < leader->event->group_size && at < size / sizeof(*words); member++) {
			if (leader[member].failure)
				continue;
			add_reading(&events[member].cells.items[cells - 1], is_first,
				    (struct reading){ words[at], words[1], words[2] });
			at += 2;
		}
	}
	return NULL;
}

static struct stint_error *read_groups(struct meter *meter, int cpu)
{
	for (size_t index = 0; index < meter->counters->count; index++)
		if (meter->counters->items[index].event->group_size)
			TRY(read_group(&meter->counters->items[index], &meter->tally.items[index], cpu));
	return NULL;
}

/// A CPU that we may not run on is read from wherever we are.
static struct stint_error *read_on_each_cpu(struct meter *meter)
{
	cpu_set_t allowed, one;
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return read_groups(meter, -1);
	struct stint_error *error = NULL;
	FOR_EACH(cpu, &meter->target->online) {
		CPU_ZERO(&one);
		CPU_SET(*cpu, &one);
		if (CPU_ISSET(*cpu, &allowed) && cpu_list_has(&meter->target->cpus, *cpu))
			sched_setaffinity(0, sizeof(one), &one);
		error = error ?: read_groups(meter, *cpu);
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return error;
}

struct stint_error *meter_read(struct meter *meter, const struct workload *command, bool last)
{
	meter->tally.elapsed_ns = meter->start_ns ? monotonic_ns() - meter->start_ns : 0;
	if (last)
		TRY(meter_switch(meter, NULL, false));
	TRY(meter->visits_cpus ? read_on_each_cpu(meter) : read_groups(meter, -1));
	TRY(read_switches(meter));
	FOR_EACH(event, &meter->tally)
		if (needs_switch_watch(meter, event - meter->tally.items))
			FOR_EACH(cell, &event->cells)
				cell->total = event->is_unknown
						      ? (struct reading){ .enabled_ns = cell->total.enabled_ns }
						      : (struct reading){ cell->watched, cell->total.enabled_ns,
									  cell->total.running_ns };
	return read_tools(meter, command);
}

void meter_release(struct meter *meter)
{
	if (meter->counters)
		counters_free(meter->counters);
	switch_watch_drop(&meter->switches);
	stint_error_free(meter->no_switches);
	tally_release(&meter->tally);
	VECTOR_RELEASE(&meter->times_at_start);
	*meter = (struct meter){ 0 };
}
