#include "cli/config_edit.h"

#include <ctype.h>

static bool settle_word(char *start, const char *end)
{
	bool is_valid = isalpha((unsigned char)*start);
	for (char *at = start; at < end; at++) {
		*at = (char)tolower((unsigned char)*at);
		is_valid &= isalnum((unsigned char)*at) || *at == '-' || *at == '_';
	}
	return is_valid;
}

struct stint_error *config_settle_name(char *name)
{
	char *last_dot = strrchr(name, '.');
	if (last_dot && settle_word(name, strchr(name, '.')) && settle_word(last_dot + 1, name + strlen(name)) &&
	    !strpbrk(name, "\"\\\r\n"))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is not the name of a setting", name),
			  "Write SECTION.KEY, as in call-graph.record-mode.");
}

static void text_value(struct text *out, const char *value)
{
	const char *quote = strpbrk(value, " #;") ? "\"" : "";
	text_put(out, quote);
	for (const char *at = value; *at; at++) {
		if (strchr("\n\t\"\\", *at))
			text_char(out, '\\');
		text_char(out, (char)(*at == '\n' ? 'n' : *at == '\t' ? 't' : *at));
	}
	text_put(out, quote);
}

/// That of the first line.
static const char *line_end_of(const char *contents)
{
	const char *end = contents + strcspn(contents, "\r\n");
	return *end != '\r' ? "\n" : end[1] == '\n' ? "\r\n" : "\r";
}

static void text_section_line(struct text *out, const char *name, const char *key)
{
	const char *dot = strchr(name, '.');
	text_format(out, "[%.*s", (int)(dot - name), name);
	if (dot + 1 < key)
		text_format(out, " \"%.*s\"", (int)(key - dot - 2), dot + 1);
	text_char(out, ']');
}

/// The last line that says something in the section of this setting, or NULL.
static const struct section_line *find_section(const struct config *config, const char *name, const char *key)
{
	size_t length = key - name;
	for (size_t i = config->lines.count; i--;) {
		const struct section_line *line = &config->lines.items[i];
		if (strlen(line->section) == length && !strncmp(line->section, name, length))
			return line;
	}
	return NULL;
}

static void text_with_setting(struct text *out, const char *old, const struct config *config, const char *name,
			      const char *value)
{
	const struct setting *setting = config_find(config, name);
	if (setting) {
		text_bytes(out, old, setting->value_start);
		text_put(out, setting->is_bare ? " = " : "");
		text_value(out, value);
		text_put(out, old + setting->value_end);
		return;
	}
	const char *key = strrchr(name, '.') + 1, *line_end = line_end_of(old);
	const struct section_line *line = find_section(config, name, key);
	size_t place = line ? line->end : strlen(old);
	text_bytes(out, old, place);
	if (!line) {
		text_put(out, place && !strchr("\r\n", old[place - 1]) ? line_end : "");
		text_section_line(out, name, key);
	}
	text_format(out, "%s\t%s = ", line_end, key);
	text_value(out, value);
	text_put(out, old[place] ? old + place : line_end);
}

struct stint_error *config_set(struct text *contents, const char *path, const char *name, const char *value)
{
	SCOPED(config) before = { 0 };
	TRY(config_parse(&before, path, contents));
	SCOPED(text) old = *contents;
	*contents = (struct text){ 0 };
	text_with_setting(contents, text_string(&old), &before, name, value);
	TRY_ALLOC(!contents->failed);

	// A backslash that ends the file would swallow a new line, and a value cannot hold a carriage return.
	SCOPED(config) after = { 0 };
	OWNED(stint_error) error = config_parse(&after, path, contents);
	const struct setting *setting = error ? NULL : config_find(&after, name);
	if (setting && !strcmp(setting->value, value))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s would not read back from %s as it was given", name, path),
			  "Edit the file yourself.");
}
