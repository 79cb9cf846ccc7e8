#include "record/runtimes/python/loops.h"

#include "binary/cfi/cfi_file.h"

enum {
	WORD = sizeof(uint64_t),
	/// No other function that lies at the root of a Python stack is so large.
	LEAST_LOOP_BYTES = 12 << 10,
	/// A code object that has not been seen for so long may have been freed.
	STALE_NS = 50 * NS_PER_MS,
	/// What a word leads to is judged anew after some 0.25 s.
	JUDGEMENT_BITS = 28,
	MOST_EXAMPLES = 8,
	RIGHT_FOR_EACH_WRONG = 16,
	X86_JUMP = 0xe9,
	X86_TWO_BYTES = 0x0f,
	X86_BRANCHES = 0x80,
};

#ifdef __x86_64__
/// BX, BP and R12 to R15.
#define PRESERVED_REGISTERS (BIT(3) | BIT(6) | 0xfULL << 12)
#else
/// x19 to x29.
#define PRESERVED_REGISTERS (0x7ffULL << 19)
#endif

static bool function_at(struct binary *binary, uint64_t offset, struct loop_part *part)
{
	return binary_cfi_function(binary, offset, &part->start, &part->end);
}

/// Nearly every jump that leaves the one part goes to the other, so a vote finds that whatever else looks like one.
static struct loop_part find_other_part(struct binary *binary, struct loop_part own)
{
	struct loop_part leader = { 0 }, part;
	size_t lead = 0;
	for (uint64_t at = own.start + 1; OWN_MACHINE == EM_X86_64 && at + 5 <= own.end; at++) {
		struct code_page page = binary_code_page(binary, at - 1);
		if (at + 5 - page.key > page.size)
			continue;
		const uint8_t *code = page.bytes + (at - page.key);
		uint64_t target = at + 5 + (int32_t)load_u32(code + 1);
		if ((*code != X86_JUMP && (code[-1] != X86_TWO_BYTES || (*code & 0xf0) != X86_BRANCHES)) ||
		    (target >= own.start && target < own.end) || !function_at(binary, target, &part) ||
		    target == part.start)
			continue;
		leader = lead ? leader : part;
		lead += part.start == leader.start ? 1 : -1;
	}
	return lead > 2 ? leader : (struct loop_part){ 0 };
}

void loop_lore_search(struct loop_lore *lore, const struct runtime_process *process, struct native_frames native)
{
	struct loop_part part;
	if (!native.count || native.addresses[native.count - 1] == TRUNCATED_FRAME)
		return;
	for (size_t i = native.count; !lore->loop && i--;)
		if (function_at(process->binary, native.addresses[i] - process->bias, &part) &&
		    part.end - part.start >= LEAST_LOOP_BYTES)
			lore->loop = part.start;
}

bool is_loop_frame(struct loop_lore *lore, const struct runtime_process *process, uint64_t address)
{
	struct loop_part *parts = lore->parts;
	if (lore->loop && !parts[0].end && function_at(process->binary, lore->loop, &parts[0]))
		parts[1] = find_other_part(process->binary, parts[0]);
	uint64_t offset = address - process->bias;
	return (offset >= parts[0].start && offset < parts[0].end) ||
	       (offset >= parts[1].start && offset < parts[1].end);
}

void frame_words_begin(struct frame_words *words, const struct runtime_sample *sample, uint64_t *pc,
		       uint64_t *stack_pointer)
{
	const struct architecture *architecture = architecture_of(OWN_MACHINE);
	struct stack_frame frame = { architecture };
	*words = (struct frame_words){ 0 };
	if (frame_load_registers(&frame, &sample->extras->user_registers))
		memcpy(words->items, frame.registers, LOOP_REGISTERS * WORD);
	*pc = frame.registers[architecture->pc];
	*stack_pointer = frame.stack_start;
}

/// 0 outside the copy.
static uint64_t stack_word(const struct runtime_sample *sample, struct native_frames native, uint64_t address)
{
	const struct cursor *copy = &sample->extras->user_stack;
	uint64_t into = address - native.stack_pointers[0];
	return into < cursor_left(copy) && cursor_left(copy) - into >= WORD ? load_u64(copy->at + into) : 0;
}

static uint64_t end_of_frame(struct native_frames native, size_t index)
{
	return index + 1 < native.count ? native.stack_pointers[index + 1] : 0;
}

void frame_words_fill(struct frame_words *words, const struct runtime_sample *sample, struct native_frames native,
		      size_t index)
{
	// The registers of its caller come last, and are no part of it.
	uint64_t end = end_of_frame(native, index), at = native.stack_pointers[index];
	end -= OWN_MACHINE == EM_X86_64 ? MIN(end, (__builtin_popcountll(PRESERVED_REGISTERS) + 1ULL) * WORD) : 0;
	for (size_t i = 0; i < LOOP_SLOTS; i++, at += WORD)
		words->items[LOOP_REGISTERS + i] = at < end ? stack_word(sample, native, at) : 0;
}

void frame_words_step(struct frame_words *words, const struct runtime_sample *sample, struct native_frames native,
		      size_t index)
{
	const struct sample_setting *setting = sample->setting;
	uint64_t address = native.addresses[index], end = end_of_frame(native, index);
	const struct mapping *mapping = space_find(setting->space, address, setting->moment);
	const struct cfi_row *row = NULL;
	if (mapping && end)
		binary_cfi_at(mapping->binary, OWN_MACHINE, address - mapping->bias, &row);
	for (size_t number = 0; number < LOOP_REGISTERS; number++) {
		bool is_preserved = row && PRESERVED_REGISTERS & BIT(number);
		const struct cfi_rule *rule = is_preserved ? cfi_rule_for(row, number) : NULL;
		if (!is_preserved || (rule && rule->kind != CFI_AT_OFFSET))
			words->items[number] = 0;
		// In an epilogue the slot is below the stack pointer, and the register has been restored already.
		else if (rule && end + rule->operand >= native.stack_pointers[index])
			words->items[number] = stack_word(sample, native, end + rule->operand);
	}
}

bool frame_words_hold(const struct frame_words *words, uint64_t word)
{
	for (size_t i = 0; i < COUNT_OF(words->items); i++)
		if (words->items[i] == word)
			return true;
	return false;
}

static bool learn_code(const struct code_search *search, uint64_t address)
{
	size_t size;
	const struct python_code *code = address ? python_reader_code(search->reader, address, &size) : NULL;
	return !code || python_codes_add(search->codes, cursor_over(code, size), search->time);
}

/// From 3.11, a slot is looked into only once it has been right.
static bool discover(const struct loop_lore *lore, const struct code_search *search, const struct frame_words *words)
{
	for (size_t i = 0; i < COUNT_OF(words->items); i++) {
		if (search->minor >= 11 && i >= LOOP_REGISTERS && !lore->records[i].right)
			continue;
		uint64_t word = words->items[i], hash = hash_mix(word, search->time >> JUDGEMENT_BITS);
		uint64_t *judged = &search->judged[hash % JUDGED_WORDS];
		if (!word || word % 2 || *judged == hash || python_codes_range(search->codes, word))
			continue;
		*judged = hash;
		// Any code object shows the reader what one looks like, and the first are the likeliest to last.
		for (size_t known = 0; known < MIN(search->codes->known.count, MOST_EXAMPLES); known++)
			python_reader_show_code(search->reader, search->codes->known.items[known].address);
		if (!learn_code(search, python_reader_find_code(search->reader, word)))
			return false;
	}
	return true;
}

/// A range that has not been seen lately counts only if its code object is still there.
static const struct bytecode_range *confirmed_range(const struct code_search *search, uint64_t word)
{
	struct bytecode_range *range = word && word % 2 == 0 ? python_codes_range(search->codes, word) : NULL;
	if (!range || range->seen + STALE_NS > search->time)
		return range;
	size_t size;
	const struct python_code *code =
		python_reader_code(search->reader, SET_FIND(&search->codes->known, range->key)->address, &size);
	if (code ? code->key == range->key : python_reader_is_gone(search->reader)) {
		range->seen = search->time;
		return range;
	}
	python_codes_drop_range(search->codes, range);
	return NULL;
}

/// The ranges into which a frame's words point. Their keys are 0 where there is none.
struct pointed {
	const struct frame_words *words;
	struct bytecode_range ranges[LOOP_REGISTERS + LOOP_SLOTS];
};

static void find_ranges(struct pointed *pointed, const struct code_search *search)
{
	for (size_t i = 0; i < COUNT_OF(pointed->ranges); i++) {
		const struct bytecode_range *range = confirmed_range(search, pointed->words->items[i]);
		pointed->ranges[i] = range ? *range : (struct bytecode_range){ 0 };
	}
}

static bool is_at_start(const struct pointed *pointed, size_t i)
{
	return pointed->words->items[i] == pointed->ranges[i].start;
}

/// Of the words before END that point into bytecode, the one that was right most often; or END. With a KEY, only those
/// count that point at an instruction of that, since the loop keeps a pointer to the first one too.
static size_t most_trusted(const struct loop_lore *lore, const struct pointed *pointed, size_t end, uint64_t key)
{
	size_t best = end;
	for (size_t i = 0; i < end; i++) {
		const struct loop_record *record = &lore->records[i];
		bool counts = key ? pointed->ranges[i].key == key && !is_at_start(pointed, i) : pointed->ranges[i].key;
		if (counts && record->wrong * RIGHT_FOR_EACH_WRONG <= record->right &&
		    (best == end || record->right > lore->records[best].right))
			best = i;
	}
	return best;
}

/// Up to 3.10, functions that are alike share their bytecode. The loop keeps a pointer to the code object too. 0 if
/// none of the words is one that has this bytecode.
static uint64_t owner_of_bytecode(struct loop_lore *lore, const struct frame_words *words,
				  const struct python_codes *codes, uint64_t bytecode)
{
	uint64_t key = 0, most = 0;
	for (size_t i = 0; i < COUNT_OF(words->items); i++) {
		const struct code_at_address *at =
			words->items[i] ? SET_FIND(&codes->by_address, words->items[i]) : NULL;
		const struct known_python_code *code = at ? SET_FIND(&codes->known, at->code) : NULL;
		if (code && code->bytecode == bytecode && ++lore->records[i].had_code > most) {
			most = lore->records[i].had_code;
			key = code->key;
		}
	}
	return key;
}

/// A register that points into bytecode is in use, but a slot may be left from an earlier function. So the registers
/// show which slots to believe, for the calls across which the compiler keeps the pointer in none.
bool loop_find_running(struct loop_lore *lore, const struct frame_words *words, const struct code_search *search,
		       struct python_frame *frame)
{
	const size_t all = COUNT_OF(words->items);
	struct pointed pointed = { words };
	find_ranges(&pointed, search);
	if (most_trusted(lore, &pointed, LOOP_REGISTERS, 0) == LOOP_REGISTERS) {
		if (!discover(lore, search, words))
			return false;
		find_ranges(&pointed, search);
	}
	size_t best = most_trusted(lore, &pointed, LOOP_REGISTERS, 0);
	bool is_in_register = best < LOOP_REGISTERS;
	best = is_in_register ? best : most_trusted(lore, &pointed, all, 0);
	*frame = (struct python_frame){ .key = best < all ? pointed.ranges[best].key : 0, .offset = NO_OFFSET };
	if (!frame->key)
		return true;
	size_t next = most_trusted(lore, &pointed, LOOP_REGISTERS, frame->key);
	next = next < LOOP_REGISTERS ? next : most_trusted(lore, &pointed, all, frame->key);
	if (next < all)
		frame->offset = words->items[next] - pointed.ranges[next].start - 2;
	for (size_t i = 0; is_in_register && i < all; i++) {
		lore->records[i].right += pointed.ranges[i].key == frame->key;
		lore->records[i].wrong +=
			i >= LOOP_REGISTERS && pointed.ranges[i].key && pointed.ranges[i].key != frame->key;
	}
	if (search->minor >= 11)
		return true;
	uint64_t bytecode = pointed.ranges[best].start, owner = owner_of_bytecode(lore, words, search->codes, bytecode);
	if (!owner && !discover(lore, search, words))
		return false;
	frame->key = owner ?: owner_of_bytecode(lore, words, search->codes, bytecode);
	return true;
}
