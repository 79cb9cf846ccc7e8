#include "record/triggers.h"

#include "base/file.h"
#include "perfdata/records.h"

#include <errno.h>
#include <sys/epoll.h>

static void plan_trigger(struct event *event, enum target_kind target)
{
	struct perf_event_attr *attr = &event->attr;
	if (!(event->given & GIVEN_RATE))
		attr->sample_period = 1;
	if (!(event->given & GIVEN_INHERIT))
		attr->inherit = target != TARGET_CPUS;
	attr->sample_type |= PERF_SAMPLE_TID;
	attr->wakeup_events = 1;
	attr->disabled = event->group_size != 0;
	attr->enable_on_exec = attr->disabled && target == TARGET_COMMAND;
}

struct stint_error *triggers_open(struct triggers *triggers, struct event_list *events, struct target *target,
				  const struct notes *notes)
{
	FOR_EACH(event, events) {
		if (event->tool || !event->can_sample ||
		    (!event_joins_any_group(event) && !(event->given & GIVEN_RATE)))
			return error_cure(error_new(STINT_ERROR_USAGE, "files cannot switch at each %s", event->name),
					  "Name a tracepoint or a breakpoint, or give a counter a period=N.");
		plan_trigger(event, target->kind);
	}
	triggers->fd = -1;
	TRY(counters_open(events, target, &(struct counters_options){ .on_each_cpu = true, .notes = notes },
			  &triggers->counters));
	TRY(rings_map(triggers->counters, sysconf(_SC_PAGESIZE), notes, &triggers->rings));
	if ((triggers->fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
		return error_system(errno, "cannot wait for the events that switch files");
	// By edges, since a task that has ended stays ready.
	FOR_EACH(ring, &triggers->rings)
		if (epoll_ctl(triggers->fd, EPOLL_CTL_ADD, ring_fd(ring), &(struct epoll_event){ EPOLLIN | EPOLLET }))
			return error_system(errno, "cannot wait for the events that switch files");
	return counters_start(triggers->counters);
}

bool triggers_take(struct triggers *triggers)
{
	if (LIKELY(!triggers->counters))
		return false;
	struct epoll_event ready[64];
	epoll_wait(triggers->fd, ready, COUNT_OF(ready), 0);
	bool happened = false;
	FOR_EACH(ring, &triggers->rings) {
		const uint8_t *record;
		for (uint64_t start = ring->position;
		     ring->position - start < ring->size && (record = ring_peek(ring, &triggers->spare));
		     ring_skip(ring, record))
			happened |= record_type(record) == PERF_RECORD_SAMPLE;
	}
	return happened;
}

void triggers_release(struct triggers *triggers)
{
	if (triggers->counters)
		auto_close(&triggers->fd);
	rings_release(&triggers->rings);
	counters_drop(&triggers->counters);
	text_release(&triggers->spare);
}
