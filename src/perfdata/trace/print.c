// Runs a format's steps on a payload.
#include "base/digits.h"
#include "perfdata/trace/byte_forms.h"
#include "perfdata/trace/steps.h"

#include <ctype.h>

enum {
	/// For a sign or a prefix, and the digits of any base.
	NUMBER_ROOM = 24 + DIGITS_SLACK,
	MOST_OCTAL_DIGITS = 22
};

struct printing {
	struct text *out;
	struct cursor raw;
	const struct traced_kernel *kernel;
	struct kernel_functions functions;
	bool escapes;
};

static const struct padding unpadded = { .precision = NO_PRECISION };

/// The letters are at the end of the text, from START on. Half a letter is escaped too, since the next value could
/// complete it.
NEVER_INLINE void escape_from(struct text *out, size_t start)
{
	size_t end = out->count + 1;
	// With room for the worst, the letters stay where they are while they are read.
	if (!text_room(out, (end - start) * sizeof("\\x00") + 256)) {
		out->count = start;
		return;
	}
	text_char(out, '\0');
	text_utf8_name(out, out->items + start);
	memmove(out->items + start, out->items + end, out->count - end);
	out->count -= end - start;
}

/// Up to a NUL, or MOST of them. Gives their number.
static inline size_t print_letters(const struct printing *printing, const char *letters, size_t most)
{
	struct text *out = printing->out;
	char *room = text_room(out, most);
	if (UNLIKELY(!room))
		return 0;
	size_t count = 0;
	for (; count < most && (uint8_t)(letters[count] - ' ') <= '~' - ' '; count++)
		room[count] = letters[count];
	bool is_odd = count < most && letters[count];
	if (UNLIKELY(is_odd))
		memcpy(room, letters, count = strnlen(letters, most));
	out->count += count;
	if (UNLIKELY(is_odd) && printing->escapes)
		escape_from(out, out->count - count);
	return count;
}

static void print_string(const struct printing *printing, const char *letters, size_t most,
			 const struct padding *padding)
{
	if (padding->precision != NO_PRECISION)
		most = MIN(most, (size_t)padding->precision);
	if (padding->width && !padding->left)
		text_repeat(printing->out, ' ', padding->width - (ptrdiff_t)strnlen(letters, most));
	size_t count = print_letters(printing, letters, most);
	if (padding->left)
		text_repeat(printing->out, ' ', padding->width - (ptrdiff_t)count);
}

static inline void print_name(const struct printing *printing, const char *name, const struct padding *padding)
{
	if (*name || padding->width)
		print_string(printing, name, strlen(name), padding);
}

static void text_prefixed_hex(struct text *out, uint64_t value)
{
	text_put(out, "0x");
	text_hex(out, value, 0, 0);
}

/// The width applies to each name by itself, as in perf.
static void print_flags(const struct printing *printing, const struct print_term *term, const struct padding *padding)
{
	uint64_t rest = term_number(term->operands[0], &printing->raw);
	const char *between = "";
	FOR_EACH(flag, &term->names) {
		// A value that is negative, or unknown, is the name for having none.
		bool is_for_none = (int64_t)flag->value < 0;
		if (is_for_none ? rest : !flag->value || (rest & flag->value) != flag->value)
			continue;
		if (!is_for_none)
			print_name(printing, between, &unpadded);
		print_name(printing, flag->name, padding);
		if (is_for_none)
			return;
		between = term->text;
		rest &= ~flag->value;
	}
	if (rest) {
		print_name(printing, between, &unpadded);
		text_prefixed_hex(printing->out, rest);
	}
}

static void print_symbol(const struct printing *printing, const struct print_term *term, const struct padding *padding)
{
	uint64_t value = term_number(term->operands[0], &printing->raw);
	FOR_EACH(symbol, &term->names)
		if (symbol->value == value) {
			print_name(printing, symbol->name, padding);
			return;
		}
	text_prefixed_hex(printing->out, value);
}

/// As many of the field's elements as the first operand says, if it has them.
static struct cursor elements_of(const struct printing *printing, const struct print_term *term, size_t size)
{
	struct cursor bytes = trace_bytes(&term->field, printing->raw);
	int32_t count = (int32_t)term_number(term->operands[0], &printing->raw);
	return cursor_part(&bytes, MIN((size_t)MAX(count, 0), cursor_left(&bytes) / size) * size);
}

static void print_array(const struct printing *printing, const struct print_term *term)
{
	uint64_t size = term_number(term->operands[1], &printing->raw);
	size = size == 2 || size == 4 || size == 8 ? size : 1;
	text_char(printing->out, '{');
	for (struct cursor rest = elements_of(printing, term, size); cursor_left(&rest);) {
		text_prefixed_hex(printing->out, trace_load(cursor_take(&rest, 1, size), size, rest.swapped));
		text_put(printing->out, cursor_left(&rest) ? "," : "");
	}
	text_char(printing->out, '}');
}

static void print_field_as_string(const struct printing *printing, const struct trace_field *field,
				  const struct padding *padding)
{
	if (trace_field_is_number(field) && field->size == printing->kernel->long_size) {
		uint64_t address = trace_bits(field, printing->raw);
		const char *string = traced_kernel_string(printing->kernel, address);
		if (string)
			print_name(printing, string, &unpadded);
		else
			text_hex(printing->out, address, 0, 0);
		return;
	}
	struct cursor letters = trace_bytes(field, printing->raw);
	print_string(printing, (const char *)letters.at, cursor_left(&letters), padding);
}

static const struct print_term *chosen(const struct print_term *term, const struct cursor *raw)
{
	while (term->kind == TERM_CHOICE)
		term = term->operands[term_number(term->operands[0], raw) ? 1 : 2];
	return term;
}

static void print_as_string(const struct printing *printing, const struct print_term *term,
			    const struct padding *padding)
{
	switch ((term = chosen(term, &printing->raw))->kind) {
	case TERM_CONSTANT:
		print_name(printing, term->text, padding);
		break;
	case TERM_FIELD:
		print_field_as_string(printing, &term->field, padding);
		break;
	case TERM_FLAGS:
		print_flags(printing, term, padding);
		break;
	case TERM_SYMBOL:
		print_symbol(printing, term, padding);
		break;
	case TERM_SPACED_HEX:
	case TERM_HEX:
		text_hex_bytes(printing->out, elements_of(printing, term, 1), term->kind == TERM_HEX ? "" : " ");
		break;
	case TERM_ARRAY:
		print_array(printing, term);
		break;
	case TERM_BITMASK:
		text_bitmask(printing->out, trace_bytes(&term->field, printing->raw), printing->kernel->big_endian);
		break;
	case TERM_CPU_LIST:
		text_bit_list(printing->out, trace_bytes(&term->field, printing->raw), printing->kernel->big_endian);
		break;
	default:
		break;
	}
}

/// The parser does not tell 'R' from "R".
static void print_as_letter(const struct printing *printing, const struct print_term *term,
			    const struct padding *padding)
{
	term = chosen(term, &printing->raw);
	char letter = (char)term_number(term, &printing->raw);
	print_string(printing, term->kind == TERM_CONSTANT && strlen(term->text) == 1 ? term->text : &letter, 1,
		     padding);
}

static void print_as_pointer(const struct printing *printing, const struct print_step *step, int width)
{
	struct text *out = printing->out;
	if (*step->form && step->field &&
	    text_pointed_bytes(out, step->form, trace_bytes(step->field, printing->raw), width,
			       printing->kernel->big_endian))
		return;
	uint64_t address = term_number(step->value, &printing->raw), start = address;
	bool is_function = *step->form && strchr("sSfFB", *step->form);
	const struct kernel_functions *functions = &printing->functions;
	const char *name = is_function && functions->find ? functions->find(functions->context, address, &start) : NULL;
	if (name) {
		print_name(printing, name, &unpadded);
		if (isupper(*step->form)) {
			text_char(out, '+');
			text_prefixed_hex(out, address - start);
		}
	} else if (address || is_function) {
		text_prefixed_hex(out, address);
	} else {
		text_put(out, "(nil)");
	}
}

static inline uint64_t low_bytes(uint64_t value, unsigned size)
{
	return value & UINT64_MAX >> (64 - 8 * size);
}

static char *put_octal(char *at, uint64_t value)
{
	for (int shift = (63 - __builtin_clzll(value | 1)) / 3 * 3; shift >= 0; shift -= 3)
		*at++ = (char)('0' + (value >> shift & 7));
	return at;
}

static void print_as_number(const struct printing *printing, const struct print_step *step,
			    const struct padding *padding)
{
	uint64_t value = low_bytes(term_number(step->value, &printing->raw), step->size);
	char digits[NUMBER_ROOM], *end;
	const char *prefix = "";
	if (step->conversion == CONVERT_SIGNED) {
		bool negative = (int64_t)(value = extend_sign(value, step->size)) < 0;
		prefix = negative ? "-" : padding->sign == '+' ? "+" : padding->sign ? " " : "";
		end = put_decimal(digits, negative ? -value : value, 0, 0);
	} else if (step->conversion == CONVERT_UNSIGNED) {
		end = put_decimal(digits, value, 0, 0);
	} else if (step->conversion == CONVERT_OCTAL) {
		end = put_octal(digits, value);
	} else {
		prefix = !padding->alternate || !value ? "" : step->conversion == CONVERT_HEX ? "0x" : "0X";
		end = put_hex(digits, value, 0, 0);
		for (char *at = digits; step->conversion == CONVERT_UPPER_HEX && at < end; at++)
			*at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
	}
	ptrdiff_t count = value || padding->precision ? end - digits : 0, zeros = MAX(padding->precision - count, 0);
	if (step->conversion == CONVERT_OCTAL && padding->alternate && (value || !count))
		zeros = MAX(zeros, 1);
	ptrdiff_t spare = MAX(padding->width - count - zeros - (ptrdiff_t)strlen(prefix), 0);
	bool fills_with_zeros = padding->zeros && !padding->left && padding->precision == NO_PRECISION;
	char *at = text_room(printing->out, spare + zeros + NUMBER_ROOM);
	if (!at)
		return;
	at = put_fill(at, ' ', padding->left || fills_with_zeros ? 0 : spare);
	at = put_fill(stpcpy(at, prefix), '0', zeros + (fills_with_zeros ? spare : 0));
	memcpy(at, digits, MOST_OCTAL_DIGITS);
	text_end_at(printing->out, put_fill(at + count, ' ', padding->left ? spare : 0));
}

static bool looks_like_text(struct cursor bytes)
{
	for (uint8_t byte; (byte = cursor_u8(&bytes));)
		if (byte > '~' || (byte < ' ' && !isspace(byte)))
			return false;
	return true;
}

static void print_bare_field(const struct printing *printing, const struct trace_field *field)
{
	struct text *out = printing->out;
	struct cursor bytes = trace_bytes(field, printing->raw);
	if (field->may_be_text && looks_like_text(bytes)) {
		print_letters(printing, (const char *)bytes.at, cursor_left(&bytes));
	} else if (!trace_field_is_number(field)) {
		text_put(out, "ARRAY[");
		text_hex_bytes(out, bytes, ", ");
		text_char(out, ']');
	} else if (field->shows_as_hex) {
		text_prefixed_hex(out, trace_bits(field, printing->raw));
	} else if (field->is_signed) {
		text_signed(out, (int64_t)trace_number(field, printing->raw), field->size == 2 ? 2 : 0);
	} else {
		text_decimal(out, trace_bits(field, printing->raw), 0, 0);
	}
}

static struct padding padding_of(const struct print_step *step, const struct cursor *raw)
{
	struct padding padding = step->padding;
	if (step->width) {
		int64_t width = (int32_t)term_number(step->width, raw);
		padding.left |= width < 0;
		padding.width = (int)MIN(llabs(width), MOST_WIDTH);
	}
	if (step->precision) {
		int32_t precision = (int32_t)term_number(step->precision, raw);
		padding.precision = precision < 0 ? NO_PRECISION : MIN(precision, MOST_WIDTH);
	}
	return padding;
}

NEVER_INLINE void print_value(const struct printing *printing, const struct print_step *step)
{
	struct padding padding = padding_of(step, &printing->raw);
	if (step->conversion == CONVERT_STRING)
		print_as_string(printing, step->value, &padding);
	else if (step->conversion == CONVERT_POINTER)
		print_as_pointer(printing, step, step->is_plain ? 1 : padding.width);
	else if (step->conversion == CONVERT_LETTER)
		print_as_letter(printing, step->value, &padding);
	else if (step->conversion == CONVERT_BARE_FIELD)
		print_bare_field(printing, step->field);
	else if (step->conversion != CONVERT_NOTHING)
		print_as_number(printing, step, &padding);
}

static inline bool is_plain_string(const struct print_step *step)
{
	return step->is_plain && step->conversion == CONVERT_STRING && step->value->kind == TERM_FIELD &&
	       step->value->field.kind == TRACE_STRING;
}

/// Most values are numbers or names with no padding, which go straight after the step's fixed text.
static inline void run_step(const struct printing *printing, const struct print_step *step)
{
	struct text *out = printing->out;
	char *at = text_room(out, step->before_size + TEXT_PADDING + NUMBER_ROOM);
	if (UNLIKELY(!at))
		return;
	at = put_padded(at, step->before, step->before_size);
	if (!step->is_plain || step->conversion > CONVERT_HEX) {
		text_end_at(out, at);
		if (is_plain_string(step)) {
			struct cursor letters = trace_bytes(&step->value->field, printing->raw);
			print_letters(printing, (const char *)letters.at, cursor_left(&letters));
		} else {
			print_value(printing, step);
		}
		return;
	}
	uint64_t value = low_bytes(term_number(step->value, &printing->raw), step->size);
	if (step->conversion == CONVERT_SIGNED && value >> (8 * step->size - 1)) {
		*at++ = '-';
		value = low_bytes(-value, step->size);
	}
	text_end_at(out, step->conversion == CONVERT_HEX ? put_hex(at, value, 0, 0) : put_decimal(at, value, 0, 0));
}

void trace_text_of_bytes(const struct trace_format *format, const uint8_t *bytes, size_t size,
			 struct kernel_functions functions, struct text *out)
{
	struct cursor raw = { bytes, bytes + size };
	if (UNLIKELY(!trace_format_describes(format, raw))) {
		text_put(out, "raw=");
		text_hex_bytes(out, cursor_over(bytes, size), "");
		return;
	}
	const struct printing printing = { out, raw, format->kernel, functions, .escapes = true };
	for (const struct print_step *step = format->steps.items, *end = step + format->steps.count; step < end; step++)
		run_step(&printing, step);
}

/// A number is shown as the `print fmt` shows it, if that has it by itself.
static void print_field(const struct printing *printing, const struct trace_format *format,
			const struct trace_field *field)
{
	FOR_EACH(step, &format->steps) {
		if (step->field != field || !trace_field_is_number(field))
			continue;
		if (step->before_size >= 2 && !memcmp(step->before + step->before_size - 2, "0x", 2))
			text_put(printing->out, "0x");
		print_value(printing, step);
		return;
	}
	print_bare_field(printing, field);
}

void trace_field_raw_text(const struct trace_format *format, const struct trace_field *field, struct cursor raw,
			  struct text *out)
{
	print_field(&(struct printing){ out, raw, format->kernel }, format, field);
}

void trace_field_text(const struct trace_format *format, const struct trace_field *field, struct cursor raw,
		      struct kernel_functions functions, struct text *out)
{
	size_t start = out->count, length = strlen(field->name);
	trace_text(format, raw, functions, out);
	const char *word = text_string(out);
	word += out->failed ? 0 : start;
	while (word && (strncmp(word, field->name, length) != 0 || word[length] != '='))
		if ((word = strchr(word, ' ')))
			word++;
	out->count = start;
	if (!word) {
		print_field(&(struct printing){ out, raw, format->kernel, .escapes = true }, format, field);
		return;
	}
	word += length + 1;
	size_t size = strcspn(word, " ");
	memmove(out->items + start, word, size);
	out->count += size;
}
