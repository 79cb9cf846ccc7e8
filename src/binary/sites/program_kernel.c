// The running kernel's functions. Unlike binary/kernel/kallsyms, it keeps aliases, and names whose addresses are
// hidden.
#include "base/file.h"
#include "base/words.h"
#include "binary/sites/program.h"

enum {
	MOST_KALLSYMS_BYTES = 256 << 20
};

/// "ADDRESS TYPE NAME", and then a tab and "[MODULE]". False unless it is code.
static bool read_line(char *line, struct program_symbol *symbol)
{
	char *rest;
	*symbol = (struct program_symbol){ .address = strtoull(line, &rest, 16) };
	if (strlen(rest) < strlen(" t x") || !strchr("tTwW", rest[1]))
		return false;
	rest += strlen(" t ");
	symbol->name = strsep(&rest, "\t");
	if (rest && *rest++ == '[')
		symbol->module = strsep(&rest, "]");
	return !starts_with(symbol->name, "__pfx_") && !starts_with(symbol->name, "__cfi_") && *symbol->name != '$';
}

static bool is_wanted(const struct program_symbol *symbol, const char *module)
{
	if (module)
		return symbol->module && !strcmp(symbol->module, module);
	// The kernel lists its generated code as modules.
	return !symbol->module || (strcmp(symbol->module, "bpf") != 0 && !starts_with(symbol->module, "__builtin__"));
}

struct stint_error *program_open_kernel(const char *module, struct program **out)
{
	SCOPED(text) list = { 0 };
	TRY(file_read_all("/proc/kallsyms", MOST_KALLSYMS_BYTES, &list));
	OWNED(program) program = calloc(1, sizeof(*program));
	TRY_ALLOC(program);
	char *rest = arena_string(&program->arena, text_string(&list), list.count);
	program->path = module ? arena_format(&program->arena, "the module %s", module) : "the kernel";
	TRY_ALLOC(rest && program->path);
	program->is_kernel = true;
	bool is_freed = false;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct program_symbol symbol;
		if (!read_line(line, &symbol))
			continue;
		if (!strcmp(symbol.name, "_text"))
			program->text = symbol.address;
		// What ran only while the kernel started is gone.
		is_freed = (is_freed || !strcmp(symbol.name, "_etext")) && !symbol.module;
		if (!is_freed && is_wanted(&symbol, module))
			TRY_ALLOC(VECTOR_PUSH(&program->functions, symbol));
	}
	if (module && !program->functions.count)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "no module %s is loaded", module),
				  "`lsmod` lists those that are.");
	program_sort_functions(program);
	for (size_t i = program->functions.count; i > 1; i--) {
		struct program_symbol *next = &program->functions.items[i - 1], *function = next - 1;
		function->size = next->address - function->address ?: next->size;
	}
	*out = TAKE(program);
	return NULL;
}
