#include "binary/code/rehearsal.h"

enum {
	MOST_INSTRUCTIONS = 1 << 14,
	MOST_WAITING_PATHS = 1 << 9,
};

#define TO_RETURN UINT64_MAX

const struct convention *convention_of(struct binary *binary)
{
	static const struct convention x86_64 = {
		X86_64_STACK_POINTER,
		X86_64_FRAME_POINTER,
		X86_64_PC,
		.pushed = sizeof(uint64_t),
		.kept = BIT(3) | BIT(X86_64_FRAME_POINTER) | BIT(X86_64_STACK_POINTER) | (BIT(16) - BIT(12)),
		.call_number = 0,
		.exits = { 60, 231 },
	};
	static const struct convention arm64 = {
		ARM64_STACK_POINTER, ARM64_FRAME_POINTER,
		ARM64_LINK_REGISTER, .kept = (BIT(ARM64_LINK_REGISTER) - BIT(19)) | BIT(ARM64_STACK_POINTER),
		.call_number = 8,    .exits = { 93, 94 },
	};
	return binary_code_machine(binary) == EM_X86_64 ? &x86_64 : &arm64;
}

struct derived derived_plus(struct derived value, int32_t offset)
{
	int32_t *last = &value.offsets[value.loads];
	return value.from && !__builtin_add_overflow(*last, offset, last) ? value : (struct derived){ 0 };
}

static size_t store_at(const struct rehearsal *state, struct derived address)
{
	size_t at = 0;
	while (at < state->store_count && !derived_equal(state->stores[at].address, address))
		at++;
	return at;
}

struct derived rehearsal_load(const struct rehearsal *state, struct derived address)
{
	if (address.from != FROM_REGISTER)
		return (struct derived){ 0 };
	size_t at = store_at(state, address);
	if (at < state->store_count)
		return state->stores[at].value;
	return address.loads++ < MOST_LOADS ? address : (struct derived){ 0 };
}

/// Registers are saved first, so the stores that find no room do not matter.
static void store(struct rehearsal *state, struct derived address, struct derived value)
{
	size_t at = address.from == FROM_REGISTER ? store_at(state, address) : MOST_STORES;
	if (at == MOST_STORES)
		return;
	state->stores[at] = (struct stored_word){ address, value };
	state->store_count += at == state->store_count;
}

static void clobber(struct rehearsal *state, uint64_t registers)
{
	for (registers &= BIT(REHEARSED_REGISTERS) - 1; registers; registers &= registers - 1)
		state->registers[__builtin_ctzll(registers)] = (struct derived){ 0 };
}

static void apply(struct rehearsal *state, const struct effect *effect)
{
	for (const struct move *move = effect->moves; move < effect->moves + effect->move_count; move++) {
		struct derived sum = derived_plus(state->registers[move->base], move->offset);
		if (move->kind == MOVE_STORE)
			store(state, sum,
			      move->value == NO_REGISTER ? (struct derived){ 0 } : state->registers[move->value]);
		else if (move->kind == MOVE_CONSTANT)
			state->registers[move->value] = (struct derived){ FROM_CONSTANT, .offsets = { move->offset } };
		else
			state->registers[move->value] = move->kind == MOVE_LOAD ? rehearsal_load(state, sum) : sum;
	}
	clobber(state, effect->clobbered);
}

struct paths {
	VECTOR_OF(struct rehearsal);
};

struct search {
	struct effect_reader reader;
	const struct convention *convention;
	uint64_t goal;
	SET(struct { uint64_t key; }) seen;
	/// A call may never return, so the paths that pass one are tried last.
	struct paths branches, returns;
	bool is_lost;
};

static void search_release(struct search *search)
{
	SET_RELEASE(&search->seen);
	VECTOR_RELEASE(&search->branches);
	VECTOR_RELEASE(&search->returns);
}

static void put_off(struct search *search, struct paths *paths, const struct rehearsal *state, uint64_t offset)
{
	if (paths->count < MOST_WAITING_PATHS && VECTOR_PUSH(paths, *state))
		VECTOR_LAST(paths)->offset = offset;
	else
		search->is_lost = true;
}

/// What follows a call that never returns is another function.
static void put_off_return(struct search *search, struct rehearsal *state, uint64_t offset)
{
	struct binary *binary = search->reader.binary;
	const struct symbol *caller = binary_symbol_at(binary, offset - 1);
	struct effect next;
	uint64_t start, end;
	if (!effect_at(&search->reader, offset, &next) || (next.is_padding && (!caller || next.flow == TRAPS)) ||
	    (next.flow != TRAPS &&
	     (caller != binary_symbol_at(binary, offset) || binary_cfi_function(binary, offset, &start, &end)))) {
		search->is_lost = true;
		return;
	}
	clobber(state, ~search->convention->kept);
	put_off(search, &search->returns, state, offset);
}

static bool leaves(struct search *search, const struct rehearsal *state)
{
	const struct convention *convention = search->convention;
	struct derived stack = state->registers[convention->stack_pointer];
	struct derived link =
		convention->pushed ? rehearsal_load(state, stack) : state->registers[convention->return_register];
	bool arrives = search->goal == TO_RETURN && stack.from == FROM_REGISTER && link.from == FROM_REGISTER;
	search->is_lost |= !arrives;
	return arrives;
}

static bool is_tail_call(struct search *search, uint64_t target)
{
	uint64_t start, end;
	return binary_has_stub_at(search->reader.binary, target) ||
	       (binary_cfi_function(search->reader.binary, target, &start, &end) && start == target);
}

static bool ends_thread(const struct convention *convention, const struct rehearsal *state)
{
	struct derived number = state->registers[convention->call_number];
	return number.from == FROM_CONSTANT &&
	       (number.offsets[0] == convention->exits[0] || number.offsets[0] == convention->exits[1]);
}

/// Follows one path until it ends or meets another. True if it arrives.
static bool follow(struct search *search, struct rehearsal *state)
{
	while (!SET_FIND(&search->seen, state->offset)) {
		struct effect effect;
		if (search->seen.count == MOST_INSTRUCTIONS || !SET_ADD(&search->seen, state->offset) ||
		    !effect_at(&search->reader, state->offset, &effect))
			break;
		if (search->goal - state->offset < effect.size)
			return true;
		apply(state, &effect);
		state->offset += effect.size;
		switch (effect.flow) {
		case GOES_ON:
			break;
		case BRANCHES:
			if (!is_tail_call(search, effect.target))
				put_off(search, &search->branches, state, effect.target);
			else if (leaves(search, state))
				return true;
			break;
		case JUMPS:
			if (is_tail_call(search, state->offset = effect.target))
				return leaves(search, state);
			break;
		case CALLS_KERNEL:
			if (ends_thread(search->convention, state))
				return false;
			clobber(state, search->convention->pushed ? BIT(0) | BIT(2) | BIT(11) : BIT(0));
			break;
		case CALLS:
		case CALLS_ANYWHERE:
			put_off_return(search, state, state->offset);
			return false;
		case RETURNS:
		case JUMPS_TO_FUNCTION:
			return leaves(search, state);
		case JUMPS_ANYWHERE:
			search->is_lost = true;
			return false;
		case TRAPS:
			return false;
		}
	}
	// A loop with no way out may be anyone's callee.
	search->is_lost = true;
	return false;
}

static enum rehearsal_end rehearse(struct binary *binary, uint64_t offset, bool after_call, uint64_t goal,
				   struct rehearsal *state)
{
	SCOPED(search) search = { { binary }, convention_of(binary), goal };
	*state = (struct rehearsal){ 0 };
	for (size_t number = 0; number < REHEARSED_REGISTERS; number++)
		state->registers[number] = (struct derived){ FROM_REGISTER, number };
	if (after_call)
		put_off_return(&search, state, offset);
	else
		put_off(&search, &search.branches, state, offset);
	while (search.branches.count || search.returns.count) {
		struct paths *paths = search.branches.count ? &search.branches : &search.returns;
		*state = paths->items[--paths->count];
		if (follow(&search, state))
			return REHEARSAL_ARRIVED;
	}
	return search.is_lost ? REHEARSAL_LOST : REHEARSAL_NEVER;
}

enum rehearsal_end rehearse_to_return(struct binary *binary, uint64_t offset, bool after_call, struct rehearsal *state)
{
	return rehearse(binary, offset, after_call, TO_RETURN, state);
}

enum rehearsal_end rehearse_to_place(struct binary *binary, uint64_t start, uint64_t goal, struct rehearsal *state)
{
	return rehearse(binary, start, false, goal, state);
}
