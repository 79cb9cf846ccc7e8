#include "binary/dwarf/dwarf_units.h"

#include "base/bisect.h"

enum {
	MOST_SHAPE_BYTES = 1 << 10,
	/// The start of a unit is read first, in the hope that its root is in there.
	USUAL_ROOT_BYTES = 2 << 10,
};

struct dwarf_file *dwarf_file_new(struct elf_file *elf)
{
	struct dwarf_file *file = calloc(1, sizeof(*file));
	if (file)
		debug_sections_init(&file->sections, elf);
	else
		elf_file_free(elf);
	return file;
}

static void dwarf_unit_free(struct dwarf_unit *unit)
{
	SET_RELEASE(&unit->shapes);
	VECTOR_RELEASE(&unit->attributes);
	free(unit);
}
DEFINE_OWNED(dwarf_unit)

void dwarf_file_free(struct dwarf_file *file)
{
	if (!file)
		return;
	FOR_EACH(slot, &file->units)
		dwarf_unit_drop(&slot->unit);
	SET_RELEASE(&file->units);
	VECTOR_RELEASE(&file->ends);
	debug_sections_release(&file->sections);
	free(file);
}

static enum dwarf_slot slot_of(uint64_t attribute)
{
	static const struct {
		uint16_t attribute, slot;
	} slots[] = {
		{ DW_AT_name, SLOT_NAME },
		{ DW_AT_linkage_name, SLOT_LINKAGE_NAME },
		{ DW_AT_MIPS_linkage_name, SLOT_LINKAGE_NAME },
		{ DW_AT_abstract_origin, SLOT_ORIGIN },
		{ DW_AT_specification, SLOT_ORIGIN },
		{ DW_AT_low_pc, SLOT_LOW_PC },
		{ DW_AT_high_pc, SLOT_HIGH_PC },
		{ DW_AT_ranges, SLOT_RANGES },
		{ DW_AT_call_file, SLOT_CALL_FILE },
		{ DW_AT_call_line, SLOT_CALL_LINE },
		{ DW_AT_stmt_list, SLOT_LINES },
		{ DW_AT_comp_dir, SLOT_FOLDER },
		{ DW_AT_dwo_name, SLOT_SPLIT_NAME },
		{ DW_AT_GNU_dwo_name, SLOT_SPLIT_NAME },
		{ DW_AT_GNU_dwo_id, SLOT_SPLIT_ID },
		{ DW_AT_str_offsets_base, SLOT_STRINGS_BASE },
		{ DW_AT_addr_base, SLOT_ADDRESSES_BASE },
		{ DW_AT_GNU_addr_base, SLOT_ADDRESSES_BASE },
		{ DW_AT_rnglists_base, SLOT_RNGLISTS_BASE },
		{ DW_AT_GNU_ranges_base, SLOT_RANGES_BASE },
	};
	for (size_t i = 0; i < COUNT_OF(slots); i++)
		if (slots[i].attribute == attribute)
			return slots[i].slot;
	return SLOT_IGNORED;
}

/// NULL at the end of the unit's table.
static const struct dwarf_shape *parse_next_shape(struct dwarf_unit *unit)
{
	struct cursor bytes = debug_view(&unit->file->sections, DEBUG_ABBREV, unit->next_shape, MOST_SHAPE_BYTES);
	const uint8_t *start = bytes.at;
	struct dwarf_shape shape = { cursor_uleb(&bytes), .first_attribute = unit->attributes.count };
	if (!shape.key)
		return NULL;
	shape.tag = cursor_uleb(&bytes);
	shape.has_children = cursor_u8(&bytes);
	for (;; shape.attribute_count++) {
		uint64_t name = cursor_uleb(&bytes);
		struct dwarf_attribute attribute = { cursor_uleb(&bytes), slot_of(name) };
		if (!attribute.form)
			break;
		if (attribute.form == DW_FORM_implicit_const)
			attribute.constant = cursor_sleb(&bytes);
		int size = dwarf_form_size(unit->format, attribute.form);
		shape.size = size == VARIABLE_SIZE || shape.size == VARIABLE_SIZE ? VARIABLE_SIZE : shape.size + size;
		shape.has_code |= attribute.slot == SLOT_LOW_PC || attribute.slot == SLOT_RANGES;
		if (!VECTOR_PUSH(&unit->attributes, attribute))
			return NULL;
	}
	struct dwarf_shape *kept = bytes.overrun ? NULL : SET_ADD(&unit->shapes, shape.key);
	if (kept) {
		*kept = shape;
		unit->next_shape += bytes.at - start;
	}
	return kept;
}

const struct dwarf_shape *dwarf_next_shape(struct dwarf_unit *unit, struct cursor *entries)
{
	uint64_t code = cursor_uleb(entries);
	if (!code || entries->overrun)
		return NULL;
	// Compilers number them from 1.
	if (LIKELY(code <= unit->shapes.count && unit->shapes.items[code - 1].key == code))
		return &unit->shapes.items[code - 1];
	const struct dwarf_shape *shape = SET_FIND(&unit->shapes, code);
	while (!shape || shape->key != code) {
		if (!(shape = parse_next_shape(unit))) {
			unit->next_shape = UINT64_MAX;
			entries->overrun = true;
			break;
		}
	}
	return shape;
}

void dwarf_read_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape, struct cursor *entries,
		      struct dwarf_entry *entry)
{
	*entry = (struct dwarf_entry){ 0 };
	for (size_t i = 0; i < shape->attribute_count; i++) {
		const struct dwarf_attribute *attribute = &unit->attributes.items[shape->first_attribute + i];
		struct dwarf_value *value = &entry->values[attribute->slot];
		*value = dwarf_read_value(entries, unit->format, attribute->form);
		if (attribute->form == DW_FORM_implicit_const)
			value->number = attribute->constant;
	}
}

void dwarf_skip_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape, struct cursor *entries)
{
	if (shape->size != VARIABLE_SIZE) {
		cursor_take(entries, shape->size, 1);
		return;
	}
	for (size_t i = 0; i < shape->attribute_count; i++)
		dwarf_read_value(entries, unit->format, unit->attributes.items[shape->first_attribute + i].form);
}

struct cursor dwarf_entries_from(const struct dwarf_unit *unit, uint64_t offset)
{
	return debug_view(&unit->file->sections, DEBUG_INFO, offset,
			  offset >= unit->first_entry && offset < unit->end ? unit->end - offset : 0);
}

static bool read_entry_at(struct dwarf_unit *unit, struct cursor entries, struct dwarf_entry *entry)
{
	const struct dwarf_shape *shape = dwarf_next_shape(unit, &entries);
	if (shape)
		dwarf_read_entry(unit, shape, &entries, entry);
	return shape && !entries.overrun;
}

/// Takes the length of the unit at OFFSET. Gives where that ends, or 0 if it does not fit its section.
static uint64_t read_unit_end(const struct dwarf_file *file, uint64_t offset, struct cursor *header,
			      struct dwarf_format *format)
{
	const uint8_t *start = header->at;
	uint64_t length = dwarf_read_length(header, format), after_length = offset + (header->at - start);
	return header->overrun || length > file->sections.all[DEBUG_INFO].size - after_length ? 0
											      : after_length + length;
}

static bool read_header_and_root(struct dwarf_unit *unit, struct dwarf_shares shares)
{
	struct cursor header = debug_view(&unit->file->sections, DEBUG_INFO, unit->offset, USUAL_ROOT_BYTES);
	const uint8_t *start = header.at;
	struct dwarf_format *format = &unit->format;
	unit->end = read_unit_end(unit->file, unit->offset, &header, format);
	format->version = cursor_u16(&header);
	uint8_t type = format->version >= 5 ? cursor_u8(&header) : DW_UT_compile;
	if (format->version >= 5)
		format->address_size = cursor_u8(&header);
	unit->next_shape = shares.abbrev + dwarf_read_number(&header, format->offset_size);
	if (format->version < 5)
		format->address_size = cursor_u8(&header);
	bool has_id = type == DW_UT_skeleton || type == DW_UT_split_compile;
	uint64_t id = has_id ? cursor_u64(&header) : 0;
	if (type == DW_UT_type || type == DW_UT_split_type)
		cursor_take(&header, sizeof(uint64_t) + format->offset_size, 1);
	unit->first_entry = unit->offset + (header.at - start);
	if (header.overrun || unit->first_entry > unit->end || format->version < 2 || format->version > 5 ||
	    (format->address_size != 4 && format->address_size != 8))
		return false;
	if (!read_entry_at(unit, header, &unit->root) &&
	    !read_entry_at(unit, dwarf_entries_from(unit, unit->first_entry), &unit->root))
		return false;
	if (has_id)
		unit->root.values[SLOT_SPLIT_ID] = (struct dwarf_value){ DW_FORM_data8, .number = id };
	return true;
}

static struct dwarf_unit *unit_with(struct dwarf_file *file, struct dwarf_shares shares)
{
	size_t known = file->units.count;
	struct dwarf_unit_slot *slot = SET_ADD(&file->units, shares.info);
	if (!slot || file->units.count == known)
		return slot ? slot->unit : NULL;
	OWNED(dwarf_unit) unit = calloc(1, sizeof(*unit));
	if (!unit)
		return NULL;
	*unit = (struct dwarf_unit){ file, shares.info, .skeleton = unit };
	if (!read_header_and_root(unit, shares))
		return NULL;
	const struct dwarf_value *root = unit->root.values;
	unit->strings_base = root[SLOT_STRINGS_BASE].number;
	unit->addresses_base = root[SLOT_ADDRESSES_BASE].number;
	unit->rnglists_base = root[SLOT_RNGLISTS_BASE].number;
	unit->base_address = dwarf_address(unit, root[SLOT_LOW_PC]);
	return slot->unit = TAKE(unit);
}

struct dwarf_unit *dwarf_unit_at(struct dwarf_file *file, uint64_t offset)
{
	return unit_with(file, (struct dwarf_shares){ offset });
}

struct dwarf_unit *dwarf_split_unit_at(struct dwarf_file *file, struct dwarf_shares shares, struct dwarf_unit *skeleton)
{
	struct dwarf_unit *unit = unit_with(file, shares);
	if (!unit || unit->root.values[SLOT_SPLIT_ID].number != skeleton->root.values[SLOT_SPLIT_ID].number)
		return NULL;
	// Its tables start after their headers, which came with version 5.
	size_t length_size = unit->format.offset_size == 8 ? 12 : 4;
	unit->strings_base = shares.str_offsets + (unit->format.version >= 5 ? length_size + 4 : 0);
	unit->rnglists_base = shares.rnglists + length_size + 8;
	unit->ranges_base =
		unit->format.version >= 5 ? shares.rnglists : skeleton->root.values[SLOT_RANGES_BASE].number;
	unit->base_address = skeleton->base_address;
	unit->skeleton = skeleton;
	return unit;
}

static uint64_t known_end(const struct dwarf_file *file)
{
	return file->ends.count ? *VECTOR_LAST(&file->ends) : 0;
}

static bool find_next_end(struct dwarf_file *file)
{
	struct cursor header = debug_view(&file->sections, DEBUG_INFO, known_end(file), DWARF_HEADER_BYTES);
	uint64_t end = read_unit_end(file, known_end(file), &header, &(struct dwarf_format){ 0 });
	return end && VECTOR_PUSH(&file->ends, end);
}

bool dwarf_unit_offset(struct dwarf_file *file, size_t number, uint64_t *offset)
{
	while (file->ends.count <= number)
		if (!find_next_end(file))
			return false;
	*offset = number ? file->ends.items[number - 1] : 0;
	return true;
}

static struct dwarf_unit *unit_around(struct dwarf_file *file, uint64_t offset)
{
	while (known_end(file) <= offset)
		if (!find_next_end(file))
			return NULL;
	size_t ended = BISECT(file->ends.count, at, file->ends.items[at] <= offset);
	return dwarf_unit_at(file, ended ? file->ends.items[ended - 1] : 0);
}

struct dwarf_unit *dwarf_follow(struct dwarf_unit *unit, struct dwarf_value reference, struct dwarf_entry *entry)
{
	uint64_t offset = reference.number;
	switch (reference.form) {
	case DW_FORM_ref1:
	case DW_FORM_ref2:
	case DW_FORM_ref4:
	case DW_FORM_ref8:
	case DW_FORM_ref_udata:
		offset += unit->offset;
		break;
	case DW_FORM_ref_addr:
		// The units of a split file cannot be read without their skeletons.
		if (unit->skeleton == unit)
			unit = unit_around(unit->file, offset);
		break;
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
		unit = unit->file->supplement ? unit_around(unit->file->supplement, offset) : NULL;
		break;
	default:
		return NULL;
	}
	return unit && read_entry_at(unit, dwarf_entries_from(unit, offset), entry) ? unit : NULL;
}

const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value)
{
	struct dwarf_file *file = unit->file;
	switch (value.form) {
	case DW_FORM_string:
		return value.text;
	case DW_FORM_strp:
		return debug_string(&file->sections, DEBUG_STR, value.number);
	case DW_FORM_line_strp:
		return debug_string(&file->sections, DEBUG_LINE_STR, value.number);
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_strp_sup:
		return file->supplement ? debug_string(&file->supplement->sections, DEBUG_STR, value.number) : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index: {
		size_t size = unit->format.offset_size;
		struct cursor slot =
			debug_view(&file->sections, DEBUG_STR_OFFSETS, unit->strings_base + value.number * size, size);
		uint64_t offset = dwarf_read_number(&slot, size);
		return slot.overrun ? NULL : debug_string(&file->sections, DEBUG_STR, offset);
	}
	default:
		return NULL;
	}
}

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
	switch (value.form) {
	case DW_FORM_addr:
		return value.number;
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index: {
		size_t size = unit->format.address_size;
		struct cursor slot = debug_view(&unit->skeleton->file->sections, DEBUG_ADDR,
						unit->skeleton->addresses_base + value.number * size, size);
		return dwarf_read_number(&slot, size);
	}
	default:
		return 0;
	}
}
