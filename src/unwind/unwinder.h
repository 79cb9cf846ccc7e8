// Turns the registers and the copy of the stack in a sample into an ordinary call chain.
//
// The chain is the kernel's frames, PERF_CONTEXT_USER, and the user frames from the leaf. If the walk did not reach the
// thread's root, TRUNCATED_FRAME follows. A caller's address has 1 subtracted, here and nowhere else, so that it lies
// in the call; the leaf, code that a signal interrupted, and the code to which a handler returns are exact.
//
// A fibre's stack is whole at the frame that began it: that of makecontext or Boost.Context, a goroutine's, a return
// address of 0, or assembly that calls and then traps or exits. Where generated code without a jitdump calls a function
// that has not set its frame pointer, the caller is missed.
#pragma once

#include "unwind/copy_walk.h"
#include "unwind/walked_chain.h"

/// One thread's. A zeroed one is ready.
struct unwinder {
	struct stack_ends ends;
	/// The EM_* machine that made the samples, or EM_NONE if we cannot unwind for it.
	uint16_t machine;
	bool knows_machine;
	struct addresses chain;
	struct code_memory code;
};

void unwinder_release(struct unwinder *unwinder);

/// NAME is as uname() gives it. Without this call, the first sample's recording is asked.
void unwinder_set_machine(struct unwinder *unwinder, const char *name);

/// Replaces CHAIN by one that the unwinder owns, until the next call, and counts how it ended. CUT is the reason
/// if the copy proves too short: STACK_WHOLE leaves that to be worked out. GUIDE may be NULL.
MUST_USE struct stint_error *unwind_copy(struct unwinder *unwinder, const struct sample_setting *setting,
					 const struct sample_extras *extras, enum stack_end cut,
					 const struct walk_guide *guide, struct words *chain);

MUST_USE struct stint_error *unwinder_complete_slowly(struct unwinder *unwinder, const struct sample_setting *setting,
						      struct words *chain);

/// Unwinds a copy of the stack or follows the CPU's record of calls, and counts how that ends. To a chain that the
/// kernel walked, it only adds the caller in arm64's link register.
MUST_USE static inline struct stint_error *unwinder_complete(struct unwinder *unwinder, struct sample_setting setting,
							     struct words *chain)
{
	if (LIKELY(!has_unwound_frames(&setting.event->attr) && !has_link_register(&setting.event->attr)))
		return NULL;
	return unwinder_complete_slowly(unwinder, &setting, chain);
}
