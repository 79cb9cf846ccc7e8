#include "render/event_list.h"

enum {
	NAME_WIDTH = 50
};

static const char *const kind_names[KIND_COUNT] = {
	[KIND_HARDWARE] = "Hardware event",	[KIND_SOFTWARE] = "Software event", [KIND_TOOL] = "Tool event",
	[KIND_CACHE] = "Hardware cache event",	[KIND_PMU] = "Kernel PMU event",    [KIND_VENDOR] = "Vendor event",
	[KIND_TRACEPOINT] = "Tracepoint event", [KIND_MARKER] = "SDT event",
};

static void render_detail(const char *detail, struct text *out)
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
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		if (!fields[i][1])
			continue;
		text_format(out, "%s\n\t\"%s\": ", i ? "," : "{", fields[i][0]);
		text_json_string(out, fields[i][1]);
	}
	text_put(out, "\n}");
}

static void render_word(const char *word, struct text *out)
{
	if (word) {
		text_name(out, word, 0);
		text_char(out, ' ');
	}
}

void render_event_list(const struct catalog *catalog, enum list_format format, bool with_encodings, struct text *out)
{
	if (format == LIST_JSON)
		text_char(out, '[');
	FOR_EACH(entry, catalog) {
		if (format == LIST_JSON) {
			text_put(out, entry == catalog->items ? "\n" : ",\n");
			render_object(entry, out);
		} else if (format == LIST_WORDS) {
			render_word(entry->name, out);
			render_word(entry->alias, out);
		} else {
			if (entry > catalog->items && entry->kind != entry[-1].kind)
				text_char(out, '\n');
			render_line(entry, out);
			render_detail(format == LIST_DESCRIBED ? entry->meaning : NULL, out);
			render_detail(with_encodings ? entry->encoding : NULL, out);
		}
	}
	text_put(out, format == LIST_JSON ? "\n]\n" : format == LIST_WORDS ? "\n" : "");
}
