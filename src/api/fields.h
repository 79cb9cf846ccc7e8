// A tracepoint's fields in their public form.
#pragma once

#include "api/caller.h"
#include "perfdata/trace/format.h"

/// A zeroed one is empty.
struct field_list {
	VECTOR(struct stint_field) fields;
	/// Hold the values of arrays and strings.
	VECTOR(uint64_t) elements;
	VECTOR(char) letters;
};

/// Replaces the list by the fields in RAW, and gives the first: NULL unless FORMAT describes RAW. FORMAT may be NULL.
MUST_USE struct stint_error *field_list_read(struct field_list *list, const struct trace_format *format,
					     struct cursor raw, const struct stint_field **first);
void field_list_release(struct field_list *list);
