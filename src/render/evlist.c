#include "render/evlist.h"

#include "event/describe.h"

#include "perfdata/trace/tracing_data.h"
#include "render/header_text.h"

#include <inttypes.h>

static void text_event(struct text *out, const struct recording *recording, const struct recorded_event *event,
		       struct evlist_style style)
{
	SCOPED(text) line = { 0 };
	text_put(&line, event->name);
	if (style.attrs || style.frequency)
		text_put(&line, ": ");
	if (style.attrs)
		event_attr_describe(event->whole_attr, event->attr_size, attr_label(recording, event), ATTR_ON_ONE_LINE,
				    &line);
	else if (style.frequency)
		text_format(&line, "sample_%s=%" PRIu64, event->attr.freq ? "freq" : "period",
			    (uint64_t)event->attr.sample_period);
	if (style.trace_fields) {
		text_put(&line, style.attrs || style.frequency ? "," : ":");
		text_put(&line, event->attr.type == PERF_TYPE_TRACEPOINT ? " trace_fields: " : " (not a tracepoint)");
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			tracepoint_fields(recording, event->attr.config, &line);
	}
	text_name(out, text_string(&line), 0);
	out->failed |= line.failed;
}

void text_evlist(struct text *out, const struct recording *recording, struct evlist_style style)
{
	FOR_EACH(event, &recording->events) {
		if (style.groups && event->group_size > 1) {
			text_group(out, event);
			event += event->group_size - 1;
		} else {
			text_event(out, recording, event, style);
		}
		text_char(out, '\n');
	}
}
