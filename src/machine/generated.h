// The functions of one jitdump, laid over an address space through time.
//
// All its changes are known from the start, so they are indexed once, and each only waits for the moment of its birth.
// A search takes logarithmic time however often an address is used again.
#pragma once

#include "binary/jit/jit_dump.h"
#include "machine/space.h"

struct generated {
	/// The dump that the space had before, or NULL.
	const struct generated *earlier;
	const struct jit_dump *dump;
	/// One for each change. The first `begun` have been born.
	struct mapping *mappings;
	size_t begun;
	/// Where no function can be told, it leads to an offset without a symbol.
	struct mapping nameless;
	/// The changes' times mean nothing, so an address is named only if it held a single function.
	bool untimed;
	/// Added to a monotonic time to give the recording's.
	uint64_t clock_offset;

	/// A segment tree over the gaps between these sorted addresses. Node N has, in order, the changes that cover
	/// it: those in `covers` from firsts[N] up to firsts[N + 1].
	VECTOR(uint64_t) bounds;
	size_t *firsts;
	uint32_t *covers;
};

MUST_USE struct stint_error *generated_new(struct binary *binary, moment_t now, struct generated **out);
/// Makes the tree that generated_find() needs.
MUST_USE struct stint_error *generated_index(struct generated *generated);
void generated_free(struct generated *generated);
DEFINE_OWNED(generated)

/// The function at ADDRESS at a moment, or NULL. A dump that was mapped before SINCE does not count.
const struct mapping *generated_find(const struct generated *generated, uint64_t address, moment_t since,
				     moment_t moment);
