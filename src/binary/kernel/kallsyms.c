#include "binary/kernel/kallsyms.h"

#include "binary/lines.h"

enum {
	SMALLEST_PAGE = 4096,
	STRING_TABLE_BYTES = 256 << 10,
	/// More than a distribution's kernel has, so that the table is never copied. Unused room costs nothing.
	USUAL_MOST_SYMBOLS = 256 << 10,
};

struct kallsyms_reading {
	struct kallsyms *kallsyms;
	bool any_line, any_address;
	/// What is left of the newest string table.
	char *free;
	size_t room;
	/// That of the last name.
	size_t length;
};

static const char *keep_name(struct kallsyms_reading *reading, const char *name, size_t length)
{
	// Half of a kernel's symbols may be the padding before a function, with that one's name after a prefix.
	if (length < reading->length && !memcmp(reading->free - 1 - length, name, length))
		return reading->free - 1 - length;
	reading->length = length;
	if (reading->room <= length) {
		AUTO_FREE char *table = malloc(STRING_TABLE_BYTES);
		if (!table || !VECTOR_PUSH(&reading->kallsyms->core.string_tables, table))
			return NULL;
		reading->free = TAKE(table);
		reading->room = STRING_TABLE_BYTES;
	}
	char *kept = memcpy(reading->free, name, length);
	kept[length] = '\0';
	reading->free += length + 1;
	reading->room -= length + 1;
	return kept;
}

static struct symbol_draft draft_at(uint64_t address, const char *name)
{
	return (struct symbol_draft){ address, UINT64_MAX, name, SYMBOL_SIZELESS };
}

/// Mapping symbols and the assembler's local labels.
static bool is_marker(const char *name, size_t length)
{
	return name[0] == '$' || (length >= 2 && (!memcmp(name, ".L", 2) || !memcmp(name, "L0", 2)));
}

static struct stint_error *add_to_module(struct kallsyms *kallsyms, struct module_symbol symbol, struct line tag)
{
	size_t length = tag.end - tag.at;
	symbol.module = kallsyms->modules.count ? VECTOR_LAST(&kallsyms->modules)->module : "";
	if (strlen(symbol.module) != length || memcmp(symbol.module, tag.at, length))
		TRY_ALLOC(symbol.module = arena_string(&kallsyms->core.names, tag.at, length));
	TRY_ALLOC(VECTOR_PUSH(&kallsyms->modules, symbol));
	return NULL;
}

/// Takes the [module] from the end of a line. It is empty if there is none.
static struct line take_tag(struct line *line)
{
	const char *open = line->end[-1] == ']' ? memrchr(line->at, '[', line->end - line->at) : NULL;
	if (!open || open == line->at || !is_blank(open[-1]))
		return (struct line){ 0 };
	struct line tag = { open, line->end };
	for (line->end = open; is_blank(line->end[-1]);)
		line->end--;
	return tag;
}

static struct stint_error *read_line(void *context, struct line line)
{
	struct kallsyms_reading *reading = context;
	struct kallsyms *kallsyms = reading->kallsyms;
	uint64_t address;
	if (!line_take_hex(&line, &address) || line.end - line.at < 3 || !is_blank(line.at[1]))
		return NULL;
	char type = (char)(*line.at++ | 0x20);
	line_skip_blanks(&line);
	struct line tag = take_tag(&line);
	size_t length = line.end - line.at;
	reading->any_line = true;
	if (length == 5 && !tag.at && !memcmp(line.at, "_text", 5))
		kallsyms->text = address;
	if (length == 6 && !tag.at && !memcmp(line.at, "_stext", 6))
		kallsyms->stext = address;
	if (!address || (type != 't' && type != 'w' && type != 'd' && type != 'b') || is_marker(line.at, length))
		return NULL;
	reading->any_address = true;
	const char *name = keep_name(reading, line.at, length);
	TRY_ALLOC(name);
	if (tag.at)
		return add_to_module(kallsyms, (struct module_symbol){ address, name, .is_code = type == 't' }, tag);
	TRY_ALLOC(symbols_add(&kallsyms->core, draft_at(address, name)));
	return NULL;
}

struct stint_error *kallsyms_read_drafts(const char *path, const atomic_bool *cancelled, struct kallsyms *kallsyms)
{
	struct kallsyms_reading reading = { kallsyms };
	TRY_ALLOC(symbols_reserve(&kallsyms->core, USUAL_MOST_SYMBOLS));
	TRY(lines_read(path, cancelled, read_line, &reading));
	if (!reading.any_line)
		return error_cure(error_new(STINT_ERROR_DAMAGED, "%s has no line of the form ADDRESS TYPE NAME", path),
				  "Give --kallsyms a plain copy of /proc/kallsyms.");
	if (!reading.any_address)
		return error_cure(error_new(STINT_ERROR_DENIED, "the addresses in %s are hidden", path),
				  "Read it as root, or set the sysctls kernel.kptr_restrict to 0 and "
				  "kernel.perf_event_paranoid to 1.");
	return NULL;
}

struct stint_error *kallsyms_read(const char *path, const atomic_bool *cancelled, struct kallsyms *kallsyms)
{
	TRY(kallsyms_read_drafts(path, cancelled, kallsyms));
	TRY(symbols_settle(&kallsyms->core));
	return symbols_seal(&kallsyms->core);
}

void kallsyms_release(struct kallsyms *kallsyms)
{
	symbols_release(&kallsyms->core);
	VECTOR_RELEASE(&kallsyms->modules);
}

uint64_t kallsyms_reference(const struct kallsyms *kallsyms, const char *name)
{
	return !strcmp(name, "_text") ? kallsyms->text : !strcmp(name, "_stext") ? kallsyms->stext : 0;
}

uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module)
{
	uint64_t lowest = UINT64_MAX;
	FOR_EACH(symbol, &kallsyms->modules)
		if (symbol->is_code && symbol->address < lowest && !strcmp(symbol->module, module))
			lowest = symbol->address;
	return lowest == UINT64_MAX ? 0 : lowest - lowest % SMALLEST_PAGE;
}

struct stint_error *kallsyms_module_symbols(const struct kallsyms *kallsyms, const char *module, uint64_t shift,
					    struct symbols *symbols)
{
	// Data may be loaded apart from the code, so it does not move with it.
	uint64_t lowest = UINT64_MAX;
	FOR_EACH(symbol, &kallsyms->modules) {
		if ((!symbol->is_code && shift) || strcmp(symbol->module, module))
			continue;
		TRY_ALLOC(symbols_add(symbols, draft_at(symbol->address + shift, symbol->name)));
		lowest = MIN(lowest, symbol->address);
	}
	// Other modules and BPF programs may lie right behind its code, and before its data.
	FOR_EACH(symbol, &kallsyms->modules)
		if (!shift && symbol->address > lowest && strcmp(symbol->module, module))
			TRY_ALLOC(symbols_add(symbols, symbol_bound(symbol->address)));
	TRY(symbols_settle(symbols));
	return symbols_seal(symbols);
}
