// The section of a recording that holds copies of tracefs's files: each tracepoint's format, and the kernel's strings.
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

struct tracing_data {
	bool big_endian;
	uint8_t long_size;
	/// At the next format.
	struct cursor rest;
	const char *system;
	uint32_t formats_left, systems_left;
	bool past_ftrace;
};

struct format_file {
	const char *system;
	struct cursor text;
};

struct tracing_data tracing_data_open(const struct recording *recording);

/// False after the last.
bool tracing_data_next(struct tracing_data *data, struct format_file *file);

/// The copy of printk_formats, which follows the formats. Empty if there is none.
struct cursor tracing_data_strings(struct tracing_data data);

/// The attr.config of its events. False if it does not say.
bool format_file_id(const struct format_file *file, uint64_t *id);

/// Appends "SYSTEM:NAME" for the tracepoint with this attr.config. False if the recording lacks its format.
bool tracepoint_name(const struct recording *recording, uint64_t id, struct text *out);

/// The names of the tracepoint's own fields, between commas.
void tracepoint_fields(const struct recording *recording, uint64_t id, struct text *out);
