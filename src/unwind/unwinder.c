#include "unwind/unwinder.h"

#include "base/words.h"
#include "perfdata/features.h"

#include <elf.h>

enum {
	FEWEST_KEPT_CALLS = 16
};

#define X86_64_GENERAL_REGISTERS 0xff0fffULL
#define ARM64_GENERAL_REGISTERS (BIT(ARM64_PC + 1) - 1)

void unwinder_release(struct unwinder *unwinder)
{
	VECTOR_RELEASE(&unwinder->chain);
	code_memory_release(&unwinder->code);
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

struct stint_error *unwind_copy(struct unwinder *unwinder, const struct sample_setting *setting,
				const struct sample_extras *extras, enum stack_end cut, const struct walk_guide *guide,
				struct words *chain)
{
	const struct sample *sample = setting->sample;
	// Kernel threads have no user part, and a guest's is not the one that was copied.
	if (extras->user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE ||
	    (sample->mode != PERF_RECORD_MISC_USER && sample->mode != PERF_RECORD_MISC_KERNEL))
		return NULL;
	if (UNLIKELY(!unwinder->knows_machine))
		unwinder_set_machine(unwinder, machine_of(setting));
	struct code_scene code;
	TRY(code_scene_init(&code, &unwinder->code, setting, unwinder->machine));
	size_t kernel_words = user_part_of(sample->chain);
	unwinder->chain.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&unwinder->chain, sample->chain.count + MOST_FRAMES + 3));
	uint64_t *words = unwinder->chain.items;
	for (size_t i = 0; i < kernel_words; i++)
		words[i] = word_at(sample->chain, i);
	words[kernel_words] = PERF_CONTEXT_USER;
	unwinder->chain.count = kernel_words + 1;
	struct copied_stack stack = { extras, cut, .guide = guide };
	if (guide) {
		guide->stack_pointers->count = 0;
		TRY_ALLOC(VECTOR_RESERVE(guide->stack_pointers, unwinder->chain.capacity));
	}
	if (cut == STACK_WHOLE)
		stack.end = extras->user_stack_is_full ? STACK_PAST_COPY : STACK_NOT_COPIED;
	if (kernel_words < sample->chain.count)
		stack.walked = (struct words){ sample->chain.bytes + (kernel_words + 1) * sizeof(uint64_t),
					       sample->chain.count - kernel_words - 1 };
	enum stack_end end = walk_copy(&code, &stack, &unwinder->chain);
	if (end != STACK_WHOLE)
		words[unwinder->chain.count++] = TRUNCATED_FRAME;
	for (size_t i = guide ? guide->stack_pointers->count : SIZE_MAX; i < unwinder->chain.count; i++)
		guide->stack_pointers->items[i] = 0;
	stack_ends_count(&unwinder->ends, setting->event, end, sample->period);
	unwinder->ends.copy_bytes = MAX(unwinder->ends.copy_bytes, setting->event->attr.sample_stack_user);
	*chain = (struct words){ (const uint8_t *)words, unwinder->chain.count };
	return NULL;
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
	TRY_ALLOC(VECTOR_RESERVE(&unwinder->chain, kernel_words + 3 + calls));
	uint64_t *words = unwinder->chain.items, *next = words;
	for (size_t i = 0; i < kernel_words; i++)
		*next++ = word_at(*chain, i);
	*next++ = PERF_CONTEXT_USER;
	*next++ = leaf;
	for (size_t i = 0; i < calls; i++)
		next += (*next = branch_at(&extras, i).from) != 0;
	enum stack_end end = STACK_WHOLE;
	// CPUs keep 16 or 32 calls, or a multiple of that.
	if (calls && calls % FEWEST_KEPT_CALLS == 0) {
		struct code_scene code;
		TRY(code_scene_init(&code, &unwinder->code, setting, EM_X86_64));
		end = is_read_code(&code, next[-1]) && !begins_stack(&code, next[-1]) ? STACK_PAST_BRANCHES : end;
	}
	if (end != STACK_WHOLE)
		*next++ = TRUNCATED_FRAME;
	stack_ends_count(&unwinder->ends, setting->event, end, sample->period);
	*chain = (struct words){ (const uint8_t *)words, next - words };
	return NULL;
}

/// The recorder has marked it already, if it is cut.
static void count_unwound(struct unwinder *unwinder, const struct sample_setting *setting, struct words chain)
{
	while (UNLIKELY(chain.count > 1 && is_mark(word_at(chain, 1)) && word_at(chain, 1) != TRUNCATED_FRAME))
		chain = (struct words){ chain.bytes + 2 * sizeof(uint64_t), chain.count - 2 };
	if (user_part_of(chain) + 1 < chain.count)
		stack_ends_count(&unwinder->ends, setting->event,
				 word_at(chain, chain.count - 1) == TRUNCATED_FRAME ? STACK_MARKED : STACK_WHOLE,
				 setting->sample->period);
}

/// Where code cannot be read, names tell a caller from what a function's own calls left in the link register.
static bool are_named_apart(const struct sample_setting *setting, uint64_t leaf, uint64_t link)
{
	struct place first = place_in(setting->space, leaf, setting->moment),
		     second = place_in(setting->space, link, setting->moment);
	const struct symbol *function = place_symbol(&first);
	return function && function != place_symbol(&second);
}

static struct stint_error *add_linked_caller(struct unwinder *unwinder, const struct sample_setting *setting,
					     struct words *chain)
{
	struct sample_extras extras;
	const struct registers *registers = &extras.user_registers;
	size_t leaf = user_part_of(*chain) + 1;
	if (leaf >= chain->count || !sample_decode_extras(setting->event, setting->sample, &extras) ||
	    registers->abi != PERF_SAMPLE_REGS_ABI_64)
		return NULL;
	struct code_scene code;
	TRY(code_scene_init(&code, &unwinder->code, setting, EM_AARCH64));
	uint64_t link =
		word_at(registers->values, __builtin_popcountll(registers->mask & (BIT(ARM64_LINK_REGISTER) - 1)));
	// A signature fills the bits that addresses do not use.
	for (unsigned bits = 48; bits >= 39 && code_at(&code, link - 1).kind == CODE_NONE; bits -= 9)
		link &= BIT(bits) - 1;
	uint64_t pc = word_at(*chain, leaf), walked = leaf + 1 < chain->count ? word_at(*chain, leaf + 1) : 0;
	if (code_at(&code, link - 1).kind == CODE_NONE ||
	    !(is_read_code(&code, pc) ? returns_by_link(&code, pc)
				      : link != walked && are_named_apart(setting, pc, link - 1)))
		return NULL;
	unwinder->chain.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&unwinder->chain, chain->count + 1));
	for (size_t i = 0; i < chain->count; i++)
		unwinder->chain.items[i + (i > leaf)] = word_at(*chain, i);
	unwinder->chain.items[leaf + 1] = link;
	*chain = (struct words){ (const uint8_t *)unwinder->chain.items, chain->count + 1 };
	return NULL;
}

struct stint_error *unwinder_complete_slowly(struct unwinder *unwinder, const struct sample_setting *setting,
					     struct words *chain)
{
	const struct perf_event_attr *attr = &setting->event->attr;
	struct sample_extras extras;
	if (has_stack_copies(attr))
		return !has_user_frames(*chain) && sample_decode_extras(setting->event, setting->sample, &extras)
			       ? unwind_copy(unwinder, setting, &extras, STACK_WHOLE, NULL, chain)
			       : NULL;
	if (UNLIKELY(has_call_branches(attr)))
		return follow_call_branches(unwinder, setting, chain);
	if (!has_unwound_frames(attr))
		return add_linked_caller(unwinder, setting, chain);
	count_unwound(unwinder, setting, *chain);
	return NULL;
}
