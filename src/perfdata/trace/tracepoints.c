#include "perfdata/trace/tracepoints.h"

struct trace_printer {
	const struct recording *recording;
};

struct stint_error *trace_printer_new(const struct recording *recording, struct trace_printer **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	(*out)->recording = recording;
	return NULL;
}

void trace_printer_free(struct trace_printer *printer)
{
	free(printer);
}

void trace_printer_each_field(struct trace_printer *printer, uint64_t id, struct cursor raw, trace_field_taker *take,
			      void *context)
{
	const struct trace_format *format = NULL;
	FOR_EACH(event, &printer->recording->events)
		if (event->trace && event->attr.config == id)
			format = event->trace;
	if (!format || !trace_format_describes(format, raw))
		return;
	FOR_EACH(field, &format->fields) {
		SCOPED(text) value = { 0 };
		trace_field_raw_text(format, field, raw, &value);
		take(context, field->name, text_string(&value));
	}
}
