// A tracepoint sample's own text, with the kernel's functions named as they were at the time.
#pragma once

#include "perfdata/trace/tracepoints.h"
#include "stream/window.h"

void print_trace(struct trace_printer *printer, const struct window *window, const struct observation *seen,
		 struct cursor raw, struct text *out);
