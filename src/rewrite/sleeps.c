#include "rewrite/sleeps.h"

#include "base/words.h"
#include "perfdata/trace/format.h"
#include "rewrite/copy.h"
#include "stream/walk.h"

struct last_switch {
	int32_t key;
	struct text record;
	uint8_t time_place, period_place;
};

struct last_switches {
	SET_OF(struct last_switch);
};

static void last_switches_release(struct last_switches *switches)
{
	FOR_EACH(last, switches)
		text_release(&last->record);
	SET_RELEASE(switches);
}

static const char *scheduler_name(const struct recorded_event *event)
{
	return event->trace && !strcmp(event->trace->system, "sched") ? event->trace->name : "";
}

static bool is_task_switch(const struct recorded_event *event)
{
	return !strcmp(scheduler_name(event), "sched_switch");
}

static bool is_statistic(const struct recorded_event *event)
{
	return starts_with(scheduler_name(event), "sched_stat_") && trace_field_named(event->trace, "pid");
}

static bool is_task_exit(const struct recorded_event *event)
{
	return !strcmp(scheduler_name(event), "sched_process_exit");
}

bool sleeps_replace(const struct recorded_event *event)
{
	return is_task_switch(event) || is_statistic(event) || is_task_exit(event);
}

static struct stint_error *check_events(const struct recording *recording)
{
	const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	bool has_switches = false, has_statistics = false, has_fields = true;
	FOR_EACH(event, &recording->events) {
		has_switches |= is_task_switch(event);
		has_statistics |= is_statistic(event);
		has_fields &=
			!(is_task_switch(event) || is_statistic(event)) || (event->attr.sample_type & needed) == needed;
	}
	if (has_switches && has_statistics && has_fields)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no %s", recording->path,
				    !has_switches     ? "sched:sched_switch"
				    : !has_statistics ? "sched:sched_stat_ event"
						      : "times or periods in its samples"),
			  "Record with -g -P -e sched:sched_switch,sched:sched_stat_sleep,sched:sched_process_exit, or "
			  "simply with --off-cpu.");
}

static struct stint_error *add_sleep(struct last_switches *switches, const struct observation *seen,
				     struct additions *additions)
{
	const struct trace_field *field = trace_field_named(seen->format->trace, "pid");
	struct cursor raw = sample_raw(seen->format, &seen->sample);
	bool is_whole = cursor_left(&raw) >= (size_t)field->offset + field->size;
	const struct last_switch *last = is_whole ? SET_FIND(switches, (int32_t)trace_number(field, raw)) : NULL;
	if (!last)
		return NULL;
	size_t start = additions->bytes.count;
	text_bytes(&additions->bytes, last->record.items, last->record.count);
	TRY_ALLOC(!additions->bytes.failed);
	store_u64(additions->bytes.items + start + last->time_place, seen->sample.time);
	store_u64(additions->bytes.items + start + last->period_place, seen->sample.period);
	return additions_list(additions, start, MAX(seen->sample.time, 1));
}

static struct stint_error *keep_switch(struct last_switches *switches, const struct observation *seen)
{
	struct last_switch *last = SET_ADD(switches, seen->sample.tid);
	TRY_ALLOC(last);
	last->record.count = 0;
	text_bytes(&last->record, seen->sample.record, record_size(seen->sample.record));
	last->time_place = seen->format->layout.time;
	last->period_place = seen->format->layout.period;
	TRY_ALLOC(!last->record.failed);
	return NULL;
}

static void forget_thread(struct last_switches *switches, int32_t tid)
{
	struct last_switch *last = SET_FIND(switches, tid);
	if (last) {
		text_release(&last->record);
		SET_REMOVE(switches, last);
	}
}

struct stint_error *sleeps_merge(struct stream *stream, struct additions *additions, uint64_t *count,
				 const struct notes *notes)
{
	const struct recording *recording = stream_recording(stream);
	size_t before = additions->list.count, events = recording->events.count;
	TRY(check_events(recording));
	SCOPED(last_switches) switches = { 0 };
	SCOPED(walk) walk = { 0 };
	walk_begin(&walk, stream, &(struct walk_options){ .needs.time_order = true });
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&walk, &seen));
		TRY(require_no_new_events(recording, events));
		if (!seen)
			break;
		if (is_task_switch(seen->format))
			TRY(keep_switch(&switches, seen));
		else if (is_statistic(seen->format))
			TRY(add_sleep(&switches, seen, additions));
		else if (is_task_exit(seen->format))
			forget_thread(&switches, seen->sample.tid);
	}
	*count = additions->list.count - before;
	if (!*count)
		note(notes, NOTE_WARNING,
		     "no switch in %s is followed by its statistic. Record all CPUs, with kernel.sched_schedstats=1.",
		     recording->path);
	return NULL;
}
