#include "binary/sites/markers.h"

#include "binary/elf/elf_layout.h"
#include "binary/find/cache.h"

enum {
	NT_STAPSDT = 3,
	X86_NOP = 0x90,
};

#define ARM64_NOP 0xd503201f

/// 0 unless the file has ADDRESS in a segment with the flag.
static uint64_t offset_of(const struct elf_layout *layout, uint64_t address, uint32_t flag)
{
	const struct elf_segment *segment = elf_layout_segment_at(layout, address);
	if (!segment || !(segment->flags & flag) || address - segment->address >= segment->file_size)
		return 0;
	return address - segment->address + segment->offset;
}

static bool is_nop(const struct elf_file *elf, uint64_t offset)
{
	uint8_t code[4];
	bool is_arm64 = elf->machine == EM_AARCH64;
	OWNED(stint_error) error = elf_read(elf, offset, code, is_arm64 ? sizeof(code) : 1);
	return !error &&
	       (is_arm64 ? !(offset % sizeof(code)) && le32toh(load_u32(code)) == ARM64_NOP : *code == X86_NOP);
}

static const char *copy(struct markers *markers, const char *text)
{
	return arena_string(&markers->arena, text, strlen(text));
}

static struct stint_error *add_marker(const struct elf_file *elf, const struct elf_layout *layout, struct cursor body,
				      struct markers *markers)
{
	uint64_t address = elf_word(elf, &body), base = elf_word(elf, &body), semaphore = elf_word(elf, &body);
	// Tools that move a program's sections leave the notes as they were.
	const struct elf_section *anchor = elf_section_named(elf, ".stapsdt.base");
	uint64_t shift = anchor && base ? anchor->address - base : 0;
	struct marker marker = { copy(markers, elf->path), .machine = elf->machine, .address = address + shift };
	marker.device = elf->status.st_dev;
	marker.inode = elf->status.st_ino;
	marker.provider = copy(markers, cursor_string(&body));
	marker.name = copy(markers, cursor_string(&body));
	marker.arguments = copy(markers, cursor_string(&body));
	marker.offset = offset_of(layout, marker.address, PF_X);
	marker.semaphore_offset = semaphore ? offset_of(layout, semaphore + shift, PF_W) : 0;
	TRY_ALLOC(marker.path && marker.provider && marker.name && marker.arguments);
	if (!body.overrun && marker.offset && is_nop(elf, marker.offset))
		TRY_ALLOC(VECTOR_PUSH(markers, marker));
	return NULL;
}

struct stint_error *markers_read(const struct elf_file *elf, struct markers *markers)
{
	const struct elf_section *section = elf_section_named(elf, ".note.stapsdt");
	if (!section)
		return NULL;
	AUTO_FREE char *contents = NULL;
	SCOPED(elf_layout) layout = { 0 };
	TRY(elf_read_section(elf, section, &contents));
	TRY(elf_layout_of(elf, &layout));
	for (struct cursor notes = elf_cursor(elf, contents, section->size); cursor_left(&notes);) {
		uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
		cursor_take(&notes, ALIGN_UP(name_size, 4), 1);
		struct cursor body = cursor_part(&notes, ALIGN_UP(size, 4));
		if (type == NT_STAPSDT)
			TRY(add_marker(elf, &layout, body, markers));
	}
	return NULL;
}

struct stint_error *markers_read_path(const char *path, struct markers *markers)
{
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_open(path, &elf));
	if (!elf)
		return NULL;
	FOR_EACH(marker, markers)
		if (marker->device == elf->status.st_dev && marker->inode == elf->status.st_ino)
			return NULL;
	OWNED(stint_error) error = markers_read(elf, markers);
	return error && stint_error_code(error) == STINT_ERROR_NO_MEMORY ? TAKE(error) : NULL;
}

struct stint_error *markers_read_cache(const char *cache, struct markers *markers)
{
	SCOPED(cache_entries) entries = { 0 };
	if (cache)
		TRY(cache_list(cache, &entries));
	FOR_EACH(entry, &entries)
		if (*entry->name == '/')
			TRY(markers_read_path(entry->name, markers));
	return NULL;
}

void markers_release(struct markers *markers)
{
	VECTOR_RELEASE(markers);
	arena_release(&markers->arena);
}
