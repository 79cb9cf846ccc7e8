// A walker's work on call chains, and the only place where a reader calls the unwinder. A chain that it gives lasts
// until its next. One that proves broken as it is read (stream/chain_walk.h) stands for the sample's own place alone.
//
// Judging a chain takes the unwind tables of its binaries. So a profile judges only a chain that is new to it, and what
// is learned of a place holds for every process that maps the file.
#pragma once

#include "stream/walk.h"

/// Unwinds the sample's copy of its stack, or follows the CPU's record of calls. A chain that the kernel walked is left
/// for walker_judge().
MUST_USE static inline struct stint_error *walker_unwind(struct walker *walker, const struct window *window,
							 const struct observation *seen, struct words *chain)
{
	*chain = seen->sample.chain;
	return unwinder_complete(&walker->unwinder, window_setting(window, seen), chain);
}

MUST_USE struct stint_error *walker_mend_chain(struct walker *walker, const struct window *window,
					       const struct observation *seen, struct words *chain);
MUST_USE struct stint_error *walker_survey_chain(struct walker *walker, const struct window *window,
						 const struct observation *seen, struct words chain);

enum {
	/// Of unmended chains the first so many are all surveyed, then every second, and so on down to the least share.
	SURVEY_STEP = 64,
	SURVEY_ONE_IN = 251
};

/// The sample's finished chain: unwound, mended as the options say, and counted.
MUST_USE static inline struct stint_error *walker_chain(struct walker *walker, const struct window *window,
							const struct observation *seen, struct words *chain)
{
	TRY(walker_unwind(walker, window, seen, chain));
	if (walker->mending != MEND_NOTHING)
		return walker_mend_chain(walker, window, seen, chain);
	uint64_t sequence = seen->entry->sequence;
	if (LIKELY(sequence >= (uint64_t)SURVEY_STEP * SURVEY_ONE_IN && sequence % SURVEY_ONE_IN))
		return NULL;
	return walker_survey_chain(walker, window, seen, *chain);
}

// A reader that keeps a cache of chains takes the steps of walker_chain() apart: it unwinds each sample, judges and
// mends only the chains that are new to it, and counts how each sample's ended.

struct judged_chain {
	struct words words;
	struct chain_verdict verdict;
	/// Callers are to be put back.
	bool mends_gaps;
	/// After walker_mend(): how many of its first words are as they were.
	size_t unchanged;
	struct code_scene code;
};

/// CHAIN is one that the kernel walked. SETTING must last as long as JUDGED.
MUST_USE struct stint_error *walker_judge(struct walker *walker, const struct sample_setting *setting,
					  struct words chain, struct judged_chain *judged);

/// Replaces the words if they need any change. The first SOUND frames are known to hide no caller.
MUST_USE struct stint_error *walker_mend(struct walker *walker, struct judged_chain *judged, size_t sound);

/// Whether a frame hides no caller that is to be put back.
static inline bool walker_finds_sound(const struct walker *walker, enum pointer_use use)
{
	return use < POINTER_SAVED || (use == POINTER_IN_PASSING && walker->mending == MEND_SPARINGLY);
}

static inline void walker_count_end(struct walker *walker, const struct recorded_event *event, enum stack_end end,
				    uint64_t period)
{
	stack_ends_count(&walker->unwinder.ends, event, end, period);
}
