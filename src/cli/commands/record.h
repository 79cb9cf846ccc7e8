// Running the recorder for a command that has its flags.
#pragma once

#include "cli/flags/record_flags.h"

struct record_outcome {
	/// The workload's exit status.
	int status;
	/// The signal that ended the workload or the recording, or 0.
	int signal;
	/// The user stopped it.
	bool was_stopped;
	/// Set by a caller that will read the recording, by record_outcome_path(). No other run can take that name
	/// until the outcome is released.
	bool reads_back;
	struct writer *finished;
	/// Likewise: it says where to look for the names that are added, and tells for itself which are missing.
	const struct binary_search *search;
};

const char *record_outcome_path(const struct record_outcome *outcome);
void record_outcome_release(struct record_outcome *outcome);

/// The options need their command and notes.
MUST_USE struct stint_error *record_as_flagged(struct record_flags *flags, struct record_outcome *outcome);
