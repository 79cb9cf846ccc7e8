// Follows a thread's frames through the copy of its stack.
#pragma once

#include "unwind/known_code.h"

#include <elf.h>

enum {
	/// A frame takes a word of the copy at least, so only signal frames that lead in a circle come this far.
	MOST_FRAMES = MOST_RECORD_BYTES / sizeof(uint64_t)
};

enum guided_step {
	/// The code is not the guide's, and it has changed nothing.
	STEP_DECLINED,
	/// The frame has become its caller.
	STEP_TAKEN,
	/// The frame is the thread's root.
	STEP_ROOT,
	/// No caller was found. The frame's `left_copy` tells whether the copy was too short.
	STEP_FAILED,
};

/// What stands in the chain for one frame, from the innermost. If it stays empty, the frame's own address does.
struct guided_frames {
	uint64_t items[256];
	size_t count;
};

/// Helps a walk with what only a language's runtime knows.
struct walk_guide {
	/// Is offered each frame that no table describes.
	enum guided_step (*step)(void *context, struct stack_frame *frame, struct guided_frames *named);
	void *context;
	/// Gets the stack pointer of each of the chain's user frames at the same index, or 0.
	struct addresses *stack_pointers;
};

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

const struct architecture *architecture_of(uint16_t machine);

/// FRAME has only its architecture. False if the sample lacks the registers that a walk starts from.
MUST_USE bool frame_load_registers(struct stack_frame *frame, const struct registers *sampled);

struct copied_stack {
	const struct sample_extras *extras;
	/// Why the copy ends where it does.
	enum stack_end end;
	/// The user's frames as the kernel walked them, if it did.
	struct words walked;
	/// May be NULL. Its vector has as much room as the chain.
	const struct walk_guide *guide;
};

/// Appends the user's frames to CHAIN, which has room for MOST_FRAMES + 1, and tells why they end.
enum stack_end walk_copy(const struct code_scene *code, const struct copied_stack *stack, struct addresses *chain);
