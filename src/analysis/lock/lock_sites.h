// Where in the kernel a lock was asked for.
#pragma once

#include "analysis/analysis.h"

struct lock_site {
	uint64_t key;
	/// The caller and the kernel's frames outside it, each as FUNCTION+OFFSET. NULL if the chain does not reach it.
	const struct call_stack *stack;
	/// It has a function that was asked for, or none was.
	bool is_wanted;
};

/// The flags are set in a zeroed one.
struct lock_sites {
	/// How many of a chain's frames are used, and how many of those are skipped besides the lock's own.
	unsigned most_frames, skipped_frames;
	/// Parts of functions' names.
	struct word_list wanted;

	SET_OF(struct lock_site);
	VECTOR(struct call_frame) frames;
	struct text name;
};

/// Equal chains have equal keys.
MUST_USE struct stint_error *lock_sites_find(struct lock_sites *sites, struct analysis_run *run,
					     const struct observation *seen, struct lock_site *out);

void lock_sites_release(struct lock_sites *sites);
