// Reading a recording into a named profile, as `flame` and `export` do.
#pragma once

#include "cli/flags/input_flags.h"
#include "profile/named/named.h"

struct named_flags {
	struct input_flags input;
	struct sample_flags samples;
	const char *event;
	bool command_lines;
};

/// For --event, --weight and --cmdlines. A command adds the tables of the other two members.
extern const struct flag named_flag_table[];

/// Reads the rest of a stream from input_open_stream() into NAMED, and tells the user what the answer lacks.
MUST_USE struct stint_error *named_read(struct stream *stream, const struct named_flags *flags,
					const struct named_plan *plan, struct named_profile *named);

void named_flags_release(struct named_flags *flags);
