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
	if (typed_length > LONGEST_WORD || valid_length > LONGEST_WORD)
		return;
	size_t distance = edit_distance(spelling->typed, typed_length, valid, valid_length);
	if (distance <= (typed_length + 2) / 3 && (!spelling->nearest || distance < spelling->distance)) {
		spelling->nearest = valid;
		spelling->distance = distance;
	}
}
