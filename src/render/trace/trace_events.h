// What `stint trace` shows of samples that are not system calls, and of any sample's stack.
#pragma once

#include "kernel/bpf/kernel_enums.h"
#include "stream/walk.h"

/// A zeroed one is ready.
struct event_texts {
	struct kernel_enums *enums;
	/// For each tracepoint field that has been shown: the name of its enum, or NULL.
	SET(struct field_type {
		const struct trace_field *key;
		const char *enum_name;
	}) fields;
	struct arena arena;
};

/// majfault [PLACE] => ADDRESS (KIND AND MODE)
MUST_USE struct stint_error *text_page_fault(struct text *out, const struct slice *slice,
					     const struct observation *seen);

/// NAME(FIELD: VALUE, ...)
MUST_USE struct stint_error *text_event(struct text *out, struct event_texts *texts, const struct window *window,
					const struct observation *seen, bool uses_print_format);

/// Appends a line for each of the first MOST frames of its chain, and counts all.
MUST_USE struct stint_error *text_trace_stack(struct text *out, const struct slice *slice,
					      const struct observation *seen, size_t most, size_t *count);

void event_texts_release(struct event_texts *texts);
