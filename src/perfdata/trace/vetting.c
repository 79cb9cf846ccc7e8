#include "perfdata/trace/vetting.h"

#include <ctype.h>

/// The library recurses at each operand.
enum {
	MOST_OPEN = 400
};

struct vetter {
	struct cursor rest;
	const struct trace_format *format;
	struct text *out;
	unsigned open;
	bool in_names;
};

static bool is_plain(uint8_t letter)
{
	return (letter >= ' ' && letter <= '~') || letter == '\t' || letter == '\n';
}

/// Only a field's length is in square brackets, and nothing is in quotes.
static bool are_sound_fields(struct cursor fields)
{
	bool in_brackets = false;
	while (cursor_left(&fields)) {
		uint8_t letter = cursor_u8(&fields);
		if (!is_plain(letter) || strchr("\"'\\", letter) || (in_brackets && strchr("[;\n", letter)))
			return false;
		in_brackets = letter == '[' || (in_brackets && letter != ']');
	}
	return !in_brackets;
}

/// It passes over white space, and gives 0 at the end.
static uint8_t next_letter(struct vetter *vetter)
{
	struct cursor *rest = &vetter->rest;
	while (cursor_left(rest) && isspace(*rest->at))
		rest->at++;
	return cursor_left(rest) ? *rest->at : 0;
}

static bool is_next(struct vetter *vetter, const char *token)
{
	const struct cursor *rest = &vetter->rest;
	next_letter(vetter);
	return cursor_left(rest) >= strlen(token) && !memcmp(rest->at, token, strlen(token));
}

static bool replace(struct vetter *vetter, const char *token, const char *other)
{
	if (!is_next(vetter, token))
		return false;
	vetter->rest.at += strlen(token);
	text_put(vetter->out, other);
	return true;
}

static bool copy(struct vetter *vetter, const char *token)
{
	return replace(vetter, token, token);
}

static bool is_word_letter(uint8_t letter)
{
	return letter == '_' || (is_plain(letter) && isalnum(letter));
}

/// A name or a number.
static bool copy_word(struct vetter *vetter)
{
	next_letter(vetter);
	const uint8_t *start = vetter->rest.at;
	while (cursor_left(&vetter->rest) && is_word_letter(*vetter->rest.at))
		vetter->rest.at++;
	size_t length = vetter->rest.at - start;
	text_bytes(vetter->out, start, length);
	return length && (length != strlen("REC") || memcmp(start, "REC", length) != 0);
}

/// libtraceevent 1.7 gives up on a tab in it.
static bool copy_quoted(struct vetter *vetter, const char *quote)
{
	if (!copy(vetter, quote))
		return false;
	for (bool escaped = false; cursor_left(&vetter->rest);) {
		char letter = (char)cursor_u8(&vetter->rest);
		if (!letter || (!is_plain(letter) && letter > 0))
			return false;
		text_put(vetter->out, letter == '\t' && !escaped ? "\\t" : (char[]){ letter, 0 });
		if (letter == *quote && !escaped)
			return true;
		escaped = letter == '\\' && !escaped;
	}
	return false;
}

static bool copy_strings(struct vetter *vetter)
{
	while (copy_quoted(vetter, "\""))
		if (!is_next(vetter, "\""))
			return true;
	return false;
}

static bool copy_field_name(struct vetter *vetter)
{
	size_t start = vetter->out->count;
	if (!copy_word(vetter))
		return false;
	const char *copied = text_string(vetter->out);
	return !vetter->out->failed && !vetter->in_names && trace_field_named(vetter->format, copied + start);
}

static bool copy_expression(struct vetter *vetter);
static bool copy_arguments(struct vetter *vetter, const char *shape);

/// Copies an index, if there is one, of the array that was copied after a space at START. The index gets brackets, or
/// the library would lose all but its first word. So does the element, which would crash it at the end of a choice.
static bool copy_index(struct vetter *vetter, size_t start)
{
	if (!replace(vetter, "[", "[("))
		return true;
	if (!vetter->out->failed)
		vetter->out->items[start] = '(';
	return copy_expression(vetter) && replace(vetter, "]", ")])");
}

/// Copies nothing unless it is one.
static bool copy_cast(struct vetter *vetter)
{
	struct vetter before = *vetter;
	size_t start = vetter->out->count, words = 0;
	if (copy(vetter, "(") && !isdigit(next_letter(vetter))) {
		for (; !is_next(vetter, "REC") && copy_word(vetter); words++)
			text_char(vetter->out, ' ');
		while (words && copy(vetter, "*"))
			words++;
	}
	if (words && copy(vetter, ")") &&
	    (words > 1 || is_word_letter(next_letter(vetter)) || is_next(vetter, "(") || is_next(vetter, "~")))
		return true;
	*vetter = before;
	vetter->out->count = start;
	return false;
}

/// The pairs of a constant and its name.
static bool copy_names(struct vetter *vetter)
{
	bool sound = !vetter->in_names;
	vetter->in_names = true;
	while (sound && copy(vetter, ",") && !is_next(vetter, ")"))
		sound = copy(vetter, "{") && copy_arguments(vetter, "e,e") && copy(vetter, "}");
	vetter->in_names = false;
	return sound;
}

/// SHAPE has a letter for each part: an expression, a field's name, strings, names or a comma.
static bool copy_arguments(struct vetter *vetter, const char *shape)
{
	for (; *shape; shape++)
		if (!(*shape == 'e'   ? copy_expression(vetter)
		      : *shape == 'f' ? copy_field_name(vetter)
		      : *shape == 's' ? copy_strings(vetter)
		      : *shape == 'n' ? copy_names(vetter)
				      : copy(vetter, ",")))
			return false;
	return true;
}

static bool copy_operand(struct vetter *vetter)
{
	static const char helpers[][2][sizeof("__get_rel_dynamic_array_len(")] = {
		{ "__get_str(", "f" },
		{ "__get_rel_str(", "f" },
		{ "__get_bitmask(", "f" },
		{ "__get_rel_bitmask(", "f" },
		{ "__get_cpumask(", "f" },
		{ "__get_rel_cpumask(", "f" },
		{ "__get_dynamic_array(", "f" },
		{ "__get_rel_dynamic_array(", "f" },
		{ "__get_dynamic_array_len(", "f" },
		{ "__get_rel_dynamic_array_len(", "f" },
		{ "__print_flags(", "e,sn" },
		{ "__print_symbolic(", "en" },
		{ "__print_hex(", "e,e" },
		{ "__print_hex_str(", "e,e" },
		{ "__print_array(", "e,e,e" },
		{ "__builtin_expect(", "e,e" },
	};
	while (++vetter->open < MOST_OPEN &&
	       (copy_cast(vetter) || copy(vetter, "-") || copy(vetter, "~") || copy(vetter, "!")))
		text_char(vetter->out, ' ');
	if (vetter->open >= MOST_OPEN)
		return false;
	size_t start = vetter->out->count;
	if (replace(vetter, "REC->", " REC->") || replace(vetter, "(REC)->", " REC->"))
		return copy_field_name(vetter) && copy_index(vetter, start);
	if (replace(vetter, "(", " ("))
		return copy_expression(vetter) && copy(vetter, ")") && copy_index(vetter, start);
	if (is_next(vetter, "'"))
		return copy_quoted(vetter, "'");
	if (is_next(vetter, "\""))
		return copy_strings(vetter);
	for (size_t i = 0; is_next(vetter, "__") && i < COUNT_OF(helpers); i++)
		if (copy(vetter, helpers[i][0]))
			return copy_arguments(vetter, helpers[i][1]) && copy(vetter, ")");
	// libtraceevent 1.7 knows few sizes.
	return replace(vetter, "sizeof(u64)", "8") || replace(vetter, "sizeof(unsigned int)", "4") || copy_word(vetter);
}

static bool copy_operator(struct vetter *vetter)
{
	static const char operators[][3] = { "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
					     "<",  ">",	 "&",  "|",  "^",  "+",	 "-",  "*" };
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (copy(vetter, operators[i])) {
			text_char(vetter->out, ' ');
			return true;
		}
	return false;
}

/// The library would divide constants at once, also by zero, but not across a cast.
static bool copy_division(struct vetter *vetter)
{
	return !vetter->in_names && (replace(vetter, "/", "/ (u64)(") || replace(vetter, "%", "% (u64)("));
}

static bool copy_expression(struct vetter *vetter)
{
	unsigned open = vetter->open;
	bool sound = copy_operand(vetter);
	for (bool divides; sound && ((divides = copy_division(vetter)) || copy_operator(vetter));) {
		sound = copy_operand(vetter);
		text_put(vetter->out, divides ? ")" : "");
	}
	if (sound && copy(vetter, "?"))
		sound = copy_expression(vetter) && copy(vetter, ":") && copy_expression(vetter);
	vetter->open = open;
	return sound;
}

/// Leaves the `print fmt` in FILE.
static struct cursor take_fields(struct cursor *file)
{
	static const char label[] = "\nprint fmt:";
	const uint8_t *end = memmem(file->at, cursor_left(file), label, strlen(label)) ?: file->end;
	return cursor_part(file, end - file->at);
}

bool vet_fields(struct cursor file, struct text *out)
{
	struct cursor fields = take_fields(&file);
	text_bytes(out, fields.at, cursor_left(&fields));
	text_put(out, "\nprint fmt: \"\"\n");
	return are_sound_fields(fields);
}

bool vet_whole_format(struct cursor file, const struct trace_format *format, struct text *out)
{
	struct cursor fields = take_fields(&file);
	text_bytes(out, fields.at, cursor_left(&fields));
	text_char(out, '\n');
	struct vetter vetter = { file, format, out };
	bool sound = copy(&vetter, "print fmt:") && copy_strings(&vetter);
	while (sound && copy(&vetter, ","))
		sound = copy_expression(&vetter);
	text_char(out, '\n');
	return sound && !next_letter(&vetter);
}
