#include "probe/sites.h"

#include "base/spelling.h"
#include "base/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

/// Inlined functions have no symbols, so their names are offered too.
static struct stint_error *unknown_function(struct probe_target *target, const struct probe_point *point)
{
	const struct program *program = target->program;
	SCOPED(near_names) near = { .typed = point->function };
	AUTO_VECTOR struct code_sites anywhere = { 0 };
	AUTO_VECTOR struct program_symbols symbols = { 0 };
	TRY(dwarf_find_functions(target->dwarf, point->function, NULL, &near, &anywhere));
	if (anywhere.count && point->file)
		return error_cure(
			error_new(STINT_ERROR_NOT_FOUND, "%s is not defined in %s", point->function, point->file),
			"Did you mean %s@%s?", point->function, basename(anywhere.items->file ?: ""));
	struct stint_error *error = program_find_functions(program, point->function, &symbols);
	if (!error)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "the debug information of %s lacks %s",
					    program->path, point->function),
				  "Build its source with -g, or probe only its entry.");
	program_offer_functions(program, &near);
	return near.names[0] ? near_names_cure(&near, error, "") : error;
}

static bool has_head(const struct code_sites *heads, const struct code_site *head)
{
	FOR_EACH(other, heads)
		if (other->line == head->line && !strcmp(other->file, head->file))
			return true;
	return false;
}

static struct stint_error *find_in_files(struct probe_target *target, const char *file, struct code_sites *heads,
					 struct code_sites *statements)
{
	SCOPED(near_names) near = { .typed = basename(file) };
	TRY(dwarf_file_statements(target->dwarf, file, &near, statements));
	FOR_EACH(statement, statements) {
		const struct code_site head = { .file = statement->file };
		TRY_ALLOC(has_head(heads, &head) || VECTOR_PUSH(heads, head));
	}
	if (heads->count)
		return NULL;
	return near_names_cure(&near,
			       error_new(STINT_ERROR_NOT_FOUND, "%s has no code from %s", target->program->path, file),
			       "Give the file's name, or the end of its path.");
}

/// DWARF calls a function by one of its names, and symbols know the others.
static struct stint_error *find_aliases(struct probe_target *target, const char *name, struct code_sites *entries)
{
	AUTO_VECTOR struct program_symbols symbols = { 0 };
	stint_error_free(program_find_functions(target->program, name, &symbols));
	FOR_EACH(symbol, &symbols) {
		struct code_site site = dwarf_site_at(target->dwarf, symbol->address, true);
		if (site.function.addr && !symbol->is_indirect)
			TRY_ALLOC(VECTOR_PUSH(entries, site));
	}
	return NULL;
}

struct stint_error *probe_point_settle(struct probe_target *target, struct probe_point *point)
{
	TRY(probe_target_open(target));
	if (point->file && !point->function && program_is_go(target->program) && !ends_with(point->file, ".go") &&
	    !ends_with(point->file, ".s") && !ends_with(point->file, ".c"))
		point->function = TAKE(point->file);
	return NULL;
}

struct stint_error *probe_statements_find(struct probe_target *target, const struct probe_point *point,
					  struct code_sites *heads, struct code_sites *statements)
{
	TRY(probe_target_read_dwarf(target, "lines"));
	if (!point->function)
		return find_in_files(target, point->file, heads, statements);
	AUTO_VECTOR struct code_sites entries = { 0 };
	TRY(dwarf_find_functions(target->dwarf, point->function, point->file, NULL, &entries));
	if (!entries.count && !point->file)
		TRY(find_aliases(target, point->function, &entries));
	FOR_EACH(entry, &entries) {
		if (!entry->file || has_head(heads, entry))
			continue;
		TRY_ALLOC(VECTOR_PUSH(heads, *entry));
		TRY(dwarf_function_statements(target->dwarf, entry, &entries, statements));
	}
	return heads->count ? NULL : unknown_function(target, point);
}

/// What ran only while a kernel started is in its file, but no longer in memory.
static bool is_still_there(const struct program *program, uint64_t address)
{
	const struct elf_file *elf = program->is_kernel ? program->files.runtime : NULL;
	const struct elf_section *text = elf ? elf_section_named(elf, ".text") : NULL;
	return !text || address - text->address < text->size;
}

static struct stint_error *add_site(struct probe_target *target, struct code_site code,
				    const struct program_symbol *symbol, struct probe_sites *sites)
{
	unsigned most = target->options->most_sites;
	FOR_EACH(site, sites)
		if (code.address && site->code.address == code.address)
			return NULL;
	if (!is_still_there(target->program, code.address))
		return NULL;
	if (sites->count == most)
		return error_cure(error_new(STINT_ERROR_LIMIT, "the probe has more than %u places", most),
				  "Narrow it, give --no-inlines, or raise --max-probes.");
	symbol = symbol ?: program_function_at(target->program, code.address);
	if (!symbol && target->program->files.runtime)
		return program_check_instruction(target->program, code.address);
	if (!symbol)
		return error_new(STINT_ERROR_NOT_FOUND, "no function of the kernel is known to hold 0x%" PRIx64,
				 code.address);
	code.name = code.name ?: symbol->name;
	TRY_ALLOC(VECTOR_PUSH(sites, (struct probe_site){ code, *symbol, code.address - symbol->address }));
	return NULL;
}

/// A pattern is of a whole line, and spaces count in neither.
static struct stint_error *line_fits(struct probe_target *target, const struct code_site *statement,
				     const char *pattern, bool *fits)
{
	const struct source_file *source;
	SCOPED(text) line = { 0 };
	TRY(probe_target_source(target, statement->file, &source));
	text_source_file_line(&line, source, statement->line);
	size_t kept = 0;
	FOR_EACH(letter, &line)
		if (!isspace((uint8_t)*letter))
			line.items[kept++] = *letter;
	line.count = kept;
	*fits = !fnmatch(pattern, text_string(&line), FNM_NOESCAPE);
	return NULL;
}

/// As a point counts it: from the nearest function above it, or from the top of the file.
static uint32_t line_in_point(const struct code_sites *heads, const struct code_site *statement)
{
	uint32_t start = 0;
	FOR_EACH(head, heads)
		if (head->line <= statement->line && !strcmp(basename(head->file), basename(statement->file)))
			start = MAX(start, head->line);
	return statement->line - start;
}

static struct stint_error *line_without_code(const struct probe_point *point, uint32_t before, uint32_t after)
{
	const char *name = point->function ?: point->file;
	if (point->pattern)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "no statement of %s is on a line like '%s'", name,
					    point->pattern),
				  "The pattern must fit the whole line: put * around it. --line shows the lines.");
	struct stint_error *error = error_new(STINT_ERROR_NOT_FOUND, "no statement starts at %s", point->typed);
	if (before && after != UINT32_MAX)
		return error_cure(error, "Did you mean %s:%u or %s:%u?", name, before, name, after);
	if (before || after != UINT32_MAX)
		return error_cure(error, "Did you mean %s:%u?", name, before ?: after);
	return error_cure(error, "Probe the function's entry.");
}

static struct stint_error *find_lines(struct probe_target *target, const struct probe_point *point,
				      struct probe_sites *sites)
{
	AUTO_VECTOR struct code_sites heads = { 0 };
	AUTO_VECTOR struct code_sites statements = { 0 };
	TRY(probe_statements_find(target, point, &heads, &statements));
	uint32_t before = 0, after = UINT32_MAX;
	FOR_EACH(statement, &statements) {
		uint32_t line = line_in_point(&heads, statement);
		bool fits = line == point->line;
		if (point->pattern)
			TRY(line_fits(target, statement, point->pattern, &fits));
		if (fits && !(statement->is_inlined && target->options->no_inlines))
			TRY(add_site(target, *statement, NULL, sites));
		before = line < point->line ? MAX(before, line) : before;
		after = line > point->line ? MIN(after, line) : after;
	}
	return sites->count ? NULL : line_without_code(point, before, after);
}

static struct stint_error *add_described_entries(struct probe_target *target, const struct probe_point *point,
						 size_t *left_out, struct probe_sites *sites)
{
	AUTO_VECTOR struct code_sites entries = { 0 };
	TRY(dwarf_find_functions(target->dwarf, point->function, point->file, NULL, &entries));
	FOR_EACH(entry, &entries) {
		const struct program_symbol *symbol = program_function_at(target->program, entry->address);
		// A function that was split is entered at its head, which is another of the entries.
		if (!entry->is_inlined && symbol && (strstr(symbol->name, ".part.") || symbol->is_indirect))
			continue;
		if (entry->is_inlined && (point->is_return || point->offset || target->options->no_inlines))
			++*left_out;
		else
			TRY(add_site(target, *entry, symbol, sites));
	}
	return NULL;
}

static struct stint_error *add_symbols(struct probe_target *target, const char *pattern,
				       const struct program_symbols *symbols, struct probe_sites *sites)
{
	FOR_EACH(symbol, symbols) {
		if (symbol->is_indirect)
			continue;
		struct code_site code = { symbol->address };
		if (target->dwarf)
			code = dwarf_site_at(target->dwarf, symbol->address, true);
		code.name = is_glob(pattern) ? symbol->name : pattern;
		TRY(add_site(target, code, symbol, sites));
	}
	return NULL;
}

static struct stint_error *no_entry(const struct probe_point *point, size_t inlined,
				    const struct program_symbols *symbols)
{
	const char *name = point->function;
	if (inlined)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "%s is inlined wherever it is called", name),
				  "Probe its entry or one of its lines, or the function that calls it.");
	if (symbols->count && symbols->items->is_indirect)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "%s runs only once, to choose the version that suits this CPU", name),
				  "Probe the versions, which the file's debug symbols name: '__%s_*'.", name);
	return error_new(STINT_ERROR_NOT_FOUND, "%s ran only while the kernel started, and is gone", name);
}

static struct stint_error *find_entries(struct probe_target *target, const struct probe_point *point,
					struct probe_sites *sites)
{
	size_t inlined = 0;
	TRY(probe_target_read_dwarf(target, point->file ? "the names of files" : NULL));
	if (target->dwarf)
		TRY(add_described_entries(target, point, &inlined, sites));
	bool is_described = sites->count || inlined;
	AUTO_VECTOR struct program_symbols symbols = { 0 };
	OWNED(stint_error) unknown = NULL;
	if (!point->file && !(is_described && is_glob(point->function)))
		unknown = program_find_functions(target->program, point->function, &symbols);
	if (!is_described && !symbols.count)
		return target->dwarf ? unknown_function(target, point) : TAKE(unknown);
	TRY(add_symbols(target, point->function, &symbols, sites));
	if (!sites->count)
		return no_entry(point, inlined, &symbols);
	if (inlined && !target->options->no_inlines)
		note(target->options->search.notes, NOTE_WARNING,
		     "%s misses the calls in %zu place%s where it was inlined", point->typed, inlined, plural(inlined));
	return NULL;
}

static struct stint_error *find_address(struct probe_target *target, const struct probe_point *point,
					struct probe_sites *sites)
{
	TRY(probe_target_read_dwarf(target, NULL));
	struct code_site code = { point->offset };
	if (target->dwarf)
		code = dwarf_site_at(target->dwarf, point->offset, point->is_return);
	TRY_ALLOC(code.name = arena_format(&target->arena, "abs_%" PRIx64, point->offset));
	TRY(add_site(target, code, NULL, sites));
	return sites->count ? NULL : error_new(STINT_ERROR_NOT_FOUND, "the code at %s is gone", point->typed);
}

static struct stint_error *settle(struct probe_target *target, const struct probe_point *point, bool reads_variables,
				  struct probe_site *site)
{
	uint64_t distance = point->is_address ? 0 : point->offset;
	bool may_move = reads_variables && target->dwarf && !point->is_address && !point->is_return && !distance;
	if (may_move && dwarf_needs_prologue(target->dwarf, &site->code)) {
		distance = dwarf_prologue_end(target->dwarf, &site->code) - site->code.address;
		note(target->options->search.notes, NOTE_DETAIL,
		     "the probe moves to %s+%" PRIu64 ", where the parameters have been stored", site->symbol.name,
		     distance);
	}
	site->code.address += site->code.address ? distance : 0;
	site->into += distance;
	if (site->symbol.size && site->into >= site->symbol.size)
		return error_new(STINT_ERROR_USAGE,
				 "%s+%" PRIu64 " is past the end of the function, which has %" PRIu64 " bytes",
				 site->symbol.name, site->into, site->symbol.size);
	if (point->is_return && site->into)
		return error_cure(error_new(STINT_ERROR_USAGE, "a return probe must be at a function's entry"),
				  "Did you mean %s%%return?", site->symbol.name);
	// The kernel decodes its own code when it is given a probe, but trusts us with a program's.
	return target->program->is_kernel ? NULL : program_check_instruction(target->program, site->code.address);
}

struct stint_error *probe_sites_find(struct probe_target *target, const struct probe_point *point, bool reads_variables,
				     struct probe_sites *sites)
{
	if (point->is_return && program_is_go(target->program))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "a return probe would crash %s: Go moves its stacks",
					    target->program->path),
				  "Probe the lines that return.");
	if (point->is_address)
		TRY(find_address(target, point, sites));
	else if (point->line || point->pattern || !point->function)
		TRY(find_lines(target, point, sites));
	else
		TRY(find_entries(target, point, sites));
	FOR_EACH(site, sites)
		TRY(settle(target, point, reads_variables, site));
	return NULL;
}

static struct stint_error *variables_by_btf(struct probe_target *target, const struct probe_site *site, bool at_return,
					    struct variables *variables)
{
	const struct program_symbol *symbol = &site->symbol;
	if (site->into)
		return probe_target_read_dwarf(target, "variables past a function's entry");
	size_t namesakes = 0;
	FOR_EACH(function, &target->program->functions)
		namesakes +=
			!strcmp(function->name, symbol->name) && !strcmp(function->module ?: "", symbol->module ?: "");
	if (namesakes > 1)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "%zu functions are called %s, and BTF does not tell them apart", namesakes,
					    symbol->name),
				  "Write $arg1, $arg2 and so on.");
	if (target->kernel_types && strcmp(target->module_of_types ?: "", symbol->module ?: "") != 0)
		kernel_types_free(TAKE(target->kernel_types));
	target->module_of_types = symbol->module;
	if (!target->kernel_types)
		TRY(kernel_types_open(symbol->module, &target->kernel_types));
	return kernel_types_variables(target->kernel_types, symbol->name, at_return, &target->arena, variables);
}

struct stint_error *probe_site_variables(struct probe_target *target, const struct probe_site *site, bool at_return,
					 struct variables *variables)
{
	if (!target->program->files.runtime)
		return variables_by_btf(target, site, at_return, variables);
	TRY(probe_target_read_dwarf(target, "variables"));
	if (!site->code.unit.addr)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "the debug information of %s lacks %s",
					    target->program->path, site->symbol.name),
				  "Build its source with -g, or name registers.");
	return dwarf_variables(target->dwarf, &site->code, at_return, variables);
}
