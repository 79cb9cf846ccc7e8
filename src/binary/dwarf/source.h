// Where in its source a place in a binary is: the functions that were inlined there, and the line in each.
//
// Any thread may ask. A binary's debug information is sought when it is first asked about, and then read a unit at a
// time. What is handed out lives as long as the store, and is interned: within a binary, equal values have equal
// addresses.
#pragma once

#include "binary/binary.h"

enum source_detail {
	SOURCE_INLINES = 1 << 0,
	SOURCE_LINES = 1 << 1,
	/// Files have their folders.
	SOURCE_FULL_PATHS = 1 << 2,
};

/// These and their files are interned across binaries too.
struct source_line {
	const char *file;
	/// 0 for code that the compiler gave to no line.
	uint64_t number;
};

/// One of the functions that are running at a place. Without SOURCE_INLINES there is only the real one, and it has the
/// innermost line.
struct source_frame {
	/// Has a name, by which alone it is known, and no place. NULL for the real function, which is the outermost.
	const struct symbol *inlined;
	/// NULL if it is unknown or was not asked for.
	const struct source_line *line;
	/// What it was inlined into. NULL stands for the real function, with no line.
	const struct source_frame *caller;
};

/// Whether it has debug information. This loads no symbols.
bool binary_has_source(struct binary *binary);

/// The innermost frame at OFFSET, which is in SYMBOL. NULL stands for the real function, with no line. WANTED is of
/// enum source_detail. A RETURN_ADDRESS is looked up in the call that comes before it.
const struct source_frame *binary_source_at(struct binary *binary, const struct symbol *symbol, uint64_t offset,
					    bool return_address, unsigned wanted);
