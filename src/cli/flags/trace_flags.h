// The flags of `stint trace` and `stint trace record`.
#pragma once

#include "cli/flags/input_flags.h"
#include "cli/flags/record_flags.h"
#include "render/trace/trace.h"

struct trace_flags {
	struct record_flags record;
	struct input_flags input;
	struct sample_flags samples;
	struct trace_style style;
	const char *output;
	enum choice syscalls, comms;
	bool only_summary;
};

extern const struct command_syntax trace_record_syntax;

/// Checks the flags against each other. Unless a recording is read, it completes the events and options to record with.
MUST_USE struct stint_error *trace_flags_parse(const struct command_syntax *syntax, char **argv,
					       struct trace_flags *flags);
void trace_flags_release(struct trace_flags *flags);
