#include "binary/cfi/cfi_go.h"

static const struct cfi_row root = { .is_root = true };
static const struct cfi_row dead_end = { .cfa.kind = CFI_UNDEFINED };

struct row_with_rules {
	struct cfi_row row;
	struct cfi_rule rules[2];
};

static struct row_with_rules x86_64_row(int32_t size)
{
	return (struct row_with_rules){
		{ .return_register = X86_64_PC,
		  .rule_count = size ? 2 : 1,
		  .cfa = { CFI_IS_OFFSET, X86_64_STACK_POINTER, .operand = size + 8 } },
		{ size ? (struct cfi_rule){ CFI_AT_OFFSET, X86_64_FRAME_POINTER, .operand = -16 }
		       : (struct cfi_rule){ CFI_AT_OFFSET, X86_64_PC, .operand = -8 },
		  { CFI_AT_OFFSET, X86_64_PC, .operand = -8 } },
	};
}

/// The frame pointer is saved below the stack pointer, where a leaf's is not copied.
static struct row_with_rules arm64_row(int32_t size)
{
	return (struct row_with_rules){
		{ .return_register = ARM64_LINK_REGISTER,
		  .rule_count = size ? 2 : 0,
		  .cfa = { CFI_IS_OFFSET, ARM64_STACK_POINTER, .operand = size } },
		{ { CFI_UNDEFINED, ARM64_FRAME_POINTER }, { CFI_AT_OFFSET, ARM64_LINK_REGISTER, .operand = -size } },
	};
}

/// NULL if there is no memory.
static const struct cfi_row *row_for(struct cfi_go *go, uint16_t machine, const struct go_frame *frame)
{
	// The scheduler fakes a call to it from any instruction.
	bool interrupts = machine == EM_X86_64 && !strcmp(frame->function, "runtime.asyncPreempt");
	struct go_row *known = SET_ADD(&go->rows, (uint64_t)frame->size << 1 | interrupts);
	if (!known || known->row)
		return known ? known->row : NULL;
	struct row_with_rules *made = arena_alloc(&go->memory, sizeof(*made));
	if (!made)
		return NULL;
	*made = (machine == EM_X86_64 ? x86_64_row : arm64_row)((int32_t)frame->size);
	made->row.rules = made->rules;
	made->row.is_signal = interrupts;
	return known->row = &made->row;
}

/// Their goroutine waits, unchanged, for them to return. After other switches it may move, or run elsewhere.
static bool is_detour(const char *function)
{
	static const char detours[][20] = { "runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1",
					    "runtime.walltime", "time.now" };
	for (size_t i = 0; i < COUNT_OF(detours); i++)
		if (!strcmp(function, detours[i]))
			return true;
	return false;
}

enum code_kind cfi_go_at(struct cfi_go *go, uint16_t machine, uint64_t address, const struct cfi_row **row)
{
	struct go_frame frame;
	*row = NULL;
	if (!go_frame_at(&go->table, address, &frame))
		return CODE_UNDESCRIBED;
	// The scheduler runs under mcall, for no goroutine.
	if (frame.is_root || !strcmp(frame.function, "runtime.mcall"))
		*row = &root;
	else if (frame.sets_stack_pointer && machine == EM_X86_64 && is_detour(frame.function))
		return CODE_DETOUR;
	else
		*row = frame.sets_stack_pointer ? &dead_end : row_for(go, machine, &frame);
	return *row ? CODE_GO : CODE_UNDESCRIBED;
}

void cfi_go_release(struct cfi_go *go)
{
	go_table_release(&go->table);
	SET_RELEASE(&go->rows);
	arena_release(&go->memory);
}
