#include "perfdata/trace/library.h"

#include <event-parse.h>
#include <pthread.h>

/// A field's offset and a dynamic field's offset and length are 16 bits each, so nothing lies further out than this.
enum {
	PADDED_RAW_SIZE = 3 << 16
};

struct trace_library {
	/// Guards all below: libtraceevent keeps state as it parses and prints.
	pthread_mutex_t lock;
	struct tep_handle *handle;
	struct trace_seq line;
	struct kernel_functions functions;
	/// libtraceevent trusts the offsets in the data, so it gets a copy with zeros wherever they could lead.
	uint8_t padded[PADDED_RAW_SIZE];
};

static char *resolve_function(void *context, unsigned long long *address, char **module)
{
	const struct kernel_functions *functions = context;
	uint64_t start = *address;
	const char *name = functions->find ? functions->find(functions->context, *address, &start) : NULL;
	*address = start;
	*module = NULL;
	return (char *)name;
}

struct stint_error *trace_library_new(const struct tracing_data *data, struct trace_library **out)
{
	OWNED(trace_library) library = calloc(1, sizeof(*library));
	TRY_ALLOC(library);
	pthread_mutex_init(&library->lock, NULL);
	trace_seq_init(&library->line);
	library->handle = tep_alloc();
	TRY_ALLOC(library->handle &&
		  !tep_set_function_resolver(library->handle, resolve_function, &library->functions));
	tep_set_file_bigendian(library->handle, data->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(library->handle, data->long_size);
	*out = TAKE(library);
	return NULL;
}

void trace_library_free(struct trace_library *library)
{
	if (!library)
		return;
	tep_free(library->handle);
	trace_seq_destroy(&library->line);
	free(library);
}

static bool fields_are_near(const struct tep_format_field *field)
{
	for (; field; field = field->next)
		if ((unsigned)field->offset > UINT16_MAX || (unsigned)field->size > UINT16_MAX)
			return false;
	return true;
}

struct tep_event *trace_library_parse(struct trace_library *library, const struct format_file *file)
{
	struct tep_event *event = NULL;
	pthread_mutex_lock(&library->lock);
	// A format whose `print fmt` is beyond the library still gives an event, which prints each field by name.
	tep_parse_format(library->handle, &event, (const char *)file->text.at, cursor_left(&file->text), file->system);
	pthread_mutex_unlock(&library->lock);
	return event && fields_are_near(event->format.common_fields) && fields_are_near(event->format.fields) ? event
													      : NULL;
}

static struct tep_record begin_turn(struct trace_library *library, struct cursor raw, struct kernel_functions functions)
{
	pthread_mutex_lock(&library->lock);
	library->functions = functions;
	trace_seq_reset(&library->line);
	size_t size = MIN(cursor_left(&raw), UINT16_MAX);
	return (struct tep_record){ .data = memcpy(library->padded, raw.at, size), .size = (int)size };
}

static void end_turn(struct trace_library *library, const struct tep_record *record, struct text *out)
{
	trace_seq_terminate(&library->line);
	text_put(out, library->line.state == TRACE_SEQ__GOOD ? library->line.buffer : "");
	memset(library->padded, 0, record->size);
	pthread_mutex_unlock(&library->lock);
}

void trace_library_print(const struct trace_format *format, struct cursor raw, struct kernel_functions functions,
			 struct text *out)
{
	struct trace_library *library = format->library;
	struct tep_record record = begin_turn(library, raw, functions);
	tep_print_event(library->handle, &library->line, &record, "%s", TEP_PRINT_INFO);
	end_turn(library, &record, out);
}

void trace_library_print_field(const struct trace_format *format, const char *name, struct cursor raw, struct text *out)
{
	struct trace_library *library = format->library;
	struct tep_record record = begin_turn(library, raw, (struct kernel_functions){ 0 });
	tep_print_field_content(&library->line, record.data, record.size, tep_find_any_field(format->parsed, name));
	end_turn(library, &record, out);
}
