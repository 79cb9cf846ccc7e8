// The formats of a recording's tracepoints, and the text that they make of a sample's raw data.
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

/// Appends "SYSTEM:NAME" for the tracepoint with this attr.config. False if the recording lacks its format.
bool tracepoint_name(const struct recording *recording, uint64_t id, struct text *out);

/// The names of the tracepoint's own fields, between commas.
void tracepoint_fields(const struct recording *recording, uint64_t id, struct text *out);

/// Prints raw data. Any thread may use one; they take turns.
struct trace_printer;

/// The name and start of the kernel function at an address, or NULL.
typedef const char *kernel_function_finder(void *context, uint64_t address, uint64_t *start);

MUST_USE struct stint_error *trace_printer_new(const struct recording *recording, struct trace_printer **out);
void trace_printer_free(struct trace_printer *printer);
DEFINE_OWNED(trace_printer)

/// Appends what the tracepoint's `print fmt` makes of RAW, with control characters escaped; without a usable format,
/// the bytes in hexadecimal.
void trace_printer_print(struct trace_printer *printer, uint64_t id, struct cursor raw, kernel_function_finder *finder,
			 void *context, struct text *out);

/// Gives the name and the value, as text, of each of the tracepoint's own fields. Without a usable format it has none.
typedef void trace_field_taker(void *context, const char *name, const char *value);
void trace_printer_each_field(struct trace_printer *printer, uint64_t id, struct cursor raw, trace_field_taker *take,
			      void *context);
