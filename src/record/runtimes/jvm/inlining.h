// Which inlined methods an address of a compiled method is in.
//
// Without -XX:+DebugNonSafepoints the compiler notes that only at calls and polls. Callers are therefore exact. The
// nearest note says little of the code that was interrupted, so that is given only the methods which enclose it: those
// that have the sites on both sides of it, or the loop around it. The time of any other goes to its caller.
#pragma once

#include "record/runtimes/jvm/code.h"

/// From the innermost.
struct java_places {
	struct java_place items[MOST_INLINED];
	size_t count;
};

/// A zeroed one is ready.
struct inlining {
	struct effect_reader decoder;
	/// The compiler has noted the scope of every instruction.
	bool is_dense;
};

/// The site that is exactly at PC, or NULL.
const struct site *site_at(const struct jvm_code *code, uint64_t pc);

void list_inlined(struct inlining *inlining, struct jvm_code *code, uint64_t pc, struct java_places *places);
