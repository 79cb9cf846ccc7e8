// Takes a report of an analysis through a recording.
#pragma once

#include "analysis/analysis.h"

/// STATE is the report's, with its flags set, and the caller releases it. What is missing from the recording is left
/// for stream_note_missing().
MUST_USE struct stint_error *analysis_run(const struct analysis *analysis, const struct analysis_report *report,
					  void *state, struct stream *stream, const struct filter *filter,
					  struct table_sink *tables);
