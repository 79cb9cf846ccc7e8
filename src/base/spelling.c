#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

enum {
	LONGEST_WORD = 127
};

static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/// The fewest letters to add, drop, change or exchange.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t rows[3][LONGEST_WORD + 1];
	for (size_t i = 0; i <= a_length; i++) {
		uint8_t *row = rows[i % 3];
		const uint8_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void spelling_offer(struct spelling *spelling, const char *valid)
{
	size_t typed_length = strlen(spelling->typed), valid_length = strlen(valid);
	size_t most = (typed_length + 2) / 3, least = MAX(typed_length, valid_length) - MIN(typed_length, valid_length);
	if (typed_length > LONGEST_WORD || valid_length > LONGEST_WORD || least > most)
		return;
	size_t distance = edit_distance(spelling->typed, typed_length, valid, valid_length);
	if (distance <= most && (!spelling->nearest || distance < spelling->distance)) {
		spelling->nearest = valid;
		spelling->distance = distance;
	}
}

void near_names_offer(struct near_names *near, const char *valid)
{
	size_t typed_length = strlen(near->typed), length = strlen(valid);
	struct spelling spelling = { .typed = near->typed };
	if (MAX(length, typed_length) - MIN(length, typed_length) <= (typed_length + 2) / 3)
		spelling_offer(&spelling, valid);
	if (!spelling.nearest && !strcasestr(valid, near->typed))
		return;
	size_t distance = spelling.nearest ? spelling.distance : length - typed_length, at = 0;
	for (; at < MOST_NEAR_NAMES && near->names[at] && near->distances[at] <= distance; at++)
		if (!strcmp(near->names[at], valid))
			return;
	char *copy = at < MOST_NEAR_NAMES ? strdup(valid) : NULL;
	if (!copy)
		return;
	free(near->names[MOST_NEAR_NAMES - 1]);
	for (size_t i = MOST_NEAR_NAMES - 1; i > at; i--) {
		near->names[i] = near->names[i - 1];
		near->distances[i] = near->distances[i - 1];
	}
	near->names[at] = copy;
	near->distances[at] = distance;
}

struct stint_error *near_names_cure(const struct near_names *near, struct stint_error *error, const char *otherwise)
{
	char *const *names = near->names;
	if (names[2])
		return error_cure(error, "Did you mean %s, %s or %s?", names[0], names[1], names[2]);
	if (names[1])
		return error_cure(error, "Did you mean %s or %s?", names[0], names[1]);
	return names[0] ? error_cure(error, "Did you mean %s?", names[0]) : error_cure(error, "%s", otherwise);
}

void near_names_release(struct near_names *near)
{
	for (size_t i = 0; i < MOST_NEAR_NAMES; i++)
		free(near->names[i]);
}
