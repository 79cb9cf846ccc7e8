// Reads the input as a tracepoint's format, the kernel's strings and a payload, with a NUL between them.
#include "input.h"
#include "perfdata/trace/format.h"

/// libtraceevent loses a token when it gives up on a field.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent";
}

static const char *name_any(const void *context, uint64_t address, uint64_t *start)
{
	*start = address & ~0xffULL;
	return address & 1 ? "a\033function" : NULL;
}

/// It must be a line that escaping would not change, but for the format's own tabs.
static void check_is_text(struct text *text)
{
	for (size_t i = 0; i < text->count; i++)
		text->items[i] = (char)(text->items[i] == '\t' ? ' ' : text->items[i]);
	if (strlen(text_string(text)) != text->count || text_name_length(text_string(text)) != text->count)
		abort();
	text->count = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor raw = cursor_over(bytes, size);
	uint8_t machine = cursor_u8(&raw);
	const char *file = cursor_string(&raw), *strings = cursor_string(&raw);
	SCOPED(arena) arena = { 0 };
	struct traced_kernel kernel = { machine & 1, machine & 2 ? 4 : 8 };
	const struct trace_format *format = NULL;
	OWNED(stint_error) error = traced_kernel_read_strings(&kernel, &arena, cursor_over(strings, strlen(strings)));
	if (!error)
		error = trace_format_new(&arena, &kernel,
					 &(struct format_file){ "system", cursor_over(file, strlen(file)) }, &format);
	if (!format)
		return 0;
	SCOPED(text) text = { 0 };
	const struct kernel_functions functions = { name_any };
	trace_text(format, raw, functions, &text);
	check_is_text(&text);
	FOR_EACH(field, &format->fields) {
		trace_field_text(format, field, raw, functions, &text);
		check_is_text(&text);
		trace_field_raw_text(format, field, raw, &text);
		text.count = 0;
	}
	return 0;
}
