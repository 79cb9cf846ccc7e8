#include "binary/lines.h"

#include "base/digits.h"
#include "base/words.h"

enum {
	BUFFER_BYTES = 2 * MOST_LINE_BYTES
};

static struct stint_error *give_line(const char *start, const char *end, line_reader *read_line, void *context)
{
	struct line line = { start, MIN(end - start, MOST_LINE_BYTES) + start };
	line.at += byte_order_mark_length(line.at, line.end - line.at);
	line_skip_blanks(&line);
	while (line.end > line.at && is_blank(line.end[-1]))
		line.end--;
	return line.at < line.end ? read_line(context, line) : NULL;
}

static struct stint_error *too_large(const char *path)
{
	return error_new(STINT_ERROR_LIMIT, "%s is larger than the limit of %llu GiB", path,
			 MOST_SYMBOL_FILE_BYTES >> 30);
}

struct stint_error *lines_read(const char *path, const atomic_bool *cancelled, line_reader *read_line, void *context)
{
	SCOPED(file_part) part = NO_PART;
	TRY(file_part_open(path, &part));
	return lines_read_part(&part, path, cancelled, read_line, context);
}

struct stint_error *lines_read_part(const struct file_part *part, const char *path, const atomic_bool *cancelled,
				    line_reader *read_line, void *context)
{
	const struct file_part readable = { part->fd, part->offset,
					    part->size || part->offset ? part->size : UINT64_MAX };
	AUTO_FREE char *buffer = malloc(BUFFER_BYTES);
	TRY_ALLOC(buffer);
	size_t held = 0;
	for (uint64_t total = 0; MAX(total, part->size) <= MOST_SYMBOL_FILE_BYTES;) {
		if (cancelled && atomic_load_explicit(cancelled, memory_order_relaxed))
			return error_new(STINT_ERROR_CLOSED, "%s is no longer wanted", path);
		size_t got;
		TRY(file_part_read(&readable, total, buffer + held, BUFFER_BYTES - held, path, &got));
		if (!got)
			return give_line(buffer, buffer + held, read_line, context);
		total += got;
		char *start = buffer, *end = buffer + held + got;
		for (char *at = buffer + held; (at = memchr(at, '\r', end - at));)
			*at = '\n';
		for (char *newline; (newline = memchr(start, '\n', end - start)); start = newline + 1)
			TRY(give_line(start, newline, read_line, context));
		held = MIN(end - start, MOST_LINE_BYTES);
		memmove(buffer, start, held);
	}
	return too_large(path);
}

/// The value of eight digits without capitals, or more than UINT32_MAX if they are anything else.
static inline uint64_t eight_digits_at(const char *at)
{
	uint64_t letters = be64toh(load_u64((const uint8_t *)at));
	uint64_t digits = (letters & EACH_BYTE(15)) + (letters >> 6 & EACH_BYTE(1)) * 9;
	uint64_t above_nine = (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
	if ((digits & EACH_BYTE(15)) + EACH_BYTE('0') + above_nine * ('a' - '0' - 10) != letters ||
	    digits & EACH_BYTE(16))
		return UINT64_MAX;
	digits = (digits >> 4 | digits) & 0x00ff00ff00ff00ff;
	digits = (digits >> 8 | digits) & 0x0000ffff0000ffff;
	return (uint32_t)(digits >> 16 | digits);
}

bool line_take_hex(struct line *line, uint64_t *value)
{
	// One more than each digit's value.
	static const uint8_t digits[256] = {
		['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16, ['A'] = 11, 12, 13, 14, 15, 16,
	};
	const char *at = line->at;
	if (line->end - at > 2 && at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;
	const char *first = at;
	uint64_t number = 0, half;
	// Kernel addresses start with eight letters f.
	if (line->end - at > 8 && !memcmp(at, "ffffffff", 8)) {
		number = UINT32_MAX;
		at += 8;
	}
	if (line->end - at > 8 && (half = eight_digits_at(at)) <= UINT32_MAX) {
		number = number << 32 | half;
		at += 8;
	}
	for (unsigned digit; at < line->end && (digit = digits[(uint8_t)*at]); at++)
		number = number << 4 | (digit - 1);
	if (at == first || at - first > 16 || at == line->end || !is_blank(*at))
		return false;
	*value = number;
	line->at = at + 1;
	line_skip_blanks(line);
	return true;
}
