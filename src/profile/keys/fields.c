#include "profile/keys/fields.h"

#include "stream/trace.h"

#include <stdio.h>

enum {
	MOST_LISTED_BYTES = 400
};

static bool allows(const struct trace_choice *choice, const struct trace_format *format)
{
	return format && (!choice || !choice->event ||
			  (!strcmp(choice->event, format->name) && !strcmp(choice->system, format->system)));
}

const struct trace_field *chosen_field(const struct trace_choice *choice, const struct trace_format *format)
{
	return allows(choice, format) ? trace_field_named(format, choice->name) : NULL;
}

static struct stint_error *no_tracepoints(const struct recording *recording)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no tracepoints, and so no fields", recording->path),
			  "Record one, as with -e sched:sched_switch.");
}

/// A whole name wins, with or without its system. Otherwise only one may have NAME in it.
static struct stint_error *find_tracepoint(const struct recording *recording, const char *name,
					   const struct trace_format **out)
{
	SCOPED(text) all = { 0 };
	size_t partial = 0;
	FOR_EACH(event, &recording->events) {
		if (!event->trace)
			continue;
		char number[24];
		snprintf(number, sizeof(number), "%%%td", event - recording->events.items + 1);
		if (!strcmp(name, event->name) || !strcmp(name, event->trace->name) || !strcmp(name, number)) {
			*out = event->trace;
			return NULL;
		}
		if (strstr(event->name, name) && (!partial || *out != event->trace)) {
			*out = event->trace;
			partial++;
		}
		if (all.count < MOST_LISTED_BYTES)
			text_format(&all, "%s%s", all.count ? ", " : "", event->name);
	}
	if (!all.count)
		return no_tracepoints(recording);
	if (partial == 1)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE,
				    partial ? "several tracepoints in %s are called '%s'" : "%s has no tracepoint '%s'",
				    recording->path, name),
			  "It has %s%s.", text_string(&all), all.count < MOST_LISTED_BYTES ? "" : " and more");
}

struct stint_error *trace_choice_parse(const char *text, const struct recording *recording, struct trace_choice *out)
{
	const char *dot = strrchr(text, '.');
	*out = (struct trace_choice){ .name = dot ? dot + 1 : text };
	if (!dot)
		return NULL;
	AUTO_FREE char *event = strndup(text, dot - text);
	TRY_ALLOC(event);
	const struct trace_format *format = NULL;
	TRY(find_tracepoint(recording, event, &format));
	out->system = format->system;
	out->event = format->name;
	return NULL;
}

void offer_fields(const struct recording *recording, const struct trace_choice *choice, bool only_numbers,
		  struct spelling *near, struct text *names)
{
	FOR_EACH(event, &recording->events) {
		if (!allows(choice, event->trace))
			continue;
		FOR_EACH(field, &event->trace->fields) {
			if (only_numbers && field->kind != TRACE_INTEGER)
				continue;
			spelling_offer(near, field->name);
			const struct recorded_event *first = recording->events.items;
			while (!allows(choice, first->trace) || !trace_field_named(first->trace, field->name))
				first++;
			if (first != event || names->count > MOST_LISTED_BYTES)
				continue;
			text_format(names, "%s%s", names->count ? ", " : "", field->name);
			text_put(names, names->count > MOST_LISTED_BYTES ? " and more" : "");
		}
	}
}

struct stint_error *trace_choice_check(const struct trace_choice *choice, const struct recording *recording,
				       bool needs_number)
{
	bool any_tracepoint = false, exists = false;
	FOR_EACH(event, &recording->events) {
		const struct trace_field *field = chosen_field(choice, event->trace);
		if (field && (!needs_number || field->kind == TRACE_INTEGER))
			return NULL;
		any_tracepoint |= event->trace != NULL;
		exists |= field != NULL;
	}
	if (!any_tracepoint)
		return no_tracepoints(recording);
	struct spelling near = { .typed = choice->name };
	SCOPED(text) names = { 0 };
	offer_fields(recording, choice, needs_number, &near, &names);
	struct stint_error *error =
		exists ? error_new(STINT_ERROR_USAGE, "the field '%s' is not a number", choice->name)
		       : error_new(STINT_ERROR_USAGE, "no %s in %s has a field '%s'",
				   choice->event ? choice->event : "tracepoint", recording->path, choice->name);
	if (near.nearest && !exists)
		return error_cure(error, "Did you mean %s? There are %s.", near.nearest, text_string(&names));
	return names.count ? error_cure(error, "There are %s.", text_string(&names)) : error;
}

/// The number keeps values apart that are printed alike.
static uint64_t extract_field(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const struct trace_format *format = sample->seen->format->trace;
	const struct trace_field *field = chosen_field(key->field, format);
	struct cursor raw = sample_raw(sample->seen->format, &sample->seen->sample);
	if (!field || !trace_format_describes(format, raw))
		return 0;
	struct kernel_at kernel = { sample->window->timeline->kernel, sample->seen->moment };
	// A string is whole as it is stored. In the tracepoint's text, a space would end it.
	if (key->field->raw || field->kind == TRACE_STRING)
		trace_field_raw_text(format, field, raw, bytes);
	else
		trace_field_text(format, field, raw, kernel_functions_at(&kernel), bytes);
	text_char(bytes, 0);
	return trace_field_is_number(field) ? trace_number(field, raw) : 0;
}

/// 9 comes before 10.
static int compare_fields(const struct column *key, const struct subject *a, const struct subject *b)
{
	const char *first = key_trait(key, a->context).bytes, *second = key_trait(key, b->context).bytes;
	return first && second ? strverscmp(first, second) : compare_texts(first, second);
}

static bool same_choice(const struct trace_choice *a, const struct trace_choice *b)
{
	return a->raw == b->raw && !strcmp(a->name, b->name) && !compare_texts(a->event, b->event) &&
	       !compare_texts(a->system, b->system);
}

static bool own_text(struct arena *arena, const char **text)
{
	return !*text || (*text = arena_string(arena, *text, strlen(*text)));
}

/// As wide as perf makes it: room for any value in hexadecimal.
static uint8_t least_width(const struct trace_field *field)
{
	return trace_field_is_number(field)					 ? 2 + 2 * field->size
	       : field->kind == TRACE_STRING && field->storage == TRACE_IN_PLACE ? MIN(field->size, 64)
										 : 0;
}

static struct stint_error *add_key(struct field_keys *keys, struct trace_choice choice, const struct trace_field *field,
				   struct columns *columns)
{
	for (size_t i = 0; i < keys->made.count; i++) {
		if (same_choice(keys->made.items[i]->field, &choice)) {
			columns_add(columns, keys->made.items[i]);
			return NULL;
		}
	}
	if (keys->made.count == MOST_FIELD_KEYS)
		return error_cure(error_new(STINT_ERROR_USAGE, "that is more than %d fields", MOST_FIELD_KEYS),
				  "Name the events that you want, as in sched_switch.*, or use trace.");
	TRY_ALLOC(own_text(&keys->arena, &choice.system) && own_text(&keys->arena, &choice.event) &&
		  own_text(&keys->arena, &choice.name));
	struct column key = {
		choice.name,
		choice.name,
		.extract = extract_field,
		.of_payload = true,
		.compare = compare_fields,
		.format = format_text,
		.is_right_aligned = true,
		.least_width = least_width(field),
		.field = arena_copy(&keys->arena, &choice, sizeof(choice)),
	};
	const struct column *made = arena_copy(&keys->arena, &key, sizeof(key));
	TRY_ALLOC(made && key.field);
	columns_add(&keys->made, made);
	columns_add(columns, made);
	return NULL;
}

/// Each event has keys of its own, since they are in its own order.
static struct stint_error *add_all_fields(struct field_keys *keys, const struct trace_choice *choice,
					  struct columns *columns, bool *found)
{
	FOR_EACH(event, &keys->recording->events) {
		const struct trace_format *format = event->trace;
		if (!allows(choice, format))
			continue;
		*found = true;
		FOR_EACH(field, &format->fields)
			TRY(add_key(keys,
				    (struct trace_choice){ format->system, format->name, field->name, choice->raw },
				    field, columns));
	}
	return *found ? NULL : no_tracepoints(keys->recording);
}

struct stint_error *field_keys_add(struct field_keys *keys, const char *name, struct columns *columns, bool *found)
{
	bool raw = ends_with(name, "/raw");
	AUTO_FREE char *text = strndup(name, strlen(name) - (raw ? strlen("/raw") : 0));
	TRY_ALLOC(text);
	struct trace_choice choice;
	TRY(trace_choice_parse(text, keys->recording, &choice));
	choice.raw = raw || keys->raw;
	if (!strcmp(choice.name, "*") || !strcasecmp(choice.name, ALL_FIELDS_KEY))
		return add_all_fields(keys, &choice, columns, found);
	FOR_EACH(event, &keys->recording->events) {
		const struct trace_field *field = chosen_field(&choice, event->trace);
		if ((*found = field))
			return add_key(keys, choice, field, columns);
	}
	return choice.event || raw ? trace_choice_check(&choice, keys->recording, false) : NULL;
}

void field_keys_release(struct field_keys *keys)
{
	arena_release(&keys->arena);
}
