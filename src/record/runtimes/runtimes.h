// Finds the processes that have a runtime, and has their stacks unwound with its help.
#pragma once

#include "record/runtimes/runtime.h"
#include "unwind/unwinder.h"

struct runtimes;

MUST_USE struct stint_error *runtimes_new(struct runtimes **out);
void runtimes_free(struct runtimes *runtimes);
DEFINE_OWNED(runtimes)

/// Follows each record that was applied to TIMELINE.
MUST_USE struct stint_error *runtimes_see_change(struct runtimes *runtimes, const struct timeline *timeline,
						 const uint8_t *record);

/// Drops the processes that the timeline has forgotten.
void runtimes_forget(struct runtimes *runtimes);

/// Tells of the round whose samples come next.
void runtimes_begin_round(struct runtimes *runtimes, struct round_time time);

bool runtimes_want_short_rounds(const struct runtimes *runtimes);

MUST_USE struct stint_error *runtimes_take_note(struct runtimes *runtimes, const uint8_t *record, bool *is_a_note);

/// Whether the sample's process has a runtime. Any number of threads may ask, and unwind samples that have none.
bool runtimes_are_in(const struct runtimes *runtimes, const struct sample_setting *setting);

/// As unwind_copy(). The records that name the chain's new functions are appended to OUT.
MUST_USE struct stint_error *runtimes_unwind(struct runtimes *runtimes, struct unwinder *unwinder,
					     const struct sample_setting *setting, const struct sample_extras *extras,
					     enum stack_end cut, struct words *chain, struct text *out);

void runtimes_conclude(const struct runtimes *runtimes, const struct notes *notes);
