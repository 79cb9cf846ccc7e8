#include "perfdata/trace/format.h"

#include "base/words.h"
#include "perfdata/features.h"
#include "perfdata/trace/steps.h"
#include "perfdata/trace/vetting.h"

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
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED, is_long = field->flags & TEP_FIELD_IS_LONG;
	return (struct trace_field){
		.kind = kind_of(field),
		.storage = field->flags & TEP_FIELD_IS_DYNAMIC ? dynamic : TRACE_IN_PLACE,
		.offset = field->offset,
		.size = field->size,
		.element_size = is_word_size(field->elementsize) ? field->elementsize : 1,
		.is_signed = is_signed,
		.swapped = swapped,
		.may_be_text = field->flags & TEP_FIELD_IS_STRING,
		.shows_as_hex = field->flags & TEP_FIELD_IS_POINTER || (is_long && (!is_signed || field->size == 4)),
	};
}

static const char *copy_name(struct arena *arena, const char *name)
{
	return arena_string(arena, name, strlen(name));
}

/// NULL if there is no memory.
static const struct trace_field *copy_fields(struct arena *arena, const struct tep_format_field *first, bool swapped,
					     size_t *count)
{
	for (const struct tep_format_field *field = first; field; field = field->next)
		++*count;
	struct trace_field *fields = arena_zeroed(arena, *count + 1, sizeof(*fields));
	for (struct trace_field *copy = fields; copy && first; first = first->next, copy++) {
		*copy = field_from(first, swapped);
		if (!(copy->name = copy_name(arena, first->name)))
			return NULL;
	}
	return fields;
}

static bool fields_are_usable(const struct tep_format_field *field)
{
	for (; field; field = field->next)
		if (!field->name || !field->type || (unsigned)field->offset > UINT16_MAX ||
		    (unsigned)field->size > UINT16_MAX)
			return false;
	return true;
}

struct parsing {
	struct text text;
	struct tep_handle *library;
	/// NULL if the text made no sense to it.
	struct tep_event *event;
};

static void parsing_release(struct parsing *parsing)
{
	text_release(&parsing->text);
	tep_free(parsing->library);
}

static struct stint_error *parse(struct parsing *parsing, bool is_sound, const struct traced_kernel *kernel,
				 const char *system)
{
	TRY_ALLOC(!parsing->text.failed && (parsing->library = tep_alloc()));
	tep_set_long_size(parsing->library, kernel->long_size);
	if (is_sound)
		tep_parse_format(parsing->library, &parsing->event, parsing->text.items, parsing->text.count, system);
	return NULL;
}

static struct stint_error *compile(struct arena *arena, struct cursor file, struct trace_format *format)
{
	SCOPED(parsing) whole = { 0 };
	TRY(parse(&whole, vet_whole_format(file, format, &whole.text), format->kernel, format->system));
	bool is_parsed = whole.event && !(whole.event->flags & TEP_EVENT_FL_FAILED);
	return steps_compile(arena, is_parsed ? &whole.event->print_fmt : NULL, format);
}

struct stint_error *trace_format_new(struct arena *arena, const struct traced_kernel *kernel,
				     const struct format_file *file, const struct trace_format **out)
{
	*out = NULL;
	SCOPED(parsing) fields = { 0 };
	TRY(parse(&fields, vet_fields(file->text, &fields.text), kernel, file->system));
	const struct tep_event *parsed = fields.event;
	if (!parsed || !fields_are_usable(parsed->format.common_fields) || !fields_are_usable(parsed->format.fields))
		return NULL;
	struct trace_format *format = arena_zeroed(arena, 1, sizeof(*format));
	TRY_ALLOC(format);
	*format = (struct trace_format){ .system = copy_name(arena, parsed->system),
					 .name = copy_name(arena, parsed->name),
					 .id = parsed->id,
					 .kernel = kernel };
	bool swapped = traced_kernel_is_swapped(kernel);
	format->fields.items = copy_fields(arena, parsed->format.fields, swapped, &format->fields.count);
	format->common_fields.items =
		copy_fields(arena, parsed->format.common_fields, swapped, &format->common_fields.count);
	TRY_ALLOC(format->system && format->name && format->fields.items && format->common_fields.items);
	format->type = trace_field_named(format, "common_type");
	TRY(compile(arena, file->text, format));
	*out = format;
	return NULL;
}

static struct stint_error *read_kernel(struct recording *recording)
{
	struct tracing_data data = tracing_data_open(recording);
	struct traced_kernel kernel = { data.big_endian, data.long_size };
	TRY(traced_kernel_read_strings(&kernel, &recording->arena, tracing_data_strings(data)));
	TRY_ALLOC(recording->traced_kernel = arena_copy(&recording->arena, &kernel, sizeof(kernel)));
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
		if (!recording->traced_kernel)
			TRY(read_kernel(recording));
		TRY(trace_format_new(&recording->arena, recording->traced_kernel, &file, &entry->format));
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
