// The formats of a recording's tracepoints, and the text that they make of a sample's raw data.
#pragma once

#include "perfdata/trace/format.h"
#include "perfdata/trace/tracing_data.h"

struct trace_printer;

MUST_USE struct stint_error *trace_printer_new(const struct recording *recording, struct trace_printer **out);
void trace_printer_free(struct trace_printer *printer);
DEFINE_OWNED(trace_printer)
