// Turns the registers and the copy of the stack in a sample into an ordinary call chain.
//
// The chain is the kernel's frames, PERF_CONTEXT_USER, and the user frames from the leaf. If the walk did not reach the
// thread's root, TRUNCATED_FRAME follows. A caller's address has 1 subtracted, here and nowhere else, so that it lies
// in the call; the leaf, code that a signal interrupted, and the code to which a handler returns are exact.
#pragma once

#include "binary/cfi.h"
#include "machine/stack_ends.h"
#include "machine/timeline.h"
#include "perfdata/sample.h"
#include "unwind/lost_pointer.h"

enum {
	UNWINDER_SLOTS = 1 << 14
};

struct known_code {
	uint64_t address, view;
	const struct cfi_row *row;
	struct plain_step step;
	/// An enum code_kind.
	uint8_t kind;
};

struct known_place {
	const struct binary *binary;
	uint64_t offset;
};

struct code_cache {
	/// It forgets on a collision.
	struct known_code slots[UNWINDER_SLOTS];
	/// What each slot's address led to. Any mapping makes a new view, and few of them move any code.
	struct known_place places[UNWINDER_SLOTS];
};

/// One thread's. A zeroed one is ready.
struct unwinder {
	struct stack_ends ends;
	/// The EM_* machine that made the samples, or EM_NONE if we cannot unwind for it.
	uint16_t machine;
	bool knows_machine;
	VECTOR(uint64_t) chain;
	struct frame_memory frames;
	/// NULL until the first copy of a stack.
	struct code_cache *cache;
};

void unwinder_release(struct unwinder *unwinder);

/// NAME is as uname() gives it. Without this call, the first sample's recording is asked.
void unwinder_set_machine(struct unwinder *unwinder, const char *name);

/// Replaces CHAIN by one that the unwinder owns, until the next call, and counts how it ended. CUT is the reason
/// if the copy proves too short: STACK_WHOLE leaves that to be worked out.
MUST_USE struct stint_error *unwind_copy(struct unwinder *unwinder, const struct sample_setting *setting,
					 const struct sample_extras *extras, enum stack_end cut, struct words *chain);

MUST_USE struct stint_error *unwinder_complete_slowly(struct unwinder *unwinder, const struct sample_setting *setting,
						      struct words *chain);

/// What a reader calls before it walks a sample's chain. It unwinds a copy of the stack or follows the CPU's record of
/// calls if there is one, and otherwise counts how the chain ends. SEQUENCE is the sample's place in the recording.
MUST_USE static inline struct stint_error *unwinder_complete(struct unwinder *unwinder, struct sample_setting setting,
							     uint64_t sequence, struct words *chain)
{
	// The kernel's chains are looked at only for a hint, for which some of them are enough.
	enum {
		ALL_BEFORE = 1024,
		THEN_ONE_IN = 61
	};
	if (LIKELY(!has_unwound_frames(&setting.event->attr) && sequence >= ALL_BEFORE && sequence % THEN_ONE_IN))
		return NULL;
	return unwinder_complete_slowly(unwinder, &setting, chain);
}
