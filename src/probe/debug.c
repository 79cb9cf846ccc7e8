// Opening the DWARF, and finding functions in it by name and by address.
#include "probe/debug.h"

#include "base/linkage.h"
#include "base/spelling.h"
#include "base/words.h"
#include "binary/dwarf/debug_sections.h"

#include <dwarf.h>

static struct stint_error *load_library(struct dwarf *dwarf)
{
#define FIND(name) &&LINKAGE_FIND(dwarf, "libdw.so.1", name)
	if (true LIBDW_FUNCTIONS(FIND))
		return NULL;
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "cannot load libdw"), "Install libdw1.");
}

struct stint_error *dwarf_open(const struct program *program, struct dwarf **out)
{
	const struct elf_file *elf = program->files.debug ?: program->files.runtime;
	*out = NULL;
	if (!elf || elf->fd < 0 || !debug_section_named(elf, ".debug_info"))
		return NULL;
	OWNED(dwarf) dwarf = calloc(1, sizeof(*dwarf));
	TRY_ALLOC(dwarf);
	dwarf->program = program;
	TRY(load_library(dwarf));
	dwarf->debug = dwarf->dwarf_begin(elf->fd, DWARF_C_READ);
	Dwarf_Die unit, split;
	uint8_t type;
	for (Dwarf_CU *at = NULL;
	     dwarf->debug && !dwarf->dwarf_get_units(dwarf->debug, at, &at, NULL, &type, &unit, &split);)
		if (type == DW_UT_compile || (type == DW_UT_skeleton && split.addr))
			TRY_ALLOC(VECTOR_PUSH(&dwarf->units, type == DW_UT_compile ? unit : split));
	if (!dwarf->units.count)
		return error_cure(error_new(STINT_ERROR_DAMAGED, "libdw finds no code in the DWARF of %s", elf->path),
				  "Keep its .dwo files in place. For zstd, use `objcopy --decompress-debug-sections`.");
	dwarf->runtime = dwarf->elf_begin(program->files.runtime->fd, ELF_C_READ_MMAP, NULL);
	dwarf->cfi = dwarf->runtime ? dwarf->dwarf_getcfi_elf(dwarf->runtime) : NULL;
	*out = TAKE(dwarf);
	return NULL;
}

void dwarf_free(struct dwarf *dwarf)
{
	if (dwarf->cfi)
		dwarf->dwarf_cfi_end(dwarf->cfi);
	if (dwarf->runtime)
		dwarf->elf_end(dwarf->runtime);
	if (dwarf->debug)
		dwarf->dwarf_end(dwarf->debug);
	VECTOR_RELEASE(&dwarf->units);
	arena_release(&dwarf->arena);
	free(dwarf);
}

uint64_t dwarf_number(const struct dwarf *dwarf, Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf->dwarf_formudata(dwarf->dwarf_attr_integrate(die, name, &attribute), &number) ? otherwise : number;
}

static const char *string_of(const struct dwarf *dwarf, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf->dwarf_formstring(dwarf->dwarf_attr_integrate(die, name, &attribute));
}

bool path_ends_with(const char *path, const char *end)
{
	while (starts_with(end, "./"))
		end += strlen("./");
	size_t before = strlen(path) - strlen(end);
	return ends_with(path, end) && (!before || path[before - 1] == '/');
}

const char *dwarf_full_path(struct dwarf *dwarf, Dwarf_Die *unit, const char *path)
{
	const char *folder = path && *path != '/' ? string_of(dwarf, unit, DW_AT_comp_dir) : NULL;
	return folder && *folder == '/' ? arena_format(&dwarf->arena, "%s/%s", folder, path) : path;
}

/// dwarf_decl_file() takes DWARF 5's file 0 for none.
static const char *file_of(struct dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die unit;
	Dwarf_Files *files;
	if (dwarf->dwarf_formudata(dwarf->dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf->dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf->dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_full_path(dwarf, &unit, dwarf->dwarf_filesrc(files, index, NULL, NULL));
}

bool dwarf_is_function(const struct dwarf *dwarf, Dwarf_Die *die)
{
	int tag = dwarf->dwarf_tag(die);
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
}

/// A lambda's code is described inside its class, and a nested function's inside the outer one.
static bool may_hold_code(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

struct code_site dwarf_site_of(struct dwarf *dwarf, const Dwarf_Die *unit, Dwarf_Die *function, uint64_t address)
{
	int line = 0;
	Dwarf_Die searched = *unit;
	Dwarf_Addr entry;
	// Go 1.19 gives a function no line, but its first instruction has that of its name.
	if (dwarf->dwarf_decl_line(function, &line) && !dwarf->dwarf_entrypc(function, &entry))
		dwarf->dwarf_lineno(dwarf->dwarf_getsrc_die(&searched, entry), &line);
	return (struct code_site){ address,
				   *unit,
				   *function,
				   dwarf->dwarf_diename(function),
				   dwarf->dwarf_tag(function) == DW_TAG_inlined_subroutine,
				   file_of(dwarf, function),
				   MAX(line, 0) };
}

static bool find_function_at(struct dwarf *dwarf, Dwarf_Die *parent, uint64_t address, unsigned depth)
{
	FOR_EACH_CHILD(dwarf, child, parent)
	{
		int tag = dwarf->dwarf_tag(&child);
		if (tag == DW_TAG_subprogram && dwarf->dwarf_haspc(&child, address) > 0) {
			dwarf->recent = child;
			return true;
		}
		if (depth < DEEPEST_SCOPE && may_hold_code(tag) && find_function_at(dwarf, &child, address, depth + 1))
			return true;
	}
	return false;
}

static bool add_inner_scope(struct dwarf *dwarf, uint64_t address, struct scopes *scopes)
{
	FOR_EACH_CHILD(dwarf, child, &scopes->all[scopes->count - 1])
	{
		if (may_hold_code(dwarf->dwarf_tag(&child)) && dwarf->dwarf_haspc(&child, address) > 0) {
			scopes->all[scopes->count++] = child;
			return true;
		}
	}
	return false;
}

bool dwarf_scopes_at(struct dwarf *dwarf, const Dwarf_Die *unit, uint64_t address, struct scopes *scopes)
{
	scopes->count = 0;
	FOR_EACH(other, &dwarf->units)
		if (!unit && dwarf->dwarf_haspc(other, address) > 0)
			unit = other;
	if (!unit)
		return false;
	scopes->all[scopes->count++] = *unit;
	bool is_recent = dwarf->recent.cu == unit->cu && dwarf->dwarf_haspc(&dwarf->recent, address) > 0;
	if (!is_recent && !find_function_at(dwarf, scopes->all, address, 0))
		return false;
	scopes->all[scopes->count++] = dwarf->recent;
	while (scopes->count < DEEPEST_SCOPE && add_inner_scope(dwarf, address, scopes))
		continue;
	return true;
}

struct code_site dwarf_site_at(struct dwarf *dwarf, uint64_t address, bool outermost)
{
	struct scopes scopes;
	if (!dwarf_scopes_at(dwarf, NULL, address, &scopes))
		return (struct code_site){ address };
	size_t index = outermost ? 1 : scopes.count - 1;
	while (!dwarf_is_function(dwarf, &scopes.all[index]))
		index--;
	return dwarf_site_of(dwarf, scopes.all, &scopes.all[index], address);
}

struct function_search {
	struct dwarf *dwarf;
	const char *pattern, *file;
	struct near_names *near;
	struct code_sites *sites;
	struct text scratch;
};

/// False for a declaration, and for a function that the linker dropped.
static bool find_entry(const struct dwarf *dwarf, Dwarf_Die *function, uint64_t *entry)
{
	Dwarf_Addr base, end;
	uint64_t offset;
	return (!dwarf->dwarf_entrypc(function, entry) || dwarf->dwarf_ranges(function, 0, &base, entry, &end) > 0) &&
	       *entry && program_offset_of(dwarf->program, *entry, PF_X, &offset);
}

static struct stint_error *consider(struct function_search *search, const Dwarf_Die *unit, Dwarf_Die *function)
{
	struct dwarf *dwarf = search->dwarf;
	const char *name = dwarf->dwarf_diename(function);
	const char *linked = strstr(search->pattern, "::") ? string_of(dwarf, function, DW_AT_linkage_name) : NULL;
	bool fits = name && program_name_matches(search->pattern, linked ?: name, &search->scratch);
	uint64_t entry;
	if (!name || (!fits && !search->near) || !find_entry(dwarf, function, &entry))
		return NULL;
	if (!fits) {
		near_names_offer(search->near, name);
		return NULL;
	}
	struct code_site site = dwarf_site_of(dwarf, unit, function, entry);
	if (!search->file || (site.file && path_ends_with(site.file, search->file)))
		TRY_ALLOC(VECTOR_PUSH(search->sites, site));
	return NULL;
}

static struct stint_error *search_within(struct function_search *search, const Dwarf_Die *unit, Dwarf_Die *parent,
					 unsigned depth)
{
	FOR_EACH_CHILD(search->dwarf, child, parent)
	{
		if (dwarf_is_function(search->dwarf, &child))
			TRY(consider(search, unit, &child));
		if (depth < DEEPEST_SCOPE && may_hold_code(search->dwarf->dwarf_tag(&child)))
			TRY(search_within(search, unit, &child, depth + 1));
	}
	return NULL;
}

struct stint_error *dwarf_find_functions(struct dwarf *dwarf, const char *pattern, const char *file,
					 struct near_names *near, struct code_sites *sites)
{
	struct function_search search = { dwarf, pattern, file, near, sites };
	struct stint_error *error = NULL;
	FOR_EACH(unit, &dwarf->units)
		error = error ?: search_within(&search, unit, unit, 0);
	text_release(&search.scratch);
	return error;
}
