#include "perfdata/trace/term.h"

#include "base/words.h"

#include <ctype.h>
#include <event-parse.h>

#define OPERATOR(first, second) ((unsigned)(uint8_t)(first) | (unsigned)(uint8_t)(second) << 8)

/// A long chain of flags joined by | is the deepest that kernels have.
enum {
	MOST_DEPTH = 500
};

static const struct print_term nothing = { TERM_CONSTANT, .text = "" };

/// An operator with one operand has 0 on its left.
static uint64_t operate(unsigned operator, uint64_t left, uint64_t right)
{
	// clang-format off
	switch (operator) {
	case '&': return left & right;
	case '|': return left | right;
	case '^': return left ^ right;
	case '~': return ~right;
	case '!': return !right;
	case '+': return left + right;
	case '-': return left - right;
	case '*': return left * right;
	case '/': return right ? left / right : 0;
	case '%': return right ? left % right : 0;
	case '<': return left < right;
	case '>': return left > right;
	case OPERATOR('<', '='): return left <= right;
	case OPERATOR('>', '='): return left >= right;
	case OPERATOR('=', '='): return left == right;
	case OPERATOR('!', '='): return left != right;
	case OPERATOR('&', '&'): return left && right;
	case OPERATOR('|', '|'): return left || right;
	case OPERATOR('<', '<'): return left << right % 64;
	case OPERATOR('>', '>'): return left >> right % 64;
	default: return 0;
	}
	// clang-format on
}

uint64_t term_compute(const struct print_term *term, const struct cursor *raw)
{
	const struct print_term *const *operands = term->operands;
	switch (term->kind) {
	case TERM_OPERATOR:
		return operate(term->operator, term_number(operands[0], raw), term_number(operands[1], raw));
	case TERM_CHOICE:
		return term_number(operands[term_number(operands[0], raw) ? 1 : 2], raw);
	case TERM_ELEMENT:
		return trace_element(&term->field, *raw, term_number(operands[0], raw));
	case TERM_LENGTH:
		return trace_bits(&term->field, *raw) >> 16;
	default:
		return 0;
	}
}

static const struct print_term *keep(struct term_maker *maker, struct print_term term)
{
	const struct print_term *kept = arena_copy(maker->arena, &term, sizeof(term));
	maker->no_memory |= !kept;
	return kept ?: &nothing;
}

static const char *keep_text(struct term_maker *maker, const char *text)
{
	const char *kept = text ? arena_string(maker->arena, text, strlen(text)) : "";
	maker->no_memory |= !kept;
	return kept ?: "";
}

static const struct print_term *constant(struct term_maker *maker, uint64_t number)
{
	return keep(maker, (struct print_term){ TERM_CONSTANT, .number = number, .text = "" });
}

static const struct print_term *operation(struct term_maker *maker, unsigned operator, const struct print_term * left,
					  const struct print_term *right)
{
	if (left->kind == TERM_CONSTANT && right->kind == TERM_CONSTANT)
		return constant(maker, operate(operator, left->number, right->number));
	return keep(maker, (struct print_term){ TERM_OPERATOR, operator, .operands = { left, right } });
}

static bool is_type(const char *type, size_t length, const char *name)
{
	return length == strlen(name) && !memcmp(type, name, length);
}

/// The type is the first LENGTH letters.
static const struct print_term *cast(struct term_maker *maker, const struct print_term *value, const char *type,
				     size_t length)
{
	static const char narrow[][4][sizeof("unsigned short")] = {
		{ "u8", "s8", "char", "unsigned char" },
		{ "u16", "s16", "short", "unsigned short" },
		{ "u32", "s32", "int", "unsigned int" },
	};
	for (size_t size = 0; size < COUNT_OF(narrow); size++)
		for (size_t i = 0; i < COUNT_OF(narrow[size]); i++)
			if (is_type(type, length, narrow[size][i]))
				return operation(maker, '&', value, constant(maker, BIT(8 << size) - 1));
	return value;
}

static const char *field_name_in(const struct tep_print_arg *argument)
{
	switch (argument->type) {
	case TEP_PRINT_FIELD:
		return argument->field.name;
	case TEP_PRINT_STRING:
		return argument->string.string;
	case TEP_PRINT_BITMASK:
	case TEP_PRINT_CPUMASK:
		return argument->bitmask.bitmask;
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return argument->dynarray.field ? argument->dynarray.field->name : NULL;
	default:
		return NULL;
	}
}

const struct trace_field *term_field_of(const struct term_maker *maker, const struct tep_print_arg *argument)
{
	while (argument && argument->type == TEP_PRINT_TYPE)
		argument = argument->typecast.item;
	const char *name = argument ? field_name_in(argument) : NULL;
	return name ? trace_field_named(maker->format, name) : NULL;
}

static const struct print_term *over_field(struct term_maker *maker, struct print_term term,
					   const struct tep_print_arg *argument)
{
	const struct trace_field *field = term_field_of(maker, argument);
	maker->senseless |= !field;
	if (!field)
		return &nothing;
	term.field = *field;
	return keep(maker, term);
}

static const struct print_term *element(struct term_maker *maker, const struct tep_print_arg *array,
					const struct print_term *index)
{
	const struct trace_field *field = term_field_of(maker, array);
	if (!field)
		return &nothing;
	struct print_term term = { TERM_ELEMENT, .field = *field, .operands = { index } };
	term.field.is_signed = false;
	// Most are at a known place, and so are fields of their own.
	if (index->kind == TERM_CONSTANT && field->storage == TRACE_IN_PLACE &&
	    index->number < field->size / field->element_size && field->offset + field->size <= UINT16_MAX) {
		term.kind = TERM_FIELD;
		term.field.kind = TRACE_INTEGER;
		term.field.offset += index->number * field->element_size;
		term.field.size = field->element_size;
	}
	const char *type = array->type == TEP_PRINT_TYPE ? array->typecast.type : NULL;
	const struct print_term *value = keep(maker, term);
	return type && ends_with(type, " *") ? cast(maker, value, type, strlen(type) - strlen(" *")) : value;
}

static const struct print_term *from_operator(struct term_maker *maker, const struct tep_print_arg_op *op)
{
	const char *letters = op->op ?: "";
	if (*letters == '[')
		return element(maker, op->left, term_from(maker, op->right));
	const struct print_term *left = term_from(maker, op->left);
	if (*letters != '?')
		return operation(maker, OPERATOR(letters[0], letters[0] ? letters[1] : 0), left,
				 term_from(maker, op->right));
	if (!op->right || op->right->type != TEP_PRINT_OP)
		return &nothing;
	const struct print_term *yes = term_from(maker, op->right->op.left),
				*no = term_from(maker, op->right->op.right);
	if (left->kind == TERM_CONSTANT)
		return left->number ? yes : no;
	return keep(maker, (struct print_term){ TERM_CHOICE, .operands = { left, yes, no } });
}

/// Old kernels left these names in their formats. Any other name matches nothing but all ones.
static uint64_t value_of_name(const char *text)
{
	static const char softirqs[][sizeof("IRQ_POLL_SOFTIRQ")] = {
		"HI_SOFTIRQ",	    "TIMER_SOFTIRQ",   "NET_TX_SOFTIRQ", "NET_RX_SOFTIRQ",  "BLOCK_SOFTIRQ",
		"IRQ_POLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ",	 "HRTIMER_SOFTIRQ", "RCU_SOFTIRQ",
	};
	if (isdigit((uint8_t)*text))
		return strtoull(text, NULL, 0);
	for (size_t i = 0; i < COUNT_OF(softirqs); i++)
		if (!strcmp(text, softirqs[i]))
			return i;
	return !strcmp(text, "HRTIMER_NORESTART") ? 0 : !strcmp(text, "HRTIMER_RESTART") ? 1 : UINT64_MAX;
}

static const struct print_term *with_names(struct term_maker *maker, struct print_term term,
					   const struct tep_print_arg *value, const struct tep_print_flag_sym *first)
{
	for (const struct tep_print_flag_sym *entry = first; entry; entry = entry->next)
		term.names.count++;
	struct term_label *names = arena_zeroed(maker->arena, term.names.count + 1, sizeof(*names));
	maker->no_memory |= !names;
	if (!names)
		return &nothing;
	for (term.names.items = names; first; first = first->next)
		*names++ = (struct term_label){ value_of_name(first->value ?: ""), keep_text(maker, first->str) };
	term.operands[0] = term_from(maker, value);
	return keep(maker, term);
}

static const struct print_term *from_argument(struct term_maker *maker, const struct tep_print_arg *argument)
{
	switch (argument->type) {
	case TEP_PRINT_ATOM: {
		const char *text = keep_text(maker, argument->atom.atom);
		return keep(maker,
			    (struct print_term){ TERM_CONSTANT, .number = strtoull(text, NULL, 0), .text = text });
	}
	case TEP_PRINT_FIELD:
	case TEP_PRINT_STRING:
	case TEP_PRINT_DYNAMIC_ARRAY:
		return over_field(maker, (struct print_term){ TERM_FIELD }, argument);
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return over_field(maker, (struct print_term){ TERM_LENGTH }, argument);
	case TEP_PRINT_BITMASK:
		return over_field(maker, (struct print_term){ TERM_BITMASK }, argument);
	case TEP_PRINT_CPUMASK:
		return over_field(maker, (struct print_term){ TERM_CPU_LIST }, argument);
	case TEP_PRINT_TYPE: {
		const char *type = argument->typecast.type ?: "";
		return cast(maker, term_from(maker, argument->typecast.item), type, strlen(type));
	}
	case TEP_PRINT_OP:
		return from_operator(maker, &argument->op);
	case TEP_PRINT_FLAGS:
		return with_names(maker,
				  (struct print_term){ TERM_FLAGS, .text = keep_text(maker, argument->flags.delim) },
				  argument->flags.field, argument->flags.flags);
	case TEP_PRINT_SYMBOL:
		return with_names(maker, (struct print_term){ TERM_SYMBOL }, argument->symbol.field,
				  argument->symbol.symbols);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR: {
		struct print_term term = { argument->type == TEP_PRINT_HEX ? TERM_SPACED_HEX : TERM_HEX,
					   .operands = { term_from(maker, argument->hex.size) } };
		return over_field(maker, term, argument->hex.field);
	}
	case TEP_PRINT_INT_ARRAY: {
		const struct tep_print_arg_int_array *array = &argument->int_array;
		struct print_term term = { TERM_ARRAY, .operands = { term_from(maker, array->count),
								     term_from(maker, array->el_size) } };
		return over_field(maker, term, array->field);
	}
	default:
		return &nothing;
	}
}

const struct print_term *term_from(struct term_maker *maker, const struct tep_print_arg *argument)
{
	maker->senseless |= maker->depth == MOST_DEPTH;
	if (!argument || maker->senseless)
		return &nothing;
	maker->depth++;
	const struct print_term *term = from_argument(maker, argument);
	maker->depth--;
	return term;
}
