// One worker's share of a profile.
//
// It counts first and names later: a call chain is hashed as it stands in the record, and only one that was not seen
// before is walked. Likewise an address is looked up once in each view of its address space.
#pragma once

#include "perfdata/tracepoints.h"
#include "profile/collect.h"

struct tally;

/// PRINTER is needed only for DETAIL_TRACE.
MUST_USE struct stint_error *tally_new(const struct collect_options *options, struct trace_printer *printer,
				       struct tally **out);
void tally_free(struct tally *tally);

/// Counts the window's samples from FIRST up to END.
MUST_USE struct stint_error *tally_count(struct tally *tally, const struct window *window, size_t first, size_t end);

/// The kernel's frames have no symbols yet, so that counting does not wait for them.
struct profile *tally_profile(struct tally *tally);
void tally_add_shortfall(const struct tally *tally, struct shortfall *shortfall);
