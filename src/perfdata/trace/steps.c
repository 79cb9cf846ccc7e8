#include "perfdata/trace/steps.h"

#include <ctype.h>
#include <event-parse.h>

struct compiler {
	struct term_maker terms;
	/// What is left of the string and of its arguments.
	const char *at;
	const struct tep_print_arg *argument;
	/// The fixed text since the last step.
	struct text before;
	VECTOR(struct print_step) steps;
};

static void compiler_release(struct compiler *compiler)
{
	text_release(&compiler->before);
	VECTOR_RELEASE(&compiler->steps);
}

static struct stint_error *add_step(struct compiler *compiler, struct print_step step)
{
	// A format may line its values up with tabs, which command no terminal.
	SCOPED(text) escaped = { 0 };
	text_string(&compiler->before);
	for (char *rest = compiler->before.failed ? NULL : compiler->before.items; rest;) {
		text_utf8_name(&escaped, strsep(&rest, "\t"));
		text_put(&escaped, rest ? "\t" : "");
	}
	text_pad(&escaped);
	TRY_ALLOC(!compiler->before.failed && !escaped.failed);
	compiler->before.count = 0;
	step.before_size = escaped.count;
	step.before = arena_copy(compiler->terms.arena, escaped.items, escaped.count + TEXT_PADDING);
	TRY_ALLOC(step.before && VECTOR_PUSH(&compiler->steps, step));
	return NULL;
}

static const struct print_term *take_argument(struct compiler *compiler)
{
	const struct tep_print_arg *argument = compiler->argument;
	compiler->terms.senseless |= !argument;
	compiler->argument = argument ? argument->next : NULL;
	return term_from(&compiler->terms, argument);
}

static bool take(struct compiler *compiler, char letter)
{
	if (*compiler->at != letter)
		return false;
	compiler->at++;
	return true;
}

/// A width or a precision.
static int take_amount(struct compiler *compiler, const struct print_term **from_argument)
{
	int amount = 0;
	if (take(compiler, '*'))
		*from_argument = take_argument(compiler);
	for (; isdigit((uint8_t)*compiler->at); compiler->at++)
		amount = MIN(amount * 10 + (*compiler->at - '0'), MOST_WIDTH);
	return amount;
}

static void take_padding(struct compiler *compiler, struct print_step *step)
{
	struct padding *padding = &step->padding;
	const char *start = compiler->at;
	for (char flag; (flag = *compiler->at) && strchr("-0#+ ", flag); compiler->at++) {
		padding->left |= flag == '-';
		padding->zeros |= flag == '0';
		padding->alternate |= flag == '#';
		if (flag == '+' || (flag == ' ' && !padding->sign))
			padding->sign = flag;
	}
	padding->width = take_amount(compiler, &step->width);
	padding->precision = take(compiler, '.') ? take_amount(compiler, &step->precision) : NO_PRECISION;
	step->is_plain = compiler->at == start;
}

static uint8_t take_size(struct compiler *compiler)
{
	uint8_t long_size = compiler->terms.format->kernel->long_size;
	if (take(compiler, 'h'))
		return take(compiler, 'h') ? 1 : 2;
	if (take(compiler, 'l'))
		return take(compiler, 'l') ? 8 : long_size;
	if (take(compiler, 'z') || take(compiler, 'Z') || take(compiler, 't'))
		return long_size;
	return take(compiler, 'L') ? 8 : 4;
}

static enum conversion conversion_of(char letter)
{
	// clang-format off
	switch (letter) {
	case 'd': case 'i': return CONVERT_SIGNED;
	case 'u': return CONVERT_UNSIGNED;
	case 'x': return CONVERT_HEX;
	case 'X': return CONVERT_UPPER_HEX;
	case 'o': return CONVERT_OCTAL;
	case 'c': return CONVERT_LETTER;
	case 's': return CONVERT_STRING;
	case 'p': return CONVERT_POINTER;
	default: return CONVERT_NOTHING;
	}
	// clang-format on
}

/// What follows a %.
static struct stint_error *compile_conversion(struct compiler *compiler)
{
	struct print_step step = { 0 };
	take_padding(compiler, &step);
	step.size = take_size(compiler);
	step.conversion = conversion_of(*compiler->at);
	if (step.conversion == CONVERT_NOTHING) {
		compiler->terms.senseless = true;
		return NULL;
	}
	compiler->at++;
	// As in the kernel, all letters and digits after %p belong to it.
	for (size_t i = 0; step.conversion == CONVERT_POINTER && isalnum((uint8_t)*compiler->at); compiler->at++)
		if (i + 1 < sizeof(step.form))
			step.form[i++] = *compiler->at;
	step.field = term_field_of(&compiler->terms, compiler->argument);
	step.value = take_argument(compiler);
	// C widens a short with its sign, which libtraceevent does not.
	const struct trace_field *field = step.value->kind == TERM_FIELD ? &step.value->field : NULL;
	if (step.conversion == CONVERT_SIGNED && field && field->is_signed && (field->size == 1 || field->size == 2))
		step.size = MIN(step.size, field->size);
	return add_step(compiler, step);
}

static char take_letter(struct compiler *compiler)
{
	if (!take(compiler, '\\') || !*compiler->at)
		return *compiler->at ? *compiler->at++ : '\\';
	char letter = *compiler->at++;
	return (char)(letter == 'n' ? '\n' : letter == 't' ? '\t' : letter == 'r' ? '\r' : letter);
}

static struct stint_error *compile_print_fmt(struct compiler *compiler)
{
	while (*compiler->at && !compiler->terms.senseless) {
		if (!take(compiler, '%'))
			text_char(&compiler->before, take_letter(compiler));
		else if (take(compiler, '%') || !*compiler->at)
			text_char(&compiler->before, '%');
		else
			TRY(compile_conversion(compiler));
	}
	// To end the line is the caller's business.
	compiler->before.count -= compiler->before.count && *VECTOR_LAST(&compiler->before) == '\n';
	return NULL;
}

static struct stint_error *compile_bare_fields(struct compiler *compiler)
{
	compiler->steps.count = compiler->before.count = 0;
	text_put(&compiler->before, "[FAILED TO PARSE]");
	FOR_EACH(field, &compiler->terms.format->fields) {
		text_format(&compiler->before, " %s=", field->name);
		TRY(add_step(compiler, (struct print_step){ .conversion = CONVERT_BARE_FIELD, .field = field }));
	}
	return NULL;
}

struct stint_error *steps_compile(struct arena *arena, const struct tep_print_fmt *parsed, struct trace_format *format)
{
	SCOPED(compiler) compiler = { { arena, format }, parsed ? parsed->format : NULL, parsed ? parsed->args : NULL };
	compiler.terms.senseless = !compiler.at;
	if (!compiler.terms.senseless)
		TRY(compile_print_fmt(&compiler));
	TRY_ALLOC(!compiler.terms.no_memory);
	if (compiler.terms.senseless)
		TRY(compile_bare_fields(&compiler));
	if (compiler.before.count || !compiler.steps.count)
		TRY(add_step(&compiler, (struct print_step){ .conversion = CONVERT_NOTHING }));
	format->steps.items = arena_copy(arena, compiler.steps.items, compiler.steps.count * sizeof(struct print_step));
	TRY_ALLOC(format->steps.items);
	format->steps.count = compiler.steps.count;
	return NULL;
}
