#include "stream/census.h"

#include "perfdata/sample.h"

static struct stint_error *count_readings(struct census *census, const struct recording *recording,
					  const struct record *record)
{
	struct cursor body = record_body(record->bytes);
	const int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	const uint64_t time = record_trailer(&recording->events.items[record->event], record->bytes).time;
	uint64_t read_format = recording->events.items[record->event].attr.read_format;
	struct counter_values values = cursor_counter_values(&body, read_format);
	for (size_t i = 0; i < values.count; i++) {
		uint64_t id = counter_id(&values, i);
		uint64_t event = id ? recording_event_of_id(recording, id) : record->event + i;
		if (event < census->events.count) {
			census->events.items[event].counted += counter_value(&values, i);
			census->events.items[event].was_read = true;
			struct thread_count *count = SET_ADD(&census->thread_counts, { pid, tid, event });
			TRY_ALLOC(count);
			count->value += counter_value(&values, i);
			count->time = MIN(count->time ?: time, time);
		}
	}
	return NULL;
}

/// Its main thread may end long before the others. Their ends are told only to events that they inherit.
static void follow_command(struct census *census, const struct recording *recording, const struct record *record)
{
	struct comm_record comm;
	struct task_record task;
	if (record->type == PERF_RECORD_COMM) {
		if (!census->command_pid && decode_comm(record->bytes, &comm) && !strcmp(comm.name, "perf-exec"))
			census->command_pid = comm.pid;
	} else if (census->command_pid && decode_task(record->bytes, &task) && task.pid == census->command_pid) {
		bool is_main = task.tid == task.pid;
		if (is_main || (recording->events.count && recording->events.items->attr.inherit))
			census->command_exits += record->type == PERF_RECORD_EXIT ? 1 : -!is_main;
	}
}

struct stint_error *census_count_slowly(struct census *census, const struct recording *recording,
					const struct record *record)
{
	while (census->events.count < recording->events.count)
		TRY_ALLOC(VECTOR_PUSH(&census->events, (struct event_census){ 0 }));
	census->records++;
	if (record->type < RECORD_TYPE_END)
		census->by_type[record->type]++;
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		for (size_t i = 0; i < recording->events.count; i++)
			census->events.items[i].is_wait = recording->events.items[i].is_wait;
	if (record->type == PERF_RECORD_SAMPLE) {
		census->events.items[record->event].samples++;
	} else if (record->type == PERF_RECORD_LOST) {
		census->lost_records += record_lost_count(record->bytes);
	} else if (record->type == PERF_RECORD_LOST_SAMPLES && !(record_misc(record->bytes) & MISC_LOST_BY_FILTER)) {
		census->events.items[record->event].lost_samples += record_lost_count(record->bytes);
		census->lost_samples += record_lost_count(record->bytes);
	} else if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
		struct cursor body = record_body(record->bytes);
		uint64_t time = cursor_u64(&body);
		census->throttled_ns += record->type == PERF_RECORD_THROTTLE ? -time : time;
	} else if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
		   record->type == PERF_RECORD_EXIT) {
		follow_command(census, recording, record);
	} else if (record->type == RECORD_EVENT_TYPE) {
		bookends_meet(&census->bookends, record->bytes);
	} else if (record->type == PERF_RECORD_READ) {
		return count_readings(census, recording, record);
	}
	return NULL;
}

struct stint_error *census_take(struct census *census, struct reader *reader)
{
	for (uint32_t block = 0;;) {
		struct record record;
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			return NULL;
		TRY(census_count(census, reader_recording(reader), &record));
		if (record.block > block) {
			block = record.block;
			reader_release_before(reader, block);
			reader_note_progress(reader);
		}
	}
}

static double share_of(uint64_t lost, uint64_t kept)
{
	return lost ? (double)lost / ((double)lost + (double)kept) : 0;
}

double census_lost_share(const struct census *census)
{
	uint64_t samples = 0;
	double worst = 0;
	FOR_EACH(event, &census->events) {
		samples += event->is_wait ? 0 : event->samples;
		if (event->samples)
			worst = MAX(worst, share_of(event->lost_samples, event->samples));
	}
	return MAX(worst, share_of(MAX(census->lost_samples, census->lost_records), samples));
}

void census_release(struct census *census)
{
	VECTOR_RELEASE(&census->events);
	SET_RELEASE(&census->thread_counts);
}
