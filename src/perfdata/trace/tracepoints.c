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
