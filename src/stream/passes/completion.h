// The pass that makes each sample self-contained, so that all that follows need not:
//
// - A sample that reads counters becomes one entry for each counter that moved, with the increase as its period.
// - A sample whose user frames were deferred waits for them, and then takes the place of the record that has them.
#pragma once

#include "perfdata/recording.h"

/// Whether any sample of the recording can need the pass.
bool completion_is_needed(const struct recording *recording);
