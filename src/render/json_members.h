// The members and elements of JSON that is written on one line, each with the comma that it needs.
#pragma once

#include "base/text.h"

#include <inttypes.h>

/// Before a member or an element.
static inline void json_comma(struct text *out)
{
	if (out->count && !strchr("{[", *VECTOR_LAST(out)))
		text_char(out, ',');
}

/// KEY is NULL in an array.
static inline void json_member(struct text *out, const char *key, const char *value)
{
	json_comma(out);
	if (key)
		text_format(out, "\"%s\":", key);
	text_put(out, value);
}

static inline void json_number(struct text *out, const char *key, uint64_t number)
{
	json_member(out, key, "");
	text_format(out, "%" PRIu64, number);
}

static inline void json_known_number(struct text *out, const char *key, uint64_t number, bool is_known)
{
	is_known ? json_number(out, key, number) : json_member(out, key, "null");
}

static inline void json_words(struct text *out, const char *key, const char *words)
{
	json_member(out, key, words ? "" : "null");
	if (words)
		text_json_string(out, words);
}
