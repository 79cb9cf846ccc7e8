// The DWARF stack machine, as far as call frame information may use it.
#include "unwind/frame.h"

#include <dwarf.h>

enum {
	MOST_VALUES = 32,
	/// Expressions can jump backward.
	MOST_STEPS = 256,
};

struct evaluation {
	struct stack_frame *frame;
	const uint8_t *start;
	/// Every failure counts as an overrun.
	struct cursor code;
	uint64_t values[MOST_VALUES];
	size_t count;
};

static void require(struct evaluation *run, bool condition)
{
	run->code.overrun |= !condition;
}

static void push(struct evaluation *run, uint64_t value)
{
	require(run, run->count < MOST_VALUES);
	if (run->count < MOST_VALUES)
		run->values[run->count++] = value;
}

static uint64_t peek(struct evaluation *run, size_t depth)
{
	require(run, depth < run->count);
	return depth < run->count ? run->values[run->count - 1 - depth] : 0;
}

static uint64_t pop(struct evaluation *run)
{
	uint64_t value = peek(run, 0);
	run->count -= run->count > 0;
	return value;
}

static void push_register(struct evaluation *run, uint64_t number)
{
	uint64_t value = 0;
	require(run, frame_register(run->frame, number, &value));
	push(run, value + (uint64_t)cursor_sleb(&run->code));
}

static void dereference(struct evaluation *run, unsigned size)
{
	uint64_t value = 0;
	require(run, size <= sizeof(value) && frame_read(run->frame, pop(run), &value));
	push(run, size < sizeof(value) ? value & (BIT(8 * size) - 1) : value);
}

static void jump(struct evaluation *run, bool taken)
{
	int16_t distance = (int16_t)cursor_u16(&run->code);
	require(run, distance >= run->start - run->code.at && distance <= run->code.end - run->code.at);
	if (taken && !run->code.overrun)
		run->code.at += distance;
}

/// Moves the top value down, below the next COUNT.
static void sink(struct evaluation *run, size_t count)
{
	uint64_t top = peek(run, 0);
	require(run, count < run->count);
	if (run->code.overrun)
		return;
	uint64_t *place = &run->values[run->count - 1 - count];
	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
}

static bool take_constant(struct cursor *code, uint8_t opcode, uint64_t *value)
{
	bool is_signed = opcode & 1;
	switch (opcode & ~1) {
	case DW_OP_const1u:
		*value = is_signed ? (uint64_t)(int8_t)cursor_u8(code) : cursor_u8(code);
		return true;
	case DW_OP_const2u:
		*value = is_signed ? (uint64_t)(int16_t)cursor_u16(code) : cursor_u16(code);
		return true;
	case DW_OP_const4u:
		*value = is_signed ? (uint64_t)(int32_t)cursor_u32(code) : cursor_u32(code);
		return true;
	case DW_OP_const8u:
		*value = cursor_u64(code);
		return true;
	case DW_OP_constu:
		*value = is_signed ? (uint64_t)cursor_sleb(code) : cursor_uleb(code);
		return true;
	default:
		*value = opcode - DW_OP_lit0;
		return opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31;
	}
}

static uint64_t combine(struct evaluation *run, uint8_t opcode, uint64_t left, uint64_t right)
{
	int order = COMPARE((int64_t)left, (int64_t)right);
	switch (opcode) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		require(run, right);
		return !right || right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
	case DW_OP_mod:
		require(run, right);
		return right ? left % right : 0;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (int64_t)left >> MIN(right, 63);
	case DW_OP_eq:
		return order == 0;
	case DW_OP_ne:
		return order != 0;
	case DW_OP_lt:
		return order < 0;
	case DW_OP_le:
		return order <= 0;
	case DW_OP_gt:
		return order > 0;
	case DW_OP_ge:
		return order >= 0;
	default:
		require(run, false);
		return 0;
	}
}

static void run_operation(struct evaluation *run, uint8_t opcode)
{
	uint64_t value;
	switch (opcode) {
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(run, opcode - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(run, cursor_uleb(&run->code));
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		dereference(run, opcode == DW_OP_deref ? sizeof(value) : cursor_u8(&run->code));
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push(run, peek(run, opcode == DW_OP_pick ? cursor_u8(&run->code) : opcode == DW_OP_over));
		break;
	case DW_OP_drop:
		pop(run);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink(run, opcode == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_abs:
	case DW_OP_neg:
		value = pop(run);
		push(run, opcode == DW_OP_neg || (int64_t)value < 0 ? -value : value);
		break;
	case DW_OP_not:
		push(run, ~pop(run));
		break;
	case DW_OP_plus_uconst:
		value = pop(run);
		push(run, value + cursor_uleb(&run->code));
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		jump(run, opcode == DW_OP_skip || pop(run));
		break;
	case DW_OP_nop:
		break;
	default:
		if (!take_constant(&run->code, opcode, &value)) {
			uint64_t right = pop(run);
			value = combine(run, opcode, pop(run), right);
		}
		push(run, value);
	}
}

bool frame_evaluate(struct stack_frame *frame, const struct cfi_row *row, const struct cfi_rule *rule,
		    const uint64_t *cfa, uint64_t *value)
{
	const uint8_t *code = row->expressions + rule->operand;
	struct evaluation run = { frame, code, cursor_over(code, rule->expression_size) };
	if (cfa)
		push(&run, *cfa);
	for (unsigned steps = 0; cursor_left(&run.code); steps++) {
		run_operation(&run, cursor_u8(&run.code));
		require(&run, steps < MOST_STEPS);
	}
	*value = pop(&run);
	return !run.code.overrun;
}
