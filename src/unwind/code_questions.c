#include "unwind/code_questions.h"

#include "binary/code/calls.h"
#include "binary/code/prologue.h"

static bool is_first_frame(struct known_place place, uint16_t machine)
{
	const struct cfi_row *row;
	binary_cfi_at(place.binary, machine == ANY_MACHINE ? binary_cfi_machine(place.binary) : machine, place.offset,
		      &row);
	if (!row && binary_call_before(place.binary, place.offset + 1).kind != CALL_NONE)
		row = binary_inferred_row(place.binary, place.offset, true);
	const struct symbol *symbol = binary_symbol_at(place.binary, place.offset);
	return (row && row->is_root) || (symbol && !strcmp(symbol->raw_name, "main")) ||
	       binary_starts_threads_at(place.binary, place.offset);
}

static uint64_t find_number(enum code_asked question, struct known_place place, struct known_place other)
{
	uint64_t bytes, offset = 0, end;
	const struct symbol *symbol;
	size_t calls;
	switch (question) {
	case ASK_FRAME_BYTES:
		return binary_frame_bytes(place.binary, place.offset, &bytes) ? bytes : NO_CODE_OFFSET;
	case ASK_CALL_KIND:
		return binary_call_before(place.binary, place.offset + 1).kind;
	case ASK_CALL_TARGET:
		return binary_call_before(place.binary, place.offset + 1).target;
	case ASK_LINK:
		return binary_call_leads_to(place.binary, place.offset + 1, other.binary, other.offset);
	case ASK_NEVER_RETURNS:
		return binary_never_returns_from(place.binary, place.offset);
	case ASK_STARTS_THREADS:
		return binary_starts_threads_at(place.binary, place.offset);
	case ASK_MAIN:
		return (symbol = binary_main(place.binary)) ? symbol->start : NO_CODE_OFFSET;
	case ASK_RETURN:
		calls = binary_calls_between(place.binary, place.offset, other.binary, other.offset, &offset);
		return !calls ? NO_CODE_OFFSET : calls == 1 ? offset : place.offset + 1;
	case ASK_SETS_POINTER:
		return binary_sets_pointer_after(place.binary, place.offset);
	case ASK_JUMPS_AWAY:
		return binary_may_jump_away(place.binary, place.offset);
	case ASK_FUNCTION:
		return binary_function_around(place.binary, place.offset, &offset, &end) ? offset : NO_CODE_OFFSET;
	case ASK_BEGINS_STACK:
		return is_first_frame(place, other.offset);
	case ASK_HAS_DATA:
		return binary_has_data_at(place.binary, place.offset);
	default:
		return 0;
	}
}

static struct code_answer find_out(enum code_asked question, struct known_place place, struct known_place other)
{
	struct code_answer answer = { 0 };
	if (question == ASK_TABLE)
		answer.number = binary_cfi_at(place.binary, other.offset, place.offset, &answer.row);
	else if (question == ASK_ROW || question == ASK_ROW_AT_RETURN)
		answer.row = binary_inferred_row(place.binary, place.offset, question == ASK_ROW_AT_RETURN);
	else
		answer.number = find_number(question, place, other);
	return answer;
}

struct code_answer code_answer_to(enum code_asked question, struct known_place place, struct known_place other)
{
	const struct code_question asked = { question, place.offset, other.binary, other.offset };
	return CODE_ANSWER(place.binary, &asked, find_out(question, place, other));
}

uint16_t code_machine_of(struct binary *binary)
{
	static const struct code_question asked = { ASK_MACHINE };
	return CODE_ANSWER(binary, &asked, (struct code_answer){ binary_cfi_machine(binary) }).number;
}
