// What a reader has to leave out of a recording, and how the user is told.
#pragma once

#include "perfdata/bookends.h"
#include "perfdata/input.h"

struct omissions {
	/// The first damage that was met, which becomes an error if there is no record before it.
	struct stint_error *damage;
	bool any_record, any_damage;
	struct bookends bookends;
	/// Of a directory's files after the first, as far as they have been read.
	uint64_t part_bytes;
	struct {
		uint64_t unknown, orphaned, short_samples, aux_bytes;
		uint32_t first_unknown_type;
	} skipped;
};

/// Gives up the rest of the input's current file, and the UNREAD bytes that were inflated from it.
void omit_rest_of_file(struct omissions *omissions, const struct recording *recording, struct input *input,
		       uint64_t unread, uint64_t offset, const char *cause);

/// After the last file. Fails if damage left nothing to read.
MUST_USE struct stint_error *omissions_conclude(struct omissions *omissions, const struct recording *recording);
