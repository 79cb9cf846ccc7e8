#include "binary/elf_symbols.h"

#include "base/words.h"
#include "binary/go_table.h"
#include "binary/plt.h"
#include "binary/unpack.h"

/// What becomes of the symbols of one section.
struct placement {
	bool wanted, has_labels;
	/// Added to a symbol's value.
	uint64_t shift;
	/// The section's bounds, as values.
	uint64_t start, size;
};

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

static void place_by_offset(const struct elf_file *elf, const struct elf_layout *layout, struct placement *placements)
{
	for (size_t i = 0; i < MIN(elf->section_count, SHN_LORESERVE); i++) {
		const struct elf_section *section = &elf->sections[i];
		const struct elf_segment *segment = elf_layout_segment_at(layout, section->address);
		uint64_t shift = segment ? segment->offset - segment->address : 0;
		if (segment && !shadows_code(layout, segment, section->address + shift, section->size))
			placements[i] = placement_of(section, shift);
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

static struct symbol_draft draft_of(const struct elf_file *elf, const struct elf_symbol *symbol,
				    const struct placement *placement, const char *name)
{
	unsigned type = ELF64_ST_TYPE(symbol->info), binding = ELF64_ST_BIND(symbol->info);
	bool thumb = elf->machine == EM_ARM && type != STT_OBJECT;
	uint64_t value = thumb ? symbol->value & ~1ULL : symbol->value, within = value - placement->start;
	// Without a size it stops at the end of its section, or _init would swallow the PLT.
	uint64_t size = symbol->size ? symbol->size : within < placement->size ? placement->size - within : 0;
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
	}
	return NULL;
}

static struct stint_error *add_by_offset(const struct elf_file *elf, struct elf_symbol_table *table,
					 const struct elf_layout *layout, struct symbols *symbols)
{
	AUTO_FREE struct placement *placements = calloc(elf->section_count + 1, sizeof(*placements));
	TRY_ALLOC(placements);
	place_by_offset(elf, layout, placements);
	TRY(add_table(elf, table, placements, symbols));
	return symbols_settle(symbols);
}

static struct stint_error *add_full_table(const struct elf_file *elf, const struct elf_layout *layout,
					  struct symbols *symbols)
{
	SCOPED(elf_symbol_table) table = { 0 };
	TRY(elf_read_symbol_table(elf, SHT_SYMTAB, &table));
	return add_by_offset(elf, &table, layout, symbols);
}

/// MiniDebugInfo is a packed ELF file with the symbols that .dynsym lacks.
static struct stint_error *add_mini_debug_info(const struct elf_file *elf, const struct elf_layout *layout,
					       struct symbols *symbols)
{
	const struct elf_section *section = elf_section_named(elf, ".gnu_debugdata");
	if (!section)
		return NULL;
	AUTO_FREE char *packed = NULL;
	OWNED(elf_file) inner = NULL;
	TRY(elf_read_section(elf, section, &packed));
	TRY(unpack_elf(packed, section->size, ".gnu_debugdata", &inner));
	return add_full_table(inner, layout, symbols);
}

/// FULL_SIZE is that of the .symtab that was added, which holds all that is exported unless most of it was stripped.
static struct stint_error *add_exports_and_stubs(const struct elf_file *elf, uint64_t full_size,
						 const struct elf_layout *layout, struct symbols *symbols)
{
	SCOPED(elf_symbol_table) exported = { 0 };
	TRY(elf_read_symbol_table(elf, SHT_DYNSYM, &exported));
	if (exported.count && full_size < elf_section_of_type(elf, SHT_DYNSYM)->size)
		TRY(add_by_offset(elf, &exported, layout, symbols));
	return plt_add_stubs(elf, &exported, layout, symbols);
}

struct stint_error *elf_symbols_of_program(const struct elf_file *runtime, const struct elf_file *debug,
					   struct symbols *symbols)
{
	const struct elf_file *fullest = debug ? debug : runtime;
	const struct elf_section *full = elf_section_of_type(fullest, SHT_SYMTAB);
	SCOPED(elf_layout) layout = { 0 };
	TRY(elf_layout_of(runtime ? runtime : debug, &layout));
	OWNED(stint_error) flaw = (full ? add_full_table : add_mini_debug_info)(fullest, &layout, symbols);
	if (!flaw && !full && runtime && is_go_program(runtime))
		flaw = go_add_symbols(runtime, &layout, symbols);
	if (flaw)
		symbols_release(symbols);
	struct stint_error *error = NULL;
	if (runtime)
		error = add_exports_and_stubs(runtime, full && !flaw ? full->size : 0, &layout, symbols);
	if (error || (error = symbols_seal(symbols)))
		symbols_release(symbols);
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
