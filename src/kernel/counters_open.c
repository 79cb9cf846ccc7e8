// Opening: each group in turn on every thread and CPU, again from its start whenever a fallback changes an event.
#include "event/describe.h"
#include "kernel/births.h"
#include "kernel/counters.h"
#include "kernel/fallbacks.h"
#include "kernel/old_kernels.h"
#include "kernel/open_errors.h"

#include <errno.h>
#include <sys/ioctl.h>

struct opener {
	struct event_list *events;
	struct target *target;
	const struct counters_options *options;
	struct counters *counters;
	/// Each attr as it was asked for.
	VECTOR(struct perf_event_attr) asked;
	bool probed;
	/// Every attr may have changed.
	bool start_over;
};

/// Where a group is opened.
struct places {
	struct cpu_list cpus;
	bool on_tasks;
	int cgroup_fd;
};

/// An open that the kernel refused. COUNTER is NULL if there was none.
struct refusal {
	struct counter *counter;
	int number, cpu;
	pid_t tid;
};

static void places_release(struct places *places)
{
	cpu_list_release(&places->cpus);
}

static const struct perf_event_attr *asked_of(const struct opener *opener, const struct counter *counter)
{
	return &opener->asked.items[counter - opener->counters->items];
}

static bool is_wanted(const struct counter *counter)
{
	return !counter->event->tool && !counter->failure;
}

static struct stint_error *keep_cpus_of(const struct event *event, struct cpu_list *cpus)
{
	SCOPED(cpu_list) own = { 0 };
	TRY(cpu_list_parse(event->cpus, &own));
	size_t kept = 0;
	FOR_EACH(cpu, cpus)
		if (cpu_list_has(&own, *cpu))
			cpus->items[kept++] = *cpu;
	cpus->count = kept;
	return NULL;
}

static struct stint_error *find_places(const struct opener *opener, const struct event *leader, struct places *places)
{
	const struct target *target = opener->target;
	bool uncore = false, on_each_cpu = opener->options->on_each_cpu;
	bool everywhere = leader == opener->options->everywhere;
	for (size_t i = 0; i < leader->group_size; i++) {
		uncore |= leader[i].uncore;
		on_each_cpu |= leader[i].finds_pmu_by_cpu;
	}
	places->on_tasks = target->kind != TARGET_CPUS && !uncore;
	size_t position = 0;
	for (const struct event *event = opener->events->items; event < leader; event++)
		position += event[0].origin != event[1].origin;
	places->cgroup_fd = everywhere || uncore ? -1 : target_cgroup_fd(target, position);
	if (places->on_tasks && !on_each_cpu) {
		TRY_ALLOC(VECTOR_PUSH(&places->cpus, -1));
		return NULL;
	}
	FOR_EACH(cpu, everywhere || uncore ? &target->online : &target->cpus)
		TRY_ALLOC(VECTOR_PUSH(&places->cpus, *cpu));
	for (size_t i = 0; i < leader->group_size; i++)
		if (leader[i].cpus)
			TRY(keep_cpus_of(&leader[i], &places->cpus));
	return NULL;
}

static struct stint_error *reserve_for_all(const struct opener *opener)
{
	size_t needed = 0;
	FOR_EACH(event, opener->events) {
		SCOPED(places) places = { 0 };
		if (event->group_size)
			TRY(find_places(opener, event, &places));
		needed += event->group_size * places.cpus.count * (places.on_tasks ? opener->target->threads.count : 1);
	}
	return reserve_descriptors(needed);
}

static void show_attr(const struct opener *opener, const struct event *event)
{
	SCOPED(text) lines = { 0 };
	const struct perf_event_attr attr = attr_to_open(event);
	event_attr_describe(&attr, sizeof(attr), event->pmu, ATTR_ON_MANY_LINES, &lines);
	text_string(&lines);
	for (char *rest = lines.items; rest && *rest;)
		note(opener->options->notes, NOTE_DETAIL, "%s", strsep(&rest, "\n"));
}

/// Leaves errno for the caller.
static int open_one(struct opener *opener, const struct counter *counter, pid_t pid, int cpu, int group_fd,
		    unsigned long flags)
{
	const struct perf_event_attr attr = attr_to_open(counter->event);
	int fd = open_perf_event(&attr, pid, cpu, group_fd, flags);
	if (!opener->options->show_opens)
		return fd;
	int number = errno;
	if (!counter->descriptors.count)
		show_attr(opener, counter->event);
	note(opener->options->notes, NOTE_DETAIL,
	     "sys_perf_event_open: pid %d  cpu %d  group_fd %d  flags %#lx = %d%s%s", pid, cpu, group_fd,
	     flags | PERF_FLAG_FD_CLOEXEC, fd, fd < 0 ? " " : "", fd < 0 ? strerror(number) : "");
	errno = number;
	return fd;
}

static struct stint_error *open_group_at(struct opener *opener, struct counter *leader, int cgroup_fd,
					 struct descriptor place, struct refusal *refusal)
{
	int group_fd = -1;
	for (struct counter *counter = leader; counter < leader + leader->event->group_size; counter++) {
		if (!is_wanted(counter))
			continue;
		const struct event *event = counter->event;
		TRY_ALLOC(VECTOR_RESERVE(&counter->descriptors, 1));
		place.fd = open_one(opener, counter, cgroup_fd < 0 ? place.tid : cgroup_fd, place.cpu, group_fd,
				    cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);
		if (place.fd < 0) {
			*refusal = (struct refusal){ counter, errno, place.cpu, place.tid };
			return NULL;
		}
		counter->descriptors.items[counter->descriptors.count++] = place;
		if (ioctl(place.fd, PERF_EVENT_IOC_ID, &VECTOR_LAST(&counter->descriptors)->id))
			return error_system(errno, "cannot get the id of %s", event->name);
		if (event->filter && ioctl(place.fd, PERF_EVENT_IOC_SET_FILTER, event->filter))
			return error_cure(
				error_system(errno, "cannot give %s the filter '%s'", event->name, event->filter),
				"A filter compares the fields in the event's format file, as in 'fd == 1'.");
		if (group_fd < 0)
			group_fd = place.fd;
	}
	return NULL;
}

/// Closes a thread's descriptors, or all if TID is 0.
static void close_descriptors(struct counter *first, size_t count, pid_t tid)
{
	while (count--) {
		size_t kept = 0;
		FOR_EACH(descriptor, &first[count].descriptors) {
			if (tid && descriptor->tid != tid)
				first[count].descriptors.items[kept++] = *descriptor;
			else
				close(descriptor->fd);
		}
		first[count].descriptors.count = kept;
	}
}

/// THREAD is NULL for whole CPUs.
static struct stint_error *open_group_on(struct opener *opener, struct counter *leader, const struct places *places,
					 const struct target_thread *thread, struct refusal *refusal)
{
	struct descriptor place = { .pid = thread ? thread->pid : -1, .tid = thread ? thread->key : -1 };
	for (size_t cpu = 0; cpu < places->cpus.count && !refusal->counter; cpu++) {
		place.cpu = places->cpus.items[cpu];
		TRY(open_group_at(opener, leader, places->cgroup_fd, place, refusal));
	}
	// The thread has ended since it was listed.
	if (refusal->counter && refusal->number == ESRCH && target_is_attached(opener->target)) {
		close_descriptors(opener->counters->items, opener->counters->count, place.tid);
		refusal->counter = NULL;
	}
	return NULL;
}

static struct stint_error *try_group(struct opener *opener, struct counter *leader, const struct places *places,
				     struct refusal *refusal)
{
	if (!places->on_tasks)
		return open_group_on(opener, leader, places, NULL, refusal);
	FOR_EACH(thread, &opener->target->threads)
		if (!refusal->counter)
			TRY(open_group_on(opener, leader, places, thread, refusal));
	return NULL;
}

static bool opens_alone(const struct refusal *refusal)
{
	struct perf_event_attr attr = attr_to_open(refusal->counter->event);
	attr.disabled = 1;
	AUTO_CLOSE int fd = open_perf_event(&attr, refusal->tid, refusal->cpu, -1, 0);
	return fd >= 0;
}

static struct stint_error *explain(const struct opener *opener, const struct refusal *refusal)
{
	struct event event = *refusal->counter->event;
	const struct perf_event_attr *asked = asked_of(opener, refusal->counter);
	int number = refusal->number;
	// A PMU that cannot leave the kernel out was rejected for a fallback; the cause is the denial before it.
	if (number == EINVAL && gave_up_kernel(&event, asked) && event.attr.type >= PERF_TYPE_MAX) {
		event.attr = *asked;
		number = EACCES;
	}
	return explain_open_failure(&event, number, refusal->tid, target_is_attached(opener->target));
}

/// Changes something so that the group is worth another try, or gives the error.
static struct stint_error *respond(struct opener *opener, struct counter *leader, const struct refusal *refusal)
{
	struct counter *counter = refusal->counter;
	if (refusal->number == EINVAL && !opener->probed) {
		opener->probed = true;
		TRY(give_up_missing_features(opener->events, opener->options->notes, &opener->start_over));
		if (opener->start_over)
			return NULL;
	}
	if (refusal->number == ENOENT && opener->target->options.cgroups && opens_alone(refusal))
		return error_cure(error_new(STINT_ERROR_NOT_FOUND,
					    "cannot open %s: its cgroup lacks the perf_event controller",
					    counter->event->name),
				  "It comes with any other: write +pids to cgroup.subtree_control in the top cgroup.");
	if (counter != leader && refusal->number != EMFILE && opens_alone(refusal)) {
		OWNED(stint_error) error = explain_group_failure(leader->event, counter->event, refusal->number);
		if (!leader->event->weak_group && !counter->event->weak_group)
			return TAKE(error);
		split_group(leader->event, stint_error_message(error), opener->options->notes);
		return NULL;
	}
	const struct perf_event_attr *asked = asked_of(opener, counter);
	bool changed = fall_back(counter->event, asked, refusal->number, opener->options->clock_for_cycles);
	bool silenced = changed && gave_up_kernel(counter->event, asked) && counter->event->only_in_kernel &&
			!(opener->options->switches_are_watched && event_counts_switches(counter->event));
	// For whole CPUs, the next try is denied too, with the right cure.
	silenced &= refusal->tid >= 0;
	if (changed && !silenced)
		return NULL;
	struct stint_error *error = silenced ? explain_silence(counter->event) : explain(opener, refusal);
	if (!opener->options->keep_going || stint_error_code(error) != STINT_ERROR_UNSUPPORTED)
		return error;
	counter->failure = error;
	return NULL;
}

static struct stint_error *open_group(struct opener *opener, struct counter *leader)
{
	while (!opener->start_over) {
		if (!is_wanted(leader) && leader->event->group_size > 1)
			split_group(leader->event, "its leader cannot be opened", opener->options->notes);
		SCOPED(places) places = { 0 };
		TRY(find_places(opener, leader->event, &places));
		if (!places.on_tasks)
			leader->event->attr.enable_on_exec = 0;
		struct refusal refusal = { 0 };
		TRY(try_group(opener, leader, &places, &refusal));
		if (!refusal.counter)
			break;
		close_descriptors(leader, leader->event->group_size, 0);
		TRY(respond(opener, leader, &refusal));
	}
	return NULL;
}

static struct stint_error *open_all(struct opener *opener)
{
	if (!opener->target->options.is_caller)
		TRY(reserve_for_all(opener));
	do {
		opener->start_over = false;
		close_descriptors(opener->counters->items, opener->counters->count, 0);
		FOR_EACH(counter, opener->counters)
			if (counter->event->group_size)
				TRY(open_group(opener, counter));
	} while (opener->start_over);
	return NULL;
}

/// For when the fallbacks are settled.
static struct stint_error *open_thread(void *context, const struct target_thread *thread)
{
	struct opener *opener = context;
	FOR_EACH(counter, opener->counters) {
		SCOPED(places) places = { 0 };
		struct refusal refusal = { 0 };
		if (counter->event->group_size)
			TRY(find_places(opener, counter->event, &places));
		if (places.on_tasks)
			TRY(open_group_on(opener, counter, &places, thread, &refusal));
		if (refusal.counter)
			return explain(opener, &refusal);
	}
	return NULL;
}

static void close_thread(void *context, pid_t tid)
{
	struct opener *opener = context;
	close_descriptors(opener->counters->items, opener->counters->count, tid);
}

static struct stint_error *attach(struct opener *opener)
{
	TRY(open_all(opener));
	bool follows = false;
	FOR_EACH(event, opener->events)
		follows |= event->attr.inherit;
	size_t newcomers = 0;
	if (follows)
		TRY(target_find_new_threads(opener->target, &newcomers));
	if (!newcomers)
		return NULL;
	opener->counters->saw_births = true;
	FOR_EACH(thread, &opener->target->threads)
		close_thread(opener, thread->key);
	OWNED(stint_error) error =
		attach_among_births(opener->target, &(struct thread_opener){ open_thread, close_thread, opener });
	if (!error)
		return NULL;
	note(opener->options->notes, NOTE_WARNING, "threads that began while attaching may be missed: %s",
	     stint_error_message(error));
	TRY(target_find_new_threads(opener->target, &newcomers));
	return open_all(opener);
}

static struct stint_error *settle_counter(struct opener *opener, const struct counter *counter)
{
	struct event *event = counter->event;
	const struct notes *notes = opener->options->notes;
	opener->counters->kernel_hidden |= gave_up_kernel(event, asked_of(opener, counter));
	if (!counter->descriptors.count && event->cpus)
		note(notes, NOTE_INFO, "%s runs only on CPUs %s, none of which is measured", event->name, event->cpus);
	return settle_fallbacks(opener->events, event, asked_of(opener, counter), notes);
}

static struct stint_error *open_counters(struct opener *opener)
{
	mind_kinds_of_core(opener->events);
	FOR_EACH(event, opener->events) {
		TRY_ALLOC(VECTOR_PUSH(opener->counters, (struct counter){ event }));
		TRY_ALLOC(VECTOR_PUSH(&opener->asked, event->attr));
	}
	TRY(target_is_attached(opener->target) ? attach(opener) : open_all(opener));
	bool wanted = false, opened = false;
	FOR_EACH(counter, opener->counters) {
		if (!is_wanted(counter))
			continue;
		wanted = true;
		opened |= counter->descriptors.count > 0;
		TRY(settle_counter(opener, counter));
	}
	if (wanted && !opened && target_is_attached(opener->target))
		return error_new(STINT_ERROR_NOT_FOUND, "the target has ended");
	return NULL;
}

struct stint_error *counters_open(struct event_list *events, struct target *target,
				  const struct counters_options *options, struct counters **out)
{
	OWNED(counters) counters = calloc(1, sizeof(*counters));
	TRY_ALLOC(counters);
	struct opener opener = { events, target, options, counters };
	struct stint_error *error = open_counters(&opener);
	VECTOR_RELEASE(&opener.asked);
	if (!error)
		*out = TAKE(counters);
	return error;
}
