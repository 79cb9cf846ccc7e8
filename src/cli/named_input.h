// Reading a recording into a named profile, as `flame` and `export` do.
#pragma once

#include "cli/flags/input_flags.h"
#include "profile/named/named.h"

struct named_flags {
	struct input_flags input;
	struct sample_flags samples;
	const char *event;
};

/// For `event` alone. A command adds the tables of the other two members.
extern const struct flag named_flag_table[];

struct named_plan {
	/// Of enum detail, beyond the thread's name and what the filter needs.
	unsigned details;
	uint64_t time_slot_ns;
	bool thread_roots;
	/// The result can hold only one event. Without --event, that is the first that has samples.
	bool one_event;
	/// In the wall view, running and waiting are two events, and no frame marks the waits.
	bool waits_apart;
};

/// Reads the rest of a stream from input_open_stream() into NAMED, and tells the user what the answer lacks.
MUST_USE struct stint_error *named_read(struct stream *stream, const struct named_flags *flags,
					const struct named_plan *plan, struct named_profile *named);

void named_flags_release(struct named_flags *flags);
