// Where the statements of a function or a file start.
#include "base/spelling.h"
#include "probe/debug.h"

struct table_line {
	uint64_t address;
	const char *file;
	int line;
	bool is_statement, ends_sequence, ends_prologue;
};

static struct table_line row_at(const struct dwarf *dwarf, Dwarf_Lines *lines, size_t index)
{
	Dwarf_Line *line = dwarf->dwarf_onesrcline(lines, index);
	struct table_line row = { .file = dwarf->dwarf_linesrc(line, NULL, NULL) };
	dwarf->dwarf_lineaddr(line, &row.address);
	dwarf->dwarf_lineno(line, &row.line);
	dwarf->dwarf_linebeginstatement(line, &row.is_statement);
	dwarf->dwarf_lineendsequence(line, &row.ends_sequence);
	dwarf->dwarf_lineprologueend(line, &row.ends_prologue);
	row.is_statement &= row.file && row.line > 0 && !row.ends_sequence;
	return row;
}

/// One unit may spell a path in two ways.
static bool is_same_file(const char *a, const char *b)
{
	return a && b && !strcmp(basename(a), basename(b));
}

/// Several functions' statements may start at one address. A line is of the function that begins nearest above it.
static struct code_site owner_of(struct dwarf *dwarf, const struct table_line *row, struct scopes *scopes)
{
	struct code_site owner = { row->address, scopes->all[0] };
	for (size_t i = 1; i < scopes->count; i++) {
		if (!dwarf_is_function(dwarf, &scopes->all[i]))
			continue;
		struct code_site site = dwarf_site_of(dwarf, scopes->all, &scopes->all[i], row->address);
		if (is_same_file(site.file, row->file) && site.line <= (uint32_t)row->line && site.line >= owner.line)
			owner = site;
	}
	return owner;
}

static bool is_within(const struct scopes *scopes, const Dwarf_Die *function)
{
	for (size_t i = 0; i < scopes->count; i++)
		if (scopes->all[i].addr == function->addr)
			return true;
	return false;
}

/// Compilers mark a line again after each part of it, and after a call that they inlined. A probe on each of those
/// would count the line several times.
static bool goes_on_with_line(struct dwarf *dwarf, Dwarf_Lines *lines, size_t index, const struct code_site *owner)
{
	struct table_line own = row_at(dwarf, lines, index);
	while (index--) {
		struct table_line row = row_at(dwarf, lines, index);
		struct scopes scopes;
		if (!row.is_statement && !row.ends_sequence)
			continue;
		if (row.ends_sequence || !dwarf_scopes_at(dwarf, &owner->unit, row.address, &scopes))
			return false;
		struct code_site earlier = owner_of(dwarf, &row, &scopes);
		if (earlier.function.addr == owner->function.addr)
			return row.line == own.line && is_same_file(row.file, own.file);
		if (!earlier.is_inlined || !is_within(&scopes, &owner->function))
			return false;
	}
	return false;
}

/// Of the lines from FIRST on. Each site has the statement's file and line. OWNER_LINES gets that of each one's
/// function.
struct statements {
	struct code_sites *sites;
	VECTOR(uint32_t) owner_lines;
};

static void statements_release(struct statements *statements)
{
	VECTOR_RELEASE(&statements->owner_lines);
}

static struct stint_error *add_statements(struct dwarf *dwarf, Dwarf_Die *unit, const char *file, uint32_t first,
					  struct near_names *near, struct statements *statements)
{
	Dwarf_Lines *lines;
	size_t count;
	if (dwarf->dwarf_getsrclines(unit, &lines, &count))
		return NULL;
	const char *seen = NULL, *path = NULL;
	for (size_t i = 0; i < count; i++) {
		struct table_line row = row_at(dwarf, lines, i);
		if (!row.is_statement || (uint32_t)row.line < first)
			continue;
		if (row.file != seen) {
			seen = row.file;
			path = is_same_file(seen, file) ? dwarf_full_path(dwarf, unit, seen) : NULL;
			if (!path && near)
				near_names_offer(near, basename(seen));
		}
		struct scopes scopes;
		uint64_t offset;
		if (!path || !path_ends_with(path, file) ||
		    !program_offset_of(dwarf->program, row.address, PF_X, &offset) ||
		    !dwarf_scopes_at(dwarf, unit, row.address, &scopes))
			continue;
		struct code_site site = owner_of(dwarf, &row, &scopes);
		if (goes_on_with_line(dwarf, lines, i, &site))
			continue;
		TRY_ALLOC(VECTOR_PUSH(&statements->owner_lines, site.line));
		site.file = path;
		site.line = row.line;
		TRY_ALLOC(VECTOR_PUSH(statements->sites, site));
	}
	return NULL;
}

struct stint_error *dwarf_file_statements(struct dwarf *dwarf, const char *file, struct near_names *near,
					  struct code_sites *sites)
{
	SCOPED(statements) statements = { sites };
	FOR_EACH(unit, &dwarf->units)
		TRY(add_statements(dwarf, unit, file, 0, near, &statements));
	return NULL;
}

struct stint_error *dwarf_function_statements(struct dwarf *dwarf, const struct code_site *function,
					      const struct code_sites *entries, struct code_sites *sites)
{
	AUTO_VECTOR struct code_sites all = { 0 };
	SCOPED(statements) statements = { &all };
	const void *done = NULL;
	FOR_EACH(entry, entries) {
		if (entry->unit.addr == done || entry->line != function->line || !entry->file || !function->file ||
		    strcmp(entry->file, function->file) != 0)
			continue;
		done = entry->unit.addr;
		TRY(add_statements(dwarf, &entry->unit, basename(function->file), function->line, NULL, &statements));
	}
	// An inlined statement that left no code of its own has no owner, and is known by its line.
	uint32_t last = 0;
	for (size_t i = 0; i < all.count; i++)
		if (statements.owner_lines.items[i] == function->line)
			last = MAX(last, all.items[i].line);
	FOR_EACH(site, &all) {
		site->name = function->name;
		if (site->line <= last)
			TRY_ALLOC(VECTOR_PUSH(sites, *site));
	}
	return NULL;
}

uint64_t dwarf_prologue_end(struct dwarf *dwarf, const struct code_site *entry)
{
	Dwarf_Die unit = entry->unit, function = entry->function;
	Dwarf_Lines *lines;
	size_t count;
	uint64_t second = 0;
	if (dwarf->dwarf_getsrclines(&unit, &lines, &count))
		return entry->address;
	for (size_t i = 0; i < count; i++) {
		struct table_line row = row_at(dwarf, lines, i);
		if (row.address < entry->address || row.ends_sequence)
			continue;
		if (dwarf->dwarf_haspc(&function, row.address) <= 0)
			break;
		// clang marks the end. gcc starts a second statement there.
		if (row.ends_prologue)
			return row.address;
		if (!second && row.is_statement && row.address > entry->address)
			second = row.address;
	}
	return second ?: entry->address;
}
