// Runs the instructions of a function's entry, and keeps the state after each step as a row.
#include "base/vector.h"
#include "binary/cfi/cfi_entry.h"

#include <dwarf.h>

enum {
	MOST_REMEMBERED = 16,
	USUAL_MOST_ROWS = 128,
	USUAL_MOST_RULES = 256,
	/// The rest of a function that has more is left undescribed.
	MOST_ROWS = 1 << 17,
};

struct state {
	struct cfi_rule cfa;
	/// The last one takes the rules that are dropped.
	struct cfi_rule rules[CFI_REGISTERS + 1];
};

struct draft_row {
	struct cfi_row row;
	size_t first_rule;
	uint32_t start;
};

struct interpreter {
	const struct cfi_section *section;
	const struct cfi_function *function;
	/// An instruction that makes no sense counts as an overrun.
	struct cursor code;
	/// From the start of the function: where the present state begins, and where the instructions have moved to.
	uint64_t start, location;
	struct state now, initial, *remembered;
	size_t depth;
	/// A bit for each register that has had a rule.
	uint64_t ruled;
	VECTOR(struct draft_row) rows;
	VECTOR(struct cfi_rule) rules;
};

static void interpreter_release(struct interpreter *run)
{
	VECTOR_RELEASE(&run->rows);
	VECTOR_RELEASE(&run->rules);
}

static int32_t narrow(struct interpreter *run, uint64_t value)
{
	run->code.overrun |= (int64_t)value != (int32_t)value;
	return (int32_t)value;
}

static int32_t take_offset(struct interpreter *run, bool is_signed)
{
	uint64_t units = is_signed ? (uint64_t)cursor_sleb(&run->code) : cursor_uleb(&run->code);
	return narrow(run, units * (uint64_t)run->function->common.data_unit);
}

static uint8_t take_register(struct interpreter *run)
{
	uint64_t number = cursor_uleb(&run->code);
	return MIN(number, CFI_REGISTERS);
}

static struct cfi_rule take_expression(struct interpreter *run, enum cfi_rule_kind kind)
{
	uint64_t size = cursor_uleb(&run->code);
	const uint8_t *bytes = cursor_take(&run->code, size, 1);
	if (!bytes || size > UINT16_MAX)
		return (struct cfi_rule){ CFI_UNDEFINED };
	return (struct cfi_rule){ kind, .expression_size = size, .operand = (int32_t)(bytes - run->section->bytes) };
}

/// For the instructions that name a register and then say where it is.
static struct cfi_rule take_rule(struct interpreter *run, uint8_t opcode, uint8_t number)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct cfi_rule){ CFI_AT_OFFSET,
					  .operand = take_offset(run, opcode == DW_CFA_offset_extended_sf) };
	case DW_CFA_GNU_negative_offset_extended:
		return (struct cfi_rule){ CFI_AT_OFFSET, .operand = narrow(run, -(int64_t)take_offset(run, false)) };
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct cfi_rule){ CFI_IS_OFFSET, .operand = take_offset(run, opcode == DW_CFA_val_offset_sf) };
	case DW_CFA_register:
		return (struct cfi_rule){ CFI_IN_REGISTER, .operand = take_register(run) };
	case DW_CFA_expression:
		return take_expression(run, CFI_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return take_expression(run, CFI_IS_EXPRESSION);
	case DW_CFA_restore_extended:
		return run->initial.rules[number];
	case DW_CFA_undefined:
		return (struct cfi_rule){ CFI_UNDEFINED };
	case DW_CFA_same_value:
		return (struct cfi_rule){ CFI_SAME };
	default:
		run->code.overrun = true;
		return (struct cfi_rule){ CFI_UNDEFINED };
	}
}

/// False for an instruction that is not about the CFA.
static bool define_cfa(struct interpreter *run, uint8_t opcode)
{
	struct cfi_rule *cfa = &run->now.cfa;
	if (opcode == DW_CFA_def_cfa_expression) {
		*cfa = take_expression(run, CFI_IS_EXPRESSION);
		return true;
	}
	bool has_register =
		opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register;
	bool has_bytes = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset;
	bool has_units = opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf;
	if (has_register)
		cfa->number = take_register(run);
	if (has_bytes || has_units)
		cfa->operand = has_units ? take_offset(run, true) : narrow(run, cursor_uleb(&run->code));
	if (has_register && (has_bytes || has_units))
		cfa->kind = CFI_IS_OFFSET;
	else if ((has_register || has_bytes || has_units) && cfa->kind != CFI_IS_OFFSET)
		cfa->kind = CFI_UNDEFINED;
	return has_register || has_bytes || has_units;
}

static void advance(struct interpreter *run, uint64_t units)
{
	run->location += units * run->function->common.code_unit;
}

static void set_rule(struct interpreter *run, uint8_t number, struct cfi_rule rule)
{
	run->now.rules[number] = rule;
	run->ruled |= BIT(number);
}

static void run_long_instruction(struct interpreter *run, uint8_t opcode)
{
	struct cursor *code = &run->code;
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: // The unwinder tells a signed return address by its value.
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_set_loc:
		run->location = cfi_take_address(run->section, code, run->function->common.address_encoding) -
				run->function->start;
		break;
	case DW_CFA_advance_loc1:
		advance(run, cursor_u8(code));
		break;
	case DW_CFA_advance_loc2:
		advance(run, cursor_u16(code));
		break;
	case DW_CFA_advance_loc4:
		advance(run, cursor_u32(code));
		break;
	case DW_CFA_remember_state:
		if (run->depth < MOST_REMEMBERED)
			run->remembered[run->depth++] = run->now;
		else
			code->overrun = true;
		break;
	case DW_CFA_restore_state:
		if (run->depth)
			run->now = run->remembered[--run->depth];
		else
			code->overrun = true;
		break;
	default:
		if (!define_cfa(run, opcode)) {
			uint8_t number = take_register(run);
			set_rule(run, number, take_rule(run, opcode, number));
		}
	}
}

static void run_instruction(struct interpreter *run)
{
	// Three instructions have their first operand in their low six bits.
	uint8_t opcode = cursor_u8(&run->code), operand = opcode & 0x3f, number = MIN(operand, CFI_REGISTERS);
	switch (opcode - operand) {
	case DW_CFA_advance_loc:
		advance(run, operand);
		break;
	case DW_CFA_offset:
		set_rule(run, number, take_rule(run, DW_CFA_offset_extended, number));
		break;
	case DW_CFA_restore:
		run->now.rules[number] = run->initial.rules[number];
		break;
	default:
		run_long_instruction(run, opcode);
	}
}

/// False if there is no memory.
static bool add_row(struct interpreter *run)
{
	if (!VECTOR_RESERVE(&run->rules, CFI_REGISTERS))
		return false;
	const struct cfi_common *common = &run->function->common;
	struct cfi_rule *rules = run->rules.items + run->rules.count;
	struct draft_row draft = { { common->return_register, .is_signal = common->is_signal,
				     .is_root = run->now.rules[common->return_register].kind == CFI_UNDEFINED,
				     .cfa = run->now.cfa, .expressions = run->section->bytes },
				   run->rules.count,
				   run->start };
	for (uint64_t left = run->ruled % BIT(CFI_REGISTERS); left; left &= left - 1) {
		unsigned number = __builtin_ctzll(left);
		if (run->now.rules[number].kind != CFI_SAME) {
			rules[draft.row.rule_count] = run->now.rules[number];
			rules[draft.row.rule_count++].number = number;
		}
	}
	// Most steps move only the CFA, so a row can often share the last rules that were stored.
	size_t count = draft.row.rule_count;
	if (run->rules.count >= count && !memcmp(rules - count, rules, count * sizeof(*rules)))
		draft.first_rule -= count;
	else
		run->rules.count += count;
	return VECTOR_PUSH(&run->rows, draft);
}

static struct cfi_rows *pack(const struct interpreter *run)
{
	size_t rule_bytes = run->rules.count * sizeof(struct cfi_rule);
	size_t head_bytes =
		ALIGN_UP(sizeof(struct cfi_rows) + run->rows.count * sizeof(uint32_t), _Alignof(struct cfi_row));
	struct cfi_rows *rows = malloc(head_bytes + run->rows.count * sizeof(struct cfi_row) + rule_bytes);
	if (!rows)
		return NULL;
	*rows = (struct cfi_rows){ run->function->size, run->rows.count, (void *)((char *)rows + head_bytes) };
	const struct cfi_rule *rules = memcpy(rows->items + rows->count, run->rules.items, rule_bytes);
	for (size_t i = 0; i < rows->count; i++) {
		rows->starts[i] = run->rows.items[i].start;
		rows->items[i] = run->rows.items[i].row;
		rows->items[i].rules = rules + run->rows.items[i].first_rule;
	}
	return rows;
}

struct cfi_rows *cfi_rows_of(const struct cfi_section *section, const struct cfi_function *function)
{
	struct state remembered[MOST_REMEMBERED];
	SCOPED(interpreter) run = { section, function, function->common.instructions, .now.cfa.kind = CFI_UNDEFINED,
				    .remembered = remembered };
	// Growing them step by step would keep workers waiting for the allocator's lock.
	if (!VECTOR_RESERVE(&run.rows, USUAL_MOST_ROWS) || !VECTOR_RESERVE(&run.rules, USUAL_MOST_RULES))
		return NULL;
	while (cursor_left(&run.code))
		run_instruction(&run);
	run.initial = run.now;
	run.location = 0;
	if (!run.code.overrun)
		run.code = function->instructions;
	while (cursor_left(&run.code)) {
		run_instruction(&run);
		run.code.overrun |= run.location < run.start || run.rows.count == MOST_ROWS;
		if (run.code.overrun || run.location >= function->size)
			break;
		if (run.location > run.start && !add_row(&run))
			return NULL;
		run.start = run.location;
	}
	if (run.code.overrun)
		run.now = (struct state){ .cfa.kind = CFI_UNDEFINED };
	return add_row(&run) ? pack(&run) : NULL;
}
