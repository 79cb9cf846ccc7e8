#include "base/cell.h"

#include "base/words.h"

/// A dash alone, a negative number, the task -1 and the lines of a tree are ours, and no spreadsheet runs them.
static bool is_harmless_dash(const char *dash, bool padded)
{
	const char *end = dash + 1 + strspn(dash + 1, "0123456789");
	return strchr("\n", end[strspn(end, " ")]) || (padded && (dash[1] == '-' || starts_with(dash, "-1:")));
}

static bool is_live(const char *at, bool padded)
{
	return *at == '=' || *at == '+' || *at == '@' || *at == '"' || (*at == '-' && !is_harmless_dash(at, padded));
}

void cells_defuse(struct text *text, size_t start, const char *separator)
{
	if (!separator || !*text_string(text))
		return;
	bool begins = true, intended = true, padded = false;
	for (size_t at = start; at < text->count; at++) {
		char letter = text->items[at];
		// Some spreadsheets trim a cell.
		if (begins && letter == ' ') {
			padded = true;
			continue;
		}
		// C++'s names are full of the likes of <int, -1>.
		if (begins && is_live(text->items + at, padded) && (intended || !padded || letter != '-')) {
			if (!text_room(text, 1))
				return;
			memmove(text->items + at + 1, text->items + at, ++text->count - at);
			text->items[at++] = '\'';
		}
		intended = letter == '\n' || letter == separator[strlen(separator) - 1];
		begins = intended || letter == ',' || letter == ';';
		padded = false;
	}
}

void cell_seal(struct text *text, size_t start, const char *separator)
{
	for (size_t at = start; separator && at < text->count; at++)
		if (text->items[at] == *separator)
			text->items[at] = '.';
	cells_defuse(text, start, separator);
}
