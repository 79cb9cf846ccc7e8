#include "binary/sites/program.h"

#include "base/words.h"
#include "binary/code/disassemble.h"
#include "binary/demangle.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

enum {
	LONGEST_INSTRUCTION = 15,
	ARM64_INSTRUCTION = 4,
};

static char *find_on_path(const char *name)
{
	for (const char *folder = getenv("PATH"); folder && *folder;) {
		char candidate[PATH_MAX], *path;
		int length = (int)strcspn(folder, ":");
		snprintf(candidate, sizeof(candidate), "%.*s/%s", length, folder, name);
		if (!access(candidate, X_OK) && (path = realpath(candidate, NULL)))
			return path;
		folder += length + (folder[length] == ':');
	}
	return NULL;
}

struct stint_error *program_locate_command(const char *name, char **path)
{
	return !strchr(name, '/') && (*path = find_on_path(name)) ? NULL : program_locate(name, path);
}

struct stint_error *program_locate(const char *name, char **path)
{
	// A process's own root is another mount namespace, which realpath() would lead out of.
	bool is_contained = starts_with(name, "/proc/") && (strstr(name, "/root/") || strstr(name, "/map_files/"));
	if ((*path = is_contained ? strdup(name) : realpath(name, NULL)))
		return NULL;
	int number = errno;
	if (!strchr(name, '/') && (*path = find_on_path(name)))
		return NULL;
	return error_cure(error_system(number, "cannot find %s", name), "Give the path of a program or a library.");
}

bool program_offset_of(const struct program *program, uint64_t address, uint32_t flags, uint64_t *offset)
{
	const struct elf_segment *segment = elf_layout_segment_at(&program->layout, address);
	if (!segment || (segment->flags & flags) != flags || address - segment->address >= segment->file_size)
		return false;
	*offset = address - segment->address + segment->offset;
	return true;
}

static struct stint_error *add_symbols(struct program *program, const struct elf_file *elf, uint32_t table_type)
{
	SCOPED(elf_symbol_table) table = { 0 };
	if (elf)
		TRY(elf_read_symbol_table(elf, table_type, &table));
	if (!table.count)
		return NULL;
	const char *names = arena_string(&program->arena, table.names, table.names_size);
	TRY_ALLOC(names);
	for (size_t i = 0; i < table.count; i++) {
		struct elf_symbol raw = elf_symbol_at(elf, &table, i);
		if (raw.section == SHN_UNDEF || raw.name >= table.names_size || !names[raw.name])
			continue;
		unsigned type = ELF64_ST_TYPE(raw.info);
		struct program_symbol symbol = { names + raw.name, raw.value, 0, raw.size, type == STT_GNU_IFUNC };
		if (!strcmp(symbol.name, "_text"))
			program->text = raw.value;
		if (type == STT_OBJECT)
			TRY_ALLOC(VECTOR_PUSH(&program->data, symbol));
		else if ((type == STT_FUNC || symbol.is_indirect) &&
			 program_offset_of(program, raw.value, PF_X, &symbol.offset))
			TRY_ALLOC(VECTOR_PUSH(&program->functions, symbol));
	}
	return NULL;
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct program_symbol *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name);
}

void program_sort_functions(struct program *program)
{
	VECTOR_SORT(&program->functions, compare_functions, NULL);
}

static struct stint_error *open_files(struct program *program, const struct binary_search *search)
{
	OWNED(elf_file) elf = NULL;
	TRY(error_within(elf_file_open(program->path, &elf), "cannot probe %s", basename(program->path)));
	if ((elf->type != ET_EXEC && elf->type != ET_DYN) || !elf_has_code(elf))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has no code that runs as it is", program->path),
				  "Name the program or library itself, not an object file or a debug file.");
	SCOPED(finder) finder = { 0 };
	SCOPED(verdict) verdict = { 0 };
	TRY(finder_init(&finder, search ?: &(struct binary_search){ 0 }));
	const struct binary_identity identity = { BINARY_FILE, program->path, elf->build_id };
	locate_files(&finder, &identity, NULL, ".debug_info", &program->files, &verdict);
	// Not a copy from the cache: a probe is of one file.
	elf_file_free(program->files.runtime);
	program->files.runtime = TAKE(elf);
	return elf_layout_of(program->files.runtime, &program->layout);
}

struct stint_error *program_open(const char *name, const struct binary_search *search, struct program **out)
{
	AUTO_FREE char *path = NULL;
	TRY(program_locate(name, &path));
	OWNED(program) program = calloc(1, sizeof(*program));
	TRY_ALLOC(program && (program->path = arena_string(&program->arena, path, strlen(path))));
	TRY(open_files(program, search));
	TRY(add_symbols(program, program->files.runtime, SHT_SYMTAB));
	if (!program->functions.count)
		TRY(add_symbols(program, program->files.debug, SHT_SYMTAB));
	TRY(add_symbols(program, program->files.runtime, SHT_DYNSYM));
	program_sort_functions(program);
	*out = TAKE(program);
	return NULL;
}

void program_free(struct program *program)
{
	binary_files_release(&program->files);
	elf_layout_release(&program->layout);
	VECTOR_RELEASE(&program->functions);
	VECTOR_RELEASE(&program->data);
	arena_release(&program->arena);
	free(program);
}

const char *program_source_name(const char *name, bool demangled, struct text *out)
{
	static const char *const suffixes[] = { "@", ".constprop.", ".isra.", ".lto_priv.", ".llvm.", ".__uniq." };
	size_t length = strlen(name);
	for (size_t i = 0; i < COUNT_OF(suffixes) && strpbrk(name, ".@"); i++) {
		const char *suffix = strstr(name, suffixes[i]);
		length = suffix ? MIN(length, (size_t)(suffix - name)) : length;
	}
	AUTO_FREE char *stem = demangled && looks_mangled(name) ? strndup(name, length) : NULL;
	if (!stem || !demangle(stem, NAMES_SHORT, out)) {
		out->count = 0;
		text_bytes(out, name, length);
	}
	return text_string(out);
}

static bool is_part_of_another(const char *name)
{
	return ends_with(name, ".cold") || strstr(name, ".cold.") || strstr(name, ".part.");
}

static bool fits(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || (strpbrk(pattern, "*?[") && !fnmatch(pattern, name, FNM_NOESCAPE));
}

bool program_name_matches(const char *pattern, const char *name, struct text *scratch)
{
	if (is_part_of_another(name))
		return !strcmp(pattern, name);
	return fits(pattern, name) || fits(pattern, program_source_name(name, !looks_mangled(pattern), scratch));
}

void program_offer_functions(const struct program *program, struct near_names *near)
{
	SCOPED(text) scratch = { 0 };
	FOR_EACH(function, &program->functions)
		if (!is_part_of_another(function->name))
			near_names_offer(near,
					 program_source_name(function->name, !looks_mangled(near->typed), &scratch));
}

static struct stint_error *unknown_function(const struct program *program, const char *pattern)
{
	SCOPED(near_names) near = { .typed = pattern };
	program_offer_functions(program, &near);
	struct stint_error *error = error_new(STINT_ERROR_NOT_FOUND, "%s has no function %s", program->path, pattern);
	const struct elf_file *elf = program->files.runtime;
	if (elf && !program->files.debug && !elf_section_of_type(elf, SHT_SYMTAB))
		return near_names_cure(&near, error, "The file is stripped: install its debug symbols.");
	return near_names_cure(&near, error,
			       elf ? "`stint probe -x FILE -F` lists its functions. A library's are in the library."
				   : "`stint probe -F` lists its functions. For a program's, give -x FILE.");
}

struct stint_error *program_find_functions(const struct program *program, const char *pattern,
					   struct program_symbols *found)
{
	SCOPED(text) scratch = { 0 };
	size_t before = found->count;
	FOR_EACH(function, &program->functions) {
		bool repeats =
			found->count > before && function->address && VECTOR_LAST(found)->address == function->address;
		if (!repeats && program_name_matches(pattern, function->name, &scratch))
			TRY_ALLOC(VECTOR_PUSH(found, *function));
	}
	return found->count > before ? NULL : unknown_function(program, pattern);
}

const struct program_symbol *program_function_at(const struct program *program, uint64_t address)
{
	const struct program_symbol *found = NULL;
	FOR_EACH(function, &program->functions) {
		if (function->address > address)
			break;
		if (address - function->address < MAX(function->size, 1) &&
		    (!found || function->address > found->address))
			found = function;
	}
	return found;
}

const struct program_symbol *program_data_named(const struct program *program, const char *name)
{
	FOR_EACH(symbol, &program->data)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

static struct stint_error *inside_instruction(const struct program_symbol *function, uint64_t address, uint64_t start,
					      uint64_t size)
{
	uint64_t into = start - function->address;
	struct stint_error *error =
		error_new(STINT_ERROR_USAGE, "%s+%" PRIu64 " is inside an instruction, which a probe would break",
			  function->name, address - function->address);
	return error_cure(error, "That instruction starts at %s+%" PRIu64 ", and ends at %s+%" PRIu64 ".",
			  function->name, into, function->name, into + size);
}

struct stint_error *program_check_instruction(const struct program *program, uint64_t address)
{
	const struct elf_file *elf = program->files.runtime;
	const struct program_symbol *function = program_function_at(program, address);
	if (!function)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND,
					    "no function of %s holds 0x%" PRIx64 ", so it may be inside an instruction",
					    program->path, address),
				  "Give an address that `objdump -d` shows, in a file that has its symbols.");
	uint64_t into = address - function->address;
	if (elf->machine == EM_AARCH64 && into % ARM64_INSTRUCTION)
		return inside_instruction(function, address, address - into % ARM64_INSTRUCTION, ARM64_INSTRUCTION);
	if (!into || elf->machine == EM_AARCH64)
		return NULL;

	SCOPED(code) code = { .address = function->address, .machine = elf->machine, .wide = elf->wide };
	size_t size = MIN(MIN(function->size, into + LONGEST_INSTRUCTION), MOST_CODE_BYTES);
	TRY_ALLOC(text_room(&code.bytes, size));
	TRY(elf_read(elf, function->offset, code.bytes.items, size));
	code.bytes.count = size;
	SCOPED(instructions) instructions = { 0 };
	TRY(disassemble(&code, &(struct disassembly_options){ 0 }, &instructions));
	FOR_EACH(instruction, &instructions) {
		if (starts_with(instruction->text, "(bad)"))
			break;
		if (instruction->address == address)
			return NULL;
		if (address - instruction->address < instruction->size)
			return inside_instruction(function, address, instruction->address, instruction->size);
	}
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
				    "the code before %s+%" PRIu64
				    " cannot be decoded, so that may be inside an instruction",
				    function->name, into),
			  "Probe the function's entry.");
}

bool program_is_go(const struct program *program)
{
	const struct elf_file *elf = program->files.runtime;
	return elf && (elf_section_named(elf, ".go.buildinfo") || elf_section_named(elf, ".note.go.buildid"));
}
