// The headers of an ELF file of any class and byte order, in one native form, and checked reads of the rest.
//
// Files are read, never mapped: a mapped file that shrinks kills its reader, and one that is overwritten would change
// names that were already handed out.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/part.h"
#include "binary/elf/code_placement.h"

#include <byteswap.h>
#include <elf.h>
#include <sys/stat.h>

enum {
	ELF_MOST_SECTIONS = 1 << 20,
	ELF_MOST_SEGMENTS = 1 << 12,
};

#define ELF_MOST_SECTION_BYTES (2ULL << 30)

struct elf_section {
	const char *name;
	uint32_t type, link;
	uint64_t flags, address, offset, size, alignment, entry_size;
};

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_file {
	char *path;
	/// The contents are behind `fd` from `base` on, or else in `bytes`. `status` is zero for the latter.
	int fd;
	uint64_t base;
	struct stat status;
	const uint8_t *bytes;
	void *owned_bytes;
	uint64_t size;

	bool wide, swapped;
	uint16_t type, machine;
	uint64_t entry;
	struct build_id build_id;
	struct elf_segment *segments;
	/// There are none if their table is missing or damaged.
	struct elf_section *sections;
	size_t segment_count, section_count;
	char *section_names;
	/// Of the file that ran, if this one was found to stand for it.
	struct code_placement placement;
};

/// Opens nothing but a regular file.
MUST_USE struct stint_error *elf_file_open(const char *path, struct elf_file **out);

/// Takes over FD, even if it fails.
MUST_USE struct stint_error *elf_file_adopt(int fd, const char *path, struct elf_file **out);

/// Likewise, for a part that may be a member of an archive.
MUST_USE struct stint_error *elf_file_adopt_part(struct file_part part, const char *path, struct elf_file **out);

/// BYTES must outlive the file, unless the caller then hands them over in `owned_bytes`.
MUST_USE struct stint_error *elf_file_over(const void *bytes, size_t size, const char *name, struct elf_file **out);

void elf_file_free(struct elf_file *elf);
DEFINE_OWNED(elf_file)

static inline bool elf_holds(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
	return offset <= elf->size && size <= elf->size - offset;
}

/// Reads exactly SIZE bytes.
MUST_USE struct stint_error *elf_read(const struct elf_file *elf, uint64_t offset, void *bytes, size_t size);

/// The section's bytes and then a NUL, from malloc().
MUST_USE struct stint_error *elf_read_section(const struct elf_file *elf, const struct elf_section *section,
					      char **contents);

/// The first such section that has contents in the file, or NULL.
const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name);
const struct elf_section *elf_section_of_type(const struct elf_file *elf, uint32_t type);

/// The first such segment, or NULL.
const struct elf_segment *elf_segment_of_type(const struct elf_file *elf, uint32_t type);

/// What is loaded from ADDRESS to the end of its segment. Its size is 0 if nothing is.
struct elf_section elf_loaded_from(const struct elf_file *elf, uint64_t address);

/// False for a debug file, whose code was left out.
bool elf_has_code(const struct elf_file *elf);

/// The GNU build id in a run of notes. Its size is 0 if there is none.
struct build_id elf_build_id_in_notes(struct cursor notes, uint64_t alignment);

static inline struct cursor elf_cursor(const struct elf_file *elf, const void *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);
	cursor.swapped = elf->swapped;
	return cursor;
}

/// A field that has the width of an address.
static inline uint64_t elf_word(const struct elf_file *elf, struct cursor *cursor)
{
	return elf->wide ? cursor_u64(cursor) : cursor_u32(cursor);
}

struct elf_symbol {
	uint32_t name;
	uint8_t info, other;
	uint16_t section;
	uint64_t value, size;
};

/// A zeroed one is empty.
struct elf_symbol_table {
	char *entries;
	size_t count, names_size;
	/// Ends with a NUL. Whoever takes `owned_names` keeps these alive.
	const char *names;
	char *owned_names;
};

/// TYPE is SHT_SYMTAB or SHT_DYNSYM. The table stays empty if the file has none.
MUST_USE struct stint_error *elf_read_symbol_table(const struct elf_file *elf, uint32_t type,
						   struct elf_symbol_table *table);
MUST_USE struct stint_error *elf_read_symbols_from(const struct elf_file *elf, const struct elf_section *entries,
						   const struct elf_section *names, struct elf_symbol_table *table);
void elf_symbol_table_release(struct elf_symbol_table *table);

static inline struct elf_symbol elf_symbol_at(const struct elf_file *elf, const struct elf_symbol_table *table,
					      size_t index)
{
	if (elf->wide) {
		Elf64_Sym raw;
		memcpy(&raw, table->entries + index * sizeof(raw), sizeof(raw));
		if (LIKELY(!elf->swapped))
			return (struct elf_symbol){ raw.st_name,  raw.st_info,	raw.st_other,
						    raw.st_shndx, raw.st_value, raw.st_size };
		return (struct elf_symbol){ bswap_32(raw.st_name),  raw.st_info,
					    raw.st_other,	    bswap_16(raw.st_shndx),
					    bswap_64(raw.st_value), bswap_64(raw.st_size) };
	}
	struct cursor entry = elf_cursor(elf, table->entries + index * sizeof(Elf32_Sym), sizeof(Elf32_Sym));
	struct elf_symbol symbol = { .name = cursor_u32(&entry) };
	symbol.value = cursor_u32(&entry);
	symbol.size = cursor_u32(&entry);
	symbol.info = cursor_u8(&entry);
	symbol.other = cursor_u8(&entry);
	symbol.section = cursor_u16(&entry);
	return symbol;
}
