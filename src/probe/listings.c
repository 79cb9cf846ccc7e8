#include "probe/listings.h"

#include "base/words.h"
#include "binary/demangle.h"
#include "probe/name_filter.h"
#include "probe/sites.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	EVENT_WIDTH = 20,
	LINE_NUMBER_WIDTH = 7,
	/// How far past its last statement a function's closing brace is looked for.
	MOST_CLOSING_LINES = 10,
};

struct lines {
	VECTOR_OF(const char *);
};

static int compare_lines(const void *left, const void *right, void *context)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/// Sorts them, and writes each once.
static void text_sorted(struct text *out, struct lines *lines, const char *indent)
{
	VECTOR_SORT(lines, compare_lines, NULL);
	FOR_EACH(line, lines)
		if (line == lines->items || strcmp(line[-1], *line) != 0)
			text_format(out, "%s%s\n", indent, *line);
}

static struct stint_error *keep_line(struct probe_target *target, struct text *line, struct lines *lines)
{
	const char *copy = arena_string(&target->arena, text_string(line), line->count);
	line->count = 0;
	return copy && !line->failed && VECTOR_PUSH(lines, copy) ? NULL : error_no_memory();
}

struct stint_error *text_probe_functions(struct text *out, struct probe_target *target, const char *filter,
					 bool demangles)
{
	TRY(probe_target_open(target));
	AUTO_VECTOR struct lines names = { 0 };
	SCOPED(text) demangled = { 0 };
	SCOPED(text) line = { 0 };
	FOR_EACH(function, &target->program->functions) {
		const char *name = function->name;
		if (demangles && looks_mangled(name) && demangle(name, NAMES_SHORT, &demangled))
			name = text_string(&demangled);
		if (!name_filter_passes(filter, name, NULL))
			continue;
		text_name(&line, name, 0);
		TRY(keep_line(target, &line, &names));
	}
	text_sorted(out, &names, "");
	return NULL;
}

/// The line of the brace that closes a function, if that follows its last statement closely.
static uint32_t closing_line(const struct source_file *source, uint32_t first, uint32_t last)
{
	SCOPED(text) line = { 0 };
	text_source_file_line(&line, source, first);
	size_t indent = strspn(text_string(&line), " ");
	for (uint32_t number = last; number < last + MOST_CLOSING_LINES && first < last; number++) {
		line.count = 0;
		text_source_file_line(&line, source, number);
		size_t spaces = strspn(text_string(&line), " ");
		if (spaces <= indent && text_string(&line)[spaces] == '}')
			return number;
	}
	return last;
}

/// Whether no function of the same file starts between the head and the statement.
static bool is_under(const struct code_sites *heads, const struct code_site *head, const struct code_site *statement)
{
	if (statement->line < head->line || strcmp(basename(statement->file), basename(head->file)) != 0)
		return false;
	FOR_EACH(other, heads)
		if (other->line > head->line && other->line <= statement->line && !strcmp(other->file, head->file))
			return false;
	return head->line || !strcmp(statement->file, head->file);
}

struct line_range {
	uint32_t first, last;
	struct code_sites heads, statements;
};

static void line_range_release(struct line_range *range)
{
	VECTOR_RELEASE(&range->heads);
	VECTOR_RELEASE(&range->statements);
}

static struct stint_error *text_range(struct text *out, struct probe_target *target, const struct line_range *range,
				      const struct code_site *head)
{
	const struct source_file *source;
	TRY(probe_target_source(target, head->file, &source));
	size_t count = source->line_starts.count;
	AUTO_FREE bool *has_code = calloc(count + 1, sizeof(bool));
	TRY_ALLOC(has_code);
	uint32_t end = head->line;
	FOR_EACH(statement, &range->statements) {
		if (!is_under(&range->heads, head, statement))
			continue;
		if (statement->line > count)
			return error_cure(error_new(STINT_ERROR_DAMAGED, "%s has changed since the program was built",
						    head->file),
					  "Build the program again, or give -s the folder that has its source.");
		has_code[statement->line] = true;
		end = MAX(end, statement->line);
	}
	uint64_t first = MAX((uint64_t)head->line + range->first, 1), last = (uint64_t)head->line + range->last;
	last = MIN(last, head->line ? MIN(closing_line(source, head->line, end), count) : count);
	if (first > last)
		return error_new(STINT_ERROR_USAGE, "%s ends before its line %u", head->name ?: head->file,
				 range->first);
	text_char(out, '<');
	if (head->line) {
		text_name(out, head->name ?: "", 0);
		text_char(out, '@');
	}
	text_name(out, head->file, 0);
	text_format(out, ":%" PRIu64 ">\n", first - head->line);
	for (uint64_t number = first; number <= last; number++) {
		if (has_code[number] || number == head->line)
			text_decimal(out, number - head->line, LINE_NUMBER_WIDTH, ' ');
		else
			text_repeat(out, ' ', LINE_NUMBER_WIDTH);
		SCOPED(text) line = { 0 };
		text_source_file_line(&line, source, number);
		text_put(out, "  ");
		text_name(out, text_string(&line), 0);
		text_char(out, '\n');
	}
	return NULL;
}

struct stint_error *text_probe_lines(struct text *out, struct probe_target *target, const char *text)
{
	SCOPED(probe_request) request = { 0 };
	SCOPED(line_range) range = { 0 };
	TRY(probe_range_parse(text, &request, &range.last));
	range.first = request.point.line;
	TRY(probe_point_settle(target, &request.point));
	TRY(probe_statements_find(target, &request.point, &range.heads, &range.statements));
	FOR_EACH(head, &range.heads)
		TRY(text_range(out, target, &range, head));
	return NULL;
}

struct stint_error *text_probe_variables(struct text *out, struct probe_target *target, const char *point,
					 const char *filter, bool with_globals)
{
	SCOPED(probe_request) request = { 0 };
	TRY(probe_request_parse(point, &request));
	if (request.arguments.count || request.point.marker || request.point.is_return)
		return error_cure(error_new(STINT_ERROR_USAGE, "--vars takes a function or a line, and nothing more"),
				  "-D shows the arguments of a whole probe.");
	AUTO_VECTOR struct probe_sites sites = { 0 };
	TRY(probe_point_settle(target, &request.point));
	TRY(probe_sites_find(target, &request.point, true, &sites));
	text_put(out, "Available variables at ");
	text_name(out, request.point.typed, 0);
	text_char(out, '\n');
	FOR_EACH(site, &sites) {
		AUTO_VECTOR struct variables variables = { 0 };
		AUTO_VECTOR struct lines lines = { 0 };
		SCOPED(text) line = { 0 };
		TRY(probe_site_variables(target, site, false, &variables));
		FOR_EACH(variable, &variables) {
			if ((variable->is_global && !with_globals) || !variable_is_anywhere(variable) ||
			    !name_filter_passes(filter, variable->name, NULL))
				continue;
			text_name(&line, variable->type_name, 0);
			text_char(&line, '\t');
			text_name(&line, variable->name, 0);
			TRY(keep_line(target, &line, &lines));
		}
		text_put(out, "\t@<");
		text_name(out, site->symbol.name, 0);
		text_format(out, "+%" PRIu64 ">\n%s", site->into, lines.count ? "" : "\t\t(No matched variables)\n");
		text_sorted(out, &lines, "\t\t");
	}
	return NULL;
}

void text_probe_event(struct text *out, const struct probe_definition *definition, const char *where)
{
	SCOPED(text) words = { 0 };
	text_format(&words, "  %s:%s", definition->group, definition->event);
	text_repeat(&words, ' ', EVENT_WIDTH + 2 - (ptrdiff_t)words.count);
	text_format(&words, " (on %s%s%s", where, definition->path ? " in " : "", definition->path ?: "");
	FOR_EACH(fetch, &definition->arguments)
		text_format(&words, "%s %s", fetch == definition->arguments.items ? " with" : "",
			    fetch->name ?: fetch->value);
	text_name(out, text_string(&words), 0);
	text_char(out, ')');
}

bool probe_passes(const char *filter, const struct probe_definition *definition)
{
	char whole[2 * (LONGEST_EVENT_NAME + 1)];
	snprintf(whole, sizeof(whole), "%s:%s", definition->group, definition->event);
	return name_filter_passes(filter, definition->event, whole);
}

/// The address that a place stands for, or 0.
static uint64_t address_of(const struct program *program, const char *place)
{
	if (program->is_kernel)
		return program->text && starts_with(place, "_text+")
			       ? program->text + strtoull(place + strlen("_text+"), NULL, 0)
			       : 0;
	uint64_t offset = strtoull(place, NULL, 0);
	FOR_EACH(segment, &program->layout)
		if (offset - segment->offset < segment->file_size)
			return offset - segment->offset + segment->address;
	return 0;
}

struct stint_error *text_present_probes(struct text *out, const struct probe_definitions *present, const char *filter,
					const struct binary_search *search)
{
	OWNED(program) program = NULL;
	const char *opened = NULL;
	FOR_EACH(definition, present) {
		if (!probe_passes(filter, definition))
			continue;
		// A file that is gone leaves its places as numbers.
		if (!opened || strcmp(opened, definition->path ?: "") != 0) {
			program_drop(&program);
			program = NULL;
			opened = definition->path ?: "";
			stint_error_free(*opened ? program_open(opened, search, &program)
						 : program_open_kernel(NULL, &program));
		}
		uint64_t address = program ? address_of(program, definition->place) : 0;
		const struct program_symbol *function = address ? program_function_at(program, address) : NULL;
		SCOPED(text) where = { 0 };
		text_put(&where, function ? function->name : definition->place);
		if (function && address > function->address)
			text_format(&where, "+%" PRIu64, address - function->address);
		text_put(&where, definition->is_return ? "%return" : "");
		text_probe_event(out, definition, text_string(&where));
		text_char(out, '\n');
	}
	return NULL;
}
