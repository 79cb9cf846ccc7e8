// libtraceevent, which parses a recording's formats, and prints those that are too odd to compile.
#pragma once

#include "perfdata/trace/format.h"
#include "perfdata/trace/tracing_data.h"

struct trace_library;

MUST_USE struct stint_error *trace_library_new(const struct tracing_data *data, struct trace_library **out);
void trace_library_free(struct trace_library *library);
DEFINE_OWNED(trace_library)

/// NULL if the format is unusable.
struct tep_event *trace_library_parse(struct trace_library *library, const struct format_file *file);

/// These append unescaped text. Any thread may call them; they take turns.
void trace_library_print(const struct trace_format *format, struct cursor raw, struct kernel_functions functions,
			 struct text *out);
void trace_library_print_field(const struct trace_format *format, const char *name, struct cursor raw,
			       struct text *out);
