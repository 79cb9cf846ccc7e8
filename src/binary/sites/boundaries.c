#include "binary/sites/boundaries.h"

#include "binary/code/calls.h"
#include "binary/code/effect.h"

#include <elf.h>
#include <inttypes.h>

enum {
	/// Tail calls are followed into this many functions.
	MOST_PARTS = 16,
	MOST_SKIPPED_INSTRUCTIONS = 8,
	PUSH = 0x50,
	REX_B = 0x41,
};

struct part {
	uint64_t start, end;
	bool is_callee;
};

struct search {
	struct effect_reader reader;
	/// The function, its parts that lie apart, and the functions to which those jump.
	VECTOR(struct part) parts;
	struct boundaries *found;
};

static void search_release(struct search *search)
{
	VECTOR_RELEASE(&search->parts);
}

void boundaries_release(struct boundaries *boundaries)
{
	SET_RELEASE(boundaries);
}

/// Whether the kernel does the instruction's work itself, instead of stepping it.
static bool is_emulated(struct effect_reader *reader, uint64_t offset)
{
	struct effect effect;
	if (!effect_at(reader, offset, &effect))
		return false;
	const uint8_t *code = effect_reader_bytes(reader, offset).at;
	return effect.flow == BRANCHES || effect.flow == JUMPS || effect.flow == CALLS ||
	       (effect.size == 1 + (*code == REX_B) && (code[effect.size - 1] & ~7) == PUSH);
}

static struct stint_error *add(struct search *search, uint64_t offset, unsigned kinds)
{
	struct boundary *boundary = SET_ADD(search->found, offset);
	TRY_ALLOC(boundary);
	boundary->kinds |= kinds | (is_emulated(&search->reader, offset) ? 0 : BOUNDARY_STEPPED);
	return NULL;
}

/// False if it changes the stack pointer by more than a constant.
static bool follow_depth(const struct effect *effect, int64_t *depth)
{
	for (const struct move *move = effect->moves; move < effect->moves + effect->move_count; move++) {
		if (move->value != X86_64_STACK_POINTER || move->kind == MOVE_STORE)
			continue;
		if (move->kind != MOVE_ADD || move->base != X86_64_STACK_POINTER)
			return false;
		*depth -= move->offset;
	}
	return !(effect->clobbered & BIT(X86_64_STACK_POINTER)) && *depth == (int32_t)*depth;
}

static bool is_go(struct binary *binary, uint64_t offset)
{
	const struct cfi_row *row;
	enum code_kind kind = binary_cfi_at(binary, EM_X86_64, offset, &row);
	return kind == CODE_GO || kind == CODE_DETOUR;
}

/// Moves a boundary past a few instructions before END, if none of them can take long and that spares a step: the one
/// that it comes to is emulated, or is a return, which has a probe anyway.
static struct boundary slide(struct effect_reader *reader, struct boundary from, uint64_t end)
{
	// Go's first instruction reads the bound of the stack.
	bool may_read = from.kinds & BOUNDARY_ENTRY && is_go(reader->binary, from.key);
	int64_t depth = from.depth;
	struct effect effect;
	for (uint64_t at = from.key, skipped = 0; at < end && effect_at(reader, at, &effect); at += effect.size) {
		if (is_emulated(reader, at) || (effect.flow == RETURNS && from.kinds & BOUNDARY_ENTRY))
			return (struct boundary){ at, from.kinds, (int32_t)depth };
		if (skipped++ == MOST_SKIPPED_INSTRUCTIONS || effect.flow != GOES_ON ||
		    (effect.reaches_data && !may_read) || !follow_depth(&effect, &depth))
			break;
	}
	return from;
}

/// A jump with the frame still in place is to a case of a switch, or to a part of the function that lies apart.
static bool has_frame(const struct search *search, uint64_t offset)
{
	const struct cfi_row *row;
	binary_cfi_at(search->reader.binary, EM_X86_64, offset, &row);
	return row && (row->cfa.kind != CFI_IS_OFFSET || row->cfa.operand != sizeof(uint64_t));
}

static struct stint_error *take_jump(struct search *search, struct part from, uint64_t offset, uint64_t target)
{
	struct binary *binary = search->reader.binary;
	unsigned where = from.is_callee ? BOUNDARY_IN_CALLEE : 0;
	if (target >= search->parts.items->start && target <= search->found->items->key)
		return add(search, offset, BOUNDARY_RESTART | where);
	if (target - from.start < from.end - from.start)
		return NULL;
	bool is_tail_call = !has_frame(search, offset), is_known = false;
	FOR_EACH(part, &search->parts)
		is_known |= target - part->start < part->end - part->start;
	struct part next = { .is_callee = from.is_callee || is_tail_call };
	if (!is_known && search->parts.count < MOST_PARTS && !binary_has_stub_at(binary, target) &&
	    (is_known = binary_function_around(binary, target, &next.start, &next.end)))
		TRY_ALLOC(VECTOR_PUSH(&search->parts, next));
	if (!is_tail_call || (is_known && from.is_callee))
		return NULL;
	return add(search, offset, BOUNDARY_TAIL_CALL | (is_known ? 0 : BOUNDARY_ESCAPE) | where);
}

static struct stint_error *take_instruction(struct search *search, struct part part, uint64_t offset,
					    const struct effect *effect)
{
	unsigned where = part.is_callee ? BOUNDARY_IN_CALLEE : 0;
	switch (effect->flow) {
	case RETURNS:
		return add(search, offset, BOUNDARY_RETURN | where);
	case BRANCHES:
	case JUMPS:
		return take_jump(search, part, offset, effect->target);
	case JUMPS_ANYWHERE:
	case JUMPS_TO_FUNCTION:
		return has_frame(search, offset) ? NULL
						 : add(search, offset, BOUNDARY_TAIL_CALL | BOUNDARY_ESCAPE | where);
	default:
		return NULL;
	}
}

/// Code that does not decode to its very end may have data in it, and a probe inside an instruction would break that.
static struct stint_error *scan_part(struct search *search, struct part part)
{
	struct effect effect;
	for (uint64_t offset = part.start; offset < part.end; offset += effect.size) {
		if (!effect_at(&search->reader, offset, &effect) || effect.size > part.end - offset)
			return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
						    "the code at offset %#" PRIx64
						    " cannot be decoded, so its returns are not known",
						    offset),
					  "Decoding takes Zydis, which `stint version --build-options` lists if it is "
					  "there. For assembly with data in it, time the caller.");
		TRY(take_instruction(search, part, offset, &effect));
	}
	return NULL;
}

struct stint_error *boundaries_find(struct binary *binary, uint64_t offset, uint64_t size, struct boundaries *out)
{
	if (binary_cfi_machine(binary) != EM_X86_64)
		return error_new(STINT_ERROR_UNSUPPORTED, "only code for x86-64 can be timed");
	struct part function = { offset, offset + size };
	if (!size &&
	    (!binary_function_around(binary, offset, &function.start, &function.end) || function.start != offset))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "nothing says where it ends"), "Time its caller.");
	out->is_go = is_go(binary, offset);
	SCOPED(search) search = { { binary }, .found = out };
	TRY_ALLOC(VECTOR_PUSH(&search.parts, function));
	const struct boundary entry = slide(&search.reader, (struct boundary){ offset, BOUNDARY_ENTRY }, function.end);
	TRY(add(&search, entry.key, entry.kinds));
	out->items->depth = entry.depth;
	for (size_t i = 0; i < search.parts.count; i++)
		TRY(scan_part(&search, search.parts.items[i]));
	return NULL;
}

struct boundary boundary_in_caller(struct binary *binary, uint64_t offset)
{
	struct effect_reader reader = { binary };
	struct boundary found = { offset, BOUNDARY_RETURN, -(int32_t)sizeof(uint64_t) };
	uint64_t start, end;
	if (binary_function_around(binary, offset - 1, &start, &end))
		found = slide(&reader, found, end);
	found.kinds |= is_emulated(&reader, found.key) ? 0 : BOUNDARY_STEPPED;
	return found;
}
