// The DWARF sections of one ELF file, read and inflated only as far as they are used. One thread at a time.
#pragma once

#include "binary/elf/elf_file.h"

enum debug_section_id {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_LINE,
	DEBUG_ARANGES,
	DEBUG_CU_INDEX,
	DEBUG_SECTION_END,
};

struct debug_section {
	enum {
		PACKING_NONE,
		PACKING_ZLIB,
		PACKING_ZSTD,
	} packing;
	uint64_t file_offset, file_size;
	/// Once inflated. It is 0 if the file lacks the section.
	uint64_t size;
	/// Room for all of it, which never moves, and how much of its start is filled.
	uint8_t *bytes;
	uint64_t ready;
	/// Which blocks of a plain section are filled.
	bool *blocks;
	bool cannot_inflate;
};

struct debug_sections {
	/// NULL once nothing is left to read.
	struct elf_file *elf;
	bool swapped;
	struct debug_section all[DEBUG_SECTION_END];
};

/// Takes over ELF. A section is found by its plain name, or with .dwo after that.
void debug_sections_init(struct debug_sections *sections, struct elf_file *elf);
void debug_sections_release(struct debug_sections *sections);

/// Reads everything and closes the file, for files of which there may be thousands.
void debug_sections_read_all(struct debug_sections *sections);

/// One whole section, such as .debug_frame, inflated and from malloc(). NULL if it is missing or cannot be read.
uint8_t *debug_section_contents(const struct elf_file *elf, const char *name, uint64_t *size);

/// The header of a section such as .debug_info, under that name or as .zdebug_info. NULL if there is none.
const struct elf_section *debug_section_named(const struct elf_file *elf, const char *name);

/// SIZE bytes at OFFSET, or fewer where the section ends. It starts overrun if they cannot be had.
struct cursor debug_view(struct debug_sections *sections, enum debug_section_id id, uint64_t offset, uint64_t size);

/// The text at OFFSET, or NULL.
const char *debug_string(struct debug_sections *sections, enum debug_section_id id, uint64_t offset);
