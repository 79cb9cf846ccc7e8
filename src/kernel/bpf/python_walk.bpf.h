// Follows the frames of a Python thread. It is compiled both as BPF and as plain C, so its loops are steps that the
// includer repeats.
//
// Every byte that it reads may be wrong. The includer defines python_read().
#pragma once

#include "kernel/bpf/python_probe.h"

#include <stdbool.h>

#define PYTHON_INLINE static inline __attribute__((always_inline))

enum {
	/// An entry into the loop takes a step too.
	PYTHON_MOST_STEPS = 2 * PYTHON_MOST_FRAMES,
	PYTHON_MOST_THREADS = 1 << 13,
	PYTHON_MOST_BYTECODE = 1 << 28,
	/// From 3.12, a frame with this owner or a later one stands for an entry into the loop, and is on the C stack.
	PYTHON_OWNED_BY_LOOP = 3,
	/// From 3.14, these bits of a reference say how it is counted.
	PYTHON_TAG_BITS = 3,
};

struct python_walk {
	/// For python_read().
	void *source;
	struct python_process process;
	/// The search for a thread: its pthread_t, and how far the search has come.
	__u64 wanted, interpreter, thread;
	/// The next frame, and in 3.11 the item for its entry into the loop.
	__u64 frame, c_frame;
	/// A frame made no sense, so the stack is not to be believed.
	bool is_broken;
	__u64 head[PYTHON_HEAD_BYTES / sizeof(__u64)];
	struct python_stack stack;
};

/// False unless all of it could be read.
static bool python_read(void *source, void *out, __u32 size, __u64 address);

/// The verifier must see the bound on the very register that is used.
PYTHON_INLINE __u64 python_at_most(__u64 value, __u64 most)
{
	__asm__ volatile("" : "+r"(value));
	value = value > most ? most : value;
	__asm__ volatile("" : "+r"(value));
	return value;
}

/// 0 if it cannot be read.
PYTHON_INLINE __u64 python_word(const struct python_walk *walk, __u64 address)
{
	__u64 word = 0;
	return python_read(walk->source, &word, sizeof(word), address) ? word : 0;
}

PYTHON_INLINE bool python_read_head(struct python_walk *walk, __u32 size, __u64 address)
{
	return python_read(walk->source, walk->head, python_at_most(size, PYTHON_HEAD_BYTES), address);
}

/// Of the head that was last read. A member that is smaller than a word is in the low bits.
PYTHON_INLINE __u64 python_member(const struct python_walk *walk, __u32 offset)
{
	return walk->head[offset % PYTHON_HEAD_BYTES / sizeof(__u64)] >> offset % sizeof(__u64) * 8;
}

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

PYTHON_INLINE void python_begin_threads(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	walk->interpreter = python_word(walk, walk->process.runtime + layout->first_interpreter);
	walk->thread = 0;
}

/// Moves `thread` to the next of any interpreter, or to 0 between two of those. False after the last.
PYTHON_INLINE bool python_next_thread(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	if (!walk->interpreter)
		return false;
	walk->thread = python_word(walk, walk->thread ? walk->thread + layout->next_thread
						      : walk->interpreter + layout->first_thread);
	if (!walk->thread)
		walk->interpreter = python_word(walk, walk->interpreter + layout->next_interpreter);
	return true;
}

/// Begins the stack of `thread`. False unless that is the state of the pthread_t `wanted`.
PYTHON_INLINE bool python_begin_stack(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	struct python_stack *stack = &walk->stack;
	stack->kind = PYTHON_STACK;
	stack->depth = stack->is_cut = walk->frame = 0;
	walk->is_broken = false;
	if (!python_read_head(walk, layout->thread_id + sizeof(__u64), walk->thread) ||
	    python_member(walk, layout->thread_id) != walk->wanted)
		return false;
	stack->thread = walk->thread;
	walk->c_frame = python_member(walk, layout->c_frame);
	walk->frame = layout->c_frame ? python_word(walk, walk->c_frame + layout->current_frame)
				      : python_member(walk, layout->current_frame);
	stack->gil =
		layout->runtime_gil
			? walk->process.runtime + layout->runtime_gil
			: python_word(walk, python_member(walk, layout->thread_interpreter) + layout->interpreter_gil);
	// The last holder is followed by whether it still is that.
	bool is_held =
		python_read_head(walk, 2 * sizeof(__u64), stack->gil + layout->gil_holder) && (__s32)walk->head[1] > 0;
	stack->holder = is_held ? walk->head[0] : 0;
	return true;
}

/// Fills in the rest of FRAME from its `code`, and leaves the head of that.
PYTHON_INLINE bool python_identify(struct python_walk *walk, struct python_frame *frame)
{
	const struct python_layout *layout = &walk->process.layout;
	if (!python_read_head(walk, layout->code_bytes, frame->code))
		return false;
	__u64 key = python_mix(frame->code, python_member(walk, layout->name));
	key = python_mix(python_mix(key, python_member(walk, layout->file)), python_member(walk, layout->table));
	// These are its size or its counts of arguments, and its constants or its flags.
	key = python_mix(python_mix(key, python_member(walk, layout->type + 8)),
			 python_member(walk, layout->type + 16));
	frame->key = python_mix(key, (__u32)python_member(walk, layout->first_line));
	frame->length = layout->minor < 11 ? 0 : 2 * python_member(walk, layout->type + 8);
	// A bytes object has its size and a hash before its contents.
	frame->bytecode = layout->minor < 11 ? python_member(walk, layout->bytecode) + layout->type + 24
					     : frame->code + layout->bytecode;
	return frame->length < PYTHON_MOST_BYTECODE;
}

/// Takes the next frame. False after the last.
PYTHON_INLINE bool python_step(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	struct python_stack *stack = &walk->stack;
	__u64 address = walk->frame;
	stack->is_cut = address != 0;
	if (!address || stack->depth >= PYTHON_MOST_FRAMES)
		return false;
	walk->is_broken = true;
	if (!python_read_head(walk, layout->frame_bytes, address))
		return false;
	walk->frame = python_member(walk, layout->previous);
	__u8 owner = python_member(walk, layout->owner);
	if (layout->minor >= 12 && owner >= PYTHON_OWNED_BY_LOOP) {
		struct python_frame *last = &stack->frames[(stack->depth - 1) % PYTHON_MOST_FRAMES];
		if (stack->depth && !last->anchor)
			last->anchor = address;
		walk->is_broken = false;
		return true;
	}

	struct python_frame *frame = &stack->frames[python_at_most(stack->depth, PYTHON_MOST_FRAMES - 1)];
	__u64 instruction = python_member(walk, layout->instruction);
	__u32 copy = python_member(walk, layout->copy);
	frame->address = address;
	frame->code = python_member(walk, layout->code) & ~(__u64)PYTHON_TAG_BITS;
	frame->anchor = 0;
	if (!python_identify(walk, frame))
		return false;
	if (layout->copies && copy)
		frame->bytecode =
			python_word(walk, python_member(walk, layout->copies) + (1ULL + copy) * sizeof(__u64));
	__s64 offset = layout->minor < 11 ? (__s32)instruction * (layout->minor == 9 ? 1LL : 2LL)
					  : (__s64)(instruction - frame->bytecode);
	// A frame that has not begun points just before its code.
	if (offset < -2 || offset > (layout->minor < 11 ? PYTHON_MOST_BYTECODE : frame->length))
		return false;
	frame->offset = offset < 0 ? 0 : offset;
	if (layout->minor == 11 && owner) {
		frame->anchor = walk->c_frame;
		walk->c_frame = python_word(walk, walk->c_frame + layout->c_frame_previous);
	}
	// From 3.13 a frame lies between a constructor and its caller, whose code has one string for name and file.
	stack->depth += layout->minor < 13 || python_member(walk, layout->name) != python_member(walk, layout->file);
	walk->is_broken = false;
	return true;
}

PYTHON_INLINE __u32 python_stack_bytes(const struct python_stack *stack)
{
	return __builtin_offsetof(struct python_stack, frames) +
	       python_at_most(stack->depth, PYTHON_MOST_FRAMES) * sizeof(*stack->frames);
}

PYTHON_INLINE bool python_read_string(struct python_walk *walk, __u64 address, __u32 most, __u8 *out,
				      struct python_string *shape)
{
	const struct python_layout *layout = &walk->process.layout;
	if (!python_read_head(walk, layout->ascii_letters, address))
		return false;
	// Three bits of width, then whether the letters follow the head, and whether they are ASCII.
	__u32 state = python_member(walk, layout->state) >> layout->kind_shift % 32;
	__u64 bytes = python_at_most(python_member(walk, layout->type + 8) * (state & 7), most);
	*shape = (struct python_string){ bytes, state & 7 };
	return state & 8 && python_read(walk->source, out, bytes,
					address + (state & 16 ? layout->ascii_letters : layout->other_letters));
}

/// Reads the code object at ADDRESS. Gives how many bytes of CODE are to be sent, or 0.
PYTHON_INLINE __u32 python_read_code(struct python_walk *walk, __u64 address, struct python_code *code)
{
	const struct python_layout *layout = &walk->process.layout;
	struct python_frame frame = { .code = address };
	if (!python_identify(walk, &frame))
		return 0;
	__u64 name = python_member(walk, layout->name), file = python_member(walk, layout->file);
	__u64 table = python_member(walk, layout->table);
	code->kind = PYTHON_CODE;
	code->key = frame.key;
	code->address = address;
	code->bytecode = frame.bytecode;
	code->first_line = python_member(walk, layout->first_line);
	code->length = layout->minor < 11 ? python_word(walk, frame.bytecode - 16) : frame.length;
	if (!python_read_string(walk, name, PYTHON_NAME_BYTES, code->name, &code->name_shape) ||
	    !python_read_string(walk, file, PYTHON_FILE_BYTES, code->file, &code->file_shape))
		return 0;
	__u64 bytes = python_at_most(python_word(walk, table + layout->type + 8), PYTHON_TABLE_BYTES);
	code->table_bytes = bytes;
	if (!python_read(walk->source, code->table, bytes, table + layout->type + 24))
		return 0;
	return __builtin_offsetof(struct python_code, table) + bytes;
}
