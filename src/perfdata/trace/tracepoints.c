#include "perfdata/trace/tracepoints.h"

#include "base/words.h"
#include "perfdata/features.h"

#include <event-parse.h>
#include <pthread.h>

/// A field's offset and a dynamic field's offset and length are 16 bits each, so nothing lies further out than this.
enum {
	PADDED_RAW_SIZE = 3 << 16
};

struct tracing_data {
	bool big_endian;
	uint8_t long_size;
	/// At the first format.
	struct cursor formats;
	const char *system;
	uint32_t formats_left, systems_left;
	bool past_ftrace;
};

struct format {
	const char *system;
	struct cursor text;
};

static struct tracing_data open_tracing_data(const struct recording *recording)
{
	struct tracing_data data = { .formats = feature_body(recording, FEATURE_TRACING_DATA), .system = "ftrace" };
	struct cursor *cursor = &data.formats;
	cursor_take(cursor, strlen(TRACING_DATA_MAGIC), 1);
	cursor_string(cursor);
	data.big_endian = cursor_u8(cursor);
	data.long_size = cursor_u8(cursor);
	cursor->swapped = data.big_endian != (BYTE_ORDER == BIG_ENDIAN);
	cursor_u32(cursor);
	for (int header = 0; header < 2; header++) {
		cursor_string(cursor);
		cursor_part(cursor, cursor_u64(cursor));
	}
	data.formats_left = cursor_u32(cursor);
	return data;
}

static bool next_format(struct tracing_data *data, struct format *format)
{
	struct cursor *cursor = &data->formats;
	while (!data->formats_left && !cursor->overrun) {
		if (!data->past_ftrace)
			data->systems_left = cursor_u32(cursor);
		data->past_ftrace = true;
		if (!data->systems_left)
			return false;
		data->systems_left--;
		data->system = cursor_string(cursor);
		data->formats_left = cursor_u32(cursor);
	}
	data->formats_left--;
	*format = (struct format){ data->system, cursor_part(cursor, cursor_u64(cursor)) };
	return !cursor->overrun;
}

/// Moves TEXT past the next LABEL, and appends what follows that up to the letter END. False if there is no more.
static bool take_value(struct cursor *text, const char *label, uint8_t end, struct text *out)
{
	const uint8_t *found = memmem(text->at, cursor_left(text), label, strlen(label));
	if (!found)
		return false;
	for (text->at = found + strlen(label); text->at < text->end && *text->at && *text->at != end;)
		text_char(out, (char)*text->at++);
	return true;
}

static bool find_format(const struct recording *recording, uint64_t id, struct format *format)
{
	SCOPED(text) number = { 0 };
	for (struct tracing_data data = open_tracing_data(recording); next_format(&data, format); number.count = 0) {
		struct cursor text = format->text;
		uint64_t its_id;
		if (take_value(&text, "\nID: ", '\n', &number) && string_to_u64(text_string(&number), &its_id) &&
		    its_id == id)
			return true;
	}
	return false;
}

bool tracepoint_name(const struct recording *recording, uint64_t id, struct text *out)
{
	struct format format;
	if (!find_format(recording, id, &format))
		return false;
	text_format(out, "%s:", format.system);
	take_value(&format.text, "name: ", '\n', out);
	return true;
}

void tracepoint_fields(const struct recording *recording, uint64_t id, struct text *out)
{
	struct format format;
	if (!find_format(recording, id, &format))
		return;
	SCOPED(text) declaration = { 0 };
	for (size_t start = out->count; take_value(&format.text, "field:", ';', &declaration); declaration.count = 0) {
		const char *name = strrchr(text_string(&declaration), ' ');
		if (name && !starts_with(++name, "common_"))
			text_format(out, "%s%.*s", out->count > start ? "," : "", (int)strcspn(name, "["), name);
	}
}

struct parsed_format {
	uint64_t key;
	/// NULL if the format is missing or unusable.
	struct tep_event *event;
};

struct trace_printer {
	const struct recording *recording;
	/// Guards all below: libtraceevent keeps state as it parses and prints.
	pthread_mutex_t lock;
	struct tep_handle *handle;
	SET(struct parsed_format) parsed;
	struct trace_seq line;
	kernel_function_finder *finder;
	void *finder_context;
	/// libtraceevent trusts the offsets in the data, so it gets a copy with zeros wherever they could lead.
	uint8_t padded[PADDED_RAW_SIZE];
};

static char *resolve_function(void *context, unsigned long long *address, char **module)
{
	struct trace_printer *printer = context;
	uint64_t start = *address;
	const char *name = printer->finder(printer->finder_context, *address, &start);
	*address = start;
	*module = NULL;
	return (char *)name;
}

struct stint_error *trace_printer_new(const struct recording *recording, struct trace_printer **out)
{
	OWNED(trace_printer) printer = calloc(1, sizeof(*printer));
	TRY_ALLOC(printer);
	printer->recording = recording;
	pthread_mutex_init(&printer->lock, NULL);
	trace_seq_init(&printer->line);
	printer->handle = tep_alloc();
	TRY_ALLOC(printer->handle && !tep_set_function_resolver(printer->handle, resolve_function, printer));
	struct tracing_data data = open_tracing_data(recording);
	tep_set_file_bigendian(printer->handle, data.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(printer->handle, data.long_size == 4 ? 4 : 8);
	*out = TAKE(printer);
	return NULL;
}

void trace_printer_free(struct trace_printer *printer)
{
	if (!printer)
		return;
	tep_free(printer->handle);
	trace_seq_destroy(&printer->line);
	SET_RELEASE(&printer->parsed);
	free(printer);
}

static bool fields_are_near(const struct tep_format_field *field)
{
	for (; field; field = field->next)
		if ((unsigned)field->offset > UINT16_MAX || (unsigned)field->size > UINT16_MAX)
			return false;
	return true;
}

static struct tep_event *parse_format(struct trace_printer *printer, uint64_t id)
{
	struct format format;
	if (!find_format(printer->recording, id, &format))
		return NULL;
	struct tep_event *event = NULL;
	// A format whose `print fmt` is beyond the library still gives an event, which prints each field by name.
	tep_parse_format(printer->handle, &event, (const char *)format.text.at, cursor_left(&format.text),
			 format.system);
	return event && fields_are_near(event->format.common_fields) && fields_are_near(event->format.fields) ? event
													      : NULL;
}

static struct tep_event *event_for(struct trace_printer *printer, uint64_t id)
{
	struct parsed_format *parsed = SET_FIND(&printer->parsed, id);
	if (!parsed && (parsed = SET_ADD(&printer->parsed, id)))
		parsed->event = parse_format(printer, id);
	return parsed ? parsed->event : NULL;
}

/// The library picks the format by the number that starts the data.
static bool is_data_of(struct trace_printer *printer, struct tep_record *record, const struct tep_event *event)
{
	// More than the common fields and padding, with a format that has no others, is data that it does not describe.
	enum {
		COMMON_SIZE = 12
	};
	return event && (event->format.fields || record->size <= COMMON_SIZE) &&
	       tep_find_event_by_record(printer->handle, record) == event;
}

void trace_printer_print(struct trace_printer *printer, uint64_t id, struct cursor raw, kernel_function_finder *finder,
			 void *context, struct text *out)
{
	size_t size = cursor_left(&raw);
	pthread_mutex_lock(&printer->lock);
	printer->finder = finder;
	printer->finder_context = context;
	struct tep_record record = { .data = memcpy(printer->padded, raw.at, size), .size = (int)size };
	if (size >= sizeof(uint64_t) && is_data_of(printer, &record, event_for(printer, id))) {
		trace_seq_reset(&printer->line);
		tep_print_event(printer->handle, &printer->line, &record, "%s", TEP_PRINT_INFO);
		trace_seq_terminate(&printer->line);
		text_name(out, printer->line.state == TRACE_SEQ__GOOD ? printer->line.buffer : "", 0);
	} else {
		text_put(out, "raw=");
		for (size_t i = 0; i < size; i++)
			text_hex(out, raw.at[i], 2, '0');
	}
	memset(printer->padded, 0, size);
	pthread_mutex_unlock(&printer->lock);
}

void trace_printer_each_field(struct trace_printer *printer, uint64_t id, struct cursor raw, trace_field_taker *take,
			      void *context)
{
	size_t size = cursor_left(&raw);
	pthread_mutex_lock(&printer->lock);
	struct tep_record record = { .data = memcpy(printer->padded, raw.at, size), .size = (int)size };
	struct tep_event *event = size >= sizeof(uint64_t) ? event_for(printer, id) : NULL;
	struct tep_format_field *field = is_data_of(printer, &record, event) ? event->format.fields : NULL;
	for (; field; field = field->next) {
		trace_seq_reset(&printer->line);
		tep_print_field_content(&printer->line, record.data, record.size, field);
		trace_seq_terminate(&printer->line);
		take(context, field->name, printer->line.state == TRACE_SEQ__GOOD ? printer->line.buffer : "");
	}
	memset(printer->padded, 0, size);
	pthread_mutex_unlock(&printer->lock);
}
