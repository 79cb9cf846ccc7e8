// Sorts a profile's contexts and frames into classes that a report's keys cannot tell apart. A row is then a pair of
// classes, and with the piles taken one class of context at a time, finding a frame's row is indexing an array.
#pragma once

#include "profile/keys/columns.h"

struct classes {
	/// A subject that stands for each class.
	SET_OF(struct subject);
	struct columns keys;
};

/// A zeroed one is empty.
struct classification {
	struct classes contexts, frames;
	/// By context and by frame. A frame has one class as a leaf and one in a chain.
	uint32_t *of_context, *as_leaf, *in_chain;
	/// The caller's, for each subject.
	bool by_path;
};

/// Contexts of different TABLES, which are by event, differ. Without IN_CHAINS, nobody will ask for those classes.
MUST_USE struct stint_error *classify_profile(const struct profile *profile, const struct columns *columns,
					      const uint32_t *tables, bool in_chains, struct classification *out);
void classification_release(struct classification *classification);
