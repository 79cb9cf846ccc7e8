// A tracepoint sample's own text, with the kernel's functions named as they were at the time.
#pragma once

#include "perfdata/trace/format.h"
#include "stream/window.h"

struct kernel_at {
	const struct space *space;
	moment_t moment;
};

/// For trace_text() and trace_field_text(). It lasts as long as KERNEL.
struct kernel_functions kernel_functions_at(const struct kernel_at *kernel);

/// Appends trace_text() of a sample.
void observed_trace_text(const struct window *window, const struct observation *seen, struct text *out);
