#include "unwind/walked_chain.h"

#include "base/words.h"

#include <elf.h>

enum {
	/// kernel.perf_event_max_stack, unless it was changed.
	USUAL_KERNEL_LIMIT = 127,
	WORD = sizeof(uint64_t),
	/// `endbr64; push %rbp`, and a function of which that is a small part.
	MOST_PASSING_BYTES = 5,
	LEAST_LONG_FUNCTION_BYTES = 64,
};

static bool is_saved_at(const struct cfi_rule *rule, int64_t offset)
{
	return rule && rule->kind == CFI_AT_OFFSET && rule->operand == offset;
}

static enum pointer_use use_on_x86_64(const struct cfi_row *row, enum code_kind kind)
{
	if (row->cfa.kind == CFI_IS_OFFSET && row->cfa.number == X86_64_FRAME_POINTER && row->cfa.operand == 2 * WORD)
		return POINTER_KEPT;
	const struct cfi_rule *saved = cfi_rule_for(row, X86_64_FRAME_POINTER);
	// A function that realigns its stack has a record too.
	if (saved && !row->is_signal && (kind == CODE_GO || saved->kind == CFI_AT_EXPRESSION))
		return POINTER_KEPT;
	// A compiler's table would say so if the function went on to set the pointer.
	return kind == CODE_UNDESCRIBED && is_saved_at(saved, -2 * WORD) ? POINTER_SAVED : POINTER_IGNORED;
}

static enum pointer_use use_on_arm64(const struct cfi_row *row, enum code_kind kind)
{
	const struct cfi_rule *link = cfi_rule_for(row, ARM64_LINK_REGISTER);
	if (!link)
		return POINTER_IGNORED_BY_LEAF;
	bool has_record = link->kind == CFI_AT_OFFSET &&
			  is_saved_at(cfi_rule_for(row, ARM64_FRAME_POINTER), (int64_t)link->operand - WORD);
	return !row->is_signal && (has_record || kind == CODE_GO) ? POINTER_KEPT : POINTER_IGNORED;
}

static enum pointer_use use_by_row(const struct cfi_row *row, enum code_kind kind)
{
	if (row->is_root)
		return POINTER_IGNORED;
	// Go's runtime is changing stacks.
	if (row->cfa.kind == CFI_UNDEFINED)
		return POINTER_UNKNOWN;
	return row->return_register == X86_64_PC ? use_on_x86_64(row, kind) : use_on_arm64(row, kind);
}

static enum pointer_use use_without_row(struct binary *binary, enum code_kind kind)
{
	return kind != CODE_UNDESCRIBED ? POINTER_UNKNOWN : code_machine_of(binary) ? POINTER_SAVED : POINTER_GENERATED;
}

static enum pointer_use use_by_code(struct binary *binary, uint64_t offset)
{
	const struct cfi_row *row = NULL;
	enum code_kind kind = binary_cfi_at(binary, binary_cfi_machine(binary), offset, &row);
	if (kind == CODE_UNDESCRIBED)
		row = binary_inferred_row(binary, offset, false);
	return row ? use_by_row(row, kind) : use_without_row(binary, kind);
}

static bool is_in_passing(struct binary *binary, uint64_t offset)
{
	struct cfi_reach reach = binary_cfi_reach(binary, offset);
	uint64_t start, end;
	if (reach.before + reach.after > MOST_PASSING_BYTES || binary_cfi_machine(binary) != EM_X86_64 ||
	    !binary_cfi_function(binary, offset, &start, &end) || end - start < LEAST_LONG_FUNCTION_BYTES)
		return false;
	if (offset - reach.before > start && use_by_code(binary, offset - reach.before - 1) == POINTER_KEPT)
		return true;
	uint64_t next = offset + reach.after;
	reach = binary_cfi_reach(binary, next);
	if (use_by_code(binary, next) != POINTER_KEPT && reach.after <= MOST_PASSING_BYTES)
		next += reach.after;
	return next < end && use_by_code(binary, next) == POINTER_KEPT;
}

static enum pointer_use find_use(struct binary *binary, uint64_t offset)
{
	enum pointer_use use = use_by_code(binary, offset);
	return use == POINTER_IGNORED && is_in_passing(binary, offset) ? POINTER_IN_PASSING : use;
}

enum pointer_use pointer_use_at(struct binary *binary, uint64_t offset)
{
	if (!binary)
		return POINTER_UNKNOWN;
	const struct code_question question = { ASK_POINTER_USE, offset };
	return CODE_ANSWER(binary, &question, (struct code_answer){ find_use(binary, offset) }).number % POINTER_USES;
}

static const struct cfi_row *row_of(const struct code_scene *code, uint64_t address, bool at_return)
{
	struct known_code known = code_at(code, address);
	return known.kind == CODE_UNDESCRIBED ? inferred_row(code, address, at_return) : known.row;
}

/// As pointer_use_at(), from what is remembered.
static enum pointer_use pointer_use_of(const struct code_scene *code, uint64_t address, bool at_return)
{
	struct known_code known = code_at(code, address);
	if (known.kind == CODE_UNDESCRIBED)
		known.row = inferred_row(code, address, at_return);
	return known.row ? use_by_row(known.row, known.kind)
			 : use_without_row(code_place_of(code, address).binary, known.kind);
}

bool returns_by_link(const struct code_scene *code, uint64_t address)
{
	enum pointer_use use = pointer_use_of(code, address, false);
	return use == POINTER_IGNORED_BY_LEAF || (use == POINTER_KEPT && is_before_frame_record(code, address));
}

/// The user's frames of a chain.
struct frames {
	const struct code_scene *code;
	struct words words;
	/// The second came from the link register.
	bool is_linked;
	/// The kernel stopped at its limit.
	bool is_full;
};

/// A place in the instruction at which a frame stands.
static uint64_t place_of(const struct frames *frames, size_t index)
{
	return word_at(frames->words, index) - (index > 0);
}

/// Such an address is a pointer to a function, and no call ends before it. Knowing so spares reading the code.
static bool follows_padding(const struct frames *frames, size_t index)
{
	return index && !code_at(frames->code, place_of(frames, index)).row &&
	       code_at(frames->code, word_at(frames->words, index)).row;
}

static enum pointer_use use_of(const struct frames *frames, size_t index)
{
	const struct known_code known = code_at(frames->code, place_of(frames, index));
	if (!known.row && follows_padding(frames, index))
		return POINTER_IGNORED;
	enum pointer_use use = known.row && known.kind != CODE_UNDESCRIBED
				       ? use_by_row(known.row, known.kind)
				       : pointer_use_of(frames->code, place_of(frames, index), index > 0);
	return use == POINTER_IGNORED_BY_LEAF && !index && frames->is_linked ? POINTER_KEPT : use;
}

static bool is_signal_return(const struct frames *frames, size_t index)
{
	const struct cfi_row *row = code_at(frames->code, place_of(frames, index)).row;
	return row && row->is_signal;
}

static bool follows_no_call(const struct frames *frames, size_t index)
{
	return index && call_before(frames->code, word_at(frames->words, index)) == CALL_NONE &&
	       !is_signal_return(frames, index);
}

/// Some files have their data in the segment of their code, and most stray pointers lead there.
static bool is_data(const struct frames *frames, size_t index)
{
	enum code_kind kind = code_at(frames->code, place_of(frames, index)).kind;
	if (kind != CODE_UNDESCRIBED)
		return kind == CODE_NONE;
	return code_number_for(ASK_HAS_DATA, code_place_of(frames->code, place_of(frames, index)));
}

/// A register that holds data leads the kernel to pointers, some of them to functions.
static bool is_garbage(const struct frames *frames, size_t index)
{
	if (is_data(frames, index))
		return true;
	if (use_of(frames, index - 1) < POINTER_SAVED ||
	    !is_function_start(frames->code, word_at(frames->words, index)))
		return false;
	return follows_padding(frames, index) || follows_no_call(frames, index);
}

/// A fibre begins with a return address that no call made. The code is read only where that is likely: in assembly,
/// or after a frame that is sound.
static bool is_planted(const struct frames *frames, size_t index)
{
	return index &&
	       (!code_at(frames->code, place_of(frames, index)).row || use_of(frames, index - 1) < POINTER_SAVED) &&
	       follows_no_call(frames, index);
}

/// How a chain ends whose first COUNT frames are code. COUNT is raised again if the rest cannot be told to be garbage.
static enum stack_end judge_end(const struct frames *frames, size_t *count)
{
	size_t last = *count - 1;
	bool has_rest = *count < frames->words.count;
	enum pointer_use use = use_of(frames, last);
	if (use == POINTER_UNKNOWN) {
		*count = frames->words.count;
		return frames->is_full ? STACK_AT_LIMIT : last ? STACK_WHOLE : STACK_UNCHECKED;
	}
	if (frames->is_full && !has_rest)
		return begins_stack(frames->code, place_of(frames, last)) ? STACK_WHOLE : STACK_AT_LIMIT;
	// A fibre may also begin with a return address of 0.
	if (is_planted(frames, last) || (has_rest && !word_at(frames->words, *count) && use < POINTER_IGNORED))
		return STACK_WHOLE;
	if (begins_stack(frames->code, place_of(frames, last)))
		return STACK_WHOLE;
	if (use != POINTER_KEPT)
		return STACK_NO_POINTER;
	// Its record has a true return address, so the recording lacks that mapping.
	*count = frames->words.count;
	return has_rest ? STACK_WHOLE : STACK_UNREAD;
}

/// What belongs between a frame and the next: first the mark, and then a return address or 0.
struct gap {
	bool is_marked;
	uint64_t caller;
};

static struct gap gap_after(const struct frames *frames, size_t index, enum pointer_use use)
{
	const struct code_scene *code = frames->code;
	uint64_t callee = place_of(frames, index), next = word_at(frames->words, index + 1);
	if (follows_no_call(frames, index + 1) || begins_stack(code, callee))
		return (struct gap){ 0 };
	if (use == POINTER_SAVED &&
	    (link_between(code, next, callee) != LINK_NONE || is_signal_return(frames, index + 1)))
		return (struct gap){ 0 };
	uint64_t owner = function_called_before(code, next, callee);
	uint64_t caller = owner ? return_from_call_to(code, owner, callee) : 0;
	// In the second case the record is the function's own, though its table does not say so.
	if (caller || link_between(code, next, callee) == LINK_CERTAIN)
		return (struct gap){ false, caller };
	return (struct gap){ true, owner && !may_jump_away(code, owner) ? owner + 1 : 0 };
}

static bool may_reuse_pointer(const struct frames *frames, size_t index)
{
	const struct cfi_row *row = row_of(frames->code, place_of(frames, index), index > 0);
	return row && !row->is_signal &&
	       cfi_rule_for(row, row->return_register == X86_64_PC ? X86_64_FRAME_POINTER : ARM64_FRAME_POINTER);
}

static bool is_at_limit(const struct perf_event_attr *attr, size_t frames)
{
	return frames == (attr->sample_max_stack ? attr->sample_max_stack : USUAL_KERNEL_LIMIT);
}

/// Appends the words of CHAIN from COPIED up to END, which COPIED then becomes.
static void copy_words(struct mended_chain *mended, struct words chain, size_t *copied, size_t end)
{
	mended->unchanged = *copied ? mended->unchanged : end;
	memcpy(mended->items + mended->count, chain.bytes + *copied * WORD, (end - *copied) * WORD);
	mended->count += end - *copied;
	*copied = end;
}

bool is_inner_function(const struct binary *binary, const struct symbol *symbol)
{
	// Roots are main, and such as _start, start_thread, clone3 and runtime.goexit.
	return symbol && binary_identity(binary)->kind == BINARY_FILE && strcmp(symbol->raw_name, "main") != 0 &&
	       !strstr(symbol->raw_name, "start") && !strstr(symbol->raw_name, "clone") &&
	       !starts_with(symbol->raw_name, "runtime.");
}

/// Most chains of code without frame pointers are so, and this reads no table. A return address of 0 may end a fibre.
static bool is_lone_leaf(const struct frames *frames)
{
	for (size_t index = frames->words.count; --index;)
		if (!word_at(frames->words, index) || code_place_in_space(frames->code, place_of(frames, index)).binary)
			return false;
	struct known_place leaf = code_place_in_space(frames->code, place_of(frames, 0));
	return leaf.binary && is_inner_function(leaf.binary, binary_symbol_at(leaf.binary, leaf.offset));
}

static struct frames frames_of(const struct code_scene *code, struct words chain, const struct chain_verdict *verdict)
{
	return (struct frames){ code,
				{ chain.bytes + verdict->first * WORD, chain.count - verdict->first },
				verdict->is_linked };
}

static size_t kernel_frames_of(const struct chain_verdict *verdict)
{
	return verdict->first > 1 ? verdict->first - 2 : 0;
}

struct chain_verdict judge_walked_chain(const struct code_scene *code, struct words chain)
{
	const struct perf_event_attr *attr = &code->setting->event->attr;
	struct chain_verdict verdict = { STACK_WHOLE, user_part_of(chain) + 1, .is_linked = has_link_register(attr) };
	// Markers and marks come last in what the kernel did not walk, or could not.
	if (verdict.first >= chain.count || word_at(chain, chain.count - 1) >= (uint64_t)PERF_CONTEXT_MAX ||
	    is_mark(word_at(chain, chain.count - 1)))
		return (struct chain_verdict){ STACK_WHOLE, chain.count, .reach = FOR_ANY_LEAF };
	struct frames frames = frames_of(code, chain, &verdict);
	size_t count = frames.words.count, kernel_frames = kernel_frames_of(&verdict);
	bool has_link = frames.is_linked && returns_by_link(code, place_of(&frames, 0));
	frames.is_full = is_at_limit(attr, kernel_frames + count - has_link);
	if (!frames.is_full && !frames.is_linked && is_lone_leaf(&frames))
		return (struct chain_verdict){ STACK_NO_POINTER, verdict.first, 1, 1, .reach = FOR_INNER_FUNCTIONS };
	while (count > 1 && is_garbage(&frames, count - 1))
		count--;
	verdict.code_frames = verdict.kept = count;
	verdict.reach = count > 2 && !frames.is_linked ? FOR_ANY_LEAF : FOR_THIS_LEAF;
	verdict.end = judge_end(&frames, &verdict.kept);
	const struct binary *outermost = code_place_of(code, place_of(&frames, count - 1)).binary;
	verdict.is_in_loader = outermost && starts_with(binary_short_name(outermost), "ld-linux");
	// The limit may have been raised.
	if (verdict.end == STACK_UNREAD && !attr->sample_max_stack && kernel_frames + verdict.kept > USUAL_KERNEL_LIMIT)
		verdict.end = STACK_AT_LIMIT;
	return verdict;
}

struct stint_error *mend_walked_chain(const struct code_scene *code, struct chain_verdict *verdict, size_t sound,
				      struct mended_chain *mended, struct words *chain)
{
	const struct frames frames = frames_of(code, *chain, verdict);
	size_t first = verdict->first, count = verdict->kept, copied = 0;
	enum stack_end *end = &verdict->end;
	mended->count = mended->has_more_callers = 0;
	TRY_ALLOC(VECTOR_RESERVE(mended, 3 * chain->count + 1));
	bool has_mark = false;
	for (size_t index = sound - MIN(sound, kernel_frames_of(verdict)); index + 1 < verdict->code_frames; index++) {
		enum pointer_use use = use_of(&frames, index);
		if (use < POINTER_SAVED)
			continue;
		if (follows_no_call(&frames, index)) {
			// The frame pointer with which a fibre began leads on into the stack of whoever made it.
			if (!is_planted_return(code, word_at(frames.words, index), false))
				continue;
			count = index + 1;
			*end = STACK_WHOLE;
			break;
		}
		struct gap gap = gap_after(&frames, index, use);
		// The register may have led to the records of calls that returned long ago, and those lead nowhere.
		if (gap.is_marked && *end == STACK_NO_POINTER && may_reuse_pointer(&frames, index)) {
			count = index + 1;
			break;
		}
		if (gap.is_marked || gap.caller)
			copy_words(mended, *chain, &copied, first + index + 1);
		if (gap.is_marked)
			mended->items[mended->count++] = SKIPPED_FRAME;
		if (gap.caller)
			mended->items[mended->count++] = gap.caller;
		has_mark |= gap.is_marked;
		mended->has_more_callers |= gap.caller != 0;
	}
	bool is_cut = is_truncation(*end);
	if (*end == STACK_WHOLE && has_mark)
		*end = STACK_SKIPS;
	if (!copied && !is_cut && count == frames.words.count)
		return NULL;
	copy_words(mended, *chain, &copied, first + count);
	if (is_cut)
		mended->items[mended->count++] = TRUNCATED_FRAME;
	*chain = (struct words){ (const uint8_t *)mended->items, mended->count };
	return NULL;
}
