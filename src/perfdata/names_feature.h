// The feature section in which a recording carries its names: see binary/carried/carried.h. perf passes over a feature
// whose number it does not know.
//
// The names can be made only from a finished file. So a recorder lists the section, empty, and it is filled in later:
// its body is appended, and then one write of the table's entry brings it in. The file is valid before and after each
// step, since readers pass over what follows a file whose section is still empty.
#pragma once

#include "perfdata/recording.h"

enum {
	/// Far from perf's, simpleperf's and hiperf's.
	FEATURE_NAMES = 240
};

/// RECORDING was opened by its path, and has the section empty. A failure leaves the file as it was.
MUST_USE struct stint_error *names_feature_fill(const struct recording *recording, const void *body, size_t size);
