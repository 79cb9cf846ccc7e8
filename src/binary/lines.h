// Reads text files of symbols, a line at a time, through one small buffer.
#pragma once

#include "base/part.h"

#include <stdatomic.h>

enum {
	/// The rest of a longer line is left out.
	MOST_LINE_BYTES = 64 << 10,
};

#define MOST_SYMBOL_FILE_BYTES (2ULL << 30)

/// What is left of a line. It has no blanks at either end.
struct line {
	const char *at, *end;
};

typedef struct stint_error *line_reader(void *context, struct line line);

/// Calls READ for each line that is not empty, whatever ends it. Fails soon after CANCELLED, which may be NULL, is set.
MUST_USE struct stint_error *lines_read(const char *path, const atomic_bool *cancelled, line_reader *read,
					void *context);

/// Likewise. A whole file that claims to be empty, as those in /proc do, is read to its end.
MUST_USE struct stint_error *lines_read_part(const struct file_part *part, const char *path,
					     const atomic_bool *cancelled, line_reader *read, void *context);

static inline bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t';
}

static inline void line_skip_blanks(struct line *line)
{
	const char *at = line->at;
	while (at < line->end && is_blank(*at))
		at++;
	line->at = at;
}

/// Takes a hexadecimal number, with or without 0x, and the blanks that must follow it.
MUST_USE bool line_take_hex(struct line *line, uint64_t *value);
