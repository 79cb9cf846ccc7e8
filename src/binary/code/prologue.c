#include "binary/code/prologue.h"

#include "base/bisect.h"
#include "base/words.h"
#include "binary/cfi/cfi.h"
#include "binary/code/disassemble.h"

#include <ctype.h>

/// A depth is how far the stack pointer is below the frame pointer, or one of these.
enum {
	UNREACHED = -1,
	UNKNOWN = -2,
	MOST_DEPTH = 1 << 30,
};

struct function {
	struct symbol bounds;
	struct code code;
	struct instructions instructions;
};

static void function_release(struct function *function)
{
	code_release(&function->code);
	instructions_release(&function->instructions);
}

/// The unwind table gives its bounds, which a stripped file has too.
static bool read_function(struct binary *binary, uint64_t offset, struct function *function)
{
	if (!binary_cfi_function(binary, offset, &function->bounds.start, &function->bounds.end))
		return false;
	SCOPED(code_reader) reader = { 0 };
	OWNED(stint_error) error = code_read(&reader, binary, &function->bounds, &function->code);
	if (!error)
		error = disassemble(&function->code, &(struct disassembly_options){ .intel = true },
				    &function->instructions);
	return !error && function->instructions.count;
}

static uint64_t address_of(const struct function *function, uint64_t offset)
{
	return offset - function->bounds.start + function->code.address;
}

/// The instruction that covers an address, or NULL.
static const struct instruction *instruction_at(const struct function *function, uint64_t address)
{
	const struct instruction *first = function->instructions.items;
	first += BISECT(function->instructions.count - 1, at, first[at + 1].address <= address);
	return address - first->address < first->size ? first : NULL;
}

/// Its operands if the instruction is a MNEMONIC, or else NULL.
static const char *operands_of(const struct instruction *instruction, const char *mnemonic)
{
	const char *text = instruction->text;
	while (starts_with(text, "notrack ") || starts_with(text, "bnd ") || starts_with(text, "rep")) {
		text += strcspn(text, " ");
		text += strspn(text, " ");
	}
	if (!starts_with(text, mnemonic))
		return NULL;
	text += strlen(mnemonic);
	return *text && *text != ' ' ? NULL : text + strspn(text, " ");
}

/// The second operand if the first is REGISTER, or else NULL.
static const char *source_for(const char *operands, const char *name)
{
	if (!operands || !starts_with(operands, name) || operands[strlen(name)] != ',')
		return NULL;
	operands += strlen(name) + 1;
	return operands + strspn(operands, " ");
}

static int64_t depth_after(const struct instruction *instruction, int64_t depth)
{
	const char *source = source_for(operands_of(instruction, "mov"), "rbp");
	if (source)
		return strcmp(source, "rsp") ? UNKNOWN : 0;
	if (depth == UNKNOWN || operands_of(instruction, "leave"))
		return UNKNOWN;
	const char *operands = instruction->text + strcspn(instruction->text, " ");
	source = source_for(operands + strspn(operands, " "), "rsp");
	int64_t growth = operands_of(instruction, "push") ? 8 : operands_of(instruction, "pop") ? -8 : 0;
	if (source && !operands_of(instruction, "cmp")) {
		bool subtracts = operands_of(instruction, "sub");
		if ((!subtracts && !operands_of(instruction, "add")) ||
		    (!isdigit((unsigned char)*source) && *source != '-'))
			return UNKNOWN;
		// The operand has 32 bits, however its sign is shown.
		growth = (int32_t)strtoull(source, NULL, 0) * (subtracts ? 1LL : -1LL);
	}
	return depth + growth < 0 || depth + growth > MOST_DEPTH ? UNKNOWN : depth + growth;
}

/// The depth before each instruction, and those whose successors have yet to hear of it.
struct flow {
	const struct function *function;
	int64_t *depths;
	/// A depth changes twice at most.
	size_t *pending, pending_count;
};

static void reach(struct flow *flow, const struct instruction *instruction, int64_t depth)
{
	size_t index = instruction - flow->function->instructions.items;
	int64_t *known = &flow->depths[index];
	if (*known == depth || *known == UNKNOWN)
		return;
	*known = *known == UNREACHED ? depth : UNKNOWN;
	flow->pending[flow->pending_count++] = index;
}

/// Gives the depth at which the code jumps through a table, or UNREACHED.
static int64_t follow(struct flow *flow)
{
	const struct instructions *instructions = &flow->function->instructions;
	int64_t at_table = UNREACHED;
	while (flow->pending_count) {
		size_t index = flow->pending[--flow->pending_count];
		const struct instruction *instruction = &instructions->items[index], *target = NULL;
		int64_t depth = depth_after(instruction, flow->depths[index]);
		bool jumps = operands_of(instruction, "jmp");
		if (instruction->flow == FLOW_JUMP && (target = instruction_at(flow->function, instruction->reference)))
			reach(flow, target, depth);
		else if (jumps && instruction->flow != FLOW_JUMP && depth != UNKNOWN)
			at_table = depth;
		if (!jumps && !operands_of(instruction, "ret") && !operands_of(instruction, "ud2") &&
		    index + 1 < instructions->count)
			reach(flow, instruction + 1, depth);
	}
	return at_table;
}

bool binary_frame_bytes(struct binary *binary, uint64_t offset, uint64_t *bytes)
{
	SCOPED(function) function = { 0 };
	if (!read_function(binary, offset, &function))
		return false;
	const struct instruction *first = function.instructions.items;
	const struct instruction *wanted = instruction_at(&function, address_of(&function, offset));
	size_t count = function.instructions.count;
	AUTO_FREE int64_t *depths = calloc(count, sizeof(*depths));
	AUTO_FREE size_t *pending = calloc(2 * count, sizeof(*pending));
	if (!wanted || !depths || !pending)
		return false;
	for (size_t i = 0; i < count; i++)
		depths[i] = UNREACHED;
	struct flow flow = { &function, depths, pending };
	reach(&flow, first, UNKNOWN);
	int64_t at_table = follow(&flow);
	// The cases of a switch are what no other jump leads to.
	for (size_t i = 0; at_table != UNREACHED && i < count; i++) {
		if (depths[i] == UNREACHED && !starts_with(first[i].text, "nop")) {
			reach(&flow, &first[i], at_table);
			follow(&flow);
		}
	}
	*bytes = depths[wanted - first];
	return depths[wanted - first] >= 0;
}
