#include "probe/name_filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
	DEEPEST_NESTING = 64,
	LONGEST_GLOB = 1023,
};

struct filter_reading {
	const char *at, *name, *other_name;
	unsigned depth;
	/// What should have stood at `at`, which then stays there.
	const char *missing;
};

static bool takes(struct filter_reading *reading, char sign)
{
	while (!reading->missing && isspace((uint8_t)*reading->at))
		reading->at++;
	bool found = !reading->missing && *reading->at == sign;
	reading->at += found;
	return found;
}

static bool read_glob(struct filter_reading *reading)
{
	char glob[LONGEST_GLOB + 1];
	size_t length = 0;
	for (bool in_class = false; reading->at[length] && length < LONGEST_GLOB; length++) {
		char letter = reading->at[length];
		if (!in_class && (isspace((uint8_t)letter) || strchr("!&|()", letter)))
			break;
		in_class = letter == '[' || (in_class && letter != ']');
		glob[length] = letter;
	}
	glob[length] = '\0';
	reading->at += length;
	if (!length)
		reading->missing = "a name or a glob";
	return !fnmatch(glob, reading->name, 0) || (reading->other_name && !fnmatch(glob, reading->other_name, 0));
}

static bool read_any(struct filter_reading *reading);

static bool read_one(struct filter_reading *reading)
{
	bool is_negated = false;
	while (takes(reading, '!'))
		is_negated = !is_negated;
	if (reading->depth == DEEPEST_NESTING || !takes(reading, '('))
		return !reading->missing && read_glob(reading) != is_negated;
	reading->depth++;
	bool passes = read_any(reading);
	reading->depth--;
	if (!takes(reading, ')') && !reading->missing)
		reading->missing = "a )";
	return passes != is_negated;
}

static bool read_any(struct filter_reading *reading)
{
	bool any = false;
	do {
		bool all = read_one(reading);
		while (takes(reading, '&'))
			all &= read_one(reading);
		any |= all;
	} while (takes(reading, '|'));
	return any;
}

struct stint_error *name_filter_check(const char *filter)
{
	struct filter_reading reading = { filter, "" };
	read_any(&reading);
	if (!reading.missing && !*reading.at)
		return NULL;
	return error_point_at(error_new(STINT_ERROR_USAGE, "the filter lacks %s here", reading.missing ?: "& or |"),
			      filter, (size_t)(reading.at - filter));
}

bool name_filter_passes(const char *filter, const char *name, const char *other_name)
{
	return read_any(&(struct filter_reading){ filter, name, other_name });
}
