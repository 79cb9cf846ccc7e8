// The recording that `profile` and `calls` make and then read back: running and waiting, with whole stacks.
#pragma once

#include "cli/commands/record.h"

/// A zeroed one has the defaults.
struct explained_run {
	const char *path, *pids, *frequency;
	uint64_t duration_ms, ring_bytes;
	bool hides_arguments, adds_names, no_cache;
	/// node and .NET are asked for their names through the command's environment.
	bool sets_environment;
	/// If it is on, the heap is sampled instead.
	struct heap_options heap;
	struct call_options calls;
};

/// For a struct explained_run: the recorder's flags that its notes advise.
extern const struct flag explained_flag_table[];

/// Whether a flag asks for something of a new recording.
static inline bool shapes_recording(const struct explained_run *run)
{
	return run->path || run->frequency || run->duration_ms || run->ring_bytes || run->no_cache;
}

/// For `duration_ms`.
flag_parser parse_seconds;

/// OUTCOME starts zeroed. A command that fails gets a note.
MUST_USE struct stint_error *record_to_explain(const struct explained_run *run, char **argv, char **command,
					       const struct notes *notes, struct record_outcome *outcome);

/// Ends as the command did, once all is printed.
void pass_on_outcome(const struct record_outcome *outcome, int *status);
