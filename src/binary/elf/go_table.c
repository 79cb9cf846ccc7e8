#include "binary/elf/go_table.h"

#define MAGIC_1_2 0xfffffffbU
#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
	/// The magic, two zeros, the size of the smallest instruction and that of a pointer.
	PREAMBLE_BYTES = 8,
	/// The runtime's description of the module starts with the table's address. This word is that of its code.
	MODULE_TEXT_WORD = 22,
	FLAG_TOP_FRAME = 1 << 0,
	FLAG_WRITES_STACK_POINTER = 1 << 1,
	MOST_FRAME_BYTES = 1 << 30,
};

bool is_go_program(const struct elf_file *elf)
{
	return elf_section_named(elf, ".gopclntab") || elf_section_named(elf, ".go.buildinfo");
}

static struct cursor cursor_at(const struct go_table *table, uint64_t offset)
{
	struct cursor cursor = table->bytes;
	cursor_take(&cursor, offset, 1);
	return cursor;
}

static uint64_t next_field(const struct go_table *table, struct cursor *cursor)
{
	return table->relative || table->word == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
}

static bool read_header(const struct elf_file *elf, struct go_table *table)
{
	struct cursor header = table->bytes;
	uint32_t magic = table->magic = cursor_u32(&header);
	uint16_t zeros = cursor_u16(&header);
	size_t step = table->step = cursor_u8(&header), word = table->word = cursor_u8(&header);
	if (zeros || (step != 1 && step != 2 && step != 4) || word != (elf->wide ? 8 : 4))
		return false;
	table->count = elf_word(elf, &header);
	table->relative = magic == MAGIC_1_18 || magic == MAGIC_1_20;
	table->index = PREAMBLE_BYTES + word;
	table->names = table->functions = table->text = 0;
	if (table->relative || magic == MAGIC_1_16) {
		elf_word(elf, &header); // The number of source files.
		if (table->relative)
			table->text = elf_word(elf, &header);
		table->names = elf_word(elf, &header);
		cursor_take(&header, 2, word); // Where the units and the files are.
		table->values = elf_word(elf, &header);
		table->index = table->functions = elf_word(elf, &header);
	} else if (magic != MAGIC_1_2) {
		return false;
	}
	struct cursor index = cursor_at(table, table->index);
	cursor_take(&index, table->count, table->relative ? 8 : 2 * word);
	next_field(table, &index);
	return table->count && !header.overrun && !index.overrun && table->names < cursor_left(&table->bytes);
}

/// Another linker merges the table of a position-independent program into a larger section.
static bool find_header(const struct elf_file *elf, const struct elf_section *section, struct go_table *table)
{
	for (uint64_t at = 0; at + PREAMBLE_BYTES < section->size; at += sizeof(uint32_t)) {
		table->bytes = elf_cursor(elf, table->section + at, section->size - at);
		table->address = section->address + at;
		if (read_header(elf, table))
			return true;
	}
	return false;
}

static struct stint_error *find_text_in(const struct elf_file *elf, const char *name, struct go_table *table)
{
	const struct elf_section *section = elf_section_named(elf, name);
	if (!section || table->text)
		return NULL;
	AUTO_FREE char *contents = NULL;
	TRY(elf_read_section(elf, section, &contents));
	for (struct cursor words = elf_cursor(elf, contents, section->size); cursor_left(&words) && !table->text;) {
		if (elf_word(elf, &words) != table->address)
			continue;
		struct cursor module = words;
		cursor_take(&module, MODULE_TEXT_WORD - 1, elf->wide ? 8 : 4);
		table->text = elf_word(elf, &module);
	}
	return NULL;
}

/// The header has no address since 1.26, nor where the loader is left to fill it in.
static struct stint_error *find_text(const struct elf_file *elf, struct go_table *table)
{
	TRY(find_text_in(elf, ".go.module", table));
	TRY(find_text_in(elf, ".noptrdata", table));
	return table->text ? NULL
			   : error_new(STINT_ERROR_UNSUPPORTED, "%s does not say where the code in its Go table is",
				       elf->path);
}

static struct stint_error *add_functions(const struct go_table *table, const struct elf_layout *layout,
					 struct symbols *symbols)
{
	TRY_ALLOC(symbols_reserve(symbols, table->count));
	struct cursor index = cursor_at(table, table->index);
	uint64_t start = table->text + next_field(table, &index);
	for (uint64_t i = 0, end; i < table->count; i++, start = end) {
		struct cursor function = cursor_at(table, table->functions + next_field(table, &index));
		end = table->text + next_field(table, &index);
		next_field(table, &function); // Its address once more.
		struct cursor name = cursor_at(table, table->names + cursor_u32(&function));
		const struct elf_segment *segment = elf_layout_segment_at(layout, start);
		if (function.overrun || !cursor_left(&name) || !*name.at || !segment)
			continue;
		uint64_t shift = segment->offset - segment->address;
		symbols->items[symbols->count++].draft =
			(struct symbol_draft){ start + shift, end + shift, (const char *)name.at };
	}
	return symbols_settle(symbols);
}

struct stint_error *go_table_read(const struct elf_file *elf, struct go_table *table)
{
	static const char *const names[] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro" };
	const struct elf_section *section = NULL;
	for (size_t i = 0; i < COUNT_OF(names) && !section; i++)
		section = elf_section_named(elf, names[i]);
	if (section)
		TRY(elf_read_section(elf, section, &table->section));
	if (!section || !find_header(elf, section, table))
		return error_new(STINT_ERROR_UNSUPPORTED, "%s has no table of Go functions in a form that stint knows",
				 elf->path);
	return table->relative ? find_text(elf, table) : NULL;
}

void go_table_release(struct go_table *table)
{
	free(table->section);
	*table = (struct go_table){ 0 };
}

struct stint_error *go_add_symbols(const struct elf_file *elf, const struct elf_layout *layout, struct symbols *symbols)
{
	SCOPED(go_table) table = { 0 };
	TRY(go_table_read(elf, &table));
	TRY_ALLOC(VECTOR_PUSH(&symbols->string_tables, table.section));
	table.section = NULL;
	return add_functions(&table, layout, symbols);
}

/// The index has two fields for each function: where it starts, and where its description is.
static uint32_t index_field(const struct go_table *table, uint64_t number)
{
	struct cursor field = cursor_at(table, table->index + number * sizeof(uint32_t));
	return cursor_u32(&field);
}

/// Values start at -1, and each change to them comes with the length of the code that it holds for.
static bool find_size(const struct go_table *table, uint32_t changes_at, uint64_t into, uint32_t *size)
{
	struct cursor changes = cursor_at(table, table->values + changes_at);
	*size = UINT32_MAX;
	for (uint64_t end = 0; end <= into;) {
		uint32_t change = cursor_uleb(&changes);
		if (!change && end)
			return false;
		*size += -(change & 1) ^ change >> 1;
		end += (uint32_t)cursor_uleb(&changes) * (uint64_t)table->step;
		if (changes.overrun)
			return false;
	}
	return *size < MOST_FRAME_BYTES;
}

bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
	uint64_t offset = address - table->text, low = 0;
	if (!table->relative || offset < index_field(table, 0) || offset >= index_field(table, 2 * table->count))
		return false;
	for (uint64_t left = table->count; left > 1; left -= left / 2)
		low += index_field(table, 2 * (low + left / 2)) <= offset ? left / 2 : 0;
	struct cursor function = cursor_at(table, table->functions + index_field(table, 2 * low + 1));
	uint32_t start = cursor_u32(&function);
	struct cursor name = cursor_at(table, table->names + cursor_u32(&function));
	cursor_take(&function, 2, sizeof(uint32_t)); // The size of its arguments, and where deferred calls return.
	uint32_t sizes = cursor_u32(&function);
	// Its files, its lines, how many more such lists there are, its unit, and since 1.20 its first line.
	cursor_take(&function, 4 + (table->magic == MAGIC_1_20), sizeof(uint32_t));
	cursor_u8(&function); // What kind it is, by numbers that change with each release.
	uint8_t flags = cursor_u8(&function);
	*frame = (struct go_frame){ (const char *)name.at, 0, flags & FLAG_TOP_FRAME,
				    flags & FLAG_WRITES_STACK_POINTER };
	return !function.overrun && cursor_left(&name) && sizes &&
	       find_size(table, sizes, offset - start, &frame->size);
}
