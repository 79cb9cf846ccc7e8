#include "stream/event_names.h"

#include "event/describe.h"
#include "perfdata/features.h"
#include "perfdata/named_frames.h"
#include "perfdata/trace/format.h"
#include "perfdata/trace/tracing_data.h"
#include "perfdata/waits.h"

#include <inttypes.h>

/// simpleperf and hiperf unwind and join chains themselves.
static bool is_foreign(const struct recording *recording)
{
	return has_feature(recording, SIMPLEPERF_FILES) || has_feature(recording, SIMPLEPERF_META) ||
	       has_feature(recording, HIPERF_FILES);
}

struct stint_error *name_all_events(struct recording *recording)
{
	FOR_EACH(event, &recording->events) {
		event->is_wait |= event->name && !strcmp(event->name, WAIT_EVENT_NAME);
		event->is_heap |= event->name && !strcmp(event->name, HEAP_EVENT_NAME);
		event->has_given_chains = has_named_frames(&event->attr) || is_foreign(recording);
		if (event->name)
			continue;
		SCOPED(text) name = { 0 };
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			event_attr_name(&event->attr, &name);
		else if (!tracepoint_name(recording, event->attr.config, &name))
			text_format(&name, "tracepoint:%" PRIu64, (uint64_t)event->attr.config);
		TRY_ALLOC(event->name = arena_string(&recording->arena, text_string(&name), name.count));
	}
	return recording_bind_formats(recording);
}

struct stint_error *reader_open_named(const struct reader_options *options, struct reader **out)
{
	OWNED(reader) reader = NULL;
	TRY(reader_open(options, &reader));
	TRY(name_all_events(reader_recording(reader)));
	*out = TAKE(reader);
	return NULL;
}
