#include "binary/dwarf/dwarf_forms.h"

int dwarf_form_size(struct dwarf_format format, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return format.address_size;
	case DW_FORM_ref_addr:
		return format.version == 2 ? format.address_size : format.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return format.offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

uint64_t dwarf_read_number(struct cursor *cursor, size_t size)
{
	switch (size) {
	case 1:
		return cursor_u8(cursor);
	case 2:
		return cursor_u16(cursor);
	case 3: {
		uint64_t first = cursor_u16(cursor), last = cursor_u8(cursor);
		return cursor->swapped == (BYTE_ORDER == LITTLE_ENDIAN) ? first << 8 | last : last << 16 | first;
	}
	case 4:
		return cursor_u32(cursor);
	case 8:
		return cursor_u64(cursor);
	default:
		cursor_take(cursor, size, 1);
		return 0;
	}
}

struct dwarf_value dwarf_read_value(struct cursor *cursor, struct dwarf_format format, uint64_t form)
{
	if (UNLIKELY(form == DW_FORM_indirect))
		form = cursor_uleb(cursor);
	struct dwarf_value value = { form };
	int size = dwarf_form_size(format, form);
	if (size != VARIABLE_SIZE) {
		value.number = dwarf_read_number(cursor, size);
		return value;
	}
	switch (form) {
	case DW_FORM_string:
		value.text = cursor_string(cursor);
		break;
	case DW_FORM_sdata:
		value.number = cursor_sleb(cursor);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = cursor_uleb(cursor);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_take(cursor, cursor_uleb(cursor), 1);
		break;
	case DW_FORM_block1:
		cursor_take(cursor, cursor_u8(cursor), 1);
		break;
	case DW_FORM_block2:
		cursor_take(cursor, cursor_u16(cursor), 1);
		break;
	case DW_FORM_block4:
		cursor_take(cursor, cursor_u32(cursor), 1);
		break;
	default:
		cursor->overrun = true;
		value.form = 0;
	}
	return value;
}

uint64_t dwarf_read_length(struct cursor *cursor, struct dwarf_format *format)
{
	uint32_t length = cursor_u32(cursor);
	format->offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? cursor_u64(cursor) : length;
}
