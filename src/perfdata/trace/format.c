#include "perfdata/trace/format.h"

#include "base/words.h"
#include "perfdata/features.h"
#include "perfdata/trace/library.h"

#include <event-parse.h>

static bool is_word_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static enum trace_field_kind kind_of(const struct tep_format_field *field)
{
	// The library takes arrays of u8 for strings too.
	if (field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char") && !strstr(field->type, "unsigned"))
		return TRACE_STRING;
	if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || !is_word_size(field->size))
		return TRACE_ARRAY;
	return field->flags & TEP_FIELD_IS_POINTER ? TRACE_POINTER : TRACE_INTEGER;
}

static struct trace_field field_from(const struct tep_format_field *field, bool swapped)
{
	enum trace_field_storage dynamic = field->flags & TEP_FIELD_IS_RELATIVE ? TRACE_REL_LOC : TRACE_DATA_LOC;
	return (struct trace_field){
		.name = field->name,
		.kind = kind_of(field),
		.storage = field->flags & TEP_FIELD_IS_DYNAMIC ? dynamic : TRACE_IN_PLACE,
		.offset = field->offset,
		.size = field->size,
		.element_size = is_word_size(field->elementsize) ? field->elementsize : 1,
		.is_signed = field->flags & TEP_FIELD_IS_SIGNED,
		.swapped = swapped,
	};
}

/// NULL if there is no memory.
static const struct trace_field *copy_fields(struct arena *arena, const struct tep_format_field *first, bool swapped,
					     size_t *count)
{
	for (const struct tep_format_field *field = first; field; field = field->next)
		++*count;
	struct trace_field *fields = arena_zeroed(arena, *count + 1, sizeof(*fields));
	for (struct trace_field *copy = fields; copy && first; first = first->next)
		*copy++ = field_from(first, swapped);
	return fields;
}

/// Leaves OUT alone if the format is unusable.
static struct stint_error *make_format(struct recording *recording, const struct tracing_data *data,
				       const struct format_file *file, const struct trace_format **out)
{
	if (!recording->trace_library)
		TRY(trace_library_new(data, &recording->trace_library));
	struct tep_event *parsed = trace_library_parse(recording->trace_library, file);
	if (!parsed)
		return NULL;
	struct arena *arena = &recording->arena;
	struct trace_format *format = arena_zeroed(arena, 1, sizeof(*format));
	TRY_ALLOC(format);
	*format = (struct trace_format){ .system = parsed->system,
					 .name = parsed->name,
					 .id = parsed->id,
					 .parsed = parsed,
					 .library = recording->trace_library };
	bool swapped = data->rest.swapped;
	format->fields.items = copy_fields(arena, parsed->format.fields, swapped, &format->fields.count);
	format->common_fields.items =
		copy_fields(arena, parsed->format.common_fields, swapped, &format->common_fields.count);
	TRY_ALLOC(format->fields.items && format->common_fields.items);
	format->type = trace_field_named(format, "common_type");
	*out = format;
	return NULL;
}

struct wanted_format {
	uint64_t key;
	bool found;
	const struct trace_format *format;
};

struct wanted_formats {
	SET_OF(struct wanted_format);
};

static void wanted_formats_release(struct wanted_formats *wanted)
{
	SET_RELEASE(wanted);
}

struct stint_error *recording_bind_formats(struct recording *recording)
{
	if (recording->events_bound == recording->events.count || !has_feature(recording, FEATURE_TRACING_DATA))
		return NULL;
	recording->events_bound = recording->events.count;
	SCOPED(wanted_formats) wanted = { 0 };
	FOR_EACH(event, &recording->events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT || SET_FIND(&wanted, event->attr.config))
			continue;
		struct wanted_format *entry = SET_ADD(&wanted, event->attr.config);
		TRY_ALLOC(entry);
		entry->format = event->trace;
		entry->found = event->trace;
	}
	struct format_file file;
	for (struct tracing_data data = tracing_data_open(recording); tracing_data_next(&data, &file);) {
		uint64_t id;
		struct wanted_format *entry = format_file_id(&file, &id) ? SET_FIND(&wanted, id) : NULL;
		if (!entry || entry->found)
			continue;
		entry->found = true;
		TRY(make_format(recording, &data, &file, &entry->format));
	}
	FOR_EACH(event, &recording->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			event->trace = SET_FIND(&wanted, event->attr.config)->format;
	return NULL;
}

const struct trace_field *trace_field_named(const struct trace_format *format, const char *name)
{
	if (!format)
		return NULL;
	FOR_EACH(field, &format->fields)
		if (!strcmp(field->name, name))
			return field;
	FOR_EACH(field, &format->common_fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

bool trace_format_describes(const struct trace_format *format, struct cursor raw)
{
	// More than the common fields and padding, with a format that has no others, is data that it does not describe.
	enum {
		COMMON_SIZE = 12
	};
	size_t size = cursor_left(&raw);
	return format && format->type && size >= sizeof(uint64_t) && (format->fields.count || size <= COMMON_SIZE) &&
	       trace_bits(format->type, raw) == format->id;
}

/// Escapes what has been appended since START.
static void escape_from(struct text *out, size_t start)
{
	SCOPED(text) plain = { 0 };
	text_bytes(&plain, out->items + start, out->count - start);
	out->count = start;
	text_name(out, text_string(&plain), 0);
}

void trace_text(const struct trace_format *format, struct cursor raw, struct kernel_functions functions,
		struct text *out)
{
	if (!trace_format_describes(format, raw)) {
		text_put(out, "raw=");
		while (cursor_left(&raw))
			text_hex(out, cursor_u8(&raw), 2, '0');
		return;
	}
	size_t start = out->count;
	trace_library_print(format, raw, functions, out);
	escape_from(out, start);
}

void trace_field_raw_text(const struct trace_format *format, const struct trace_field *field, struct cursor raw,
			  struct text *out)
{
	trace_library_print_field(format, field->name, raw, out);
}

void trace_field_text(const struct trace_format *format, const struct trace_field *field, struct cursor raw,
		      struct kernel_functions functions, struct text *out)
{
	size_t start = out->count, length = strlen(field->name);
	trace_text(format, raw, functions, out);
	const char *word = text_string(out) + (out->failed ? 0 : start);
	while (word && (strncmp(word, field->name, length) || word[length] != '='))
		if ((word = strchr(word, ' ')))
			word++;
	out->count = start;
	if (word) {
		size_t size = strcspn(word += length + 1, " ");
		memmove(out->items + start, word, size);
		out->count += size;
	} else {
		trace_field_raw_text(format, field, raw, out);
		escape_from(out, start);
	}
}
