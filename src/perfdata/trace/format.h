// A tracepoint's format: its fields, and the text that it makes of a sample's raw data.
//
// A recorded event points to its format once the events have been named. A format never changes or moves, and lives as
// long as its recording, so any thread may use one. Its text takes no lock, and no memory but the result's.
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"
#include "perfdata/trace/field.h"
#include "perfdata/trace/traced_kernel.h"
#include "perfdata/trace/tracing_data.h"

struct trace_format {
	const char *system, *name;
	/// The tracepoint's own, in order.
	struct {
		const struct trace_field *items;
		size_t count;
	} fields, common_fields;

	/// The data starts with this number, in this field.
	uint64_t id;
	const struct trace_field *type;
	const struct traced_kernel *kernel;
	/// Its `print fmt`.
	struct {
		const struct print_step *items;
		size_t count;
	} steps;
};

/// Has libtraceevent parse the file, and compiles that. OUT is NULL if it is unusable. KERNEL must outlive it.
MUST_USE struct stint_error *trace_format_new(struct arena *arena, const struct traced_kernel *kernel,
					      const struct format_file *file, const struct trace_format **out);

/// Gives a format to each tracepoint event that has none yet, if the recording has a usable one.
MUST_USE struct stint_error *recording_bind_formats(struct recording *recording);

/// One of its own fields or a common one. NULL if it has none of that name, or FORMAT is NULL.
const struct trace_field *trace_field_named(const struct trace_format *format, const char *name);

/// Whether RAW is the data of such a tracepoint. FORMAT may be NULL.
static inline bool trace_format_describes(const struct trace_format *format, struct cursor raw)
{
	// More than the common fields and padding, with a format that has no others, is data that it does not describe.
	enum {
		COMMON_SIZE = 12
	};
	size_t size = cursor_left(&raw);
	return format && format->type && size >= sizeof(uint64_t) && (format->fields.count || size <= COMMON_SIZE) &&
	       trace_bits(format->type, raw) == format->id;
}

/// Names kernel functions for %ps and its like. A zeroed one knows none.
struct kernel_functions {
	/// The name and start of the function at an address, or NULL.
	const char *(*find)(const void *context, uint64_t address, uint64_t *start);
	const void *context;
};

/// For trace_text(). These arguments fit in registers, where a cursor would stall on its way through the stack.
void trace_text_of_bytes(const struct trace_format *format, const uint8_t *bytes, size_t size,
			 struct kernel_functions functions, struct text *out);

/// Appends what the `print fmt` makes of RAW, with control characters escaped but for the format's own tabs. If FORMAT
/// is NULL or does not describe RAW, the bytes in hexadecimal.
static inline void trace_text(const struct trace_format *format, struct cursor raw, struct kernel_functions functions,
			      struct text *out)
{
	trace_text_of_bytes(format, raw.at, cursor_left(&raw), functions, out);
}

/// Appends a field's value by itself, unescaped: what JSON, --raw-trace and --sort FIELD/raw show.
void trace_field_raw_text(const struct trace_format *format, const struct trace_field *field, struct cursor raw,
			  struct text *out);

/// Appends a field's value as --sort FIELD shows it: the word after "NAME=" in trace_text(), or else its raw text,
/// escaped. So it may depend on the other fields.
void trace_field_text(const struct trace_format *format, const struct trace_field *field, struct cursor raw,
		      struct kernel_functions functions, struct text *out);
