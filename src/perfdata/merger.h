// The files of a directory as one stream with rounds, so that a reader need not hold them whole.
//
// Each file has the records of a ring or a few, nearly in order of time, and nothing says how nearly. So all are read
// once, and listed as pieces: short runs of neighbours whose times never fall. The pieces are then loaded as their
// first times come up, and each round has exactly the records of one stretch of time, in the order of the files. Memory
// holds about one piece for each file, and the list, which is a thousandth of the records.
//
// A piece of a zstd stream cannot be decoded by itself, and a decoder for each file would take a megabyte. So those are
// packed again, each alone, and wait in a temporary file if they are many.
#pragma once

#include "perfdata/input.h"
#include "perfdata/reader.h"

struct merger;

/// RECORDING must be in our byte order.
MUST_USE struct stint_error *merger_new(const struct recording *recording, struct merger **out);
void merger_free(struct merger *merger);
DEFINE_OWNED(merger)

/// Takes each record of the first reading. SOURCE is the input that has just read it, or NULL if its bytes are not
/// there as they are.
MUST_USE struct stint_error *merger_add(struct merger *merger, const struct record *record, const struct input *source);

/// Follows the last of them.
MUST_USE struct stint_error *merger_start(struct merger *merger);

/// As input_fill(), with the merged records and their FINISHED_ROUND.
MUST_USE struct stint_error *merger_fill(struct merger *merger, struct input *input, size_t size);
