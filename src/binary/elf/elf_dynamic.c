#include "binary/elf/elf_dynamic.h"

enum {
	MOST_DYNAMIC_BYTES = 64 << 10
};

/// 0 past the end of the table.
static uint32_t word_of(const struct elf_file *elf, struct elf_section table, uint64_t index)
{
	uint8_t bytes[sizeof(uint32_t)] = { 0 };
	if (index < table.size / sizeof(bytes))
		stint_error_free(elf_read(elf, table.offset + index * sizeof(bytes), bytes, sizeof(bytes)));
	struct cursor word = elf_cursor(elf, bytes, sizeof(bytes));
	return cursor_u32(&word);
}

/// GNU's hash table does not say. Its last chain ends with the last symbol.
static uint64_t count_hashed_symbols(const struct elf_file *elf, struct elf_section table)
{
	uint64_t bucket_count = word_of(elf, table, 0), unhashed = word_of(elf, table, 1);
	uint64_t buckets = 4 + (uint64_t)word_of(elf, table, 2) * (elf->wide ? 2 : 1), last = 0;
	if (buckets + bucket_count > table.size / sizeof(uint32_t))
		return 0;
	for (uint64_t i = 0; i < bucket_count; i++) {
		uint64_t first = word_of(elf, table, buckets + i);
		last = MAX(last, first);
	}
	if (!last || last < unhashed)
		return unhashed;
	for (uint32_t hash; (hash = word_of(elf, table, buckets + bucket_count + last - unhashed)) && !(hash & 1);)
		last++;
	return last + 1;
}

static struct elf_section table_at(const struct elf_file *elf, uint64_t address, uint64_t size, uint32_t type)
{
	struct elf_section table = address ? elf_loaded_from(elf, address) : (struct elf_section){ 0 };
	table.size = elf_holds(elf, table.offset, table.size) ? MIN(table.size, size) : 0;
	table.type = type;
	return table;
}

void elf_find_loader_tables(const struct elf_file *elf, struct loader_tables *tables)
{
	const struct elf_segment *segment = elf_segment_of_type(elf, PT_DYNAMIC);
	if (!segment)
		return;
	struct elf_section dynamic = table_at(elf, segment->address, MOST_DYNAMIC_BYTES, SHT_DYNAMIC);
	AUTO_FREE char *bytes = NULL;
	stint_error_free(elf_read_section(elf, &dynamic, &bytes));
	struct cursor entries = elf_cursor(elf, bytes, bytes ? dynamic.size : 0);
	uint64_t values[DT_JMPREL + 1] = { 0 }, gnu_hash = 0;
	for (uint64_t tag; (tag = elf_word(elf, &entries)) != DT_NULL;) {
		uint64_t value = elf_word(elf, &entries);
		if (tag < COUNT_OF(values))
			values[tag] = value;
		else if (tag == DT_GNU_HASH)
			gnu_hash = value;
	}
	uint64_t count = word_of(elf, table_at(elf, values[DT_HASH], UINT64_MAX, SHT_HASH), 1)
				 ?: count_hashed_symbols(elf, table_at(elf, gnu_hash, UINT64_MAX, SHT_GNU_HASH));
	// A table that hashes nothing may not count the imports. Linkers put the names after the symbols.
	uint64_t size = count * (elf->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	if (count <= 1 && values[DT_STRTAB] > values[DT_SYMTAB])
		size = values[DT_STRTAB] - values[DT_SYMTAB];
	tables->symbols = table_at(elf, values[DT_SYMTAB], size, SHT_DYNSYM);
	tables->names = table_at(elf, values[DT_STRTAB], values[DT_STRSZ], SHT_STRTAB);
	tables->stub_relocations =
		table_at(elf, values[DT_JMPREL], values[DT_PLTRELSZ], values[DT_PLTREL] == DT_REL ? SHT_REL : SHT_RELA);
}
