// The part of our BPF program that takes stacks, as wait_probe.h describes.
#pragma once

#include "kernel/bpf/kernel_types.bpf.h"
#include "kernel/bpf/wait_probe.h"

enum {
	PAGE_BYTES = 4096,
	/// A read of user memory costs much the same at any size up to this.
	WINDOW_BYTES = 1024,
	/// A CPU remembers the shapes of so many stacks, if they have no more frames than this within a page's length.
	SHAPES = 128,
	MOST_SHAPE_FRAMES = 32,
	MOST_OWN_COPIES = 8,
};

/// Where the return addresses of a stack lie. If they are there again, it is the same stack, and needs no walk.
struct stack_shape {
	/// Of its process, pc and stack pointer.
	__u64 tag;
	__u64 stack;
	/// How many there are, and the bytes from the stack pointer that hold them all.
	__u16 count, bytes;
	/// In words from the stack pointer.
	__u16 places[MOST_SHAPE_FRAMES];
};

struct frame_walk {
	__u64 address, sp, bp, first_sp;
	/// Unless 0, `bp` is out of date and was saved here. Most code has no use for it, so it is read only when
	/// wanted.
	__u64 saved_bp;
	/// The part of the stack that `window` shows.
	__u64 window_start, window_bytes;
	__u64 hash;
	__s32 pid;
	__u32 depth;
	bool was_guessed, is_whole;
	/// Only one that is walked by sizes alone has a shape.
	bool has_used_bp;
	struct stack_shape shape;
	__u64 window[PAGE_BYTES / sizeof(__u64)];
};

/// A CPU's own.
struct room {
	struct probe_message message;
	__u64 frames[PROBE_MOST_FRAMES];
	/// On the stack, the verifier would follow its values from step to step, and that of Linux 6.12 never finishes.
	struct frame_walk walk;
	struct stack_shape shapes[SHAPES];
};

MAP(rooms, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct room, 2, 0);
/// Events on each CPU. A sample of the second has the registers and a copy of the stack of the thread that runs.
MAP(messages, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0, 0);
MAP(copies, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0, 0);

struct walk_context {
	const struct probe_shared *state;
	struct room *room;
};

#ifndef NO_BPF_UNWINDER
static __always_inline const struct probe_rule *rule_for(const struct probe_shared *state,
							 const struct frame_walk *walk)
{
	__u64 tag = probe_rule_tag(walk->pid, walk->address);
	const struct probe_rule *pair = state->rules[tag % (1 << PROBE_RULE_BITS)];
	return pair[0].tag == tag ? &pair[0] : pair[1].tag == tag ? &pair[1] : NULL;
}

static __always_inline bool read_stack(struct frame_walk *walk, __u64 address, __u64 *word)
{
	if (address % sizeof(*word))
		return false;
	if (address - walk->window_start >= walk->window_bytes) {
		// The next page may not be there.
		__u64 bytes = PAGE_BYTES - address % PAGE_BYTES;
		bytes = bytes < WINDOW_BYTES ? bytes : WINDOW_BYTES;
		if (bpf_probe_read_user(walk->window, bytes, (const void *)address)) // NOLINT(*-no-int-to-ptr)
			return false;
		walk->window_start = address;
		walk->window_bytes = bytes;
	}
	*word = walk->window[(address - walk->window_start) % WINDOW_BYTES / sizeof(*word)];
	return true;
}

/// Adds a frame and goes on to its caller. Gives 1 where the walk ends.
static long step(__u32 index, const struct walk_context *context)
{
	struct frame_walk *walk = &context->room->walk;
	const struct probe_rule *rule = rule_for(context->state, walk);
	if (!rule)
		return 1;
	context->room->frames[index % PROBE_MOST_FRAMES] = walk->address;
	walk->depth = index + 1;
	walk->hash = probe_mix(walk->hash, walk->address);
	walk->is_whole = rule->kind == PROBE_RULE_ROOT;
	if (walk->is_whole)
		return 1;

	__u64 base = walk->sp, returned;
	if (rule->kind != PROBE_RULE_FROM_SP) {
		if (walk->saved_bp && !read_stack(walk, walk->saved_bp, &walk->bp))
			return 1;
		walk->saved_bp = 0;
		walk->has_used_bp = true;
		base = walk->bp;
	}
	walk->is_whole = !base && rule->kind == PROBE_RULE_GUESSED && walk->was_guessed;
	walk->was_guessed = rule->kind == PROBE_RULE_GUESSED;
	__u64 caller_sp = base + rule->frame_bytes;
	if (caller_sp <= walk->sp)
		return 1;
	// In an epilogue the slot is below the stack pointer, and the register has been restored already.
	if (rule->saved_bp && caller_sp - rule->saved_bp >= walk->sp)
		walk->saved_bp = caller_sp - rule->saved_bp;
	// Here the caller is likely to want it, and the window that shows it will show the return address too.
	if (rule->kind != PROBE_RULE_FROM_SP && walk->saved_bp && read_stack(walk, walk->saved_bp, &walk->bp))
		walk->saved_bp = 0;
	if (!read_stack(walk, caller_sp - sizeof(returned), &returned))
		return 1;
	walk->shape.places[index % MOST_SHAPE_FRAMES] = (caller_sp - walk->first_sp) / sizeof(returned) - 1;
	walk->sp = caller_sp;
	walk->address = returned - 1;
	walk->is_whole = !returned;
	return walk->is_whole;
}
#endif

static __always_inline struct room *own_room(void)
{
	return bpf_map_lookup_elem(&rooms, &(__u32){ 0 });
}

/// Names the frames that the walk has left in the room, and sends them if they are new.
static __always_inline __u64 name_frames(void *context, struct probe_shared *state, struct room *room)
{
	__u64 stack = room->walk.hash | PROBE_STACK_WALKED, *seen = &state->seen[stack % (1 << PROBE_SEEN_BITS)];
	if (*seen == stack)
		return stack;
	__u64 size = sizeof(room->message) + (__u64)room->walk.depth * sizeof(__u64);
	if (size > offsetof(struct room, walk))
		return PROBE_STACK_NONE;
	room->message.kind = PROBE_NEW_STACK;
	room->message.depth = room->walk.depth;
	room->message.wait.stack = stack;
	if (bpf_perf_event_output(context, &messages, BPF_F_CURRENT_CPU, room, size))
		return PROBE_STACK_NONE;
	return *seen = stack;
}

static __always_inline bool has_shape(const struct probe_shared *state, struct frame_walk *walk,
				      const struct stack_shape *shape, const struct pt_regs *registers)
{
	__u64 bytes = shape->bytes, hash = probe_mix(state->secret, registers->ip);
	__asm__("" : "+r"(bytes));
	if (bytes > PAGE_BYTES || bpf_probe_read_user(walk->window, bytes, (void *)registers->sp)) // NOLINT(*-to-ptr)
		return false;
	for (__u32 i = 0; i < MOST_SHAPE_FRAMES && i < shape->count; i++)
		hash = probe_mix(hash, walk->window[shape->places[i] % (PAGE_BYTES / sizeof(__u64))] - 1);
	hash |= PROBE_STACK_WALKED;
	return hash == shape->stack && state->seen[hash % (1 << PROBE_SEEN_BITS)] == hash;
}

static __always_inline void keep_shape(struct stack_shape *shape, struct frame_walk *walk, __u64 tag)
{
	bool ends_in_zero = walk->address == -1ULL;
	if (walk->has_used_bp || ends_in_zero || walk->depth > MOST_SHAPE_FRAMES ||
	    walk->sp - walk->first_sp > PAGE_BYTES)
		return;
	*shape = walk->shape;
	shape->tag = tag;
	shape->stack = walk->hash | PROBE_STACK_WALKED;
	shape->count = walk->depth - 1;
	shape->bytes = walk->sp - walk->first_sp;
}

static __always_inline const struct pt_regs *user_registers(struct task_struct *task)
{
	return (void *)bpf_task_pt_regs(task); // NOLINT(*-int-to-ptr)
}

/// Of the thread that runs. The build option bpf_unwinder=false leaves only the copy, and so no use of the rules.
static __always_inline __u64 take_stack(void *context, struct probe_shared *state, struct room *room,
					const struct pt_regs *registers, __s32 pid, bool is_waker)
{
#ifndef NO_BPF_UNWINDER
	struct frame_walk *walk = &room->walk;
	__u64 tag = probe_mix(probe_rule_tag(pid, registers->ip), registers->sp);
	struct stack_shape *shape = &room->shapes[tag % SHAPES];
	if (shape->tag == tag && has_shape(state, walk, shape, registers))
		return shape->stack;
	__builtin_memset(walk, 0, offsetof(struct frame_walk, shape));
	walk->address = registers->ip;
	walk->sp = walk->first_sp = registers->sp;
	walk->bp = registers->bp;
	walk->pid = pid;
	walk->hash = state->secret;
	bpf_loop(PROBE_MOST_FRAMES, step, &(struct walk_context){ state, room }, 0);
	if (walk->is_whole) {
		keep_shape(shape, walk, tag);
		return name_frames(context, state, room);
	}
#endif
	// We wait hundreds of times as we read a binary from a slow disk, just when we are late to empty the ring.
	if (state->own_pid && pid == state->own_pid && __sync_fetch_and_add(&state->own_copies, 1) >= MOST_OWN_COPIES)
		return PROBE_STACK_NONE;
	__u64 copy =
		is_waker ? PROBE_STACK_LOST + 1 + __sync_fetch_and_add(&state->waker_copies, 1) : PROBE_STACK_COPIED;
	return bpf_perf_event_output(context, &copies, BPF_F_CURRENT_CPU, &copy, sizeof(copy)) ? PROBE_STACK_NONE
											       : copy;
}

static long hash_frame(__u32 index, const struct walk_context *context)
{
	struct room *room = context->room;
	room->walk.hash = probe_mix(room->walk.hash, room->frames[index % PROBE_MOST_FRAMES]);
	return 0;
}

/// Of a TASK that sleeps, or else of the one that runs.
static __always_inline __u64 take_kernel_stack(void *context, struct probe_shared *state, struct room *room,
					       struct task_struct *task)
{
	const __u32 most = PROBE_MOST_KERNEL_FRAMES * sizeof(__u64);
	long bytes =
		task ? bpf_get_task_stack(task, room->frames, most, 0) : bpf_get_stack(context, room->frames, most, 0);
	if (bytes <= 0)
		return PROBE_STACK_NONE;
	room->walk.hash = state->secret;
	room->walk.depth = (__u64)bytes / sizeof(__u64);
	bpf_loop(room->walk.depth, hash_frame, &(struct walk_context){ state, room }, 0);
	return name_frames(context, state, room);
}
