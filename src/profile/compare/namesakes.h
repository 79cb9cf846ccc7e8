// Finds what the baseline called a file or a function that a rebuild has renamed.
//
// A file that the baseline lacks stands for the one that only the baseline has and that shares most of its functions.
// A function of a rebuilt file stands for one that differs only by a compiler's suffix, such as .isra.0 or .llvm.123.
// Generated code is renamed by every run, so it goes by its stem, and all of it is in one file.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/// All texts here are interned.
struct function_name {
	const char *file, *name;
};

struct known_file {
	const char *key;
	struct build_id id;
	/// Of its distinct stems.
	uint32_t count;
	/// The baseline's name for it.
	const char *namesake;
};

struct known_function {
	struct function_name key;
	/// Where the key has a stem: the first in order of the names that have it.
	const char *first;
};

struct vocabulary {
	SET(struct known_file) files;
	SET(struct known_function) functions, stems;
};

/// A zeroed one is empty.
struct namesakes {
	struct vocabulary baseline, latest;
	bool has_baseline;
	struct strings strings;
	struct text stem;
};

/// The first profile is the baseline.
MUST_USE struct stint_error *namesakes_learn(struct namesakes *namesakes, const struct profile *profile);

/// The names of a frame of the latest profile, which must have a binary. The function's is NULL if it has no symbol.
MUST_USE struct stint_error *namesakes_find(struct namesakes *namesakes, const struct frame *frame,
					    struct function_name *names);

/// A name from namesakes_find() without its suffix, or NULL for want of memory.
const char *namesakes_stem(struct namesakes *namesakes, const char *name);

void namesakes_release(struct namesakes *namesakes);
