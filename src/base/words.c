#include "base/words.h"

#include <ctype.h>
#include <errno.h>

const char *strings_intern(struct strings *strings, const char *text, size_t length)
{
	uint64_t hash = hash_bytes(text, length);
	uint32_t found = TABLE_FIND(&strings->table, hash, at,
				    !strncmp(strings->items[at], text, length) && !strings->items[at][length]);
	if (found != TABLE_NONE)
		return strings->items[found];
	const char *copy = arena_string(&strings->arena, text, length);
	if (!copy || !VECTOR_RESERVE(strings, 1) || !table_insert(&strings->table, hash, strings->count))
		return NULL;
	strings->items[strings->count++] = copy;
	return copy;
}

void strings_release(struct strings *strings)
{
	SET_RELEASE(strings);
	arena_release(&strings->arena);
}

char *trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

bool string_to_u64(const char *text, uint64_t *value)
{
	if (!isdigit((unsigned char)text[0]))
		return false;
	char *end;
	errno = 0;
	*value = strtoull(text, &end, tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
	return !errno && !*end;
}
