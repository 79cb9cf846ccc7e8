#include "binary/cfi/cfi_table.h"

#include "base/bisect.h"
#include "binary/dwarf/debug_sections.h"

#include <dwarf.h>

static struct stint_error *read_section(const struct elf_file *elf, const struct elf_section *where,
					struct cfi_section *section)
{
	char *bytes;
	TRY(elf_read_section(elf, where, &bytes));
	*section = (struct cfi_section){ (uint8_t *)bytes, MIN(where->size, INT32_MAX), where->address,
					 .is_narrow = !elf->wide };
	return NULL;
}

static int compare_functions(const void *a, const void *b, void *unused)
{
	const struct indexed_function *first = a, *second = b;
	return first->start != second->start ? COMPARE(first->start, second->start)
					     : COMPARE(first->entry, second->entry);
}

/// Finds the functions by reading every entry.
static struct stint_error *index_by_scanning(struct cfi_table *table)
{
	const struct cfi_section *section = &table->section;
	table->functions.count = 0;
	for (size_t at = 0; at < section->size; at = cfi_entry_after(section, at)) {
		struct cfi_function function;
		// A function that the linker discarded leaves an entry that starts at 0, and may span live code.
		if (cfi_function_at(section, at, &function) && function.start)
			TRY_ALLOC(VECTOR_PUSH(&table->functions, (struct indexed_function){ function.start, at }));
	}
	VECTOR_SORT(&table->functions, compare_functions, NULL);
	return NULL;
}

/// .eh_frame_hdr, the index that linkers make for throwing exceptions.
struct linker_index {
	struct cfi_section section;
	uint64_t eh_frame, count;
	/// Two offsets from the index for each function: to its code and to its entry. NULL if they are not usable.
	const uint8_t *pairs;
};

static void linker_index_release(struct linker_index *index)
{
	free((void *)index->section.bytes);
}

static void read_linker_index(const struct elf_file *elf, struct linker_index *index)
{
	const struct elf_segment *segment = elf_segment_of_type(elf, PT_GNU_EH_FRAME);
	if (!segment)
		return;
	struct elf_section where = { .address = segment->address,
				     .offset = segment->offset,
				     .size = segment->file_size };
	stint_error_free(read_section(elf, &where, &index->section));
	struct cursor header = cursor_over(index->section.bytes, index->section.size);
	header.overrun = cursor_u8(&header) != 1;
	uint8_t start_encoding = cursor_u8(&header), count_encoding = cursor_u8(&header);
	uint8_t pair_encoding = cursor_u8(&header);
	index->eh_frame = cfi_take_address(&index->section, &header, start_encoding);
	if (header.overrun)
		index->eh_frame = 0;
	index->count = cfi_take_address(&index->section, &header, count_encoding);
	if (pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && index->count)
		index->pairs = cursor_take(&header, index->count, 2 * sizeof(int32_t));
}

/// It spares reading and sorting every entry, which takes ten times as long.
static struct stint_error *index_as_linked(const struct linker_index *index, struct cfi_table *table)
{
	TRY_ALLOC(VECTOR_RESERVE(&table->functions, index->count));
	uint64_t last = 0;
	for (size_t i = 0; i < index->count; i++) {
		const uint8_t *pair = index->pairs + i * 2 * sizeof(int32_t);
		uint64_t start = index->section.address + (int32_t)load_u32(pair);
		uint64_t entry = index->section.address + (int32_t)load_u32(pair + sizeof(int32_t));
		if (start < last || entry - table->section.address >= table->section.size)
			return index_by_scanning(table);
		table->functions.items[i] = (struct indexed_function){ last = start, entry - table->section.address };
	}
	table->functions.count = index->count;
	return NULL;
}

static struct stint_error *make_room_for_rows(struct cfi_table *table)
{
	TRY_ALLOC(table->rows = calloc(table->functions.count + 1, sizeof(*table->rows)));
	return NULL;
}

struct stint_error *cfi_table_of_eh_frame(const struct elf_file *elf, struct cfi_table *table)
{
	SCOPED(linker_index) index = { 0 };
	read_linker_index(elf, &index);
	const struct elf_section *named = elf_section_named(elf, ".eh_frame");
	if (!named && !index.eh_frame)
		return NULL;
	struct elf_section where = named ? *named : elf_loaded_from(elf, index.eh_frame);
	TRY(read_section(elf, &where, &table->section));
	TRY(index.pairs ? index_as_linked(&index, table) : index_by_scanning(table));
	return make_room_for_rows(table);
}

struct stint_error *cfi_table_of_debug_frame(const struct elf_file *elf, struct cfi_table *table)
{
	uint64_t size;
	const uint8_t *bytes = debug_section_contents(elf, ".debug_frame", &size);
	if (!bytes)
		return NULL;
	return cfi_table_of_section(
		(struct cfi_section){ bytes, MIN(size, INT32_MAX), .is_debug = true, .is_narrow = !elf->wide }, table);
}

struct stint_error *cfi_table_of_section(struct cfi_section section, struct cfi_table *table)
{
	table->section = section;
	TRY(index_by_scanning(table));
	return make_room_for_rows(table);
}

void cfi_table_release(struct cfi_table *table)
{
	for (size_t i = 0; table->rows && i < table->functions.count; i++)
		if (atomic_load_explicit(&table->rows[i], memory_order_relaxed))
			free(table->rows[i]);
	free((void *)table->rows);
	free((void *)table->section.bytes);
	VECTOR_RELEASE(&table->functions);
	*table = (struct cfi_table){ 0 };
}

/// It has no branch to mispredict, and fetches both places at which it may look next.
static size_t functions_up_to(const struct cfi_table *table, uint64_t address)
{
	const struct indexed_function *items = table->functions.items;
	size_t low = 0, left = table->functions.count;
	for (size_t half; (half = left / 2); left -= half) {
		__builtin_prefetch(&items[low + half / 2]);
		__builtin_prefetch(&items[low + half + half / 2]);
		low += items[low + half].start <= address ? half : 0;
	}
	return low + (left && items[low].start <= address);
}

static const struct cfi_rows *rows_of(const struct cfi_table *table, size_t index)
{
	struct cfi_rows *known = atomic_load_explicit(&table->rows[index], memory_order_acquire);
	if (known)
		return known;
	const struct indexed_function *indexed = &table->functions.items[index];
	struct cfi_function function;
	if (!cfi_function_at(&table->section, indexed->entry, &function) || function.start != indexed->start)
		return NULL;
	// Threads that race make equal rows, and the first to finish keeps its own.
	struct cfi_rows *made = cfi_rows_of(&table->section, &function);
	if (!made || atomic_compare_exchange_strong(&table->rows[index], &known, made))
		return made;
	free(made);
	return known;
}

const struct cfi_row *cfi_table_row_around(const struct cfi_table *table, uint64_t address, struct cfi_reach *reach)
{
	size_t begun = functions_up_to(table, address);
	const struct cfi_rows *rows = begun ? rows_of(table, begun - 1) : NULL;
	uint64_t into = rows ? address - table->functions.items[begun - 1].start : 0;
	if (!rows || into >= rows->size)
		return NULL;
	// The first row starts where the function does.
	size_t index = BISECT(rows->count - 1, at, rows->starts[at + 1] <= into);
	*reach = (struct cfi_reach){ into - rows->starts[index],
				     (index + 1 < rows->count ? rows->starts[index + 1] : rows->size) - into };
	return &rows->items[index];
}

bool cfi_table_function(const struct cfi_table *table, uint64_t address, uint64_t *start, uint64_t *end)
{
	size_t begun = functions_up_to(table, address);
	const struct cfi_rows *rows = begun ? rows_of(table, begun - 1) : NULL;
	if (!rows)
		return false;
	*start = table->functions.items[begun - 1].start;
	*end = *start + rows->size;
	return address < *end;
}

uint64_t cfi_table_next_function(const struct cfi_table *table, uint64_t address)
{
	size_t begun = functions_up_to(table, address);
	return begun < table->functions.count ? table->functions.items[begun].start : UINT64_MAX;
}
