// Opening a recording so that each of its events has a name.
#pragma once

#include "perfdata/reader.h"

/// Gives each event that the recording does not name the name that perf would.
MUST_USE struct stint_error *name_all_events(struct recording *recording);

/// reader_open(), and then that.
MUST_USE struct stint_error *reader_open_named(const struct reader_options *options, struct reader **out);
