#include "binary/elf/elf_symbols.h"

#include "base/words.h"
#include "binary/cfi/cfi_table.h"
#include "binary/elf/elf_dynamic.h"
#include "binary/elf/go_table.h"
#include "binary/elf/plt.h"
#include "binary/elf/unpack.h"

/// Tells where functions begin, even those whose symbols were stripped. It is read only if a symbol has no size.
struct function_bounds {
	/// NULL once it has been read, or if there is no file.
	const struct elf_file *unread;
	struct cfi_table table;
};

static void function_bounds_release(struct function_bounds *bounds)
{
	cfi_table_release(&bounds->table);
}

static const struct cfi_table *table_of(struct function_bounds *bounds)
{
	const struct elf_file *elf = TAKE(bounds->unread);
	OWNED(stint_error) error = elf && !elf->swapped ? cfi_table_of_eh_frame(elf, &bounds->table) : NULL;
	if (error)
		cfi_table_release(&bounds->table);
	return &bounds->table;
}

/// What becomes of the symbols of one section.
struct placement {
	bool wanted, has_labels;
	/// Added to a symbol's value.
	uint64_t shift;
	/// The section's bounds, as values.
	uint64_t start, size;
	/// NULL unless it is a program's code.
	struct function_bounds *functions;
	/// The table has only what is exported.
	bool is_partial;
};

/// What places a program's symbols.
struct symbol_source {
	struct elf_layout layout;
	struct function_bounds *functions;
};

static void symbol_source_release(struct symbol_source *program)
{
	elf_layout_release(&program->layout);
}

static struct placement placement_of(const struct elf_section *section, uint64_t shift)
{
	return (struct placement){
		.wanted = section->flags & SHF_ALLOC && !(section->flags & SHF_TLS),
		.has_labels = strstr(section->name, "text") || strstr(section->name, "data"),
		.shift = shift,
		.start = section->address,
		.size = section->size,
	};
}

/// A section such as .bss has no place in the file, and must not take that of code.
static bool shadows_code(const struct elf_layout *layout, const struct elf_segment *own, uint64_t offset, uint64_t size)
{
	FOR_EACH(segment, layout)
		if (segment != own && segment->flags & PF_X && offset < segment->offset + segment->file_size &&
		    segment->offset < offset + size)
			return true;
	return false;
}

static void place_by_offset(const struct elf_file *elf, const struct symbol_source *program, bool is_partial,
			    struct placement *placements)
{
	const struct elf_layout *layout = &program->layout;
	for (size_t i = 0; i < MIN(elf->section_count, SHN_LORESERVE); i++) {
		const struct elf_section *section = &elf->sections[i];
		const struct elf_segment *segment = elf_layout_segment_at(layout, section->address);
		uint64_t shift = segment ? segment->offset - segment->address : 0;
		if (segment && !shadows_code(layout, segment, section->address + shift, section->size))
			placements[i] = placement_of(section, shift);
		placements[i].functions = section->flags & SHF_EXECINSTR ? program->functions : NULL;
		placements[i].is_partial = is_partial;
	}
}

static bool is_wanted(const struct elf_file *elf, const struct elf_symbol *symbol, const struct placement *placement,
		      const char *name)
{
	unsigned type = ELF64_ST_TYPE(symbol->info), visibility = ELF64_ST_VISIBILITY(symbol->other);
	if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT)
		return true;
	if (type != STT_NOTYPE || !placement->has_labels || visibility == STV_HIDDEN || visibility == STV_INTERNAL)
		return false;
	// These machines mark where code and data begin.
	return *name != '$' || (elf->machine != EM_ARM && elf->machine != EM_AARCH64 && elf->machine != EM_RISCV);
}

/// Even one that is not shown may begin a function. Those of assemblers and plug-ins do not.
static bool is_label(const struct elf_symbol *symbol, const char *name)
{
	return ELF64_ST_TYPE(symbol->info) == STT_NOTYPE && *name != '$' && *name != '.';
}

/// How far a symbol without a size can reach: not out of its section, or _init would swallow the PLT, nor into
/// another function.
static uint64_t reach_of(const struct placement *placement, uint64_t value)
{
	uint64_t within = value - placement->start, start, end;
	uint64_t reach = within < placement->size ? placement->size - within : 0;
	if (!placement->functions)
		return reach;
	if (placement->is_partial && cfi_table_function(table_of(placement->functions), value, &start, &end))
		return MIN(reach, end - value);
	return MIN(reach, cfi_table_next_function(table_of(placement->functions), value) - value);
}

static struct symbol_draft draft_of(const struct elf_file *elf, const struct elf_symbol *symbol,
				    const struct placement *placement, const char *name)
{
	unsigned type = ELF64_ST_TYPE(symbol->info), binding = ELF64_ST_BIND(symbol->info);
	bool thumb = elf->machine == EM_ARM && type != STT_OBJECT;
	uint64_t value = thumb ? symbol->value & ~1ULL : symbol->value;
	uint64_t size = symbol->size ? symbol->size : reach_of(placement, value);
	return (struct symbol_draft){
		.start = value + placement->shift,
		.end = value + placement->shift + size,
		.name = name,
		.traits = (symbol->size ? 0 : SYMBOL_SIZELESS) | (type == STT_NOTYPE ? SYMBOL_UNTYPED : 0) |
			  (binding == STB_WEAK ? SYMBOL_WEAK : 0) | (binding == STB_GLOBAL ? SYMBOL_GLOBAL : 0),
	};
}

/// Adds drafts, and moves the table's names into SYMBOLS.
static struct stint_error *add_table(const struct elf_file *elf, struct elf_symbol_table *table,
				     const struct placement *placements, struct symbols *symbols)
{
	if (!table->count)
		return NULL;
	TRY_ALLOC(symbols_reserve(symbols, table->count));
	TRY_ALLOC(VECTOR_PUSH(&symbols->string_tables, table->owned_names));
	table->owned_names = NULL;
	for (size_t i = 0; i < table->count; i++) {
		struct elf_symbol symbol = elf_symbol_at(elf, table, i);
		if (!symbol.section || symbol.section >= MIN(elf->section_count, SHN_LORESERVE) || !symbol.name ||
		    symbol.name >= table->names_size)
			continue;
		const struct placement *placement = &placements[symbol.section];
		const char *name = table->names + symbol.name;
		if (placement->wanted && is_wanted(elf, &symbol, placement, name))
			symbols->items[symbols->count++].draft = draft_of(elf, &symbol, placement, name);
		else if (placement->wanted && placement->functions && is_label(&symbol, name))
			symbols->items[symbols->count++].draft = symbol_bound(symbol.value + placement->shift);
	}
	return NULL;
}

static struct stint_error *add_by_offset(const struct elf_file *elf, struct elf_symbol_table *table,
					 const struct symbol_source *program, bool is_partial, struct symbols *symbols)
{
	AUTO_FREE struct placement *placements = calloc(elf->section_count + 1, sizeof(*placements));
	TRY_ALLOC(placements);
	place_by_offset(elf, program, is_partial, placements);
	TRY(add_table(elf, table, placements, symbols));
	return symbols_settle(symbols);
}

static struct stint_error *add_full_table(const struct elf_file *elf, const struct symbol_source *program,
					  struct symbols *symbols)
{
	SCOPED(elf_symbol_table) table = { 0 };
	TRY(elf_read_symbol_table(elf, SHT_SYMTAB, &table));
	return add_by_offset(elf, &table, program, false, symbols);
}

/// MiniDebugInfo is a packed ELF file with the symbols that .dynsym lacks.
static struct stint_error *add_mini_debug_info(const struct elf_file *elf, const struct symbol_source *program,
					       struct symbols *symbols)
{
	const struct elf_section *section = elf_section_named(elf, ".gnu_debugdata");
	if (!section)
		return NULL;
	AUTO_FREE char *packed = NULL;
	OWNED(elf_file) inner = NULL;
	TRY(elf_read_section(elf, section, &packed));
	TRY(unpack_elf(packed, section->size, ".gnu_debugdata", &inner));
	return add_full_table(inner, program, symbols);
}

/// The symbols' numbers of sections mean nothing here, so their addresses place them.
static struct stint_error *add_as_loaded(const struct elf_file *elf, const struct loader_tables *tables,
					 const struct symbol_source *program, struct symbols *symbols)
{
	SCOPED(elf_symbol_table) table = { 0 };
	TRY(elf_read_symbols_from(elf, &tables->symbols, &tables->names, &table));
	TRY_ALLOC(VECTOR_PUSH(&symbols->string_tables, table.owned_names));
	table.owned_names = NULL;
	for (size_t i = 0; i < table.count; i++) {
		struct elf_symbol symbol = elf_symbol_at(elf, &table, i);
		const struct elf_segment *segment = elf_layout_segment_at(&program->layout, symbol.value);
		if (!segment || !symbol.section || symbol.section >= SHN_LORESERVE || !symbol.name ||
		    symbol.name >= table.names_size || symbol.value - segment->address >= segment->file_size)
			continue;
		const struct placement placement = { .has_labels = true,
						     .shift = segment->offset - segment->address,
						     .start = segment->address,
						     .size = segment->file_size,
						     .functions = program->functions,
						     .is_partial = true };
		const char *name = table.names + symbol.name;
		if (is_wanted(elf, &symbol, &placement, name))
			TRY_ALLOC(symbols_add(symbols, draft_of(elf, &symbol, &placement, name)));
	}
	TRY(symbols_settle(symbols));
	return plt_add_loaded_stubs(elf, &table, &tables->stub_relocations, &program->layout, symbols);
}

/// Whether the section of exported symbols lies where the segments load it.
static bool has_true_sections(const struct elf_file *elf)
{
	const struct elf_section *section = elf_section_of_type(elf, SHT_DYNSYM);
	struct elf_section loaded = section ? elf_loaded_from(elf, section->address) : (struct elf_section){ 0 };
	return section && section->offset == loaded.offset && section->size <= loaded.size &&
	       section->link < elf->section_count && elf->sections[section->link].type == SHT_STRTAB;
}

/// FULL_SIZE is that of the .symtab that was added, which holds all that is exported unless most of it was stripped.
static struct stint_error *add_exports_and_stubs(const struct elf_file *elf, uint64_t full_size,
						 const struct symbol_source *program, struct symbols *symbols)
{
	struct loader_tables tables = { 0 };
	if (!has_true_sections(elf))
		elf_find_loader_tables(elf, &tables);
	if (tables.symbols.size)
		return add_as_loaded(elf, &tables, program, symbols);
	SCOPED(elf_symbol_table) exported = { 0 };
	TRY(elf_read_symbol_table(elf, SHT_DYNSYM, &exported));
	if (exported.count && full_size < elf_section_of_type(elf, SHT_DYNSYM)->size)
		TRY(add_by_offset(elf, &exported, program, true, symbols));
	return plt_add_stubs(elf, &exported, &program->layout, symbols);
}

struct stint_error *elf_symbols_of_program(const struct elf_file *runtime, const struct elf_file *debug,
					   struct symbols *symbols)
{
	const struct elf_file *fullest = debug ? debug : runtime;
	const struct elf_section *full = elf_section_of_type(fullest, SHT_SYMTAB);
	SCOPED(function_bounds) functions = { runtime };
	SCOPED(symbol_source) program = { .functions = &functions };
	TRY(elf_layout_of(runtime ? runtime : debug, &program.layout));
	OWNED(stint_error) flaw = (full ? add_full_table : add_mini_debug_info)(fullest, &program, symbols);
	if (!flaw && !full && runtime && is_go_program(runtime))
		flaw = go_add_symbols(runtime, &program.layout, symbols);
	if (flaw)
		symbols_release(symbols);
	struct stint_error *error = NULL;
	if (runtime)
		error = add_exports_and_stubs(runtime, full && !flaw ? full->size : 0, &program, symbols);
	if (error || (error = symbols_seal(symbols)))
		symbols_release(symbols);
	symbols->layout = program.layout;
	program.layout = (struct elf_layout){ 0 };
	return error ? error : TAKE(flaw);
}

static struct stint_error *add_placed(const struct elf_file *elf, const struct placement *placements,
				      struct symbols *symbols)
{
	SCOPED(elf_symbol_table) table = { 0 };
	TRY(elf_read_symbol_table(elf, SHT_SYMTAB, &table));
	return add_table(elf, &table, placements, symbols);
}

static struct stint_error *move_to_reference(const struct elf_file *vmlinux, const char *reference, uint64_t address,
					     struct symbols *symbols)
{
	FOR_EACH(found, symbols) {
		if (strcmp(found->draft.name, reference))
			continue;
		uint64_t shift = address - found->draft.start;
		FOR_EACH(slot, symbols) {
			slot->draft.start += shift;
			slot->draft.end += shift;
		}
		return NULL;
	}
	return error_new(STINT_ERROR_NOT_FOUND, "%s lacks the symbol %s, which tells where the kernel was",
			 vmlinux->path, reference);
}

struct stint_error *elf_symbols_of_kernel(const struct elf_file *vmlinux, const char *reference, uint64_t address,
					  struct symbols *symbols)
{
	AUTO_FREE struct placement *placements = calloc(vmlinux->section_count + 1, sizeof(*placements));
	TRY_ALLOC(placements);
	for (size_t i = 0; i < vmlinux->section_count; i++)
		placements[i] = placement_of(&vmlinux->sections[i], 0);
	TRY(add_placed(vmlinux, placements, symbols));
	if (reference && address)
		TRY(move_to_reference(vmlinux, reference, address, symbols));
	TRY(symbols_settle(symbols));
	return symbols_seal(symbols);
}

struct stint_error *elf_symbols_of_module(const struct elf_file *module, uint64_t start, struct symbols *symbols)
{
	AUTO_FREE struct placement *placements = calloc(module->section_count + 1, sizeof(*placements));
	TRY_ALLOC(placements);
	// The kernel packs the sections of code in their order, without those for starting up. From one that it may
	// resize or leave out, the rest cannot be placed.
	uint64_t size = 0;
	for (size_t i = 0; i < module->section_count; i++) {
		const struct elf_section *section = &module->sections[i];
		if (!(section->flags & SHF_EXECINSTR) || starts_with(section->name, ".init"))
			continue;
		if (starts_with(section->name, ".exit") || strstr(section->name, "plt") ||
		    strstr(section->name, "trampoline"))
			break;
		size = ALIGN_UP(size, MAX(section->alignment, 1));
		placements[i] = placement_of(section, start + size);
		placements[i].start = 0;
		size += section->size;
	}
	TRY(add_placed(module, placements, symbols));
	TRY(symbols_settle(symbols));
	return symbols_seal(symbols);
}
