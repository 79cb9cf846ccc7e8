// The native frames of the interpreter's loop, and what their registers and slots say of the Python function that each
// was running. A sample has those from its very instant, whoever records it.
#pragma once

#include "record/runtimes/python/codes.h"
#include "record/runtimes/python/reader.h"
#include "record/runtimes/runtime.h"

enum {
	LOOP_REGISTERS = 31,
	LOOP_SLOTS = 96,
	JUDGED_WORDS = 1 << 10,
};

/// What has been learnt of one interpreter's file. It starts zeroed, but for `loop`.
struct loop_lore {
	/// An offset in the loop's function, or 0 until one is found.
	uint64_t loop;
	/// That function, and the part that the compiler moved out of its way.
	struct loop_part {
		uint64_t start, end;
	} parts[2];
	/// How often each register, and then each slot, has pointed into the bytecode that ran, and into other.
	struct loop_record {
		uint64_t right, wrong;
		/// How often it was the code object.
		uint64_t had_code;
	} records[LOOP_REGISTERS + LOOP_SLOTS];
};

/// For a file without symbols. NATIVE must be known to have Python frames.
void loop_lore_search(struct loop_lore *lore, const struct runtime_process *process, struct native_frames native);

bool is_loop_frame(struct loop_lore *lore, const struct runtime_process *process, uint64_t address);

/// A native frame's registers, by DWARF number, and then its slots. Those that are not known are 0.
struct frame_words {
	uint64_t items[LOOP_REGISTERS + LOOP_SLOTS];
};

/// Those of the sample's first frame, without slots. Also gives its pc.
void frame_words_begin(struct frame_words *words, const struct runtime_sample *sample, uint64_t *pc,
		       uint64_t *stack_pointer);

/// Adds the slots of the frame at INDEX.
void frame_words_fill(struct frame_words *words, const struct runtime_sample *sample, struct native_frames native,
		      size_t index);

/// Makes the registers those of the caller of the frame at INDEX.
void frame_words_step(struct frame_words *words, const struct runtime_sample *sample, struct native_frames native,
		      size_t index);

bool frame_words_hold(const struct frame_words *words, uint64_t word);

/// What finds code objects that no stack has named.
struct code_search {
	struct python_codes *codes;
	/// Aimed at the process.
	struct python_reader *reader;
	unsigned minor;
	uint64_t time;
	/// JUDGED_WORDS hashes of words that have lately led to none.
	uint64_t *judged;
};

/// Gives FRAME the `key` and `offset` of what a frame of the loop with these words runs, or a key of 0. False if there
/// is no memory.
MUST_USE bool loop_find_running(struct loop_lore *lore, const struct frame_words *words,
				const struct code_search *search, struct python_frame *frame);
