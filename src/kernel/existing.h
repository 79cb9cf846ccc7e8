// What was there before a recording began, as the records that the kernel would have written.
#pragma once

#include "base/text.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct existing_state {
	/// Of the recording's first event, whose trailer the records carry.
	const struct perf_event_attr *attr;
	/// Which records to make for a process. `data_mappings` adds those that are not executable.
	bool names, forks, mappings, data_mappings, namespaces, command_lines;
	/// Of the records; 0 for what was there before the recording.
	uint64_t time;
};

/// The kernel's own text and its modules, with build ids. False if their addresses are hidden from this user.
bool encode_existing_kernel(const struct existing_state *state, struct text *out);

/// A process and its threads; nothing if it has ended.
MUST_USE struct stint_error *encode_existing_process(const struct existing_state *state, pid_t pid, struct text *out);

void encode_existing_cgroups(const struct existing_state *state, struct text *out);

void encode_comm(const struct existing_state *state, pid_t pid, pid_t tid, const char *name, struct text *out);

/// Whether this user could name them.
bool kernel_addresses_are_shown(void);
