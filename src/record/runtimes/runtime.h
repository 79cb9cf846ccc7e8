// A runtime tells the frames of a language whose calls the processor's stack does not show, or that no table describes.
// Its functions are called on the thread that unwinds, some tens of milliseconds after each sample. What must be read
// sooner is an instrument's to read, and to put among the records as a note.
#pragma once

#include "record/round_time.h"
#include "record/runtimes/frame_names.h"
#include "unwind/copy_walk.h"

/// A process that has the runtime's file mapped. A fork or an exec makes a new one.
struct runtime_process {
	int32_t pid;
	/// The file, and the first mapping of its code: an address there less `bias` is an offset in the file.
	struct binary *binary;
	uint64_t start, bias;
	/// Zeroed at first, and of the runtime's `process_size`.
	void *state;
};

/// A sample or a wait of such a process, while it is being unwound.
struct runtime_sample {
	struct runtime_process *process;
	const struct sample_setting *setting;
	/// Has the registers and the copy of the stack.
	const struct sample_extras *extras;
	struct frame_names *names;
	struct round_time time;
};

/// The user's frames from the leaf, without markers. The last may be TRUNCATED_FRAME.
struct native_frames {
	const uint64_t *addresses;
	/// Each one's stack pointer, or 0 if that is not known. A frame reaches from its own up to its caller's.
	const uint64_t *stack_pointers;
	size_t count;
};

/// Only `is_its_file` is required. STATE is zeroed at first, and lasts for the whole recording.
struct runtime {
	size_t state_size, process_size;
	/// It reads its processes, which it cannot once they end. While there is one, rounds last a few milliseconds.
	bool wants_short_rounds;
	/// Is asked once for each file whose code is mapped.
	bool (*is_its_file)(struct binary *binary);
	/// Is shown each RECORD_EVENT_TYPE of a round, before the samples of that round and of the one before it. It
	/// sets IS_ITS_OWN for one of its notes, which is then not written.
	struct stint_error *(*take_note)(void *state, const uint8_t *record, bool *is_its_own);
	/// Is offered each frame that no unwind table describes; see `struct walk_guide`.
	enum guided_step (*step)(void *state, const struct runtime_sample *sample, struct stack_frame *frame,
				 struct guided_frames *named);
	/// Appends the finished user frames to OUT, from the leaf, or nothing if NATIVE is to stay as it is.
	struct stint_error *(*splice)(void *state, const struct runtime_sample *sample, struct native_frames native,
				      struct addresses *out);
	/// Notes whatever made its part less than whole. It comes once, after the last sample.
	void (*conclude)(const void *state, const struct notes *notes);
	void (*release_process)(void *state, struct runtime_process *process);
	void (*release)(void *state);
};
