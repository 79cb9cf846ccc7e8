// From a frame to its caller.
#include "unwind/frame.h"

#include <elf.h>

static bool find_cfa(struct stack_frame *frame, const struct cfi_row *row, uint64_t *cfa)
{
	if (UNLIKELY(row->cfa.kind != CFI_IS_OFFSET))
		return row->cfa.kind == CFI_IS_EXPRESSION && frame_evaluate(frame, row, &row->cfa, NULL, cfa);
	if (LIKELY(frame_register(frame, row->cfa.number, cfa))) {
		*cfa += row->cfa.operand;
		return true;
	}
	// After a step by frame pointer, arm64's stack pointer is unknown, since the frame record may be anywhere in a
	// frame. But the frame pointer is the address at which this frame saved its caller's.
	uint8_t pointer = frame->architecture->frame_pointer;
	for (size_t i = 0; i < row->rule_count && frame->is_guessed; i++) {
		if (row->rules[i].number == pointer && row->rules[i].kind == CFI_AT_OFFSET) {
			*cfa = frame->registers[pointer] - row->rules[i].operand;
			return true;
		}
	}
	return false;
}

static inline bool read_saved(struct stack_frame *frame, uint8_t number, uint64_t address, uint64_t *value)
{
	// Compilers do not note that an epilogue has popped a register. Its slot is then just below the copy.
	enum {
		RED_ZONE_BYTES = 128
	};
	if (UNLIKELY(frame->stack_start - address - 1 < RED_ZONE_BYTES) && frame->was_interrupted &&
	    number != frame->architecture->pc)
		return frame_register(frame, number, value);
	return frame_read(frame, address, value);
}

static inline bool apply_rule(struct stack_frame *frame, const struct cfi_row *row, const struct cfi_rule *rule,
			      uint64_t cfa, uint64_t *value)
{
	if (LIKELY(rule->kind == CFI_AT_OFFSET))
		return read_saved(frame, rule->number, cfa + rule->operand, value);
	switch (rule->kind) {
	case CFI_IS_OFFSET:
		*value = cfa + rule->operand;
		return true;
	case CFI_IN_REGISTER:
		return rule->operand < CFI_REGISTERS && frame_register(frame, rule->operand, value);
	case CFI_AT_EXPRESSION:
		return frame_evaluate(frame, row, rule, &cfa, value) && read_saved(frame, rule->number, *value, value);
	case CFI_IS_EXPRESSION:
		return frame_evaluate(frame, row, rule, &cfa, value);
	default:
		return false;
	}
}

bool frame_step_by_row(struct stack_frame *frame, const struct cfi_row *row)
{
	const struct architecture *architecture = frame->architecture;
	uint64_t cfa, values[CFI_REGISTERS], ruled = 0, found = 0;
	if (!find_cfa(frame, row, &cfa))
		return false;
	// Every rule reads the callee's registers, so none is changed until all are worked out.
	for (size_t i = 0; i < row->rule_count; i++) {
		values[i] = 0;
		ruled |= BIT(row->rules[i].number);
		found |= (uint64_t)apply_rule(frame, row, &row->rules[i], cfa, &values[i]) << row->rules[i].number;
	}
	// A function that has made a call no longer has its own return address in the link register.
	if (!(ruled & BIT(row->return_register)) &&
	    (!frame->was_interrupted || row->return_register == architecture->pc))
		return false;

	uint64_t *registers = frame->registers, callee_stack = registers[architecture->stack_pointer];
	registers[architecture->stack_pointer] = cfa;
	for (size_t i = 0; i < row->rule_count; i++)
		registers[row->rules[i].number] = values[i];
	frame->known = ((frame->known | BIT(architecture->stack_pointer)) & ~ruled) | found;
	if (!frame_register(frame, row->return_register, &registers[architecture->pc]))
		return false;
	frame->known |= BIT(architecture->pc);

	// Callers lie higher on the stack, which is what ends a walk through bad data.
	uint64_t caller_stack = registers[architecture->stack_pointer];
	bool rose = caller_stack > callee_stack || (caller_stack == callee_stack && frame->was_interrupted);
	frame->was_interrupted = row->is_signal;
	frame->is_guessed = false;
	return rose || row->is_signal;
}

struct plain_step plain_step_of(const struct cfi_row *row)
{
	struct plain_step step = { row->cfa.operand, 0, row->cfa.number == X86_64_FRAME_POINTER };
	bool is_plain = row->cfa.kind == CFI_IS_OFFSET && row->cfa.operand > 0 && !row->is_signal &&
			(step.from_pointer || row->cfa.number == X86_64_STACK_POINTER),
	     returns = false;
	for (const struct cfi_rule *rule = row->rules; rule && rule < row->rules + row->rule_count; rule++) {
		bool is_saved = rule->kind == CFI_AT_OFFSET && rule->operand <= -(int)sizeof(uint64_t) &&
				rule->operand >= -UINT16_MAX;
		if (rule->number == X86_64_FRAME_POINTER && is_saved)
			step.pointer_depth = -rule->operand;
		else if (rule->number == X86_64_PC)
			returns = is_saved && rule->operand == -(int)sizeof(uint64_t);
		else
			is_plain &= rule->number != X86_64_FRAME_POINTER && rule->number != X86_64_STACK_POINTER;
	}
	return is_plain && returns && row->return_register == X86_64_PC ? step : (struct plain_step){ 0 };
}

bool frame_step_by_pointer(struct stack_frame *frame)
{
	const struct architecture *architecture = frame->architecture;
	uint64_t *registers = frame->registers, record;
	if (!frame_register(frame, architecture->frame_pointer, &record) || record % architecture->word_bytes ||
	    record < registers[architecture->stack_pointer] ||
	    !frame_read(frame, record, &registers[architecture->frame_pointer]) ||
	    !frame_read(frame, record + architecture->word_bytes, &registers[architecture->pc]))
		return false;
	// On arm64 this is only the least that the stack pointer can be.
	registers[architecture->stack_pointer] = record + 2 * (uint64_t)architecture->word_bytes;
	frame->known = BIT(architecture->frame_pointer) | BIT(architecture->pc) |
		       (architecture->machine != EM_AARCH64 ? BIT(architecture->stack_pointer) : 0);
	frame->was_interrupted = false;
	frame->is_guessed = true;
	return true;
}
