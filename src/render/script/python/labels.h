// The names that a tracepoint's `print fmt` has for the values of a field, which flag_str() and symbol_str() give.
#pragma once

#include "perfdata/trace/term.h"

/// The first TERM_FLAGS or TERM_SYMBOL that shows the field, or NULL.
const struct print_term *labels_of_field(const struct trace_format *format, const struct trace_field *field);
