#include "profile/keys/columns.h"

#include "base/spelling.h"
#include "profile/keys/fields.h"
#include "stream/causes.h"
#include "stream/passes/parallelism.h"

#define ADDRESS(name) &(name),
static const struct column *const listed[] = { FOR_EACH_COLUMN(ADDRESS) };
_Static_assert(COUNT_OF(listed) + MOST_FIELD_KEYS <= MOST_COLUMNS, "a list has room for every column");

bool columns_have(const struct columns *columns, const struct column *column)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i] == column)
			return true;
	return false;
}

void columns_add(struct columns *columns, const struct column *column)
{
	if (!columns_have(columns, column))
		columns->items[columns->count++] = column;
}

/// The first whose name starts with so many bytes of NAME, or NULL.
static const struct column *find_listed(const char *name, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(listed); i++)
		if (!strncasecmp(name, listed[i]->name, length))
			return listed[i];
	return NULL;
}

static struct stint_error *unknown_key(const char *name, const struct field_keys *fields)
{
	struct spelling near = { .typed = name };
	for (size_t i = 0; i < COUNT_OF(listed); i++)
		spelling_offer(&near, listed[i]->name);
	SCOPED(text) names = { 0 };
	if (fields)
		offer_fields(fields->recording, NULL, false, &near, &names);
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "there is no key '%s'", name);
	if (near.nearest)
		return error_cure(error, "Did you mean %s?", near.nearest);
	return names.count ? error_cure(error, "`stint report --help-all` lists them, and the tracepoints have %s.",
					text_string(&names))
			   : error_cure(error, "`stint report --help-all` lists them.");
}

/// A whole name wins, and then a field's; of the names that it only begins, the first.
static struct stint_error *add_named(struct columns *columns, const char *name, struct field_keys *fields)
{
	const struct column *column = find_listed(name, strlen(name) + 1);
	bool found = false;
	// As in perf, raw values have no text of their own to stand in.
	if (fields && column == &trace_key && fields->raw)
		TRY(field_keys_add(fields, ALL_FIELDS_KEY, columns, &found));
	else if (fields && !column)
		TRY(field_keys_add(fields, name, columns, &found));
	if (found)
		return NULL;
	if (!column && !(column = find_listed(name, strlen(name))))
		return unknown_key(name, fields);
	columns_add(columns, column);
	return NULL;
}

struct stint_error *columns_parse(struct columns *columns, const char *names, struct field_keys *fields)
{
	AUTO_FREE char *copy = strdup(names);
	TRY_ALLOC(copy);
	for (char *rest = copy, *name; (name = strsep(&rest, ", "));)
		if (*name)
			TRY(add_named(columns, name, fields));
	return NULL;
}

struct columns columns_keys(const struct columns *columns)
{
	struct columns keys = { 0 };
	for (size_t i = 0; i < columns->count; i++)
		if (!is_measure(columns->items[i]))
			keys.items[keys.count++] = columns->items[i];
	return keys;
}

unsigned columns_details(const struct columns *columns)
{
	unsigned details = 0;
	for (size_t i = 0; i < columns->count; i++)
		details |= columns->items[i]->needs.details |
			   (columns->items[i]->topic == TOPIC_BRANCHES ? DETAIL_BRANCH : 0);
	return details;
}

bool columns_need_lines(const struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i]->needs.source_lines)
			return true;
	return false;
}

bool columns_show_places(const struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i]->of_frame || columns->items[i]->topic == TOPIC_BRANCHES)
			return true;
	return false;
}

unsigned columns_need_of_waits(const struct columns *columns)
{
	unsigned needs = 0;
	for (size_t i = 0; columns && i < columns->count; i++)
		needs |= columns->items[i]->needs.of_waits;
	return needs;
}

bool columns_need_parallelism(const struct columns *columns)
{
	for (size_t i = 0; columns && i < columns->count; i++)
		if (needs_parallelism(columns->items[i]))
			return true;
	return false;
}

struct stint_error *require_sample_fields(const struct recording *recording, uint64_t fields, const char *what,
					  const char *flag)
{
	if (recording_samples_have(recording, fields))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "the samples in %s have no %s", recording->path, what),
			  "Record with %s.", flag);
}

struct stint_error *columns_check(const struct columns *columns, const struct recording *recording)
{
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];
		if (column->needs.sample_fields)
			TRY(require_sample_fields(recording, column->needs.sample_fields, column->needs.what,
						  column->needs.flag));
		if (column->field)
			TRY(trace_choice_check(column->field, recording, false));
	}
	if (columns_need_parallelism(columns))
		TRY(require_parallelism(recording));
	return columns_need_of_waits(columns) ? require_waits(recording) : NULL;
}

void text_column_topics(struct text *out)
{
	static const char *const topics[] = {
		[TOPIC_GENERAL] = "Keys:",
		[TOPIC_BRANCHES] = "With -b:",
		[TOPIC_MEMORY] = "With --mem-mode:",
		[TOPIC_MEASURES] = "Measures:",
	};
	for (size_t topic = 0; topic < COUNT_OF(topics); topic++) {
		text_put(out, topics[topic]);
		for (size_t i = 0; i < COUNT_OF(listed); i++)
			if (listed[i]->topic == topic)
				text_format(out, " %s", listed[i]->name);
		text_put(out, topic == TOPIC_GENERAL ? "\nOf tracepoints: " ALL_FIELDS_KEY
						       " [EVENT.]FIELD[/raw] EVENT.*\n"
						     : "\n");
	}
}

void text_column_names(struct text *out)
{
	for (size_t i = 0; i < COUNT_OF(listed); i++)
		text_format(out, "%s ", listed[i]->name);
	text_put(out, ALL_FIELDS_KEY);
}
