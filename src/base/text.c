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

bool letter_is_control(uint32_t code)
{
	// C0 and C1, and what has no shape: Unicode's separators of lines, and its default ignorable code points but
	// for the selectors that pick the style of an emoji.
	static const uint32_t ranges[][2] = {
		{ 0, 0x1f },	      { 0x7f, 0x9f },	    { 0xad, 0xad },	  { 0x34f, 0x34f },
		{ 0x61c, 0x61c },     { 0x115f, 0x1160 },   { 0x17b4, 0x17b5 },	  { 0x180b, 0x180f },
		{ 0x200b, 0x200f },   { 0x2028, 0x202e },   { 0x2060, 0x206f },	  { 0x3164, 0x3164 },
		{ 0xfe00, 0xfe0d },   { 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 },	  { 0xfff0, 0xfffb },
		{ 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
	};
	for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i][0]; i++)
		if (code <= ranges[i][1])
			return true;
	return false;
}

/// A letter of UTF-8, or else one byte, whose code is what a terminal of eight bits would take it for.
struct letter {
	uint32_t code, length;
	bool is_utf8;
};

static inline struct letter letter_at(const uint8_t *at)
{
	const struct letter byte = { *at, 1, *at < 0x80 };
	if (*at < 0xc2 || *at > 0xf4)
		return byte;
	uint32_t length = __builtin_clz(~((unsigned)*at << 24)), code = *at & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return byte;
		code = code << 6 | (at[i] & 0x3f);
	}
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	bool surrogate = code >= 0xd800 && code < 0xe000;
	return code >= least[length] && code <= 0x10ffff && !surrogate ? (struct letter){ code, length, true } : byte;
}

static inline bool is_printable_ascii(uint8_t byte)
{
	return byte >= ' ' && byte <= '~';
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
	const uint8_t *at = (const uint8_t *)name;
	for (size_t escaped = 0;;) {
		while (is_printable_ascii(*at))
			at++;
		if (!*at)
			return (const char *)at - name + escaped * strlen("\\x0");
		struct letter letter = letter_at(at);
		escaped += letter_is_control(letter.code) ? letter.length : 0;
		at += letter.length;
	}
}

NEVER_INLINE void text_escaped(struct text *text, const char *name, bool only_utf8)
{
	for (const uint8_t *at = (const uint8_t *)name; *at;) {
		const uint8_t *plain = at;
		while (is_printable_ascii(*at))
			at++;
		text_bytes(text, plain, at - plain);
		if (!*at)
			return;
		struct letter letter = letter_at(at);
		bool escapes = letter_is_control(letter.code) || (only_utf8 && !letter.is_utf8);
		for (; letter.length--; at++) {
			if (escapes)
				text_format(text, "\\x%02x", *at);
			else
				text_char(text, (char)*at);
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
		text_escaped(text, name, false);
	if (width < 0)
		text_repeat(text, ' ', -width - length);
}

void text_utf8_name(struct text *text, const char *name)
{
	text_escaped(text, name, true);
}

void text_json_string(struct text *text, const char *string)
{
	text_char(text, '"');
	for (const uint8_t *at = (const uint8_t *)string; *at;) {
		struct letter letter = letter_at(at);
		uint32_t code = letter.code;
		if (code == '"' || code == '\\')
			text_format(text, "\\%c", *at);
		else if (is_printable_ascii(*at) || (letter.is_utf8 && !letter_is_control(code)))
			text_bytes(text, at, letter.length);
		else if (code <= 0xffff)
			text_format(text, "\\u%04x", letter.is_utf8 ? code : 0xfffd);
		else
			text_format(text, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
		at += letter.length;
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
