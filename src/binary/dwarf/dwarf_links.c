#include "binary/dwarf/dwarf_links.h"

#include "binary/find/locate.h"

#include <stdio.h>

void dwarf_links_release(struct dwarf_links *links)
{
	FOR_EACH(file, &links->files)
		dwarf_file_free(*file);
	VECTOR_RELEASE(&links->files);
	FOR_EACH(companion, &links->companions)
		free(companion->path);
	VECTOR_RELEASE(&links->companions);
}

PRINTF_LIKE(1, 2) static struct elf_file *open_path(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	struct elf_file *elf = NULL;
	if (length < PATH_MAX)
		stint_error_free(elf_file_open(path, &elf));
	return elf;
}

/// PATH may be a link, as those in .build-id are.
static struct elf_file *open_beside(const char *path, const char *name)
{
	AUTO_FREE char *real = realpath(path, NULL);
	return real ? open_path("%.*s/%s", (int)(strrchr(real, '/') - real), real, name) : NULL;
}

/// Takes over ELF, which may be NULL.
static struct dwarf_file *keep(struct dwarf_links *links, struct elf_file *elf)
{
	OWNED(dwarf_file) file = elf ? dwarf_file_new(elf) : NULL;
	return file && VECTOR_PUSH(&links->files, file) ? TAKE(file) : NULL;
}

static void list_companion(struct dwarf_links *links, struct kept_name name, const char *path)
{
	AUTO_FREE char *copy = strdup(path);
	if (copy && VECTOR_PUSH(&links->companions, (struct dwarf_companion){ name, copy }))
		copy = NULL;
}

/// Likewise, for one that is known to be the right file.
static struct dwarf_file *keep_companion(struct dwarf_links *links, struct kept_name name, struct elf_file *elf)
{
	if (elf)
		list_companion(links, name, elf->path);
	return keep(links, elf);
}

/// What a file says of its supplement. A supplement says the same of itself, but for the name.
struct supplement_link {
	char *contents;
	const char *name;
	struct build_id id;
};

static void supplement_link_release(struct supplement_link *link)
{
	free(link->contents);
}

/// GNU's section has a name and a build id. That of DWARF 5 has a version and a flag first, and a length between.
static bool read_link(const struct elf_file *elf, struct supplement_link *link)
{
	const struct elf_section *gnu = elf_section_named(elf, ".gnu_debugaltlink");
	const struct elf_section *section = gnu ? gnu : elf_section_named(elf, ".debug_sup");
	if (section && section->size < 2 * (uint64_t)PATH_MAX)
		stint_error_free(elf_read_section(elf, section, &link->contents));
	if (!link->contents)
		return false;
	struct cursor fields = elf_cursor(elf, link->contents, section->size);
	cursor_take(&fields, gnu ? 0 : 3, 1);
	link->name = cursor_string(&fields);
	if (!gnu)
		cursor_uleb(&fields);
	link->id = build_id_of(fields.at, cursor_left(&fields));
	return true;
}

static bool is_supplement(const struct elf_file *elf, const struct build_id *id)
{
	SCOPED(supplement_link) own = { 0 };
	return elf && build_id_equal(id, read_link(elf, &own) && !*own.name ? &own.id : &elf->build_id);
}

static struct elf_file *find_supplement(const struct dwarf_links *links, const struct supplement_link *link)
{
	OWNED(elf_file) elf = *link->name == '/' ? open_path("%s%s", links->finder->search.symfs, link->name)
						 : open_beside(links->debug_path, link->name);
	if (is_supplement(elf, &link->id))
		return TAKE(elf);
	SCOPED(binary_files) files = { 0 };
	SCOPED(verdict) verdict = { 0 };
	locate_files(links->finder, &(struct binary_identity){ BINARY_FILE, link->name, link->id }, NULL, ".debug_str",
		     &files, &verdict);
	return TAKE(files.debug);
}

bool dwarf_link_supplement(struct dwarf_links *links, struct dwarf_file *file, struct text *missing)
{
	SCOPED(supplement_link) link = { 0 };
	if (!read_link(file->sections.elf, &link))
		return true;
	if (links->finder && link.id.size)
		file->supplement = keep_companion(
			links, kept_name_of(&(struct binary_identity){ .build_id = link.id }, KEPT_DEBUG),
			find_supplement(links, &link));
	if (!file->supplement)
		text_put(missing, link.name);
	return file->supplement;
}

/// The row of a unit in a package's index, from 1, or 0.
static uint32_t find_row(struct cursor *index, uint32_t slots, uint64_t id)
{
	struct cursor ids = cursor_part(index, slots * sizeof(uint64_t)),
		      rows = cursor_part(index, slots * sizeof(uint32_t));
	uint64_t mask = slots - 1, slot = id & mask;
	for (uint32_t tries = 0; tries < slots && !index->overrun; tries++, slot = (slot + (id >> 32 | 1)) & mask) {
		struct cursor slot_id = ids, slot_row = rows;
		cursor_take(&slot_id, slot, sizeof(uint64_t));
		cursor_take(&slot_row, slot, sizeof(uint32_t));
		uint32_t row = cursor_u32(&slot_row);
		if (!row || cursor_u64(&slot_id) == id)
			return row;
	}
	return 0;
}

static struct dwarf_unit *unit_in_package(struct dwarf_file *package, struct dwarf_unit *skeleton)
{
	struct cursor index = debug_view(&package->sections, DEBUG_CU_INDEX, 0, UINT64_MAX);
	cursor_u32(&index); // The version. GNU's and DWARF 5's agree in all that is used here.
	uint32_t column_count = cursor_u32(&index);
	cursor_u32(&index); // The number of rows.
	uint32_t row = find_row(&index, cursor_u32(&index), skeleton->root.values[SLOT_SPLIT_ID].number);
	struct cursor columns = cursor_part(&index, column_count * sizeof(uint32_t));
	cursor_take(&index, (uint64_t)(row - 1) * column_count, sizeof(uint32_t));
	struct dwarf_shares shares = { 0 };
	while (cursor_left(&columns)) {
		uint32_t section = cursor_u32(&columns), offset = cursor_u32(&index);
		if (section == DW_SECT_INFO)
			shares.info = offset;
		else if (section == DW_SECT_ABBREV)
			shares.abbrev = offset;
		else if (section == DW_SECT_STR_OFFSETS)
			shares.str_offsets = offset;
		else if (section == DW_SECT_RNGLISTS)
			shares.rnglists = offset;
	}
	return row && !index.overrun ? dwarf_split_unit_at(package, shares, skeleton) : NULL;
}

/// Takes over ELF, which may be NULL.
static struct dwarf_unit *unit_in_object(struct dwarf_links *links, struct elf_file *elf, struct dwarf_unit *skeleton)
{
	struct dwarf_file *file = keep(links, elf);
	AUTO_FREE char *path = file ? strdup(file->sections.elf->path) : NULL;
	if (!path)
		return NULL;
	debug_sections_read_all(&file->sections);
	struct dwarf_unit *unit = NULL;
	struct dwarf_shares shares = { 0 };
	for (size_t number = 0; !unit && dwarf_unit_offset(file, number, &shares.info); number++)
		unit = dwarf_split_unit_at(file, shares, skeleton);
	if (unit)
		list_companion(links, kept_name_of_unit(skeleton->root.values[SLOT_SPLIT_ID].number), path);
	return unit;
}

static struct dwarf_file *find_package(struct dwarf_links *links)
{
	const char *path = links->program_path + strlen(links->finder->search.symfs);
	struct kept_name name =
		kept_name_of(&(struct binary_identity){ BINARY_FILE, path, links->build_id }, KEPT_PACKAGE);
	struct elf_file *elf = kept_open_elf(links->finder, name);
	elf = elf ? elf : open_path("%s.dwp", links->program_path);
	return keep_companion(links, name, elf ? elf : open_path("%s.dwp", links->debug_path));
}

struct dwarf_unit *dwarf_link_split_unit(struct dwarf_links *links, struct dwarf_unit *skeleton, const char *name)
{
	if (!links->finder)
		return NULL;
	if (!links->sought_package)
		links->package = find_package(links);
	links->sought_package = true;
	struct dwarf_unit *unit = links->package ? unit_in_package(links->package, skeleton) : NULL;
	struct kept_name kept = kept_name_of_unit(skeleton->root.values[SLOT_SPLIT_ID].number);
	if (unit || (unit = unit_in_object(links, kept_open_elf(links->finder, kept), skeleton)))
		return unit;
	const char *folder = *name == '/' ? NULL : dwarf_text(skeleton, skeleton->root.values[SLOT_FOLDER]);
	unit = unit_in_object(
		links,
		open_path("%s%s%s%s", links->finder->search.symfs, folder ? folder : "", folder ? "/" : "", name),
		skeleton);
	return unit ? unit : unit_in_object(links, open_beside(links->program_path, basename(name)), skeleton);
}
