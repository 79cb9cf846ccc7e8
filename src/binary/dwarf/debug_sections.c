#include "binary/dwarf/debug_sections.h"

#include "base/words.h"

#include <libdeflate.h>
#include <stdio.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
	BLOCK_BYTES = 16 << 10,
	/// zlib can stop early, and libdeflate is twice as fast but cannot. zlib is used for this part of a section.
	HEAD_FRACTION = 16,
	/// No text deflates to more than its own size and this.
	DEFLATE_SLACK = 1 << 10,
	USUAL_STRING_BYTES = 256,
	GNU_HEADER_BYTES = 12,
};

static const char names[DEBUG_SECTION_END][12] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",	    [DEBUG_STR] = "str",
	[DEBUG_LINE_STR] = "line_str", [DEBUG_STR_OFFSETS] = "str_offsets", [DEBUG_ADDR] = "addr",
	[DEBUG_RANGES] = "ranges",     [DEBUG_RNGLISTS] = "rnglists",	    [DEBUG_LINE] = "line",
	[DEBUG_ARANGES] = "aranges",   [DEBUG_CU_INDEX] = "cu_index",
};

static bool read_bytes(const struct elf_file *elf, uint64_t offset, void *bytes, size_t size)
{
	OWNED(stint_error) error = elf_read(elf, offset, bytes, size);
	return !error;
}

/// GNU's older form has "ZLIB" and a big-endian size in place of the ELF header.
static struct debug_section packed_section(const struct elf_file *elf, const struct elf_section *header, bool gnu_form)
{
	uint8_t bytes[sizeof(Elf64_Chdr)];
	size_t size = gnu_form ? GNU_HEADER_BYTES : elf->wide ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	if (header->size < size || !read_bytes(elf, header->offset, bytes, size))
		return (struct debug_section){ 0 };
	struct cursor fields = elf_cursor(elf, bytes, size);
	uint32_t type = cursor_u32(&fields);
	cursor_take(&fields, elf->wide, sizeof(uint32_t));
	uint64_t inflated = gnu_form ? be64toh(load_u64(bytes + strlen("ZLIB"))) : elf_word(elf, &fields);
	if ((!gnu_form && type != ELFCOMPRESS_ZLIB && type != ELFCOMPRESS_ZSTD) || inflated > ELF_MOST_SECTION_BYTES)
		return (struct debug_section){ 0 };
	return (struct debug_section){ gnu_form || type == ELFCOMPRESS_ZLIB ? PACKING_ZLIB : PACKING_ZSTD,
				       header->offset + size, header->size - size, inflated };
}

static struct debug_section section_of(const struct elf_file *elf, const struct elf_section *header)
{
	bool gnu_form = starts_with(header->name, ".zdebug_");
	if (gnu_form || header->flags & SHF_COMPRESSED)
		return packed_section(elf, header, gnu_form);
	return (struct debug_section){ PACKING_NONE, header->offset, header->size, header->size };
}

const struct elf_section *debug_section_named(const struct elf_file *elf, const char *name)
{
	char gnu_name[32];
	snprintf(gnu_name, sizeof(gnu_name), ".z%s", name + 1);
	const struct elf_section *header = elf_section_named(elf, name);
	return header ? header : elf_section_named(elf, gnu_name);
}

void debug_sections_init(struct debug_sections *sections, struct elf_file *elf)
{
	*sections = (struct debug_sections){ elf, elf->swapped };
	for (size_t i = 0; i < elf->section_count; i++) {
		const struct elf_section *header = &elf->sections[i];
		if ((!starts_with(header->name, ".zdebug_") && !starts_with(header->name, ".debug_")) ||
		    header->type == SHT_NOBITS || !elf_holds(elf, header->offset, header->size))
			continue;
		const char *name = strchr(header->name, '_') + 1;
		size_t length = strlen(name) - (ends_with(name, ".dwo") ? strlen(".dwo") : 0);
		for (size_t id = 0; id < DEBUG_SECTION_END; id++) {
			// Type units have sections of the same names, ahead of the one that has the code.
			if (strlen(names[id]) != length || memcmp(names[id], name, length) != 0 ||
			    header->flags & SHF_GROUP)
				continue;
			sections->all[id] = section_of(elf, header);
		}
	}
}

void debug_sections_release(struct debug_sections *sections)
{
	for (size_t id = 0; id < DEBUG_SECTION_END; id++) {
		free(sections->all[id].bytes);
		free(sections->all[id].blocks);
	}
	elf_file_free(sections->elf);
}

static bool read_blocks(const struct elf_file *elf, struct debug_section *section, uint64_t start, uint64_t end)
{
	if (!section->blocks && !(section->blocks = calloc(howmany(section->size, BLOCK_BYTES), sizeof(bool))))
		return false;
	for (uint64_t first = start / BLOCK_BYTES, last; first * BLOCK_BYTES < end; first = last + 1) {
		for (last = first; last * BLOCK_BYTES < end && !section->blocks[last];)
			last++;
		if (last == first)
			continue;
		uint64_t from = first * BLOCK_BYTES, to = MIN(last * BLOCK_BYTES, section->size);
		if (!read_bytes(elf, section->file_offset + from, section->bytes + from, to - from))
			return false;
		memset(section->blocks + first, true, last - first);
	}
	return true;
}

static bool inflate_head(const struct elf_file *elf, struct debug_section *section, uint64_t size)
{
	size_t packed_size = MIN(section->file_size, size + size / 8 + DEFLATE_SLACK);
	AUTO_FREE uint8_t *packed = malloc(packed_size + 1);
	z_stream stream = { .next_in = packed, .avail_in = packed_size, .next_out = section->bytes, .avail_out = size };
	if (!packed || !read_bytes(elf, section->file_offset, packed, packed_size) || inflateInit(&stream) != Z_OK)
		return false;
	inflate(&stream, Z_SYNC_FLUSH);
	inflateEnd(&stream);
	section->ready = stream.total_out;
	return true;
}

static bool inflate_whole(const struct elf_file *elf, const struct debug_section *section)
{
	AUTO_FREE uint8_t *packed = malloc(section->file_size + 1);
	if (!packed || !read_bytes(elf, section->file_offset, packed, section->file_size))
		return false;
	if (section->packing == PACKING_ZSTD)
		return ZSTD_decompress(section->bytes, section->size, packed, section->file_size) == section->size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool whole = inflater && libdeflate_zlib_decompress(inflater, packed, section->file_size, section->bytes,
							    section->size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return whole;
}

static bool fill(const struct elf_file *elf, struct debug_section *section, uint64_t start, uint64_t end)
{
	if (!elf)
		return false;
	if (!section->bytes) {
		// Pages that are never filled cost nothing.
		if (!(section->bytes = malloc(section->size + 1)))
			return false;
		section->bytes[section->size] = '\0';
	}
	if (!section->packing)
		return read_blocks(elf, section, start, end);
	uint64_t head = section->size / HEAD_FRACTION;
	if (section->packing == PACKING_ZLIB && end <= head)
		return inflate_head(elf, section, MIN(2 * end, head)) && end <= section->ready;
	if (section->cannot_inflate)
		return false;
	section->cannot_inflate = !inflate_whole(elf, section);
	section->ready = section->cannot_inflate ? 0 : section->size;
	return !section->cannot_inflate;
}

void debug_sections_read_all(struct debug_sections *sections)
{
	for (struct debug_section *section = sections->all; section < sections->all + DEBUG_SECTION_END; section++)
		if (section->size && fill(sections->elf, section, 0, section->size))
			section->ready = section->size;
	elf_file_free(TAKE(sections->elf));
}

uint8_t *debug_section_contents(const struct elf_file *elf, const char *name, uint64_t *size)
{
	const struct elf_section *header = debug_section_named(elf, name);
	if (!header || !elf_holds(elf, header->offset, header->size))
		return NULL;
	struct debug_section section = section_of(elf, header);
	if (!section.size || !fill(elf, &section, 0, section.size))
		free(TAKE(section.bytes));
	free(section.blocks);
	*size = section.size;
	return section.bytes;
}

struct cursor debug_view(struct debug_sections *sections, enum debug_section_id id, uint64_t offset, uint64_t size)
{
	struct debug_section *section = &sections->all[id];
	size = offset < section->size ? MIN(size, section->size - offset) : 0;
	bool filled = size && (offset + size <= section->ready || fill(sections->elf, section, offset, offset + size));
	struct cursor view = cursor_over(filled ? section->bytes + offset : NULL, size);
	view.overrun = !filled;
	view.swapped = sections->swapped;
	return view;
}

const char *debug_string(struct debug_sections *sections, enum debug_section_id id, uint64_t offset)
{
	for (uint64_t size = USUAL_STRING_BYTES;; size *= 4) {
		struct cursor view = debug_view(sections, id, offset, size);
		if (memchr(view.at, '\0', cursor_left(&view)))
			return (const char *)view.at;
		if (cursor_left(&view) < size)
			return NULL;
	}
}
