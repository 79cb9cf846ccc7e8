#include "cli/config.h"

#include "base/file.h"
#include "base/words.h"

#include <ctype.h>

enum {
	MOST_CONFIG_BYTES = 1 << 20
};

#define BLANKS " \t"

struct parser {
	struct config *config;
	const char *path, *start, *at;
	unsigned line;
	/// The section's name ends with a dot, unless there has been none.
	struct text section, name, value;
};

static void parser_release(struct parser *parser)
{
	text_release(&parser->section);
	text_release(&parser->name);
	text_release(&parser->value);
}

static struct stint_error *mistake(const struct parser *parser, const char *what)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "%s:%u: %s", parser->path, parser->line, what),
			  "Write [SECTION] on one line, and KEY = VALUE on those that follow.");
}

static void skip_blanks(struct parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
}

static bool take(struct parser *parser, char letter)
{
	bool found = *parser->at == letter;
	parser->at += found;
	return found;
}

static bool take_line_end(struct parser *parser)
{
	bool found = take(parser, '\r');
	found |= take(parser, '\n');
	parser->line += found;
	return found;
}

/// At the end of the line, or at a comment.
static bool is_done(const struct parser *parser)
{
	return strchr("\r\n#;", *parser->at);
}

/// Appends a name and skips the blanks around it. False if there is none.
static bool take_name(struct parser *parser, struct text *name)
{
	skip_blanks(parser);
	const char *start = parser->at;
	for (; isalnum((unsigned char)*parser->at) || (*parser->at && strchr("-_.", *parser->at)); parser->at++)
		text_char(name, (char)tolower((unsigned char)*parser->at));
	bool found = parser->at > start;
	skip_blanks(parser);
	return found;
}

static struct stint_error *parse_section(struct parser *parser)
{
	parser->section.count = 0;
	if (!take_name(parser, &parser->section))
		return mistake(parser, "the section has no name");
	text_char(&parser->section, '.');
	if (take(parser, '"')) {
		size_t length = strcspn(parser->at, "\"\r\n");
		text_format(&parser->section, "%.*s.", (int)length, parser->at);
		parser->at += length;
		take(parser, '"');
		skip_blanks(parser);
	}
	return take(parser, ']') ? NULL : mistake(parser, "a ] must follow the section's name");
}

/// Quotes keep blanks and comment signs, and a backslash escapes a character or the end of the line.
static struct stint_error *parse_value(struct parser *parser, struct setting *setting)
{
	struct text *value = &parser->value;
	size_t length = 0;
	bool quoted = false;
	skip_blanks(parser);
	setting->value_start = setting->value_end = parser->at - parser->start;
	while (quoted ? !strchr("\r\n", *parser->at) : !is_done(parser)) {
		char letter = *parser->at++;
		bool is_trailing = !quoted && strchr(BLANKS, letter);
		if (letter == '"') {
			quoted = !quoted;
		} else if (letter != '\\') {
			text_char(value, letter);
		} else if (*parser->at && !take_line_end(parser)) {
			letter = *parser->at++;
			text_char(value, (char)(letter == 'n' ? '\n' : letter == 't' ? '\t' : letter));
		}
		if (!is_trailing) {
			length = value->count;
			setting->value_end = parser->at - parser->start;
		}
	}
	value->count = length;
	return quoted ? mistake(parser, "the quote is not closed") : NULL;
}

static struct stint_error *parse_setting(struct parser *parser)
{
	struct text *name = &parser->name, *value = &parser->value;
	struct arena *strings = &parser->config->strings;
	struct setting setting = { .origin = arena_format(strings, "%s:%u", parser->path, parser->line) };
	size_t key_start = parser->at - parser->start;
	name->count = value->count = 0;
	if (!take_name(parser, name))
		return mistake(parser, "this is neither a section nor a setting");
	bool has_own_section = strchr(text_string(name), '.');
	if (!has_own_section && !parser->section.count)
		return mistake(parser, "the setting is in no section");
	setting.value_start = setting.value_end = key_start + name->count;
	setting.is_bare = !take(parser, '=');
	if (!setting.is_bare)
		TRY(parse_value(parser, &setting));
	else if (is_done(parser))
		text_put(value, "true");
	else
		return mistake(parser, "a = must follow the key");
	setting.name =
		arena_format(strings, "%s%s", has_own_section ? "" : text_string(&parser->section), text_string(name));
	setting.value = arena_format(strings, "%s", text_string(value));
	TRY_ALLOC(setting.name && setting.value && setting.origin && !name->failed && !value->failed &&
		  !parser->section.failed && VECTOR_PUSH(parser->config, setting));
	return NULL;
}

static struct stint_error *parse_line(struct parser *parser)
{
	bool says_something = false;
	for (; skip_blanks(parser), !is_done(parser); says_something = true)
		TRY(take(parser, '[') ? parse_section(parser) : parse_setting(parser));
	parser->at += strcspn(parser->at, "\r\n");
	if (says_something) {
		struct config *config = parser->config;
		struct section_line line = { arena_format(&config->strings, "%s", text_string(&parser->section)),
					     parser->at - parser->start };
		TRY_ALLOC(line.section && VECTOR_PUSH(&config->lines, line));
	}
	take_line_end(parser);
	return NULL;
}

struct stint_error *config_parse(struct config *config, const char *path, struct text *contents)
{
	const char *start = text_string(contents);
	if (strlen(start) != contents->count)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not UTF-8 text", path), "Save it as UTF-8.");
	SCOPED(parser) parser = { config, path, start, start + byte_order_mark_length(start, contents->count), 1 };
	while (*parser.at)
		TRY(parse_line(&parser));
	return NULL;
}

struct stint_error *config_load(const char *path, struct text *contents)
{
	// /dev/null is how scripts say that they want no settings.
	struct stat status;
	return stat(path, &status) || S_ISCHR(status.st_mode) ? NULL : file_read_all(path, MOST_CONFIG_BYTES, contents);
}

struct stint_error *config_read_file(struct config *config, const char *path)
{
	SCOPED(text) contents = { 0 };
	TRY(config_load(path, &contents));
	size_t first = config->count;
	TRY(config_parse(config, path, &contents));
	struct stat status;
	if (first < config->count && (stat(path, &status) || (status.st_uid && status.st_uid != geteuid())))
		for (size_t i = first; i < config->count; i++)
			config->items[i].is_foreign = true;
	return NULL;
}

const char *config_chosen_path(void)
{
	const char *chosen = getenv("PERF_CONFIG");
	return chosen && *chosen ? chosen : NULL;
}

const char *config_user_path(struct text *buffer)
{
	const char *home = getenv("HOME");
	if (home && *home)
		text_format(buffer, "%s/.perfconfig", home);
	return buffer->count ? text_string(buffer) : NULL;
}

struct stint_error *config_read(struct config *config)
{
	if (config_chosen_path())
		return config_read_file(config, config_chosen_path());
	TRY(config_read_file(config, SYSTEM_CONFIG));
	SCOPED(text) buffer = { 0 };
	const char *path = config_user_path(&buffer);
	TRY_ALLOC(!buffer.failed);
	return path ? config_read_file(config, path) : NULL;
}

void config_release(struct config *config)
{
	VECTOR_RELEASE(config);
	VECTOR_RELEASE(&config->lines);
	arena_release(&config->strings);
}

const struct setting *config_find(const struct config *config, const char *name)
{
	for (size_t i = config->count; i--;)
		if (!strcmp(config->items[i].name, name))
			return &config->items[i];
	return NULL;
}
