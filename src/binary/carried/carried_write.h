// Makes the section of carried.h. It holds only what these places need, and what this user could find for them.
#pragma once

#include "base/text.h"
#include "binary/binary.h"

struct wanted_place {
	struct {
		struct binary *binary;
		uint64_t offset;
	} key;
	/// It needs its lines too, as an instruction and as a return address.
	bool is_code;
};

/// Names are carried as the files have them, since the reader chooses the style.
static inline struct binary_search for_carrying(struct binary_search search)
{
	search.names = NAMES_MANGLED;
	search.learns_code = true;
	return search;
}

/// Whether it should have symbols from a file, and has none.
bool binary_lacks_all_names(struct binary *binary);

/// Appends to SECTION, and reorders PLACES. Their store's search must have been made for_carrying().
MUST_USE struct stint_error *carried_write(struct wanted_place *places, size_t count, struct text *section);
