#include "perfdata/trace/tracing_data.h"

#include "base/words.h"
#include "perfdata/features.h"

struct tracing_data tracing_data_open(const struct recording *recording)
{
	struct tracing_data data = { .rest = feature_body(recording, FEATURE_TRACING_DATA), .system = "ftrace" };
	struct cursor *cursor = &data.rest;
	cursor_take(cursor, strlen(TRACING_DATA_MAGIC), 1);
	cursor_string(cursor);
	data.big_endian = cursor_u8(cursor);
	data.long_size = cursor_u8(cursor) == 4 ? 4 : 8;
	cursor->swapped = data.big_endian != (BYTE_ORDER == BIG_ENDIAN);
	cursor_u32(cursor);
	for (int header = 0; header < 2; header++) {
		cursor_string(cursor);
		cursor_part(cursor, cursor_u64(cursor));
	}
	data.formats_left = cursor_u32(cursor);
	return data;
}

bool tracing_data_next(struct tracing_data *data, struct format_file *file)
{
	struct cursor *cursor = &data->rest;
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
	*file = (struct format_file){ data->system, cursor_part(cursor, cursor_u64(cursor)) };
	return !cursor->overrun;
}

struct cursor tracing_data_strings(struct tracing_data data)
{
	for (struct format_file file; tracing_data_next(&data, &file);)
		continue;
	cursor_part(&data.rest, cursor_u32(&data.rest)); // kallsyms
	return cursor_part(&data.rest, cursor_u32(&data.rest));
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

bool format_file_id(const struct format_file *file, uint64_t *id)
{
	SCOPED(text) number = { 0 };
	struct cursor text = file->text;
	return take_value(&text, "\nID: ", '\n', &number) && string_to_u64(text_string(&number), id);
}

static bool find_format(const struct recording *recording, uint64_t id, struct format_file *file)
{
	uint64_t its_id;
	for (struct tracing_data data = tracing_data_open(recording); tracing_data_next(&data, file);)
		if (format_file_id(file, &its_id) && its_id == id)
			return true;
	return false;
}

bool tracepoint_name(const struct recording *recording, uint64_t id, struct text *out)
{
	struct format_file file;
	if (!find_format(recording, id, &file))
		return false;
	text_format(out, "%s:", file.system);
	take_value(&file.text, "name: ", '\n', out);
	return true;
}

void tracepoint_fields(const struct recording *recording, uint64_t id, struct text *out)
{
	struct format_file file;
	if (!find_format(recording, id, &file))
		return;
	SCOPED(text) declaration = { 0 };
	for (size_t start = out->count; take_value(&file.text, "field:", ';', &declaration); declaration.count = 0) {
		const char *name = strrchr(text_string(&declaration), ' ');
		if (name && !starts_with(++name, "common_"))
			text_format(out, "%s%.*s", out->count > start ? "," : "", (int)strcspn(name, "["), name);
	}
}
