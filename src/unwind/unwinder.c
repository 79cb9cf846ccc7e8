#include "unwind/unwinder.h"

#include "base/pages.h"
#include "base/words.h"
#include "perfdata/features.h"
#include "unwind/frame.h"

#include <elf.h>

enum {
	/// A frame takes a word of the copy at least, so only signal frames that lead in a circle come this far.
	MOST_FRAMES = MOST_RECORD_BYTES / sizeof(uint64_t),
	/// kernel.perf_event_max_stack, unless it was changed.
	USUAL_KERNEL_LIMIT = 127,
	/// A frame pointer that leads further than this is not one.
	MOST_FRAME_BYTES = 8 << 20,
	PREFETCHED_BYTES = 4096,
};

#define X86_64_GENERAL_REGISTERS 0xff0fffULL
#define ARM64_GENERAL_REGISTERS (BIT(ARM64_PC + 1) - 1)

static const struct architecture x86_64 = { EM_X86_64, X86_64_FRAME_POINTER, X86_64_STACK_POINTER, X86_64_PC };
static const struct architecture arm64 = { EM_AARCH64, ARM64_FRAME_POINTER, ARM64_STACK_POINTER, ARM64_PC };

void unwinder_release(struct unwinder *unwinder)
{
	VECTOR_RELEASE(&unwinder->chain);
	SET_RELEASE(&unwinder->frames.facts);
	free(TAKE(unwinder->cache));
}

void unwinder_set_machine(struct unwinder *unwinder, const char *name)
{
	bool is_arm64 = starts_with(name, "aarch64") || !strcmp(name, "arm64");
	unwinder->machine = is_arm64 ? EM_AARCH64 : !strcmp(name, "x86_64") ? EM_X86_64 : EM_NONE;
	unwinder->knows_machine = true;
}

/// Where the recording does not say, the set of registers does.
static const char *machine_of(const struct sample_setting *setting)
{
	const char *name = feature_text(setting->recording, FEATURE_ARCH);
	uint64_t mask = setting->event->attr.sample_regs_user & ~BIT(FRAME_REGISTERS - 1);
	if (name || setting->recording->swapped)
		return setting->recording->swapped ? "" : name;
	return mask == X86_64_GENERAL_REGISTERS ? "x86_64" : mask == ARM64_GENERAL_REGISTERS ? "arm64" : "";
}

/// False if the sample lacks the registers that a walk starts from.
static bool load_registers(struct stack_frame *frame, const struct registers *sampled)
{
	// perf numbers x86's registers as AX BX CX DX SI DI BP SP IP, seven that we have no use for, and R8 to R15.
	static const int8_t x86_64_numbers[] = { 0,  3,	 2,  1,	 4, 5, 6,  7,  16, -1, -1, -1,
						 -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct architecture *architecture = frame->architecture;
	size_t index = 0;
	for (uint64_t left = sampled->mask; left; left &= left - 1, index++) {
		int number = __builtin_ctzll(left);
		if (architecture == &x86_64)
			number = number < (int)COUNT_OF(x86_64_numbers) ? x86_64_numbers[number] : -1;
		if (number >= 0 && number < FRAME_REGISTERS) {
			frame->registers[number] = word_at(sampled->values, index);
			frame->known |= BIT(number);
		}
	}
	return frame->known & BIT(architecture->pc) &&
	       frame_register(frame, architecture->stack_pointer, &frame->stack_start);
}

struct walk {
	struct unwinder *unwinder;
	const struct sample_setting *setting;
	uint64_t view;
	struct stack_frame frame;
	/// Why the copy ends where it does.
	enum stack_end end_of_copy;
	/// The user's frames as the kernel walked them, if it did, and the frame pointer that it started from.
	struct words walked;
	uint64_t first_pointer;
};

NEVER_INLINE void look_up(struct walk *walk, size_t slot, uint64_t address)
{
	struct known_code *known = &walk->unwinder->cache->slots[slot];
	struct known_place *last = &walk->unwinder->cache->places[slot];
	struct place place = place_in(walk->setting->space, address, walk->setting->moment);
	if (last->binary != place.binary || last->offset != place.offset) {
		*last = (struct known_place){ place.binary, place.offset };
		*known = (struct known_code){ 0 };
		if (place.binary)
			known->kind = binary_cfi_at(place.binary, walk->unwinder->machine, place.offset, &known->row);
		if (known->row)
			known->step = plain_step_of(known->row);
	}
	known->address = address;
	known->view = walk->view;
}

static inline struct known_code code_at(struct walk *walk, uint64_t address)
{
	size_t slot = hash_key(&address, sizeof(address)) % UNWINDER_SLOTS;
	const struct known_code *known = &walk->unwinder->cache->slots[slot];
	if (UNLIKELY(known->address != address || known->view != walk->view))
		look_up(walk, slot, address);
	return *known;
}

/// What the frame's pc is in. A return address may be the first byte of the next function, so the call is looked up.
static inline struct known_code code_of_frame(struct walk *walk)
{
	struct stack_frame *frame = &walk->frame;
	uint64_t *pc = &frame->registers[frame->architecture->pc];
	struct known_code code = code_at(walk, *pc - !frame->was_interrupted);
	if (UNLIKELY(code.kind == CODE_NONE) && frame->architecture == &arm64) {
		// A signature fills the bits that addresses do not use, and stacks are at the top of those.
		*pc &= UINT64_MAX >> __builtin_clzll(frame->stack_start | BIT(38));
		code = code_at(walk, *pc - !frame->was_interrupted);
	}
	return code;
}

static enum stack_end step(struct walk *walk, struct known_code code)
{
	struct stack_frame *frame = &walk->frame;
	uint64_t pointer = frame->registers[frame->architecture->frame_pointer];
	frame->left_copy = false;
	if (UNLIKELY(!(frame->known & BIT(X86_64_FRAME_POINTER))) && frame->architecture == &x86_64 && code.row &&
	    code.row->cfa.kind == CFI_IS_OFFSET && code.row->cfa.number == X86_64_FRAME_POINTER)
		frame_find_pointer(frame, code.address, walk->setting, &walk->unwinder->frames);
	if (LIKELY(code.row ? frame_step_by_row(frame, code.row) : frame_step_by_pointer(frame))) {
		uint64_t stack = frame->registers[frame->architecture->stack_pointer];
		if (UNLIKELY(frame->was_interrupted) && stack - frame->stack_start > frame->stack_size)
			walk->end_of_copy = STACK_ELSEWHERE;
		return STACK_WHOLE;
	}
	if (code.kind == CODE_DETOUR || (code.kind == CODE_GO && code.row->cfa.kind == CFI_UNDEFINED))
		return STACK_ELSEWHERE;
	bool is_lost = !code.row && pointer - frame->stack_start > MOST_FRAME_BYTES;
	return frame->left_copy && !is_lost ? walk->end_of_copy : STACK_UNDESCRIBED;
}

static bool is_root(const struct stack_frame *frame, struct known_code code)
{
	if (code.row)
		return code.row->is_root;
	// A list of frame pointers ends with 0. Anywhere else, that is only a register which happens to be 0.
	return code.kind == CODE_UNDESCRIBED && frame->is_guessed &&
	       !frame->registers[frame->architecture->frame_pointer];
}

/// How many of the kernel's frames come before the record at POINTER, which is outside the copy. All, if the kernel did
/// not come that way.
static size_t walked_before(struct walk *walk, uint64_t pointer)
{
	size_t count = 1;
	for (uint64_t record = walk->first_pointer, address; record != pointer; count++)
		if (count >= walk->walked.count || !frame_read(&walk->frame, record + sizeof(record), &address) ||
		    address != word_at(walk->walked, count) || !frame_read(&walk->frame, record, &record))
			return walk->walked.count;
	return count;
}

/// The goroutine's own stack is not in the copy, but the kernel has followed the frame pointer there.
static enum stack_end return_from_detour(struct walk *walk, uint64_t pointer)
{
	struct unwinder *unwinder = walk->unwinder;
	for (size_t at = walked_before(walk, pointer); at < walk->walked.count; at++) {
		struct known_code code = code_at(walk, word_at(walk->walked, at) - 1);
		if (code.kind != CODE_GO)
			break;
		unwinder->chain.items[unwinder->chain.count++] = code.address;
		if (code.row->is_root)
			return STACK_WHOLE;
		if (code.row->cfa.kind == CFI_UNDEFINED)
			break;
	}
	return STACK_ELSEWHERE;
}

/// Appends the frames to the chain, which has room for them.
static enum stack_end walk_frames(struct walk *walk)
{
	struct stack_frame *frame = &walk->frame;
	uint64_t *chain = walk->unwinder->chain.items, *pc = &frame->registers[frame->architecture->pc];
	size_t *count = &walk->unwinder->chain.count;
	struct known_code code = code_at(walk, *pc);
	for (size_t depth = 0; depth < MOST_FRAMES; depth++) {
		chain[(*count)++] = UNLIKELY(code.row && code.row->is_signal) ? *pc : code.address;
		if (is_root(frame, code))
			return STACK_WHOLE;
		if (code.kind == CODE_UNKNOWN)
			return STACK_FILE_MISSING;
		bool was_guessed = frame->is_guessed, is_described = code.row;
		uint64_t pointer;
		if (UNLIKELY(code.kind == CODE_DETOUR) &&
		    frame_register(frame, frame->architecture->frame_pointer, &pointer) &&
		    pointer - frame->stack_start >= frame->stack_size)
			return return_from_detour(walk, pointer);
		enum stack_end end = code.kind == CODE_NONE ? STACK_UNDESCRIBED : step(walk, code);
		// A table that gives a return address of 0 says that there is no caller.
		if (end == STACK_WHOLE && !*pc && !frame->was_interrupted && (is_described || was_guessed))
			return STACK_WHOLE;
		if (end == STACK_WHOLE) {
			code = code_of_frame(walk);
			// What is not known to be code is believed only if a table said so.
			if (code.kind == CODE_NONE || (code.kind == CODE_UNKNOWN && !is_described))
				end = code.kind == CODE_NONE ? STACK_UNDESCRIBED : STACK_FILE_MISSING;
		}
		if (end != STACK_WHOLE) {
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
static bool walk_plain_frames(struct walk *walk, enum stack_end *end)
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
	uint64_t *next = walk->unwinder->chain.items + walk->unwinder->chain.count;
	for (uint64_t address = frame->registers[X86_64_PC];;) {
		struct known_code code = code_at(walk, *next++ = address);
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
	walk->unwinder->chain.count = next - walk->unwinder->chain.items;
	return true;
}

static enum stack_end add_user_frames(struct unwinder *unwinder, const struct sample_setting *setting,
				      const struct sample_extras *extras, enum stack_end cut, struct words walked)
{
	struct walk walk = {
		unwinder,
		setting,
		space_view(setting->space, setting->moment),
		{ .architecture = unwinder->machine == EM_X86_64 ? &x86_64 : &arm64,
		  .was_interrupted = true,
		  .stack = extras->user_stack.at,
		  .stack_size = cursor_left(&extras->user_stack) },
		cut != STACK_WHOLE	     ? cut
		: extras->user_stack_is_full ? STACK_PAST_COPY
					     : STACK_NOT_COPIED,
		walked,
	};
	if (unwinder->machine != EM_NONE && extras->user_registers.abi == PERF_SAMPLE_REGS_ABI_64 &&
	    load_registers(&walk.frame, &extras->user_registers)) {
		walk.first_pointer = walk.frame.registers[walk.frame.architecture->frame_pointer];
		enum stack_end end;
		return walk_plain_frames(&walk, &end) ? end : walk_frames(&walk);
	}
	if (setting->sample->mode == PERF_RECORD_MISC_USER)
		unwinder->chain.items[unwinder->chain.count++] = setting->sample->ip;
	return STACK_OTHER_MACHINE;
}

/// Where a chain's user frames start, at their marker. Its length if it has none.
static size_t user_part_of(struct words chain)
{
	size_t at = 0;
	while (at < chain.count && word_at(chain, at) != (uint64_t)PERF_CONTEXT_USER)
		at++;
	return at;
}

struct stint_error *unwind_copy(struct unwinder *unwinder, const struct sample_setting *setting,
				const struct sample_extras *extras, enum stack_end cut, struct words *chain)
{
	const struct sample *sample = setting->sample;
	// Kernel threads have no user part, and a guest's is not the one that was copied.
	if (extras->user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE ||
	    (sample->mode != PERF_RECORD_MISC_USER && sample->mode != PERF_RECORD_MISC_KERNEL))
		return NULL;
	if (UNLIKELY(!unwinder->knows_machine))
		unwinder_set_machine(unwinder, machine_of(setting));
	if (UNLIKELY(!unwinder->cache))
		TRY_ALLOC(unwinder->cache = cache_alloc(sizeof(*unwinder->cache)));
	size_t kernel_words = user_part_of(sample->chain);
	unwinder->chain.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&unwinder->chain, sample->chain.count + MOST_FRAMES + 2));
	uint64_t *words = unwinder->chain.items;
	for (size_t i = 0; i < kernel_words; i++)
		words[i] = word_at(sample->chain, i);
	words[kernel_words] = PERF_CONTEXT_USER;
	unwinder->chain.count = kernel_words + 1;
	struct words walked = { 0 };
	if (kernel_words < sample->chain.count)
		walked = (struct words){ sample->chain.bytes + (kernel_words + 1) * sizeof(uint64_t),
					 sample->chain.count - kernel_words - 1 };
	enum stack_end end = add_user_frames(unwinder, setting, extras, cut, walked);
	if (end != STACK_WHOLE)
		words[unwinder->chain.count++] = TRUNCATED_FRAME;
	unwinder->ends.unwound[end]++;
	unwinder->ends.copy_bytes = MAX(unwinder->ends.copy_bytes, setting->event->attr.sample_stack_user);
	*chain = (struct words){ (const uint8_t *)words, unwinder->chain.count };
	return NULL;
}

static void count_end_of_chain(struct stack_ends *ends, const struct sample_setting *setting, struct words chain)
{
	const struct perf_event_attr *attr = &setting->event->attr;
	while (UNLIKELY(chain.count > 1 && is_mark(word_at(chain, 1)) && word_at(chain, 1) != TRUNCATED_FRAME))
		chain = (struct words){ chain.bytes + 2 * sizeof(uint64_t), chain.count - 2 };
	size_t leaf = user_part_of(chain) + 1;
	if (leaf >= chain.count)
		return;
	if (has_unwound_frames(attr)) {
		ends->unwound[word_at(chain, chain.count - 1) == TRUNCATED_FRAME ? STACK_MARKED : STACK_WHOLE]++;
		return;
	}
	ends->walked++;
	ends->walked_short +=
		leaf + 1 == chain.count || !space_find(setting->space, word_at(chain, leaf + 1), setting->moment);
	// The user may have asked for few frames on purpose.
	ends->walked_to_limit += chain.count > MAX(attr->sample_max_stack, USUAL_KERNEL_LIMIT);
}

/// Some recorders have the kernel walk the user's frames as well as copy the stack. Those stay as they are.
static bool has_user_frames(struct words chain)
{
	return chain.count > user_part_of(chain) + 2;
}

/// The kernel's walk of the user's frames is good for the leaf alone, as such programs have no frame pointers.
static struct stint_error *follow_call_branches(struct unwinder *unwinder, const struct sample_setting *setting,
						struct words *chain)
{
	const struct sample *sample = setting->sample;
	struct sample_extras extras;
	if (is_guest_mode(sample->mode) || !sample_decode_extras(setting->event, sample, &extras))
		return NULL;
	size_t kernel_words = user_part_of(*chain), calls = branch_count(&extras);
	uint64_t leaf = sample->mode == PERF_RECORD_MISC_USER ? sample->ip
			: kernel_words + 1 < chain->count     ? word_at(*chain, kernel_words + 1)
			: calls				      ? branch_at(&extras, 0).to
							      : 0;
	if (!leaf)
		return NULL;
	unwinder->chain.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&unwinder->chain, kernel_words + 2 + calls));
	uint64_t *words = unwinder->chain.items, *next = words;
	for (size_t i = 0; i < kernel_words; i++)
		*next++ = word_at(*chain, i);
	*next++ = PERF_CONTEXT_USER;
	*next++ = leaf;
	for (size_t i = 0; i < calls; i++)
		next += (*next = branch_at(&extras, i).from) != 0;
	*chain = (struct words){ (const uint8_t *)words, next - words };
	return NULL;
}

struct stint_error *unwinder_complete_slowly(struct unwinder *unwinder, const struct sample_setting *setting,
					     struct words *chain)
{
	struct sample_extras extras;
	if (UNLIKELY(has_call_branches(&setting->event->attr)) && !has_stack_copies(&setting->event->attr))
		return follow_call_branches(unwinder, setting, chain);
	if (!has_stack_copies(&setting->event->attr))
		count_end_of_chain(&unwinder->ends, setting, *chain);
	else if (!has_user_frames(*chain) && sample_decode_extras(setting->event, setting->sample, &extras))
		return unwind_copy(unwinder, setting, &extras, STACK_WHOLE, chain);
	return NULL;
}
