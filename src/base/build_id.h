// The bytes that name one build of a program.
#pragma once

#include "base/macros.h"

#include <string.h>

enum {
	BUILD_ID_MOST_BYTES = 20,
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MOST_BYTES + 1
};

/// Bytes past `size` are zero. A size of 0 means that it is unknown.
struct build_id {
	uint8_t bytes[BUILD_ID_MOST_BYTES];
	uint32_t size;
};

static inline struct build_id build_id_of(const void *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, BUILD_ID_MOST_BYTES) };
	memcpy(id.bytes, bytes, id.size);
	return id;
}

/// Sizes are not compared, because old recordings fill every id to 20 bytes with zeros.
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

static inline const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	char *at = text;
	for (size_t i = 0; i < id->size; i++) {
		*at++ = "0123456789abcdef"[id->bytes[i] >> 4];
		*at++ = "0123456789abcdef"[id->bytes[i] & 15];
	}
	*at = '\0';
	return text;
}
