#include "render/event_list.h"

enum {
	NAME_WIDTH = 50
};

static const char *const kind_names[KIND_COUNT] = {
	[KIND_HARDWARE] = "Hardware event",	[KIND_SOFTWARE] = "Software event", [KIND_TOOL] = "Tool event",
	[KIND_CACHE] = "Hardware cache event",	[KIND_PMU] = "Kernel PMU event",    [KIND_VENDOR] = "Vendor event",
	[KIND_TRACEPOINT] = "Tracepoint event", [KIND_MARKER] = "SDT event",
};

void render_list_detail(const char *detail, struct text *out)
{
	if (!detail || !*detail)
		return;
	text_put(out, "       [");
	text_name(out, detail, 0);
	text_put(out, "]\n");
}

static void render_line(const struct catalog_entry *entry, struct text *out)
{
	text_put(out, "  ");
	size_t start = out->count;
	text_name(out, entry->name, 0);
	if (entry->alias) {
		text_put(out, " OR ");
		text_name(out, entry->alias, 0);
	}
	text_repeat(out, ' ', NAME_WIDTH - (ptrdiff_t)(out->count - start));
	text_format(out, " [%s]\n", kind_names[entry->kind]);
}

void render_list_object(const char *const (*fields)[2], size_t count, struct text *out)
{
	text_put(out, out->count && *VECTOR_LAST(out) == '[' ? "\n{" : ",\n{");
	for (size_t i = 0; i < count; i++) {
		if (!fields[i][1])
			continue;
		text_format(out, "%s\n\t\"%s\": ", i ? "," : "", fields[i][0]);
		text_json_string(out, fields[i][1]);
	}
	text_put(out, "\n}");
}

static void render_object(const struct catalog_entry *entry, struct text *out)
{
	const char *const fields[][2] = {
		{ "Unit", entry->pmu },
		{ "EventName", entry->name },
		{ "EventAlias", entry->alias },
		{ "ScaleUnit", entry->scale_and_unit },
		{ "EventType", kind_names[entry->kind] },
		{ "BriefDescription", entry->meaning },
		{ "Encoding", entry->encoding },
	};
	render_list_object(fields, COUNT_OF(fields), out);
}

void render_list_word(const char *word, struct text *out)
{
	if (word) {
		text_name(out, word, 0);
		text_char(out, ' ');
	}
}

void render_event_list(const struct catalog *catalog, enum list_format format, bool with_encodings, struct text *out)
{
	FOR_EACH(entry, catalog) {
		if (format == LIST_JSON) {
			render_object(entry, out);
		} else if (format == LIST_WORDS) {
			render_list_word(entry->name, out);
			render_list_word(entry->alias, out);
		} else {
			if (entry > catalog->items && entry->kind != entry[-1].kind)
				text_char(out, '\n');
			render_line(entry, out);
			render_list_detail(format == LIST_DESCRIBED ? entry->meaning : NULL, out);
			render_list_detail(with_encodings ? entry->encoding : NULL, out);
		}
	}
}
