#include "cli/config.h"

#include "base/file.h"
#include "base/words.h"

#include <ctype.h>

enum {
	MOST_CONFIG_BYTES = 1 << 20
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

struct parser {
	struct config *config;
	const char *path, *at;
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
static struct stint_error *parse_value(struct parser *parser)
{
	struct text *value = &parser->value;
	size_t length = 0;
	bool quoted = false;
	skip_blanks(parser);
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
		length = is_trailing ? length : value->count;
	}
	value->count = length;
	return quoted ? mistake(parser, "the quote is not closed") : NULL;
}

static struct stint_error *parse_setting(struct parser *parser)
{
	struct text *name = &parser->name, *value = &parser->value;
	struct arena *strings = &parser->config->strings;
	const char *origin = arena_format(strings, "%s:%u", parser->path, parser->line);
	name->count = value->count = 0;
	if (!take_name(parser, name))
		return mistake(parser, "this is neither a section nor a setting");
	bool has_own_section = strchr(text_string(name), '.');
	if (!has_own_section && !parser->section.count)
		return mistake(parser, "the setting is in no section");
	if (take(parser, '='))
		TRY(parse_value(parser));
	else if (is_done(parser))
		text_put(value, "true");
	else
		return mistake(parser, "a = must follow the key");
	struct setting setting = {
		arena_format(strings, "%s%s", has_own_section ? "" : text_string(&parser->section), text_string(name)),
		arena_format(strings, "%s", text_string(value)),
		origin,
	};
	TRY_ALLOC(setting.name && setting.value && origin && !name->failed && !value->failed &&
		  !parser->section.failed && VECTOR_PUSH(parser->config, setting));
	return NULL;
}

struct stint_error *config_read_file(struct config *config, const char *path)
{
	SCOPED(text) contents = { 0 };
	TRY(file_read_all(path, MOST_CONFIG_BYTES, &contents));
	SCOPED(parser) parser = { config, path, text_string(&contents), 1 };
	if (strlen(parser.at) != contents.count)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not UTF-8 text", path), "Save it as UTF-8.");
	parser.at += starts_with(parser.at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (skip_blanks(&parser), *parser.at) {
		if (is_done(&parser)) {
			parser.at += strcspn(parser.at, "\r\n");
			take_line_end(&parser);
		} else {
			TRY(take(&parser, '[') ? parse_section(&parser) : parse_setting(&parser));
		}
	}
	return NULL;
}

/// /dev/null is how scripts say that they want no settings.
static struct stint_error *read_if_there(struct config *config, const char *path)
{
	struct stat status;
	return stat(path, &status) || S_ISCHR(status.st_mode) ? NULL : config_read_file(config, path);
}

struct stint_error *config_read(struct config *config)
{
	const char *chosen = getenv("PERF_CONFIG"), *home = getenv("HOME");
	if (chosen && *chosen)
		return read_if_there(config, chosen);
	TRY(read_if_there(config, "/etc/perfconfig"));
	if (!home || !*home)
		return NULL;
	const char *path = arena_format(&config->strings, "%s/.perfconfig", home);
	TRY_ALLOC(path);
	return read_if_there(config, path);
}

void config_release(struct config *config)
{
	VECTOR_RELEASE(config);
	arena_release(&config->strings);
}

const struct setting *config_find(const struct config *config, const char *name)
{
	for (size_t i = config->count; i--;)
		if (!strcmp(config->items[i].name, name))
			return &config->items[i];
	return NULL;
}
