#include "count/metrics/formula.h"

#include "base/vector.h"

#include <ctype.h>
#include <math.h>

enum {
	/// The published formulas reach 25 brackets deep, 90 names and 21,000 bytes.
	MOST_FORMULA_DEPTH = 200,
	MOST_FORMULA_NAMES = 1024,
	MOST_FORMULA_BYTES = 1 << 20,
};

enum formula_operation {
	STEP_NUMBER,
	STEP_NAME,
	STEP_ADD,
	STEP_SUBTRACT,
	STEP_MULTIPLY,
	STEP_DIVIDE,
	STEP_LESS,
	STEP_NOT_MORE,
	STEP_MIN,
	STEP_MAX,
	STEP_CHOICE,
};

struct formula_step {
	enum formula_operation operation;
	/// Earlier steps. For STEP_NAME, `left` is the name's index.
	uint32_t left, right, condition;
	double value;
	bool is_needed;
};

struct formula_parser {
	struct arena *arena;
	const char *text, *at;
	unsigned depth;
	VECTOR(struct formula_step) steps;
	VECTOR(const char *) names;
};

static void formula_parser_release(struct formula_parser *parser)
{
	VECTOR_RELEASE(&parser->steps);
	VECTOR_RELEASE(&parser->names);
}

size_t formula_name_length(const char *text)
{
	size_t length = 0;
	while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
	       (length && (isdigit((unsigned char)text[length]) || text[length] == '.')))
		length++;
	return length;
}

static struct stint_error *mistake(const struct formula_parser *parser, const char *what)
{
	return error_new(STINT_ERROR_DAMAGED, "its formula %s at byte %td", what, parser->at - parser->text + 1);
}

/// Passes any white space, and then WORD if that is next.
static bool take(struct formula_parser *parser, const char *word)
{
	parser->at += strspn(parser->at, " \t\r\n");
	size_t length = strlen(word);
	if (strncmp(parser->at, word, length) != 0 || formula_name_length(parser->at) != formula_name_length(word))
		return false;
	parser->at += length;
	return true;
}

static uint32_t latest(const struct formula_parser *parser)
{
	return (uint32_t)parser->steps.count - 1;
}

static struct stint_error *add_step(struct formula_parser *parser, struct formula_step step)
{
	TRY_ALLOC(VECTOR_PUSH(&parser->steps, step));
	return NULL;
}

typedef struct stint_error *formula_rule(struct formula_parser *parser);
static formula_rule parse_choice_of, parse_factor;

/// Joins what was parsed last with what RULE parses now.
static struct stint_error *join(struct formula_parser *parser, enum formula_operation operation, formula_rule *rule)
{
	uint32_t left = latest(parser);
	TRY(rule(parser));
	return add_step(parser, (struct formula_step){ operation, left, latest(parser) });
}

static struct stint_error *parse_name(struct formula_parser *parser, size_t length)
{
	uint32_t index = 0;
	while (index < parser->names.count &&
	       (strncmp(parser->names.items[index], parser->at, length) != 0 || parser->names.items[index][length]))
		index++;
	if (index == MOST_FORMULA_NAMES)
		return mistake(parser, "has too many names");
	if (index == parser->names.count) {
		const char *name = arena_string(parser->arena, parser->at, length);
		TRY_ALLOC(name && VECTOR_PUSH(&parser->names, name));
	}
	parser->at += length;
	return add_step(parser, (struct formula_step){ STEP_NAME, index });
}

/// Reads on from the opening bracket. OPERATION joins what stands between commas, unless it is STEP_NUMBER.
static struct stint_error *parse_brackets(struct formula_parser *parser, enum formula_operation operation)
{
	TRY(parse_choice_of(parser));
	while (operation != STEP_NUMBER && take(parser, ","))
		TRY(join(parser, operation, parse_choice_of));
	return take(parser, ")") ? NULL : mistake(parser, "lacks a closing bracket");
}

static struct stint_error *parse_factor(struct formula_parser *parser)
{
	bool negated = false;
	while (take(parser, "-"))
		negated = !negated;
	if (negated) {
		TRY(add_step(parser, (struct formula_step){ STEP_NUMBER }));
		return join(parser, STEP_SUBTRACT, parse_factor);
	}
	enum formula_operation function = take(parser, "min") ? STEP_MIN : take(parser, "max") ? STEP_MAX : STEP_NUMBER;
	if (take(parser, "("))
		return parse_brackets(parser, function);
	if (function != STEP_NUMBER)
		return mistake(parser, "lacks an opening bracket");
	if (formula_name_length(parser->at))
		return parse_name(parser, formula_name_length(parser->at));
	char *end;
	double number = strtod(parser->at, &end);
	if (end == parser->at || !isfinite(number))
		return mistake(parser, "lacks a number or a name");
	parser->at = end;
	return add_step(parser, (struct formula_step){ STEP_NUMBER, .value = number });
}

static struct stint_error *parse_product(struct formula_parser *parser)
{
	TRY(parse_factor(parser));
	for (bool times; (times = take(parser, "*")) || take(parser, "/");)
		TRY(join(parser, times ? STEP_MULTIPLY : STEP_DIVIDE, parse_factor));
	return NULL;
}

static struct stint_error *parse_sum(struct formula_parser *parser)
{
	TRY(parse_product(parser));
	for (bool plus; (plus = take(parser, "+")) || take(parser, "-");)
		TRY(join(parser, plus ? STEP_ADD : STEP_SUBTRACT, parse_product));
	return NULL;
}

static struct stint_error *parse_comparison(struct formula_parser *parser)
{
	TRY(parse_sum(parser));
	bool more = take(parser, ">");
	if (!more && !take(parser, "<"))
		return NULL;
	TRY(join(parser, take(parser, "=") ? STEP_NOT_MORE : STEP_LESS, parse_sum));
	struct formula_step *step = VECTOR_LAST(&parser->steps);
	if (more)
		*step = (struct formula_step){ step->operation, step->right, step->left };
	return NULL;
}

static struct stint_error *parse_choice_of(struct formula_parser *parser)
{
	if (++parser->depth > MOST_FORMULA_DEPTH)
		return mistake(parser, "is nested too deeply");
	TRY(parse_comparison(parser));
	if (take(parser, "if")) {
		uint32_t chosen = latest(parser);
		TRY(parse_comparison(parser));
		uint32_t condition = latest(parser);
		if (!take(parser, "else"))
			return mistake(parser, "lacks an else");
		TRY(parse_choice_of(parser));
		TRY(add_step(parser, (struct formula_step){ STEP_CHOICE, chosen, latest(parser), condition }));
	}
	parser->depth--;
	return NULL;
}

struct stint_error *formula_parse(struct arena *arena, const char *text, struct formula *formula)
{
	if (strlen(text) > MOST_FORMULA_BYTES)
		return error_new(STINT_ERROR_LIMIT, "its formula is longer than %d bytes", MOST_FORMULA_BYTES);
	SCOPED(formula_parser) parser = { arena, text, text };
	TRY(parse_choice_of(&parser));
	if (*parser.at)
		return mistake(&parser, "cannot be understood");
	*formula = (struct formula){ .step_count = parser.steps.count, .name_count = parser.names.count };
	TRY_ALLOC(VECTOR_PUSH(&parser.names, NULL));
	formula->steps = arena_copy(arena, parser.steps.items, parser.steps.count * sizeof(*formula->steps));
	formula->names = arena_copy(arena, parser.names.items, parser.names.count * sizeof(*formula->names));
	TRY_ALLOC(formula->steps && formula->names);
	return NULL;
}

static double combine(enum formula_operation operation, double left, double right)
{
	if (isnan(left) || isnan(right))
		return NAN;
	switch (operation) {
	case STEP_ADD:
		return left + right;
	case STEP_SUBTRACT:
		return left - right;
	case STEP_MULTIPLY:
		return left * right;
	case STEP_DIVIDE:
		return right != 0 ? left / right : NAN;
	case STEP_LESS:
		return left < right;
	case STEP_NOT_MORE:
		return left <= right;
	case STEP_MIN:
		return MIN(left, right);
	default:
		return MAX(left, right);
	}
}

double formula_value(const struct formula *formula, const double *values)
{
	struct formula_step *steps = formula->steps;
	for (struct formula_step *step = steps; step < steps + formula->step_count; step++) {
		double condition = steps[step->condition].value;
		if (step->operation == STEP_NAME)
			step->value = values[step->left];
		else if (step->operation == STEP_CHOICE)
			step->value = isnan(condition) ? NAN : steps[condition != 0 ? step->left : step->right].value;
		else if (step->operation != STEP_NUMBER)
			step->value = combine(step->operation, steps[step->left].value, steps[step->right].value);
	}
	double result = steps[formula->step_count - 1].value;
	return isfinite(result) ? result : NAN;
}

void formula_find_needs(const struct formula *formula, const double *values, bool *needed)
{
	struct formula_step *steps = formula->steps;
	formula_value(formula, values);
	for (size_t index = 0; index < formula->step_count; index++)
		steps[index].is_needed = index + 1 == formula->step_count;
	for (size_t index = formula->step_count; index--;) {
		const struct formula_step *step = &steps[index];
		if (!step->is_needed || step->operation == STEP_NUMBER)
			continue;
		if (step->operation == STEP_NAME) {
			needed[step->left] = true;
			continue;
		}
		bool chooses = step->operation == STEP_CHOICE;
		double condition = chooses ? steps[step->condition].value : NAN;
		steps[step->condition].is_needed |= chooses;
		steps[step->left].is_needed = condition != 0;
		steps[step->right].is_needed = isnan(condition) || condition == 0;
	}
}
