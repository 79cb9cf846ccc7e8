#include "kernel/counters.h"

#include "base/cursor.h"

#include <errno.h>
#include <sys/ioctl.h>

void counters_free(struct counters *counters)
{
	// Members first: closing a leader would make each of them a group of its own.
	for (size_t i = counters->count; i--;) {
		FOR_EACH(descriptor, &counters->items[i].descriptors)
			close(descriptor->fd);
		VECTOR_RELEASE(&counters->items[i].descriptors);
		stint_error_free(counters->items[i].failure);
	}
	VECTOR_RELEASE(counters);
	free(counters);
}

struct stint_error *counter_switch(struct counter *counter, bool on)
{
	FOR_EACH(descriptor, &counter->descriptors)
		if (ioctl(descriptor->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			return error_system(errno, "cannot %s %s", on ? "enable" : "disable", counter->event->name);
	counter->state = on ? COUNTER_ON : COUNTER_OFF;
	return NULL;
}

struct stint_error *counters_switch(struct counters *counters, bool on)
{
	FOR_EACH(counter, counters)
		if (counter->event->group_size)
			TRY(counter_switch(counter, on));
	return NULL;
}

struct stint_error *counters_start(struct counters *counters)
{
	FOR_EACH(counter, counters)
		if (counter->event->group_size && !counter->event->attr.enable_on_exec)
			TRY(counter_switch(counter, true));
	return NULL;
}

struct stint_error *counters_enable_again(struct counters *counters)
{
	FOR_EACH(counter, counters)
		if (counter->state == COUNTER_ON && counter->event->attr.inherit)
			TRY(counter_switch(counter, true));
	return NULL;
}

struct stint_error *counter_read_raw(const struct counter *counter, const struct descriptor *descriptor,
				     uint64_t words[MOST_READING_BYTES / sizeof(uint64_t)], size_t *size)
{
	// ECHILD says that a child's copy of the group is being made or taken apart, which is soon over.
	enum {
		MOST_TRIES = 1000
	};
	ssize_t got;
	for (int tries = 1; (got = read(descriptor->fd, words, MOST_READING_BYTES)) < 0; tries++) {
		if ((errno != ECHILD && errno != EINTR) || tries == MOST_TRIES)
			return error_system(errno, "cannot read %s", counter->event->name);
		usleep(100);
	}
	*size = got;
	return NULL;
}

static uint64_t take_if(struct cursor *cursor, uint64_t present)
{
	return present ? cursor_u64(cursor) : 0;
}

struct stint_error *counter_read(const struct counter *counter, const struct descriptor *descriptor,
				 struct counter_reading *reading)
{
	uint64_t words[MOST_READING_BYTES / sizeof(uint64_t)];
	size_t size = 0;
	TRY(counter_read_raw(counter, descriptor, words, &size));
	uint64_t format = counter->event->attr.read_format;
	struct cursor cursor = cursor_over(words, size);
	uint64_t first = cursor_u64(&cursor);
	*reading = (struct counter_reading){ 0 };
	reading->enabled_ns = take_if(&cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	reading->running_ns = take_if(&cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);

	// A group's values come in the order in which its events were opened.
	size_t before = 0;
	if (format & PERF_FORMAT_GROUP)
		for (const struct counter *other = counter; !other->event->group_size;)
			before += !(--other)->failure;
	for (size_t i = 0; i <= before; i++) {
		reading->value = format & PERF_FORMAT_GROUP ? cursor_u64(&cursor) : first;
		take_if(&cursor, format & PERF_FORMAT_ID);
		reading->lost = take_if(&cursor, format & PERF_FORMAT_LOST);
	}
	return NULL;
}
