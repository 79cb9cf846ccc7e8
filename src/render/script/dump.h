// A recording's raw records, and how many there are of each type: `report -D` and `report --stats`.
#pragma once

#include "base/text.h"
#include "stream/census.h"

/// Prints each record that the reader has left, in the order in which they are stored, and counts it.
MUST_USE struct stint_error *write_dump(struct reader *reader, struct census *census, int fd);

void text_census(struct text *out, const struct census *census, const struct recording *recording, bool shows_zeros);
