// The fields of `script` that come from a sample's extras. Those that few people print, in other words.
#pragma once

#include "render/script/script_fields.h"
#include "stream/window.h"

#define FIELDS_BEFORE_IP                                                                                    \
	(FIELD_ADDR | FIELD_DATA_SOURCE | FIELD_WEIGHT | FIELD_INSTRUCTION_LATENCY | FIELD_RETIRE_LATENCY | \
	 FIELD_CGROUP | FIELD_OBJECT | FIELD_WAKER)
#define FIELDS_AFTER_IP (~(FIELD_INTERRUPT_REGISTERS - 1))

struct extra_fields {
	const struct window *window;
	const struct observation *seen;
	uint64_t fields;
	struct sample_extras extras;
};

void text_fields_before_ip(struct text *out, const struct extra_fields *line);
void text_fields_after_ip(struct text *out, const struct extra_fields *line);

/// The registers' names are those of the machine that made the recording.
void text_register_name(struct text *out, const struct recording *recording, unsigned bit, int width);
void text_register_values(struct text *out, const struct recording *recording, const struct registers *registers);

/// Only for a page fault is the address sure to be one that the task's mappings explain.
bool is_page_fault(const struct perf_event_attr *attr);
