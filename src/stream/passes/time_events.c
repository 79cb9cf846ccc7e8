#include "stream/passes/time_events.h"

#include "event/event.h"
#include "perfdata/waits.h"

static bool counts_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static unsigned fitness_for_cpu_time(const struct perf_event_attr *attr)
{
	if (!attr->sample_period)
		return 0;
	if (attr_is_clock(attr) || counts_cycles(attr))
		return 2;
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

uint32_t recording_cpu_event(const struct recording *recording)
{
	uint32_t best = NO_EVENT, most = 0;
	FOR_EACH(event, &recording->events) {
		if (fitness_for_cpu_time(&event->attr) > most) {
			most = fitness_for_cpu_time(&event->attr);
			best = event - recording->events.items;
		}
	}
	return best;
}

uint32_t recording_wait_event(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->is_wait)
			return event - recording->events.items;
	return NO_EVENT;
}

bool recording_has_running_times(const struct recording *recording)
{
	uint32_t index = recording_wait_event(recording);
	const struct recorded_event *event = index == NO_EVENT ? NULL : &recording->events.items[index];
	return event && event->attr.sample_type & PERF_SAMPLE_WEIGHT && !has_raw_waits(event);
}

/// Cycles say only how a known running time is shared, and not even that if they leave out the kernel's part of it.
uint32_t recording_wall_event(const struct recording *recording)
{
	uint32_t cycles = NO_EVENT;
	FOR_EACH(event, &recording->events) {
		const struct perf_event_attr *attr = &event->attr;
		if (attr->sample_period && attr_is_clock(attr))
			return event - recording->events.items;
		if (cycles == NO_EVENT && attr->sample_period && counts_cycles(attr) && !attr->exclude_kernel &&
		    !attr->exclude_user)
			cycles = event - recording->events.items;
	}
	return recording_has_running_times(recording) ? cycles : NO_EVENT;
}

bool recording_has_wall_time(const struct recording *recording)
{
	return recording_wait_event(recording) != NO_EVENT && recording_wall_event(recording) != NO_EVENT;
}

struct stint_error *require_cpu_event(const struct recording *recording)
{
	if (recording_cpu_event(recording) != NO_EVENT)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "no event in %s samples running code", recording->path),
			  "Record cycles or cpu-clock too.");
}

struct stint_error *refuse_as_time(const struct recording *recording)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "the samples of %s in %s cannot be turned into time",
				    recording->events.items[recording_cpu_event(recording)].name, recording->path),
			  "Use --view cpu and --view wait, or record with -e cpu-clock.");
}

struct stint_error *require_wall_time(const struct recording *recording)
{
	TRY(require_cpu_event(recording));
	return recording_has_wall_time(recording) ? NULL : refuse_as_time(recording);
}

uint64_t clock_period_ns(const struct perf_event_attr *attr)
{
	return !attr_is_clock(attr) ? 0 : attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
}
