#include "unwind/copy_walk.h"

#include "base/pages.h"
#include "perfdata/runtime_frames.h"
#include "unwind/lost_pointer.h"
#include "unwind/skid.h"

#include <elf.h>

enum {
	/// A frame pointer that leads further than this is not one.
	MOST_FRAME_BYTES = 8 << 20,
	PREFETCHED_BYTES = 4096,
	/// A walk that runs past the start of a fibre fails within this many frames.
	MOST_STRAY_FRAMES = 3,
};

static const struct architecture x86_64 = { EM_X86_64, X86_64_FRAME_POINTER, X86_64_STACK_POINTER, X86_64_PC, 8 };
static const struct architecture x86_32 = { EM_386, I386_FRAME_POINTER, I386_STACK_POINTER, I386_PC, 4 };
static const struct architecture arm64 = { EM_AARCH64, ARM64_FRAME_POINTER, ARM64_STACK_POINTER, ARM64_PC, 8 };

const struct architecture *architecture_of(uint16_t machine)
{
	return machine == EM_X86_64 ? &x86_64 : &arm64;
}

bool frame_load_registers(struct stack_frame *frame, const struct registers *sampled)
{
	// perf numbers x86's registers as AX BX CX DX SI DI BP SP IP, seven that we have no use for, and R8 to R15.
	static const int8_t x86_64_numbers[] = { 0,  3,	 2,  1,	 4, 5, 6,  7,  16, -1, -1, -1,
						 -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };
	static const int8_t x86_32_numbers[] = { 0, 3, 1, 2, 6, 7, 5, 4, 8 };
	const struct architecture *architecture = frame->architecture;
	size_t index = 0;
	for (uint64_t left = sampled->mask; left; left &= left - 1, index++) {
		int number = __builtin_ctzll(left);
		if (architecture == &x86_64)
			number = number < (int)COUNT_OF(x86_64_numbers) ? x86_64_numbers[number] : -1;
		else if (architecture == &x86_32)
			number = number < (int)COUNT_OF(x86_32_numbers) ? x86_32_numbers[number] : -1;
		if (number >= 0 && number < FRAME_REGISTERS) {
			uint64_t value = word_at(sampled->values, index);
			frame->registers[number] = architecture == &x86_32 ? (uint32_t)value : value;
			frame->known |= BIT(number);
		}
	}
	return frame->known & BIT(architecture->pc) &&
	       frame_register(frame, architecture->stack_pointer, &frame->stack_start);
}

struct copy_walk {
	struct code_scene code;
	struct addresses *chain;
	struct stack_frame frame;
	/// Why the copy ends where it does.
	enum stack_end end_of_copy;
	/// The user's frames as the kernel walked them, if it did, and the frame pointer that it started from.
	struct words walked;
	const struct walk_guide *guide;
	uint64_t first_pointer;
};

/// What the frame's pc is in. A return address may be the first byte of the next function, so the call is looked up.
static inline struct known_code code_of_frame(struct copy_walk *walk)
{
	struct stack_frame *frame = &walk->frame;
	uint64_t *pc = &frame->registers[frame->architecture->pc];
	struct known_code code = code_at(&walk->code, *pc - !frame->was_interrupted);
	if (UNLIKELY(code.kind == CODE_NONE) && frame->architecture == &arm64) {
		// A signature fills the bits that addresses do not use, and stacks are at the top of those.
		*pc &= UINT64_MAX >> __builtin_clzll(frame->stack_start | BIT(38));
		code = code_at(&walk->code, *pc - !frame->was_interrupted);
	} else if (UNLIKELY(!code.row) && frame->architecture == &x86_32) {
		// No call comes before the code to which a handler returns, and its table may not begin a byte early.
		struct known_code exact = code_at(&walk->code, *pc);
		code = exact.row && exact.row->is_signal ? exact : code;
	}
	return code;
}

static enum stack_end step_by_table(struct copy_walk *walk, struct known_code code)
{
	struct stack_frame *frame = &walk->frame;
	frame->left_copy = false;
	if (UNLIKELY(!(frame->known & BIT(X86_64_FRAME_POINTER))) && frame->architecture == &x86_64 &&
	    code.row->cfa.kind == CFI_IS_OFFSET && code.row->cfa.number == X86_64_FRAME_POINTER)
		frame_find_pointer(frame, &walk->code, code.address);
	if (LIKELY(frame_step_by_row(frame, code.row))) {
		uint64_t stack = frame->registers[frame->architecture->stack_pointer];
		if (UNLIKELY(frame->was_interrupted) && stack - frame->stack_start > frame->stack_size)
			walk->end_of_copy = STACK_ELSEWHERE;
		return STACK_WHOLE;
	}
	if (code.kind == CODE_GO && code.row->cfa.kind == CFI_UNDEFINED)
		return STACK_ELSEWHERE;
	return frame->left_copy ? walk->end_of_copy : STACK_UNDESCRIBED;
}

/// Whether the function at CALLEE can return to the pc of the frame that the walk has just stepped to.
static enum call_link link_to_frame(struct copy_walk *walk, uint64_t callee)
{
	struct known_code code = code_of_frame(walk);
	if (code.kind == CODE_NONE)
		return LINK_NONE;
	if ((code.row && code.row->is_signal) || is_planted_return(&walk->code, code.address + 1, false))
		return LINK_POSSIBLE;
	return link_between(&walk->code, code.address + 1, callee);
}

static bool is_return_from(struct copy_walk *walk, uint64_t word, uint64_t callee)
{
	return code_at(&walk->code, word - 1).row && link_between(&walk->code, word, callee) != LINK_NONE;
}

/// Whether FRAME, at CALLEE, seems to have its return address elsewhere than in the record that has RECORDED. That
/// record is then some caller's. Generated code calls much and has many stale addresses, so only its top is looked at.
static bool returns_elsewhere(struct copy_walk *walk, struct stack_frame *frame, uint64_t callee, uint64_t recorded)
{
	uint64_t word, at, end = frame->registers[frame->architecture->frame_pointer];
	if (frame->architecture == &arm64 && frame->was_interrupted &&
	    frame_register(frame, ARM64_LINK_REGISTER, &word) && word != recorded && is_return_from(walk, word, callee))
		return true;
	if (!frame_register(frame, frame->architecture->stack_pointer, &at))
		return false;
	if (!is_read_code(&walk->code, callee))
		end = MIN(end, at + (frame->was_interrupted && frame->architecture != &arm64));
	for (; at < end && frame_read(frame, at, &word); at += frame->architecture->word_bytes)
		if (is_return_from(walk, word, callee))
			return true;
	return false;
}

/// Steps by what the instructions imply, or else by the frame pointer. Neither is sure, so each step is checked against
/// the call that it leads to. A root is left with a pc of 0.
NEVER_INLINE enum stack_end step_without_table(struct copy_walk *walk, struct known_code code)
{
	struct stack_frame *frame = &walk->frame, callee = *frame;
	uint64_t *pc = &frame->registers[frame->architecture->pc];
	if ((code.row = dumped_row(&walk->code, code.address, !frame->was_interrupted))) {
		if (step_by_table(walk, code) == STACK_WHOLE && link_to_frame(walk, code.address) != LINK_NONE)
			return STACK_WHOLE;
		*frame = callee;
	}
	const struct cfi_row *row = inferred_row(&walk->code, code.address, !frame->was_interrupted);
	enum stack_end end = STACK_UNDESCRIBED;
	if (row && !row->is_root) {
		code.row = row;
		end = step_by_table(walk, code);
		if (end == STACK_WHOLE && link_to_frame(walk, code.address) != LINK_NONE)
			return STACK_WHOLE;
		// The instructions have told that the frame pointer is a caller's.
		if (!cfi_rule_for(row, frame->architecture->frame_pointer))
			return end == STACK_WHOLE ? STACK_UNDESCRIBED : end;
		end = end == STACK_WHOLE ? STACK_UNDESCRIBED : end;
		*frame = callee;
	}
	uint64_t pointer = frame->registers[frame->architecture->frame_pointer];
	frame->left_copy = false;
	if (frame_step_by_pointer(frame)) {
		enum call_link link = *pc		  ? link_to_frame(walk, code.address)
				      : callee.is_guessed ? LINK_CERTAIN
							  : LINK_NONE;
		if (link == LINK_CERTAIN ||
		    (link == LINK_POSSIBLE && !returns_elsewhere(walk, &callee, code.address, *pc)))
			return STACK_WHOLE;
	} else if (frame->left_copy && !row && pointer - frame->stack_start <= MOST_FRAME_BYTES &&
		   (callee.is_guessed ||
		    (walk->end_of_copy != STACK_NOT_COPIED && !is_read_code(&walk->code, code.address)))) {
		// Unless something speaks for it, the register may hold anything, and a larger copy would not help.
		end = walk->end_of_copy;
	}
	// A list of frame pointers ends with 0. Anywhere else, that is only a register which happens to be 0.
	if (!(row && row->is_root) && !(callee.is_guessed && !pointer))
		return end;
	*pc = 0;
	frame->was_interrupted = false;
	return STACK_WHOLE;
}

/// How many of the kernel's frames come before the record at POINTER, which is outside the copy. All, if the kernel did
/// not come that way.
static size_t walked_before(struct copy_walk *walk, uint64_t pointer)
{
	size_t count = 1;
	for (uint64_t record = walk->first_pointer, address; record != pointer; count++)
		if (count >= walk->walked.count || !frame_read(&walk->frame, record + sizeof(record), &address) ||
		    address != word_at(walk->walked, count) || !frame_read(&walk->frame, record, &record))
			return walk->walked.count;
	return count;
}

/// The goroutine's own stack is not in the copy, but the kernel has followed the frame pointer there.
static enum stack_end return_from_detour(struct copy_walk *walk, uint64_t pointer)
{
	for (size_t at = walked_before(walk, pointer); at < walk->walked.count; at++) {
		struct known_code code = code_at(&walk->code, word_at(walk->walked, at) - 1);
		if (code.kind != CODE_GO)
			break;
		walk->chain->items[walk->chain->count++] = code.address;
		if (code.row->is_root)
			return STACK_WHOLE;
		if (code.row->cfa.kind == CFI_UNDEFINED)
			break;
	}
	return STACK_ELSEWHERE;
}

static enum stack_end step(struct copy_walk *walk, struct known_code code)
{
	if (LIKELY(code.row))
		return step_by_table(walk, code);
	if (code.kind == CODE_DETOUR)
		return frame_step_by_pointer(&walk->frame) ? STACK_WHOLE : STACK_ELSEWHERE;
	return code.kind == CODE_UNDESCRIBED ? step_without_table(walk, code) : STACK_UNDESCRIBED;
}

/// Ends the chain at the start of a fibre, if that is among its last frames. RETURNS has a bit for each of those,
/// from the last, whose address is a return address less 1. The chain has DEPTH user frames.
static bool end_at_fibre(struct copy_walk *walk, uint64_t returns, size_t depth)
{
	for (size_t back = MIN(depth, MOST_STRAY_FRAMES); back--;) {
		uint64_t *address = VECTOR_LAST(walk->chain) - back;
		if (returns & BIT(back) && is_planted_return(&walk->code, *address + 1, depth - back > 2)) {
			++*address;
			walk->chain->count -= back;
			return true;
		}
	}
	return false;
}

/// The frame's own address is the last in the chain. DEPTH counts it, and the names that take its place.
static enum guided_step ask_guide(struct copy_walk *walk, struct known_code code, size_t *depth)
{
	struct stack_frame *frame = &walk->frame;
	struct addresses *chain = walk->chain;
	struct addresses *pointers = walk->guide->stack_pointers;
	uint64_t stack;
	if (!frame_register(frame, frame->architecture->stack_pointer, &stack))
		stack = 0;
	pointers->items[chain->count - 1] = stack;
	pointers->count = chain->count;
	if (code.row)
		return STEP_DECLINED;
	struct guided_frames named;
	named.count = 0;
	frame->left_copy = false;
	enum guided_step step = walk->guide->step(walk->guide->context, frame, &named);
	if (!named.count || named.count > MOST_FRAMES - *depth)
		return step;
	chain->count--;
	*depth += named.count - 1;
	for (size_t i = 0; i < named.count; i++) {
		pointers->items[chain->count] = stack;
		chain->items[chain->count++] = named.items[i];
	}
	pointers->count = chain->count;
	return step;
}

/// Appends the frames to the chain, which has room for them.
static enum stack_end walk_frames(struct copy_walk *walk)
{
	struct stack_frame *frame = &walk->frame;
	uint64_t *chain = walk->chain->items, *pc = &frame->registers[frame->architecture->pc], returns = 0;
	size_t *count = &walk->chain->count;
	struct known_code code = code_at(&walk->code, *pc);
	for (size_t depth = 1; depth <= MOST_FRAMES; depth++) {
		bool is_signal = code.row && code.row->is_signal;
		chain[(*count)++] = UNLIKELY(is_signal) ? *pc : code.address;
		returns = returns << 1 | (!frame->was_interrupted && !is_signal);
		enum guided_step guided = UNLIKELY(walk->guide) ? ask_guide(walk, code, &depth) : STEP_DECLINED;
		if (guided == STEP_TAKEN) {
			returns = 0;
			code = code_of_frame(walk);
			if (code.kind == CODE_NONE)
				return STACK_UNDESCRIBED;
			continue;
		}
		if (guided != STEP_DECLINED)
			return guided == STEP_ROOT ? STACK_WHOLE
			       : frame->left_copy  ? walk->end_of_copy
						   : STACK_UNDESCRIBED;
		if (code.row ? code.row->is_root : end_at_fibre(walk, returns & 1, depth))
			return STACK_WHOLE;
		if (code.kind == CODE_UNKNOWN)
			return STACK_FILE_MISSING;
		bool was_guessed = frame->is_guessed, is_described = code.row;
		uint64_t pointer;
		if (UNLIKELY(code.kind == CODE_DETOUR) &&
		    frame_register(frame, frame->architecture->frame_pointer, &pointer) &&
		    pointer - frame->stack_start >= frame->stack_size)
			return return_from_detour(walk, pointer);
		enum stack_end end = step(walk, code);
		// A return address of 0 says that there is no caller.
		if (end == STACK_WHOLE && !*pc && !frame->was_interrupted)
			return STACK_WHOLE;
		if (end == STACK_WHOLE) {
			code = code_of_frame(walk);
			// What is not known to be code is believed only if it was not a guess. Data is mapped from
			// files too, so a first guess does not even show that one is missing.
			if (code.kind == CODE_NONE || (code.kind == CODE_UNKNOWN && frame->is_guessed))
				end = code.kind == CODE_UNKNOWN && was_guessed ? STACK_FILE_MISSING : STACK_UNDESCRIBED;
		}
		if (end != STACK_WHOLE) {
			if (end_at_fibre(walk, returns, depth))
				return STACK_WHOLE;
			// The frame pointer may have been any pointer into the stack, and led to a call that returned
			// long ago. So a frame that was found that way, and whose own table leads nowhere, is
			// withdrawn.
			*count -= was_guessed && is_described && end == STACK_UNDESCRIBED;
			return end;
		}
	}
	return STACK_UNDESCRIBED;
}

/// Gives what walk_frames() would, for a stack of plain steps alone. At any other it gives up, having changed nothing.
static bool walk_plain_frames(struct copy_walk *walk, enum stack_end *end)
{
	const struct stack_frame *frame = &walk->frame;
	if (frame->architecture != &x86_64 || !(frame->known & BIT(X86_64_FRAME_POINTER)) ||
	    frame->stack_size >= MOST_FRAMES * sizeof(uint64_t))
		return false;
	// Each step waits for the one before it, so the waits for memory would not overlap.
	for (size_t at = 0; at < MIN(frame->stack_size, PREFETCHED_BYTES); at += CACHE_LINE)
		__builtin_prefetch(frame->stack + at);
	// These count from the start of the copy.
	uint64_t stack = 0, pointer = frame->registers[X86_64_FRAME_POINTER] - frame->stack_start;
	uint64_t *next = walk->chain->items + walk->chain->count;
	for (uint64_t address = frame->registers[X86_64_PC];;) {
		struct known_code code = code_at(&walk->code, *next++ = address);
		uint64_t cfa = (code.step.from_pointer ? pointer : stack) + code.step.cfa_offset;
		if (UNLIKELY(!code.step.cfa_offset)) {
			if (!code.row || !code.row->is_root || code.row->is_signal)
				return false;
			*end = STACK_WHOLE;
			break;
		}
		if (UNLIKELY((int64_t)cfa < (int64_t)(stack + sizeof(uint64_t)) || cfa < code.step.pointer_depth))
			return false;
		if (UNLIKELY(cfa > frame->stack_size)) {
			*end = walk->end_of_copy;
			break;
		}
		if (code.step.pointer_depth)
			pointer = load_u64(frame->stack + cfa - code.step.pointer_depth) - frame->stack_start;
		address = load_u64(frame->stack + cfa - sizeof(uint64_t)) - 1;
		stack = cfa;
	}
	walk->chain->count = next - walk->chain->items;
	return true;
}

/// A leaf that the guide has named has no address left to compare with the event's.
static enum stack_end settle_skid(struct copy_walk *walk, enum stack_end end, size_t leaf)
{
	struct addresses *chain = walk->chain, *pointers = walk->guide ? walk->guide->stack_pointers : NULL;
	if (is_runtime_frame(chain->items[leaf]))
		return end;
	bool has_other_leaf = chain->items[leaf] != walk->code.setting->sample->ip;
	end = allow_for_skid(&walk->code, end, leaf, chain);
	if (!pointers)
		return end;
	// A new leaf takes the place of some frames, and the callers stay.
	size_t callers = MIN(chain->count - 1, pointers->count) - leaf;
	if (has_other_leaf)
		memmove(pointers->items + leaf + 1, pointers->items + pointers->count - callers,
			callers * sizeof(uint64_t));
	pointers->count = MIN(chain->count, pointers->count + has_other_leaf);
	return end;
}

enum stack_end walk_copy(const struct code_scene *code, const struct copied_stack *stack, struct addresses *chain)
{
	const struct sample_extras *extras = stack->extras;
	const struct sample *sample = code->setting->sample;
	struct copy_walk walk = {
		*code,
		chain,
		{ .architecture = architecture_of(code->machine),
		  .was_interrupted = true,
		  .stack = extras->user_stack.at,
		  .stack_size = cursor_left(&extras->user_stack) },
		stack->end,
		stack->walked,
		stack->guide,
	};
	bool is_narrow = code->machine == EM_X86_64 && extras->user_registers.abi == PERF_SAMPLE_REGS_ABI_32;
	if (UNLIKELY(is_narrow)) {
		walk.code.machine = EM_386;
		walk.frame.architecture = &x86_32;
	}
	if (code->machine == EM_NONE || (extras->user_registers.abi != PERF_SAMPLE_REGS_ABI_64 && !is_narrow) ||
	    !frame_load_registers(&walk.frame, &extras->user_registers)) {
		if (sample->mode == PERF_RECORD_MISC_USER)
			chain->items[chain->count++] = sample->ip;
		return STACK_OTHER_MACHINE;
	}
	walk.first_pointer = walk.frame.registers[walk.frame.architecture->frame_pointer];
	size_t leaf = chain->count;
	enum stack_end end;
	if (walk.guide || !walk_plain_frames(&walk, &end))
		end = walk_frames(&walk);
	bool is_precise = code->setting->event->attr.precise_ip && sample->mode == PERF_RECORD_MISC_USER;
	return UNLIKELY(is_precise) ? settle_skid(&walk, end, leaf) : end;
}
