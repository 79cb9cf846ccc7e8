// `script` on a file from `stat record`: what each counter counted, a round at a time.
#pragma once

#include "count/tally.h"
#include "stream/stream.h"

bool holds_counts(const struct stream *stream);

static inline struct reading counted_in_round(const struct cell *cell)
{
	return (struct reading){ cell->total.value - cell->previous.value,
				 cell->total.enabled_ns - cell->previous.enabled_ns,
				 cell->total.running_ns - cell->previous.running_ns };
}

typedef struct stint_error *round_visitor(void *context, const struct tally *tally);

/// These two read the stream's records in place of its windows.
MUST_USE struct stint_error *visit_rounds_of_counts(struct stream *stream, round_visitor *visit, void *context);
MUST_USE struct stint_error *write_counts(struct stream *stream, int fd);
