// The recording that `profile` and `calls` make and then read back: running and waiting, with whole stacks.
#pragma once

#include "cli/commands/record.h"

/// A zeroed one has the defaults.
struct explained_run {
	const char *path, *pids, *frequency;
	uint64_t duration_ms;
	bool hides_arguments, adds_names;
	/// node and .NET are asked for their names through the command's environment.
	bool sets_environment;
	/// If it is on, the heap is sampled instead.
	struct heap_options heap;
	struct call_options calls;
};

/// For `duration_ms`.
flag_parser parse_seconds;

/// OUTCOME starts zeroed. A command that fails gets a note.
MUST_USE struct stint_error *record_to_explain(const struct explained_run *run, char **argv, char **command,
					       const struct notes *notes, struct record_outcome *outcome);

/// Ends as the command did, once all is printed.
void pass_on_outcome(const struct record_outcome *outcome, int *status);
