#include "render/trace/trace_events.h"

#include "event/event.h"
#include "render/script/frame_text.h"
#include "render/script/script_fields.h"
#include "render/trace/syscall_text.h"
#include "stream/trace.h"
#include "stream/walk_chains.h"

#include <inttypes.h>

enum {
	FRAME_INDENT = 39
};

void event_texts_release(struct event_texts *texts)
{
	SET_RELEASE(&texts->fields);
	arena_release(&texts->arena);
}

static void text_symbol_or_offset(struct text *out, const struct place *place)
{
	if (place_symbol(place))
		text_place_symbol(out, place, FIELD_SYMBOL_OFFSET);
	else
		text_format(out, "0x%" PRIx64, place->offset);
}

struct stint_error *text_page_fault(struct text *out, const struct slice *slice, const struct observation *seen)
{
	const struct sample *sample = &seen->sample;
	struct place code = window_place(slice->window, seen, sample->mode, sample->ip);
	TRY(walker_count_name(slice->walker, seen, code.binary, place_symbol(&code)));
	text_put(out, seen->format->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? "majfault [" : "minfault [");
	text_symbol_or_offset(out, &code);
	text_put(out, "] => ");
	uint64_t address = seen->format->layout.addr ? load_u64(sample->record + seen->format->layout.addr) : 0;
	struct place data = window_place(slice->window, seen, PERF_RECORD_MISC_USER, address);
	if (data.binary) {
		text_name(out, binary_identity(data.binary)->path, 0);
		text_char(out, '@');
	}
	bool is_in_file = data.binary && binary_identity(data.binary)->kind == BINARY_FILE;
	if (is_in_file)
		text_symbol_or_offset(out, &data);
	else
		text_format(out, "0x%" PRIx64, address);
	text_format(out, " (%c%c)",
		    !data.binary	    ? '?'
		    : address == sample->ip ? 'x'
					    : 'd',
		    sample->mode == PERF_RECORD_MISC_KERNEL ? 'k' : '.');
	return NULL;
}

/// A format has a line such as `field:enum hrtimer_mode mode;`.
static const char *find_enum(struct arena *arena, const struct recording *recording, const struct trace_format *format,
			     const struct trace_field *field)
{
	static const char before[] = "field:enum ";
	struct format_file file;
	for (struct tracing_data data = tracing_data_open(recording); tracing_data_next(&data, &file);) {
		uint64_t id;
		if (!format_file_id(&file, &id) || id != format->id)
			continue;
		SCOPED(text) lines = { 0 };
		text_bytes(&lines, file.text.at, cursor_left(&file.text));
		for (const char *at = text_string(&lines); (at = strstr(at, before));) {
			at += strlen(before);
			const char *name = strchrnul(at, ' ');
			if (*name && starts_with(name + 1, field->name) && name[1 + strlen(field->name)] == ';')
				return arena_format(arena, "%.*s", (int)(name - at), at);
		}
	}
	return NULL;
}

static struct stint_error *text_field(struct text *out, struct event_texts *texts, const struct window *window,
				      const struct observation *seen, const struct trace_field *field)
{
	const struct trace_format *format = seen->format->trace;
	struct cursor raw = sample_raw(seen->format, &seen->sample);
	if (field->kind == TRACE_STRING) {
		text_quoted(out, trace_string(field, raw), true);
		return NULL;
	}
	if (!trace_field_is_number(field)) {
		SCOPED(text) value = { 0 };
		trace_field_raw_text(format, field, raw, &value);
		text_name(out, text_string(&value), 0);
		return NULL;
	}
	struct field_type *type = SET_FIND(&texts->fields, field);
	if (!type) {
		TRY_ALLOC(type = SET_ADD(&texts->fields, field));
		type->enum_name = texts->enums ? find_enum(&texts->arena, window->recording, format, field) : NULL;
	}
	uint64_t value = trace_number(field, raw);
	const char *name = type->enum_name ? kernel_enum_value_name(texts->enums, type->enum_name, value) : NULL;
	struct place place = { 0 };
	if (field->kind == TRACE_POINTER && (int64_t)value < 0)
		place = window_place(window, seen, PERF_RECORD_MISC_KERNEL, value);
	const struct symbol *symbol = place.binary ? place_symbol(&place) : NULL;
	if (name || (symbol && symbol->start == place.offset))
		text_name(out, name ?: binary_symbol_name(place.binary, symbol), 0);
	else if (field->kind == TRACE_POINTER || (!field->is_signed && value >> 47))
		text_format(out, "0x%" PRIx64, value);
	else
		text_signed(out, (int64_t)value, 0);
	return NULL;
}

struct stint_error *text_event(struct text *out, struct event_texts *texts, const struct window *window,
			       const struct observation *seen, bool uses_print_format)
{
	const struct trace_format *format = seen->format->trace;
	text_name(out, window->recording->events.items[seen->entry->event].name ?: UNKNOWN_NAME, 0);
	text_char(out, '(');
	if (format && uses_print_format)
		observed_trace_text(window, seen, out);
	for (size_t i = 0; format && !uses_print_format && i < format->fields.count; i++) {
		text_put(out, i ? ", " : "");
		text_name(out, format->fields.items[i].name, 0);
		text_put(out, ": ");
		TRY(text_field(out, texts, window, seen, &format->fields.items[i]));
	}
	text_char(out, ')');
	return NULL;
}

struct stint_error *text_trace_stack(struct text *out, const struct slice *slice, const struct observation *seen,
				     size_t most, size_t *count)
{
	struct words chain;
	TRY(walker_chain(slice->walker, slice->window, seen, &chain));
	size_t start = out->count;
	struct chain_walk walk = chain_walk(chain);
	for (uint64_t address; chain_next(&walk, &address);) {
		// Our own program, which was loaded before anything could record that.
		bool is_own = walk.mode == PERF_RECORD_MISC_KERNEL && walk.in_context == 1 &&
			      attr_is_software(&seen->format->attr, PERF_COUNT_SW_BPF_OUTPUT);
		if (is_own || (*count)++ >= most)
			continue;
		struct place place =
			window_place(slice->window, seen, walk.mode,
				     address - (!is_mark(address) && chain_at_return(&walk, seen->format)));
		const struct symbol *symbol = place_symbol(&place);
		if (*count == 1)
			TRY(walker_count_name(slice->walker, seen, place.binary, symbol));
		text_repeat(out, ' ', FRAME_INDENT);
		if (symbol)
			text_place_symbol(out, &place, 0);
		else
			text_format(out, "[0x%" PRIx64 "]", place.offset);
		text_place_file(out, &place, is_mark(address) ? 0 : FIELD_FILE);
		text_char(out, '\n');
	}
	if (walk.broken) {
		out->count = start;
		*count = 0;
	}
	return NULL;
}
