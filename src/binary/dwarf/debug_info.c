#include "binary/dwarf/debug_info.h"

#include "binary/dwarf/dwarf_inlines.h"
#include "binary/dwarf/dwarf_links.h"
#include "binary/dwarf/source.h"

enum {
	/// A smaller file is read whole, which frees its descriptor.
	SMALL_FILE_BYTES = 256 << 10
};

/// A unit that has code.
struct code_unit {
	/// Its offset.
	uint64_t key;
	/// The unit that has its entries, which is another if it is split and that is found.
	struct dwarf_unit *full;
	bool has_inlines, has_lines;
	struct dwarf_inlines inlines;
	struct dwarf_lines lines;
};

struct debug_info {
	struct dwarf_file *file;
	struct dwarf_links links;
	const char *name;
	bool complained;

	SET(struct code_unit) units;
	/// The units that .debug_aranges lists, and the others, which are sought when an address is not in the first.
	struct address_ranges listed, unlisted;
	bool has_listed, has_unlisted;
	struct arena strings;
};

/// MISSING is a file's name, or NULL for damage.
static void complain(struct debug_info *info, const char *missing)
{
	const struct notes *notes = info->links.finder && !info->complained ? info->links.finder->search.notes : NULL;
	info->complained = true;
	if (missing)
		note(notes, NOTE_WARNING,
		     "%s: inlined frames are left out, because %s, which has part of its debug information, is missing "
		     "or of another build",
		     info->name, missing);
	else
		note(notes, NOTE_WARNING,
		     "%s: some inlined frames and lines are left out, because the DWARF in %s is damaged", info->name,
		     info->links.debug_path);
}

struct debug_info *debug_info_new(struct elf_file *elf, const char *program_path, const struct finder *finder)
{
	OWNED(dwarf_file) file = dwarf_file_new(elf);
	OWNED(debug_info) info = file ? calloc(1, sizeof(*info)) : NULL;
	if (!info)
		return NULL;
	info->file = TAKE(file);
	const char *root = finder ? finder->search.symfs : "";
	info->links = (struct dwarf_links){ finder, arena_format(&info->strings, "%s%s", root, program_path),
					    arena_format(&info->strings, "%s", elf->path), elf->build_id };
	if (!info->links.program_path || !info->links.debug_path)
		return NULL;
	info->name = info->links.program_path + strlen(root);
	SCOPED(text) missing = { 0 };
	if (!dwarf_link_supplement(&info->links, info->file, &missing))
		complain(info, text_string(&missing));
	if (elf->size < SMALL_FILE_BYTES)
		debug_sections_read_all(&info->file->sections);
	return TAKE(info);
}

const struct dwarf_links *debug_info_links(const struct debug_info *info)
{
	return &info->links;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	FOR_EACH(unit, &info->units) {
		dwarf_inlines_release(&unit->inlines);
		dwarf_lines_release(&unit->lines);
	}
	SET_RELEASE(&info->units);
	VECTOR_RELEASE(&info->listed);
	VECTOR_RELEASE(&info->unlisted);
	dwarf_links_release(&info->links);
	dwarf_file_free(info->file);
	arena_release(&info->strings);
	free(info);
}

static bool read_listing(struct debug_info *info, struct cursor *section)
{
	const uint8_t *start = section->at;
	struct dwarf_format format;
	struct cursor listing = cursor_part(section, dwarf_read_length(section, &format));
	cursor_u16(&listing); // The version.
	uint64_t offset = dwarf_read_number(&listing, format.offset_size);
	size_t size = cursor_u8(&listing), segment_size = cursor_u8(&listing);
	if ((size != 4 && size != 8) || segment_size)
		return false;
	cursor_take(&listing, (size_t)(start - listing.at) % (2 * size), 1);
	const struct code_unit *unit = SET_ADD(&info->units, offset);
	while (unit && cursor_left(&listing) >= 2 * size) {
		uint64_t address = dwarf_read_number(&listing, size), length = dwarf_read_number(&listing, size);
		if (!dwarf_add_range(&info->listed, address, address + length, unit - info->units.items))
			return false;
	}
	return unit;
}

/// After damage, the remaining units are found as unlisted ones.
static void find_listed_units(struct debug_info *info)
{
	struct cursor section = debug_view(&info->file->sections, DEBUG_ARANGES, 0, UINT64_MAX);
	for (bool sound = true; sound && cursor_left(&section);)
		sound = read_listing(info, &section);
	address_ranges_seal(&info->listed);
	info->has_listed = true;
}

/// clang lists none.
static void find_unlisted_units(struct debug_info *info)
{
	uint64_t offset;
	for (size_t number = 0; dwarf_unit_offset(info->file, number, &offset); number++) {
		if (SET_FIND(&info->units, offset))
			continue;
		const struct dwarf_unit *unit = dwarf_unit_at(info->file, offset);
		if (!unit || !SET_ADD(&info->units, offset) ||
		    !dwarf_add_ranges(unit, &unit->root, info->units.count - 1, &info->unlisted))
			complain(info, NULL);
	}
	if (!info->file->ends.count || *VECTOR_LAST(&info->file->ends) != info->file->sections.all[DEBUG_INFO].size)
		complain(info, NULL);
	address_ranges_seal(&info->unlisted);
	info->has_unlisted = true;
}

static struct code_unit *unit_covering(struct debug_info *info, uint64_t address)
{
	if (!info->has_listed)
		find_listed_units(info);
	const struct address_range *range = address_ranges_at(&info->listed, address);
	if (!range && !info->has_unlisted)
		find_unlisted_units(info);
	range = range ? range : address_ranges_at(&info->unlisted, address);
	return range ? &info->units.items[range->value] : NULL;
}

static void read_inlines(struct debug_info *info, struct dwarf_unit *unit, struct code_unit *code)
{
	const char *split_name = dwarf_text(unit, unit->root.values[SLOT_SPLIT_NAME]);
	code->full = split_name ? dwarf_link_split_unit(&info->links, unit, split_name) : unit;
	// clang's -fsplit-dwarf-inlining leaves the inlined calls in the skeleton too.
	bool is_lost = !code->full;
	code->full = is_lost ? unit : code->full;
	bool is_sound = dwarf_inlines_read(code->full, &code->inlines);
	if (is_lost && !code->inlines.calls.count)
		complain(info, split_name);
	else if (!is_sound)
		complain(info, NULL);
	code->has_inlines = true;
}

static void read_lines(struct debug_info *info, const struct dwarf_unit *unit, struct code_unit *code)
{
	if (!dwarf_lines_read(unit, &code->lines))
		complain(info, NULL);
	code->has_lines = true;
}

static struct debug_frame frame_at_line(const struct code_unit *code, unsigned wanted, uint32_t file, uint32_t line)
{
	return (struct debug_frame){ NULL, line,
				     dwarf_lines_file(&code->lines, wanted & SOURCE_LINES ? file : UINT32_MAX) };
}

void debug_info_at(struct debug_info *info, uint64_t address, unsigned wanted, struct debug_frames *frames)
{
	frames->count = 0;
	struct code_unit *code = unit_covering(info, address);
	struct dwarf_unit *unit = code ? dwarf_unit_at(info->file, code->key) : NULL;
	if (code && !unit)
		complain(info, NULL);
	if (!unit)
		return;
	if (wanted & SOURCE_INLINES && !code->has_inlines)
		read_inlines(info, unit, code);
	if (wanted & SOURCE_LINES && !code->has_lines)
		read_lines(info, unit, code);

	const struct line_row *row = dwarf_lines_at(&code->lines, address);
	struct debug_frame frame = row ? frame_at_line(code, wanted, row->file, row->line) : (struct debug_frame){ 0 };
	const struct inlined_call *call = wanted & SOURCE_INLINES ? dwarf_inlines_at(&code->inlines, address) : NULL;
	if (!VECTOR_RESERVE(frames, call ? call->depth + 2 : 1))
		return;
	for (; call; call = inlined_caller(&code->inlines, call)) {
		if ((frame.name = inlined_name(code->full, call)))
			frames->items[frames->count++] = frame;
		frame = frame_at_line(code, wanted, call->file, call->line);
	}
	frames->items[frames->count++] = frame;
}
