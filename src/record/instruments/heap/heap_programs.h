// Tells which programs have a heap that is not seen, or only in part.
#pragma once

#include "base/words.h"
#include "perfdata/heap.h"

struct judged_program {
	const char *key;
	bool was_read, is_static, is_go;
	/// A bit for each kind of caveat that counts it.
	unsigned told;
};

/// A zeroed one is empty.
struct heap_programs {
	/// The paths that the others are given must be from here.
	struct strings paths;
	SET(struct judged_program) judged;
	struct heap_caveat caveats[CAVEAT_KINDS];
};

/// Counts the program once, and writes the caveat to OUT.
MUST_USE struct stint_error *heap_programs_tell(struct heap_programs *programs, const char *path,
						enum heap_caveat_kind kind, struct text *out);

/// Tells what the program's file says, and why the preload was not in it if that IS_UNSEEN.
MUST_USE struct stint_error *heap_programs_judge(struct heap_programs *programs, const char *path, bool is_unseen,
						 struct text *out);

/// Writes the caveat if the count has risen.
void heap_programs_count_loss(struct heap_programs *programs, enum heap_caveat_kind kind, uint64_t count,
			      struct text *out);

void heap_programs_release(struct heap_programs *programs);
