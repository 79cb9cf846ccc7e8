#include "binary/elf/elf_file.h"

#include "base/file.h"

#include <errno.h>

enum {
	/// Build ids come early in a run of notes.
	MOST_NOTE_BYTES = 4096,
	MOST_NOTE_RUNS = 16,
};

/// Where the header says that a table is.
struct header_table {
	uint64_t offset, count, entry_size;
};

static struct stint_error *cut_short(const struct elf_file *elf)
{
	return error_new(STINT_ERROR_DAMAGED, "%s is cut short or damaged", elf->path);
}

struct stint_error *elf_read(const struct elf_file *elf, uint64_t offset, void *bytes, size_t size)
{
	if (!elf_holds(elf, offset, size))
		return cut_short(elf);
	if (elf->fd < 0) {
		memcpy(bytes, elf->bytes + offset, size);
		return NULL;
	}
	size_t got;
	TRY(file_read_at(elf->fd, elf->base + offset, bytes, size, elf->path, &got));
	return got == size ? NULL : cut_short(elf);
}

static struct stint_error *read_copy(const struct elf_file *elf, uint64_t offset, uint64_t size, char **out)
{
	if (!elf_holds(elf, offset, size))
		return cut_short(elf);
	if (size > ELF_MOST_SECTION_BYTES)
		return error_new(STINT_ERROR_LIMIT, "%s has a section that is larger than the limit of %llu GiB",
				 elf->path, ELF_MOST_SECTION_BYTES >> 30);
	AUTO_FREE char *copy = malloc(size + 1);
	TRY_ALLOC(copy);
	TRY(elf_read(elf, offset, copy, size));
	copy[size] = '\0';
	*out = TAKE(copy);
	return NULL;
}

struct stint_error *elf_read_section(const struct elf_file *elf, const struct elf_section *section, char **contents)
{
	return section->type == SHT_NOBITS ? cut_short(elf) : read_copy(elf, section->offset, section->size, contents);
}

static struct elf_segment next_segment(const struct elf_file *elf, struct cursor *table)
{
	struct elf_segment segment = { .type = cursor_u32(table) };
	if (elf->wide)
		segment.flags = cursor_u32(table);
	segment.offset = elf_word(elf, table);
	segment.address = elf_word(elf, table);
	elf_word(elf, table); // The physical address.
	segment.file_size = elf_word(elf, table);
	segment.memory_size = elf_word(elf, table);
	if (!elf->wide)
		segment.flags = cursor_u32(table);
	segment.alignment = elf_word(elf, table);
	return segment;
}

static struct stint_error *read_segments(struct elf_file *elf, struct header_table where)
{
	if (!where.count)
		return NULL;
	if (where.entry_size != (elf->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)) ||
	    where.count > ELF_MOST_SEGMENTS)
		return cut_short(elf);
	AUTO_FREE char *bytes = NULL;
	TRY(read_copy(elf, where.offset, where.count * where.entry_size, &bytes));
	TRY_ALLOC(elf->segments = calloc(where.count, sizeof(*elf->segments)));
	struct cursor table = elf_cursor(elf, bytes, where.count * where.entry_size);
	while (elf->segment_count < where.count)
		elf->segments[elf->segment_count++] = next_segment(elf, &table);
	return NULL;
}

static struct elf_section decode_section(const struct elf_file *elf, const char *bytes, uint32_t *name)
{
	struct cursor entry = elf_cursor(elf, bytes, elf->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
	*name = cursor_u32(&entry);
	struct elf_section section = { .name = "", .type = cursor_u32(&entry) };
	section.flags = elf_word(elf, &entry);
	section.address = elf_word(elf, &entry);
	section.offset = elf_word(elf, &entry);
	section.size = elf_word(elf, &entry);
	section.link = cursor_u32(&entry);
	cursor_u32(&entry); // The info field.
	section.alignment = elf_word(elf, &entry);
	section.entry_size = elf_word(elf, &entry);
	return section;
}

static struct stint_error *read_sections(struct elf_file *elf, struct header_table where, uint32_t names_index)
{
	if (!where.offset || where.entry_size != (elf->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)) ||
	    !elf_holds(elf, where.offset, where.entry_size))
		return NULL;
	uint32_t name;
	if (!where.count || names_index == SHN_XINDEX) {
		// Numbers that do not fit the header are in the first section.
		char bytes[sizeof(Elf64_Shdr)];
		TRY(elf_read(elf, where.offset, bytes, where.entry_size));
		struct elf_section first = decode_section(elf, bytes, &name);
		where.count = where.count ? where.count : first.size;
		names_index = names_index == SHN_XINDEX ? first.link : names_index;
	}
	if (where.count > ELF_MOST_SECTIONS || names_index >= where.count ||
	    !elf_holds(elf, where.offset, where.count * where.entry_size))
		return NULL;
	AUTO_FREE char *bytes = NULL;
	TRY(read_copy(elf, where.offset, where.count * where.entry_size, &bytes));
	struct elf_section names = decode_section(elf, bytes + names_index * where.entry_size, &name);
	if (!elf_holds(elf, names.offset, names.size))
		return NULL;
	TRY(read_copy(elf, names.offset, names.size, &elf->section_names));
	TRY_ALLOC(elf->sections = calloc(where.count, sizeof(*elf->sections)));
	for (size_t i = 0; i < where.count; i++) {
		elf->sections[i] = decode_section(elf, bytes + i * where.entry_size, &name);
		if (name < names.size)
			elf->sections[i].name = elf->section_names + name;
	}
	elf->section_count = where.count;
	return NULL;
}

struct build_id elf_build_id_in_notes(struct cursor notes, uint64_t alignment)
{
	const uint8_t *start = notes.at;
	size_t mask = alignment == 8 ? 7 : 3;
	while (cursor_left(&notes)) {
		uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, name_size, 1);
		cursor_take(&notes, (start - notes.at) & mask, 1);
		const void *contents = cursor_take(&notes, size, 1);
		if (contents && name && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			return build_id_of(contents, size);
		cursor_take(&notes, (start - notes.at) & mask, 1);
	}
	return (struct build_id){ 0 };
}

static struct stint_error *search_notes(struct elf_file *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
	uint8_t bytes[MOST_NOTE_BYTES];
	size = MIN(size, sizeof(bytes));
	if (elf->build_id.size || !elf_holds(elf, offset, size))
		return NULL;
	TRY(elf_read(elf, offset, bytes, size));
	elf->build_id = elf_build_id_in_notes(elf_cursor(elf, bytes, size), alignment);
	return NULL;
}

static struct stint_error *read_build_id(struct elf_file *elf)
{
	// Sections go first, because the segments of a debug file may point anywhere.
	for (size_t i = 0, runs = 0; i < elf->section_count && runs < MOST_NOTE_RUNS; i++) {
		const struct elf_section *section = &elf->sections[i];
		if (section->type == SHT_NOTE && ++runs)
			TRY(search_notes(elf, section->offset, section->size, section->alignment));
	}
	for (size_t i = 0, runs = 0; i < elf->segment_count && runs < MOST_NOTE_RUNS; i++) {
		const struct elf_segment *segment = &elf->segments[i];
		if (segment->type == PT_NOTE && ++runs)
			TRY(search_notes(elf, segment->offset, segment->file_size, segment->alignment));
	}
	return NULL;
}

/// The kernel of x86-64 runs a program whatever its header says of class and byte order.
static void mend_class(uint8_t header[sizeof(Elf64_Ehdr)])
{
	if (le16toh(load_u16(header + offsetof(Elf64_Ehdr, e_machine))) != EM_X86_64 ||
	    le16toh(load_u16(header + offsetof(Elf64_Ehdr, e_phentsize))) != sizeof(Elf64_Phdr))
		return;
	header[EI_CLASS] = ELFCLASS64;
	header[EI_DATA] = ELFDATA2LSB;
}

static struct stint_error *read_headers(struct elf_file *elf)
{
	uint8_t bytes[sizeof(Elf64_Ehdr)] = { 0 };
	size_t size = MIN(sizeof(bytes), elf->size);
	if (size)
		TRY(elf_read(elf, 0, bytes, size));
	mend_class(bytes);
	if (memcmp(bytes, ELFMAG, SELFMAG) || (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64) ||
	    (bytes[EI_DATA] != ELFDATA2LSB && bytes[EI_DATA] != ELFDATA2MSB))
		return error_new(STINT_ERROR_DAMAGED, "%s is not an ELF file", elf->path);
	elf->wide = bytes[EI_CLASS] == ELFCLASS64;
	elf->swapped = (bytes[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	struct cursor header = elf_cursor(elf, bytes, size);
	struct header_table segments, sections;
	cursor_take(&header, EI_NIDENT, 1);
	elf->type = cursor_u16(&header);
	elf->machine = cursor_u16(&header);
	cursor_u32(&header); // The version.
	elf->entry = elf_word(elf, &header);
	segments.offset = elf_word(elf, &header);
	sections.offset = elf_word(elf, &header);
	cursor_take(&header, 6, 1); // The flags and the header's size.
	segments.entry_size = cursor_u16(&header);
	segments.count = cursor_u16(&header);
	sections.entry_size = cursor_u16(&header);
	sections.count = cursor_u16(&header);
	uint16_t names_index = cursor_u16(&header);
	if (header.overrun)
		return cut_short(elf);
	TRY(read_segments(elf, segments));
	TRY(read_sections(elf, sections, names_index));
	return read_build_id(elf);
}

static struct stint_error *finish_opening(struct elf_file *elf, const char *path)
{
	TRY_ALLOC(elf->path = strdup(path));
	return read_headers(elf);
}

struct stint_error *elf_file_adopt_part(struct file_part part, const char *path, struct elf_file **out)
{
	AUTO_CLOSE int owned = part.fd;
	OWNED(elf_file) elf = calloc(1, sizeof(*elf));
	TRY_ALLOC(elf);
	elf->fd = take_fd(&owned);
	if (fstat(elf->fd, &elf->status))
		return error_system(errno, "cannot read %s", path);
	elf->base = part.offset;
	elf->size = MIN(part.size, (uint64_t)elf->status.st_size);
	// Files are told apart by their status, which the members of an archive would share.
	if (part.offset)
		elf->status = (struct stat){ .st_dev = (dev_t)-1, .st_ino = part.offset, .st_size = (off_t)elf->size };
	TRY(finish_opening(elf, path));
	*out = TAKE(elf);
	return NULL;
}

struct stint_error *elf_file_adopt(int fd, const char *path, struct elf_file **out)
{
	return elf_file_adopt_part((struct file_part){ fd, 0, UINT64_MAX }, path, out);
}

struct stint_error *elf_file_open(const char *path, struct elf_file **out)
{
	int fd;
	TRY(file_open_regular(path, NULL, &fd));
	return elf_file_adopt(fd, path, out);
}

struct stint_error *elf_file_over(const void *bytes, size_t size, const char *name, struct elf_file **out)
{
	OWNED(elf_file) elf = calloc(1, sizeof(*elf));
	TRY_ALLOC(elf);
	*elf = (struct elf_file){ .fd = -1, .bytes = bytes, .size = size };
	TRY(finish_opening(elf, name));
	*out = TAKE(elf);
	return NULL;
}

void elf_file_free(struct elf_file *elf)
{
	if (!elf)
		return;
	auto_close(&elf->fd);
	free(elf->path);
	free(elf->owned_bytes);
	free(elf->segments);
	free(elf->sections);
	free(elf->section_names);
	free(elf);
}

const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].type != SHT_NOBITS && !strcmp(elf->sections[i].name, name))
			return &elf->sections[i];
	return NULL;
}

const struct elf_section *elf_section_of_type(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].type == type && elf->sections[i].size)
			return &elf->sections[i];
	return NULL;
}

const struct elf_segment *elf_segment_of_type(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segment_count; i++)
		if (elf->segments[i].type == type)
			return &elf->segments[i];
	return NULL;
}

struct elf_section elf_loaded_from(const struct elf_file *elf, uint64_t address)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct elf_segment *segment = &elf->segments[i];
		uint64_t into = address - segment->address;
		if (segment->type == PT_LOAD && into < segment->file_size)
			return (struct elf_section){ .address = address,
						     .offset = segment->offset + into,
						     .size = segment->file_size - into };
	}
	return (struct elf_section){ 0 };
}

bool elf_has_code(const struct elf_file *elf)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].flags & SHF_EXECINSTR && elf->sections[i].size)
			return elf->sections[i].type != SHT_NOBITS;
	return true;
}

struct stint_error *elf_read_symbol_table(const struct elf_file *elf, uint32_t type, struct elf_symbol_table *table)
{
	const struct elf_section *section = elf_section_of_type(elf, type);
	if (!section)
		return NULL;
	if (section->link >= elf->section_count || elf->sections[section->link].type != SHT_STRTAB)
		return cut_short(elf);
	return elf_read_symbols_from(elf, section, &elf->sections[section->link], table);
}

struct stint_error *elf_read_symbols_from(const struct elf_file *elf, const struct elf_section *entries,
					  const struct elf_section *names, struct elf_symbol_table *table)
{
	TRY(elf_read_section(elf, names, &table->owned_names));
	TRY(elf_read_section(elf, entries, &table->entries));
	table->names = table->owned_names;
	table->names_size = names->size;
	table->count = entries->size / (elf->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	return NULL;
}

void elf_symbol_table_release(struct elf_symbol_table *table)
{
	free(table->entries);
	free(table->owned_names);
}
