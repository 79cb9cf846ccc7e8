#include "probe/request.h"

#include "base/spelling.h"
#include "base/text.h"
#include "base/words.h"

#include <ctype.h>
#include <stdio.h>

#define SPACES " \t\r\n\v\f"
#define POINT_FORMS "Write FUNCTION, FUNCTION:LINE, FUNCTION+OFFSET, FUNCTION%%return or FILE:LINE."

/// One word of the text at a time.
struct scanner {
	const char *source, *at, *end;
	struct arena *arena;
};

MAKES_ERROR PRINTF_LIKE(3, 4) static struct stint_error *mistake(const struct scanner *scanner, const char *at,
								 const char *format, ...)
{
	SCOPED(text) words = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_vformat(&words, format, arguments);
	va_end(arguments);
	return error_point_at(error_new(STINT_ERROR_USAGE, "%s", text_string(&words)), scanner->source,
			      (size_t)(at - scanner->source));
}

static bool next_word(struct scanner *scanner)
{
	scanner->at = scanner->end + strspn(scanner->end, SPACES);
	scanner->end = scanner->at + strcspn(scanner->at, SPACES);
	return *scanner->at;
}

static bool takes(struct scanner *scanner, const char *sign)
{
	bool found = (size_t)(scanner->end - scanner->at) >= strlen(sign) && starts_with(scanner->at, sign);
	scanner->at += found ? strlen(sign) : 0;
	return found;
}

/// The first of SIGNS that has no backslash before it, or the end. The :: of C++ is no sign.
static const char *find_sign(const struct scanner *scanner, const char *signs)
{
	const char *at = scanner->at;
	while (at < scanner->end && (!strchr(signs, *at) || starts_with(at, "::")))
		at += at + 1 < scanner->end && (*at == '\\' || starts_with(at, "::")) ? 2 : 1;
	return at;
}

/// Takes what stands before the next of SIGNS, which must be something, and drops its backslashes.
static struct stint_error *take_until(struct scanner *scanner, const char *signs, const char *what, const char **out)
{
	const char *stop = find_sign(scanner, signs);
	if (stop == scanner->at)
		return mistake(scanner, stop, "%s is missing here", what);
	char *copy = arena_alloc(scanner->arena, (size_t)(stop - scanner->at) + 1);
	TRY_ALLOC(*out = copy);
	for (; scanner->at < stop; scanner->at++) {
		scanner->at += *scanner->at == '\\' && scanner->at + 1 < stop;
		*copy++ = *scanner->at;
	}
	*copy = '\0';
	return NULL;
}

static struct stint_error *take_number(struct scanner *scanner, const char *what, uint64_t most, uint64_t *number)
{
	const char *start = scanner->at;
	while (scanner->at < scanner->end && isalnum((uint8_t)*scanner->at))
		scanner->at++;
	const char *digits = arena_string(scanner->arena, start, (size_t)(scanner->at - start));
	TRY_ALLOC(digits);
	if (!string_to_u64(digits, number))
		return mistake(scanner, start, "%s must be a number", what);
	return *number > most ? mistake(scanner, start, "%s is too large", what) : NULL;
}

bool is_probe_name(const char *name, size_t longest)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at) && *at != '_')
			return false;
	return *name && !isdigit((uint8_t)*name) && strlen(name) <= longest;
}

char *probe_name_of(struct arena *arena, const char *text, size_t longest)
{
	char *name = arena_format(arena, "%s%s", !*text || isdigit((uint8_t)*text) ? "_" : "", text);
	if (!name)
		return NULL;
	char *end = name;
	for (const char *at = name; *at && (size_t)(end - name) < longest; at++) {
		at += starts_with(at, "::");
		*end++ = isalnum((uint8_t)*at) ? *at : '_';
	}
	*end = '\0';
	return name;
}

static struct stint_error *take_name(struct scanner *scanner, const char *signs, const char *what, size_t longest,
				     const char **name)
{
	const char *start = scanner->at;
	TRY(take_until(scanner, signs, what, name));
	if (!is_probe_name(*name, longest))
		return error_cure(mistake(scanner, start, "the kernel does not take '%s' as %s", *name, what),
				  "Use up to %zu letters, digits and underscores, and no digit first.", longest);
	scanner->at++;
	return NULL;
}

static struct stint_error *take_event_name(struct scanner *scanner, struct probe_request *request)
{
	if (*find_sign(scanner, "=;@+%") != '=')
		return NULL;
	if (*find_sign(scanner, ":=") == ':')
		TRY(take_name(scanner, ":", "a group's name", LONGEST_EVENT_NAME, &request->group));
	return take_name(scanner, "=", "an event's name", LONGEST_EVENT_NAME, &request->event);
}

/// sdt_read:3 is the third line of a function.
static bool is_marker(struct scanner *scanner)
{
	const char *colon = find_sign(scanner, ":");
	return takes(scanner, "%") ||
	       (starts_with(scanner->at, "sdt_") && *colon == ':' && !isdigit((uint8_t)colon[1]));
}

static struct stint_error *take_marker(struct scanner *scanner, struct probe_point *point)
{
	point->provider = "*";
	if (*find_sign(scanner, ":") == ':') {
		takes(scanner, "sdt_");
		TRY(take_until(scanner, ":", "the marker's provider", &point->provider));
		scanner->at++;
	}
	return take_until(scanner, "", "the marker's name", &point->marker);
}

/// As for perf, a name with a dot is a file if a line or a pattern follows it.
static struct stint_error *take_function_or_file(struct scanner *scanner, bool may_stand_alone,
						 struct probe_point *point)
{
	const char *name = "";
	TRY(take_until(scanner, ":;+@%", "a function or a file", &name));
	bool is_file = strpbrk(name, "./") &&
		       (*scanner->at == ':' || *scanner->at == ';' || (may_stand_alone && scanner->at == scanner->end));
	*(is_file ? &point->file : &point->function) = name;
	if (takes(scanner, "@"))
		TRY(take_until(scanner, ":;+@%", "a file", &point->file));
	return NULL;
}

static struct stint_error *take_line(struct scanner *scanner, uint32_t *line)
{
	uint64_t number;
	TRY(take_number(scanner, "a line", INT32_MAX, &number));
	*line = (uint32_t)number;
	return NULL;
}

static struct stint_error *take_point(struct scanner *scanner, struct probe_point *point)
{
	TRY_ALLOC(point->typed = arena_string(scanner->arena, scanner->at, (size_t)(scanner->end - scanner->at)));
	if (is_marker(scanner))
		return take_marker(scanner, point);
	point->is_address = starts_with(scanner->at, "0x");
	TRY(point->is_address ? take_number(scanner, "an address", UINT64_MAX, &point->offset)
			      : take_function_or_file(scanner, false, point));
	if (takes(scanner, "%return"))
		point->is_return = true;
	else if (!point->is_address && takes(scanner, ":"))
		TRY(take_line(scanner, &point->line));
	else if (!point->is_address && takes(scanner, "+"))
		TRY(take_number(scanner, "an offset", INT32_MAX, &point->offset));
	else if (!point->is_address && takes(scanner, ";"))
		TRY(take_until(scanner, "", "a pattern", &point->pattern));
	if (scanner->at < scanner->end)
		return error_cure(mistake(scanner, scanner->at, "'%.*s' cannot follow here",
					  (int)(scanner->end - scanner->at), scanner->at),
				  POINT_FORMS);
	return NULL;
}

static struct stint_error *take_identifier(struct scanner *scanner, const char *what, const char **out)
{
	const char *start = scanner->at;
	while (scanner->at < scanner->end &&
	       (isalnum((uint8_t)*scanner->at) || strchr("_$", *scanner->at) || *scanner->at & 0x80))
		scanner->at++;
	if (scanner->at == start)
		return mistake(scanner, start, "%s is missing here", what);
	TRY_ALLOC(*out = arena_string(scanner->arena, start, (size_t)(scanner->at - start)));
	return NULL;
}

static struct stint_error *take_step(struct scanner *scanner, struct argument_step *step)
{
	step->kind = *scanner->at == '.' ? STEP_MEMBER : STEP_ARROW;
	if (takes(scanner, ".") || takes(scanner, "->"))
		return take_identifier(scanner, "a member's name", &step->member);
	if (!takes(scanner, "["))
		return error_cure(mistake(scanner, scanner->at, "an argument cannot go on with '%c'", *scanner->at),
				  "Write NAME, NAME->MEMBER, NAME.MEMBER or NAME[INDEX], and then any :TYPE.");
	bool is_negative = takes(scanner, "-");
	uint64_t index;
	TRY(take_number(scanner, "an index", INT32_MAX, &index));
	*step = (struct argument_step){ STEP_INDEX, .index = is_negative ? -(int32_t)index : (int32_t)index };
	return takes(scanner, "]") ? NULL : mistake(scanner, scanner->at, "a ] is missing here");
}

static struct stint_error *check_type(const struct scanner *scanner, const char *type, bool is_raw)
{
	static const char *const types[] = { "string", "ustring", "symbol", "symstr", "char", "%pd", "%pD", "u8",
					     "u16",    "u32",	  "u64",    "s8",     "s16",  "s32", "s64", "x8",
					     "x16",    "x32",	  "x64",    "u",      "s",    "x" };
	// Only a variable has a size for these to keep.
	size_t count = COUNT_OF(types) - (is_raw ? 3 : 0), length = strcspn(type, "[");
	int bits = 0, array = 0;
	sscanf(type, "b%*[0-9]@%*[0-9]/%*[0-9]%n", &bits);
	sscanf(type + length, "[%*[0-9]]%n", &array);
	if (bits && !type[bits])
		return NULL;
	struct spelling near = { .typed = type };
	for (size_t i = 0; i < count; i++) {
		if (strlen(types[i]) == length && starts_with(type, types[i]) && !type[length + array])
			return NULL;
		spelling_offer(&near, types[i]);
	}
	struct stint_error *error = mistake(scanner, scanner->at, "there is no type '%s'", type);
	if (near.nearest)
		return error_cure(error, "Did you mean %s?", near.nearest);
	return error_cure(error, "Use string; u, s or x with 8, 16, 32 or 64; or bWIDTH@OFFSET/SIZE.");
}

static struct stint_error *take_value(struct scanner *scanner, struct probe_argument *argument)
{
	bool is_result_part = starts_with(scanner->at, "$retval") && scanner->at + strlen("$retval") < scanner->end;
	if (scanner->at < scanner->end && strchr("%@+-\\$", *scanner->at) && !is_result_part) {
		TRY_ALLOC(argument->value =
				  arena_string(scanner->arena, scanner->at, (size_t)(scanner->end - scanner->at)));
		argument->kind = !strcmp(argument->value, "$params") ? ARGUMENT_PARAMETERS
				 : !strcmp(argument->value, "$vars") ? ARGUMENT_LOCALS
								     : ARGUMENT_RAW;
		// The kernel would take the rest of the line for a comment.
		for (; scanner->at < scanner->end; scanner->at++)
			if (*scanner->at == '#' || !isgraph((uint8_t)*scanner->at))
				return mistake(scanner, scanner->at, "an argument cannot hold this character");
		return NULL;
	}
	TRY(take_identifier(scanner, "a variable", &argument->value));
	while (scanner->at < scanner->end) {
		if (argument->step_count == MOST_ARGUMENT_STEPS)
			return mistake(scanner, scanner->at, "the kernel follows at most %d steps",
				       MOST_ARGUMENT_STEPS);
		TRY(take_step(scanner, &argument->steps[argument->step_count++]));
	}
	return NULL;
}

/// Takes a copy of the scanner, since it moves the word's end.
static struct stint_error *take_argument(struct scanner scanner, struct probe_argument *argument)
{
	const char *start = scanner.at;
	TRY_ALLOC(argument->typed = arena_string(scanner.arena, start, (size_t)(scanner.end - start)));
	if (*find_sign(&scanner, "=") == '=')
		TRY(take_name(&scanner, "=", "an argument's name", LONGEST_ARGUMENT_NAME, &argument->name));
	argument->is_user_memory = ends_with(argument->typed, "@user") && scanner.at + strlen("@user") < scanner.end;
	scanner.end -= argument->is_user_memory ? strlen("@user") : 0;
	const char *end = scanner.end, *colon = memchr(scanner.at, ':', (size_t)(end - scanner.at));
	scanner.end = colon ?: end;
	TRY(take_value(&scanner, argument));
	bool is_several = argument->kind == ARGUMENT_PARAMETERS || argument->kind == ARGUMENT_LOCALS;
	if (is_several && (argument->name || colon))
		return mistake(&scanner, start, "%s stands for several, so it takes no name or type", argument->value);
	if (argument->kind == ARGUMENT_RAW && argument->is_user_memory)
		return error_cure(mistake(&scanner, end, "only a variable takes @user"),
				  "Write +u0(...), or :ustring.");
	if (!colon)
		return NULL;
	scanner.at = colon + 1;
	TRY_ALLOC(argument->type = arena_string(scanner.arena, scanner.at, (size_t)(end - scanner.at)));
	return check_type(&scanner, argument->type, argument->kind == ARGUMENT_RAW);
}

static struct stint_error *check_fit(const struct scanner *scanner, const struct probe_point *point,
				     const struct probe_argument *argument)
{
	bool is_result = strstr(argument->value, "$retval");
	if (point->marker && (argument->step_count || argument->kind > ARGUMENT_RAW))
		return mistake(scanner, scanner->at,
			       "a marker has only arg1, arg2 and so on, and they have no members");
	if (is_result && !point->is_return)
		return error_cure(mistake(scanner, scanner->at, "$retval is known only when the function returns"),
				  "Probe FUNCTION%%return.");
	if (point->is_return && !is_result && argument->kind != ARGUMENT_RAW)
		return error_cure(mistake(scanner, scanner->at, "a function's variables are gone when it returns"),
				  "Read them with a second probe, at its entry. This one can read $retval.");
	return NULL;
}

struct stint_error *probe_request_parse(const char *text, struct probe_request *request)
{
	struct scanner scanner = { text, text, text, &request->arena };
	if (!next_word(&scanner))
		return error_cure(error_new(STINT_ERROR_USAGE, "the probe is empty"), POINT_FORMS);
	TRY(take_event_name(&scanner, request));
	TRY(take_point(&scanner, &request->point));
	while (next_word(&scanner)) {
		if (request->arguments.count == MOST_PROBE_ARGUMENTS)
			return mistake(&scanner, scanner.at, "a probe has at most %d arguments", MOST_PROBE_ARGUMENTS);
		struct probe_argument *argument = VECTOR_ADD(&request->arguments);
		TRY_ALLOC(argument);
		TRY(take_argument(scanner, argument));
		TRY(check_fit(&scanner, &request->point, argument));
	}
	return NULL;
}

struct stint_error *probe_range_parse(const char *text, struct probe_request *request, uint32_t *last)
{
	struct scanner scanner = { text, text, text, &request->arena };
	struct probe_point *point = &request->point;
	next_word(&scanner);
	TRY_ALLOC(point->typed = arena_string(&request->arena, text, strlen(text)));
	TRY(take_function_or_file(&scanner, true, point));
	*last = UINT32_MAX;
	if (takes(&scanner, ":")) {
		TRY(take_line(&scanner, &point->line));
		const char *sign = scanner.at;
		if (takes(&scanner, "+") || takes(&scanner, "-"))
			TRY(take_line(&scanner, last));
		if (*sign == '+' ? !*last : *last < point->line)
			return mistake(&scanner, sign, "the range ends before it starts");
		*last += *sign == '+' ? point->line - 1 : 0;
	}
	if (scanner.at < scanner.end || next_word(&scanner))
		return error_cure(mistake(&scanner, scanner.at, "a range of lines cannot go on here"),
				  "Write FUNCTION or FILE, and then any :FIRST, :FIRST-LAST or :FIRST+COUNT.");
	return NULL;
}

void probe_request_release(struct probe_request *request)
{
	VECTOR_RELEASE(&request->arguments);
	arena_release(&request->arena);
}
