// Judges and mends the chains that the kernel walked by frame pointers, from the code of their frames.
//
// A function that has not pointed the frame pointer at a record of its own hides its caller: the next address comes
// from that caller's record. The call before that address tells which function it was, and it is put back.
// SKIPPED_FRAME stands where that cannot be told, or where there may have been more. Words after the last frame that
// are no return addresses are dropped, and TRUNCATED_FRAME follows unless that frame begins a stack. Chains in files
// that were not found stay as they are.
//
// A caller that is put back has the line of its call if it makes only one to that function, and otherwise its first
// line. If it calls the function both itself and through another that has no frame pointer, the other is not seen.
// Sparing mending puts no caller back into a chain that is cut, into the loader's, or for the first and last
// instructions of a function of 64 bytes or more.
#pragma once

#include "unwind/known_code.h"

/// What a function has made of the frame pointer, at a place in it. Recordings store these numbers.
enum pointer_use {
	POINTER_KEPT,
	/// There is no telling. Runtimes keep it in the code that they generate.
	POINTER_UNKNOWN,
	POINTER_GENERATED,
	/// A chain needs a closer look if it has one of these. The first has saved it as a function that keeps it
	/// would.
	POINTER_SAVED,
	POINTER_IGNORED,
	/// It is ignored, and arm64's link register has the return address.
	POINTER_IGNORED_BY_LEAF,
	/// A long function that keeps it is in its first or last instruction or two. Only pointer_use_at() tells this.
	POINTER_IN_PASSING,
	POINTER_USES,
};

/// For the instruction that starts at OFFSET. BINARY may be NULL.
enum pointer_use pointer_use_at(struct binary *binary, uint64_t offset);

static inline bool has_link_register(const struct perf_event_attr *attr)
{
	return attr->sample_regs_user & BIT(ARM64_LINK_REGISTER) && attr->sample_type & PERF_SAMPLE_REGS_USER;
}

/// Whether arm64 code that was stopped at ADDRESS has its return address in the link register and in no frame record.
bool returns_by_link(const struct code_scene *code, uint64_t address);

/// Where a chain's user frames start, at their marker. Its length if it has none.
static inline size_t user_part_of(struct words chain)
{
	size_t at = 0;
	while (at < chain.count && word_at(chain, at) != (uint64_t)PERF_CONTEXT_USER)
		at++;
	return at;
}

struct mended_chain {
	VECTOR_OF(uint64_t);
	/// How many of its first words are as they were.
	size_t unchanged;
	/// Callers were put back.
	bool has_more_callers;
};

/// How a chain ends, which takes a look at its outermost frames alone.
struct chain_verdict {
	enum stack_end end;
	/// Where its user frames start, how many of them are code, and how many stay.
	size_t first, code_frames, kept;
	/// The second came from the link register.
	bool is_linked;
	/// It is of the dynamic loader, which starts every program and keeps few frame pointers.
	bool is_in_loader;
	/// For which other leaves it holds.
	enum verdict_reach {
		FOR_THIS_LEAF,
		FOR_ANY_LEAF,
		/// Nothing after the leaf is code.
		FOR_INNER_FUNCTIONS,
	} reach;
};

/// Whether a function is known by its name to have a caller. The arguments may be NULL.
bool is_inner_function(const struct binary *binary, const struct symbol *symbol);

struct chain_verdict judge_walked_chain(const struct code_scene *code, struct words chain);

/// Replaces CHAIN by MENDED if it needs any change, and may change how it ends. Its first SOUND frames, of any mode,
/// are known to need no closer look.
MUST_USE struct stint_error *mend_walked_chain(const struct code_scene *code, struct chain_verdict *verdict,
					       size_t sound, struct mended_chain *mended, struct words *chain);
