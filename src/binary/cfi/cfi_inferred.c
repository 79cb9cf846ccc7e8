// Rows for code without tables. The way from a place to a return shows where the frame's words are, and needs no
// symbol. Where there is no such way, the one from the function's start may do.
#include "binary/code/rehearsal.h"
#include "binary/store.h"

#include <dwarf.h>

enum {
	/// A register, and for each offset a constant, a sum and a load.
	MOST_EXPRESSION_BYTES = 2 + (MOST_LOADS + 1) * 7
};

struct draft {
	struct cfi_row row;
	struct cfi_rule rules[CFI_REGISTERS];
	uint8_t expressions[(CFI_REGISTERS + 1) * MOST_EXPRESSION_BYTES];
	size_t expression_bytes;
};

static struct cfi_rule expression_for(struct draft *draft, struct derived value)
{
	uint8_t *start = draft->expressions + draft->expression_bytes, *at = start;
	*at++ = DW_OP_breg0 + value.number;
	*at++ = 0;
	for (size_t i = 0; i <= value.loads; i++) {
		if (i)
			*at++ = DW_OP_deref;
		*at++ = DW_OP_const4s;
		at = mempcpy(at, &value.offsets[i], sizeof(value.offsets[i]));
		*at++ = DW_OP_plus;
	}
	draft->expression_bytes += at - start;
	return (struct cfi_rule){ CFI_IS_EXPRESSION, .expression_size = at - start,
				  .operand = (int32_t)(start - draft->expressions) };
}

/// Says that a register of the caller's has a value.
static void add_rule(struct draft *draft, uint8_t number, struct derived value)
{
	const struct cfi_rule *cfa = &draft->row.cfa;
	struct cfi_rule rule = { CFI_UNDEFINED };
	int32_t from_cfa;
	if (is_unchanged(value, number))
		return;
	if (value.from == FROM_REGISTER && cfa->kind == CFI_IS_OFFSET && value.number == cfa->number &&
	    value.loads == 1 && !value.offsets[1] && !__builtin_sub_overflow(value.offsets[0], cfa->operand, &from_cfa))
		rule = (struct cfi_rule){ CFI_AT_OFFSET, .operand = from_cfa };
	else if (value.from == FROM_REGISTER)
		rule = expression_for(draft, value);
	rule.number = number;
	draft->rules[draft->row.rule_count++] = rule;
}

/// CALLER has the caller's registers in terms of the callee's, with the return address in its register.
static void describe(struct draft *draft, const struct convention *convention, const struct derived *caller)
{
	struct derived cfa = caller[convention->stack_pointer], link = caller[convention->return_register];
	uint64_t wanted = (convention->kept | BIT(convention->return_register)) & ~BIT(convention->stack_pointer);
	// A function that pops its arguments first moves its return address. Its frame is where that was.
	if (convention->pushed && link.loads && !link.offsets[link.loads]) {
		link.loads--;
		link = derived_plus(link, convention->pushed);
		if (link.from && !derived_equal(link, cfa)) {
			wanted |= BIT(convention->stack_pointer);
			cfa = link;
		}
	}
	draft->row.return_register = convention->return_register;
	draft->row.cfa = cfa.loads ? expression_for(draft, cfa)
				   : (struct cfi_rule){ CFI_IS_OFFSET, cfa.number, .operand = cfa.offsets[0] };
	for (; wanted; wanted &= wanted - 1)
		add_rule(draft, __builtin_ctzll(wanted), caller[__builtin_ctzll(wanted)]);
}

/// STATE is at a return.
static void pop_return_address(const struct convention *convention, struct rehearsal *state)
{
	struct derived *stack = &state->registers[convention->stack_pointer];
	if (convention->pushed)
		state->registers[convention->return_register] = rehearsal_load(state, *stack);
	*stack = derived_plus(*stack, convention->pushed);
}

/// The word at OFFSET from where the stack pointer was at the function's start, which is now at TOP.
static struct derived word_from(struct derived top, int32_t offset)
{
	return rehearsal_load(&(struct rehearsal){ 0 }, derived_plus(top, offset));
}

/// STATE has the present registers in terms of those at the function's start. CALLER gets the reverse.
static bool reverse(const struct convention *convention, const struct rehearsal *state, struct derived *caller)
{
	uint8_t stack = convention->stack_pointer;
	// The frame pointer comes first, since a loop may have moved the stack pointer.
	uint8_t anchor = convention->frame_pointer;
	if (!is_register_plus_offset(state->registers[anchor], stack))
		anchor = stack;
	if (!is_register_plus_offset(state->registers[anchor], stack) ||
	    state->registers[anchor].offsets[0] == INT32_MIN)
		return false;
	struct derived top = { FROM_REGISTER, anchor, .offsets = { -state->registers[anchor].offsets[0] } };
	for (size_t number = 0; number < REHEARSED_REGISTERS; number++) {
		caller[number] = is_unchanged(state->registers[number], number) ? state->registers[number]
										: (struct derived){ 0 };
		for (const struct stored_word *word = state->stores; word < state->stores + state->store_count; word++)
			if (!caller[number].from && is_unchanged(word->value, number) &&
			    is_register_plus_offset(word->address, stack))
				caller[number] = word_from(top, word->address.offsets[0]);
	}
	if (convention->pushed)
		caller[convention->return_register] = word_from(top, 0);
	caller[stack] = derived_plus(top, convention->pushed);
	return caller[convention->return_register].from && caller[stack].from;
}

static bool infer(struct binary *binary, uint64_t offset, bool at_return, struct draft *draft)
{
	const struct convention *convention = convention_of(binary);
	struct rehearsal state;
	enum rehearsal_end end = rehearse_to_return(binary, offset + at_return, at_return, &state);
	if (end == REHEARSAL_ARRIVED) {
		pop_return_address(convention, &state);
		describe(draft, convention, state.registers);
		return state.registers[convention->stack_pointer].from;
	}
	// Generated code may have a stub make its frame, and is never a thread's root.
	if (binary_is_jit_dump(binary))
		return false;
	const struct symbol *function = binary_symbol_at(binary, offset);
	struct derived caller[REHEARSED_REGISTERS];
	bool is_reached = function && rehearse_to_place(binary, function->start, offset, &state) == REHEARSAL_ARRIVED;
	if (at_return)
		state.registers[convention->return_register] = (struct derived){ 0 };
	is_reached = is_reached && reverse(convention, &state, caller);
	// Threads and fibres begin in a few instructions that have no frame, call a function, and then trap or exit.
	draft->row.is_root = end == REHEARSAL_NEVER && at_return &&
			     (!is_reached || caller[convention->stack_pointer].offsets[0] <= convention->pushed);
	if (is_reached && !draft->row.is_root)
		describe(draft, convention, caller);
	return is_reached || draft->row.is_root;
}

static const struct cfi_row *keep(struct arena *memory, struct draft *draft)
{
	draft->row.rules = arena_copy(memory, draft->rules, (draft->row.rule_count + 1) * sizeof(*draft->rules));
	draft->row.expressions = arena_copy(memory, draft->expressions, draft->expression_bytes + 1);
	return draft->row.rules && draft->row.expressions ? arena_copy(memory, &draft->row, sizeof(draft->row)) : NULL;
}

const struct cfi_row *binary_inferred_row(struct binary *binary, uint64_t offset, bool at_return)
{
	struct cfi_file *file = &binary->cfi;
	if (!binary_code_machine(binary))
		return NULL;
	uint64_t key = offset << 1 | at_return;
	pthread_mutex_lock(&file->lock);
	struct inferred_row *known = SET_FIND(&file->inferred, key);
	const struct cfi_row *row = known ? known->row : NULL;
	pthread_mutex_unlock(&file->lock);
	if (known)
		return row;
	// Threads that race make equal rows.
	struct draft draft = { 0 };
	bool is_made = infer(binary, offset, at_return, &draft);
	pthread_mutex_lock(&file->lock);
	row = is_made ? keep(&file->memory, &draft) : NULL;
	if ((known = SET_ADD(&file->inferred, key)))
		known->row = row;
	pthread_mutex_unlock(&file->lock);
	return row;
}
