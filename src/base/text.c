#include "base/text.h"

#include "base/cursor.h"
#include "base/file.h"

#include <stdio.h>

void text_repeat(struct text *text, char letter, ptrdiff_t times)
{
	char *room = times > 0 ? text_room(text, times) : NULL;
	if (room) {
		memset(room, letter, times);
		text->count += times;
	}
}

enum {
	SHORT_FILL = 32
};

/// Appends a filled field for a number of DIGITS digits, and returns its end.
static inline char *number_field(struct text *text, unsigned digits, unsigned width, char fill)
{
	width = MAX(width, digits);
	char *room = text_room(text, width + SHORT_FILL);
	if (!room)
		return NULL;
	// A fill of constant size is two stores, where any other is a call.
	memset(room, fill, SHORT_FILL);
	if (UNLIKELY(width > SHORT_FILL))
		memset(room, fill, width);
	text->count += width;
	return room + width;
}

static inline unsigned decimal_digits(uint64_t value)
{
	unsigned digits = 1;
	for (; value >= 10000; value /= 10000)
		digits += 4;
	return digits + (value >= 10) + (value >= 100) + (value >= 1000);
}

void text_decimal(struct text *text, uint64_t value, unsigned width, char fill)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
				    "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
				    "8081828384858687888990919293949596979899";
	char *at = number_field(text, decimal_digits(value), width, fill);
	if (!at)
		return;
	for (; value >= 100; value /= 100)
		memcpy(at -= 2, &pairs[value % 100 * 2], 2);
	if (value >= 10)
		memcpy(at - 2, &pairs[value * 2], 2);
	else
		at[-1] = (char)('0' + value);
}

void text_hex(struct text *text, uint64_t value, unsigned width, char fill)
{
	unsigned digits = (67 - __builtin_clzll(value | 1)) / 4;
	char *at = number_field(text, digits, width, fill);
	for (; at && digits; digits--, value >>= 4)
		*--at = "0123456789abcdef"[value & 15];
}

void text_signed(struct text *text, int64_t value, int width)
{
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	ptrdiff_t length = decimal_digits(magnitude) + (value < 0);
	text_repeat(text, ' ', width - length);
	if (value < 0)
		text_char(text, '-');
	text_decimal(text, magnitude, 0, ' ');
	text_repeat(text, ' ', -width - length);
}

/// How many bytes at AT make a control character: C0 and DEL are one, and C1 is two in UTF-8.
static inline size_t control_length(const uint8_t *at)
{
	if (*at < ' ' || *at == 0x7f)
		return 1;
	return *at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0 ? 2 : 0;
}

/// Whether all the bytes are printable ASCII, as in nearly every name. It looks at eight at a time.
static inline bool is_plain(const char *name, size_t length)
{
	const uint64_t ones = UINT64_MAX / 255;
	uint64_t odd = 0;
	if (length < sizeof(uint64_t))
		return false;
	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = load_u64((const uint8_t *)name + MIN(at, length - sizeof(uint64_t)));
		odd |= word | (word - ones * ' ') | (word + ones);
	}
	return !(odd & ones * 0x80);
}

size_t text_name_length(const char *name)
{
	size_t length = 0;
	for (const uint8_t *at = (const uint8_t *)name; *at; at++)
		length += 1 + control_length(at) * strlen("\\x0");
	return length;
}

void text_name(struct text *text, const char *name, int width)
{
	ptrdiff_t length = width ? (ptrdiff_t)text_name_length(name) : 0;
	text_repeat(text, ' ', width - length);
	size_t size = strlen(name), plain_size = is_plain(name, size) ? size : 0;
	text_bytes(text, name, plain_size);
	for (const uint8_t *at = (const uint8_t *)name + plain_size; *at;) {
		const uint8_t *plain = at;
		while (!control_length(at))
			at++;
		text_bytes(text, plain, at - plain);
		for (size_t left = *at ? control_length(at) : 0; left; left--) {
			text_put(text, "\\x");
			text_hex(text, *at++, 2, '0');
		}
	}
	text_repeat(text, ' ', -width - length);
}

/// The length of the well-formed UTF-8 letter of several bytes at AT, or 0.
static size_t utf8_length(const uint8_t *at)
{
	if (*at < 0xc2 || *at > 0xf4)
		return 0;
	size_t length = __builtin_clz(~((unsigned)*at << 24));
	uint32_t letter = *at & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		letter = letter << 6 | (at[i] & 0x3f);
	}
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	bool surrogate = letter >= 0xd800 && letter < 0xe000;
	return letter >= least[length] && letter <= 0x10ffff && !surrogate ? length : 0;
}

void text_utf8_name(struct text *text, const char *name)
{
	for (const uint8_t *at = (const uint8_t *)name; *at;) {
		size_t length = control_length(at) ? 0 : *at < 0x80 ? 1 : utf8_length(at);
		if (length)
			text_bytes(text, at, length);
		else
			text_format(text, "\\x%02x", *at);
		at += MAX(length, 1);
	}
}

void text_json_string(struct text *text, const char *string)
{
	text_char(text, '"');
	for (const uint8_t *at = (const uint8_t *)string; *at;) {
		size_t length = *at < 0x80 ? 1 : utf8_length(at);
		if (!length)
			text_put(text, "\\ufffd");
		else if (control_length(at))
			text_format(text, "\\u%04x", at[length - 1]);
		else if (*at == '"' || *at == '\\')
			text_format(text, "\\%c", *at);
		else
			text_bytes(text, at, length);
		at += MAX(length, 1);
	}
	text_char(text, '"');
}

void text_vformat(struct text *text, const char *format, va_list arguments)
{
	// The first try is usually the last.
	for (size_t size = 128;;) {
		char *room = text_room(text, size);
		if (!room)
			return;
		va_list copy;
		va_copy(copy, arguments);
		int length = vsnprintf(room, size + 1, format, copy);
		va_end(copy);
		text->failed |= length < 0;
		if (length < 0 || (size_t)length <= size) {
			text->count += MAX(length, 0);
			return;
		}
		size = length;
	}
}

void text_format(struct text *text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	text_vformat(text, format, arguments);
	va_end(arguments);
}

const char *text_string(struct text *text)
{
	char *end = text_room(text, 0);
	if (!end)
		return "";
	*end = '\0';
	return text->items;
}

struct stint_error *text_flush(struct text *text, int fd)
{
	TRY_ALLOC(!text->failed);
	size_t size = text->count;
	text->count = 0;
	return file_write(fd, text->items, size, "the output");
}

void text_release(struct text *text)
{
	VECTOR_RELEASE(text);
	text->failed = false;
}
