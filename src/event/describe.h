// Attrs as text, in perf's words.
#pragma once

#include "base/text.h"

#include <linux/perf_event.h>

/// Appends the name that perf gives an attr when a file has none: cycles, cpu-clock:u, raw 0x1a8, mem:0x1000:rw.
void event_attr_name(const struct perf_event_attr *attr, struct text *out);

enum attr_style {
	/// "type: 1 (PERF_TYPE_SOFTWARE), size: 128", with no newline, as in `evlist -v`.
	ATTR_ON_ONE_LINE,
	/// A heading and a field a line, between two rules, as -vv prints it.
	ATTR_ON_MANY_LINES,
};

/// Appends the fields that are not zero. ATTR is SIZE bytes in this machine's byte order, of any age or alignment.
/// LABEL, which may be NULL, is what the numbers do not tell: a tracepoint's SYSTEM:NAME, or any other event's PMU.
void event_attr_describe(const void *attr, size_t size, const char *label, enum attr_style style, struct text *out);
