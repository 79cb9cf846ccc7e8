#include "base/text.h"

#include "base/cursor.h"
#include "base/digits.h"
#include "base/file.h"

#include <stdio.h>

void text_repeat(struct text *text, char letter, ptrdiff_t times)
{
	char *room = times > 0 ? text_room(text, times + DIGITS_SLACK) : NULL;
	if (room)
		text_end_at(text, put_fill(room, letter, times));
}

void text_decimal(struct text *text, uint64_t value, unsigned width, char fill)
{
	char *room = text_room(text, width + MOST_DECIMAL_DIGITS + DIGITS_SLACK);
	if (room)
		text_end_at(text, put_decimal(room, value, width, fill));
}

void text_hex(struct text *text, uint64_t value, unsigned width, char fill)
{
	char *room = text_room(text, width + MOST_HEX_DIGITS + DIGITS_SLACK);
	if (room)
		text_end_at(text, put_hex(room, value, width, fill));
}

void text_signed(struct text *text, int64_t value, int width)
{
	char letters[1 + MOST_DECIMAL_DIGITS + DIGITS_SLACK] = "-";
	ptrdiff_t length =
		put_decimal(letters + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value, 0, 0) - letters;
	text_repeat(text, ' ', width - length);
	text_bytes(text, letters, length);
	text_repeat(text, ' ', -width - length);
}

/// How many bytes at AT make a control character: C0 and DEL are one, and C1 is two in UTF-8.
static inline size_t control_length(const uint8_t *at)
{
	if (*at < ' ' || *at == 0x7f)
		return 1;
	return *at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0 ? 2 : 0;
}

/// Copies a name, and says whether it was all printable ASCII, as nearly every one is. It takes eight bytes at a time.
static inline bool copy_if_plain(char *room, const char *name, size_t length)
{
	uint64_t odd = 0;
	for (size_t at = 0; length < sizeof(uint64_t) && at < length; at++) {
		room[at] = name[at];
		odd |= (uint8_t)(name[at] - ' ') > '~' - ' ' ? 0x80 : 0;
	}
	for (size_t at = 0; length >= sizeof(uint64_t) && at < length; at += sizeof(uint64_t)) {
		size_t from = MIN(at, length - sizeof(uint64_t));
		uint64_t word = load_u64((const uint8_t *)name + from);
		memcpy(room + from, &word, sizeof(word));
		odd |= word | (word - EACH_BYTE(' ')) | (word + EACH_BYTE(1));
	}
	return !(odd & EACH_BYTE(0x80));
}

size_t text_name_length(const char *name)
{
	size_t length = 0;
	for (const uint8_t *at = (const uint8_t *)name; *at; at++)
		length += 1 + control_length(at) * strlen("\\x0");
	return length;
}

NEVER_INLINE void text_escaped(struct text *text, const char *name)
{
	for (const uint8_t *at = (const uint8_t *)name; *at;) {
		const uint8_t *plain = at;
		while (!control_length(at))
			at++;
		text_bytes(text, plain, at - plain);
		for (size_t left = *at ? control_length(at) : 0; left; left--) {
			text_put(text, "\\x");
			text_hex(text, *at++, 2, '0');
		}
	}
}

void text_name(struct text *text, const char *name, int width)
{
	ptrdiff_t length = width ? (ptrdiff_t)text_name_length(name) : 0;
	if (width > 0)
		text_repeat(text, ' ', width - length);
	size_t size = strlen(name);
	char *room = text_room(text, size);
	if (LIKELY(room && copy_if_plain(room, name, size)))
		text->count += size;
	else
		text_escaped(text, name);
	if (width < 0)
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
