#include "binary/cfi/cfi_entry.h"

#include <dwarf.h>

enum {
	ENCODING_FORMAT = 0x0f,
	/// No producer writes more. It bounds the time that many functions can spend on one hostile entry.
	MOST_COMMON_BYTES = 1024,
};

static uint64_t take_number(const struct cfi_section *section, struct cursor *cursor, uint8_t format)
{
	switch (format) {
	case DW_EH_PE_absptr:
		return section->is_narrow ? cursor_u32(cursor) : cursor_u64(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		cursor->overrun = true;
		return 0;
	}
}

uint64_t cfi_take_address(const struct cfi_section *section, struct cursor *cursor, uint8_t encoding)
{
	uint64_t here = section->address + ((uintptr_t)cursor->at - (uintptr_t)section->bytes);
	uint64_t number = take_number(section, cursor, encoding & ENCODING_FORMAT);
	if ((encoding & ~ENCODING_FORMAT) == DW_EH_PE_pcrel)
		return section->is_narrow ? (uint32_t)(here + number) : here + number;
	cursor->overrun |= (encoding & ~ENCODING_FORMAT) != DW_EH_PE_absptr;
	return number;
}

struct cfi_record {
	struct cursor body;
	bool is_common;
	/// For a function's entry: where its common one is.
	uint64_t common;
};

static struct cfi_record entry_at(const struct cfi_section *section, uint64_t offset)
{
	struct cursor rest = cursor_over(section->bytes, section->size);
	cursor_take(&rest, offset, 1);
	uint64_t length = cursor_u32(&rest);
	bool is_long = length == UINT32_MAX;
	length = is_long ? cursor_u64(&rest) : length;
	uint64_t here = rest.at - section->bytes;
	struct cfi_record entry = { cursor_part(&rest, length) };
	uint64_t id = is_long && section->is_debug ? cursor_u64(&entry.body) : cursor_u32(&entry.body);
	entry.is_common = id == (!section->is_debug ? 0 : is_long ? UINT64_MAX : UINT32_MAX);
	entry.common = section->is_debug ? id : here - id;
	return entry;
}

size_t cfi_entry_after(const struct cfi_section *section, size_t offset)
{
	// A length of zero ends a list, but linkers that do not edit the section leave more lists after it.
	if (section->size - offset >= sizeof(uint32_t) && !load_u32(section->bytes + offset))
		return offset + sizeof(uint32_t);
	struct cfi_record entry = entry_at(section, offset);
	return entry.body.overrun ? section->size : (size_t)(entry.body.end - section->bytes);
}

static bool read_augmentation(const struct cfi_section *section, const char *letters, struct cursor data,
			      struct cfi_common *common)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			common->address_encoding = cursor_u8(&data);
		else if (*letters == 'S')
			common->is_signal = true;
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			take_number(section, &data, cursor_u8(&data) & ENCODING_FORMAT);
		else if (*letters != 'B' && *letters != 'G') // arm64's second signing key, and its tagged stacks.
			return false;
	}
	return !data.overrun;
}

static bool read_common(const struct cfi_section *section, struct cfi_record entry, struct cfi_common *common)
{
	struct cursor *body = &entry.body;
	if (!entry.is_common || cursor_left(body) > MOST_COMMON_BYTES)
		return false;
	uint8_t version = cursor_u8(body);
	const char *letters = cursor_string(body);
	// Version 4 adds the sizes of an address and of a segment selector.
	size_t address_size = section->is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
	if (version == 4 ? cursor_u16(body) != address_size : version != 1 && version != 3)
		return false;
	*common = (struct cfi_common){ .code_unit = cursor_uleb(body), .has_augmentation = *letters == 'z' };
	common->data_unit = cursor_sleb(body);
	uint64_t return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	common->return_register = return_register;
	struct cursor data = cursor_part(body, common->has_augmentation ? cursor_uleb(body) : 0);
	common->instructions = *body;
	return read_augmentation(section, letters + common->has_augmentation, data, common) &&
	       return_register < CFI_REGISTERS;
}

bool cfi_function_at(const struct cfi_section *section, size_t offset, struct cfi_function *function)
{
	struct cfi_record entry = entry_at(section, offset);
	if (entry.is_common || entry.body.overrun ||
	    !read_common(section, entry_at(section, entry.common), &function->common))
		return false;
	function->start = cfi_take_address(section, &entry.body, function->common.address_encoding);
	function->size = take_number(section, &entry.body, function->common.address_encoding & ENCODING_FORMAT);
	if (function->common.has_augmentation)
		cursor_take(&entry.body, cursor_uleb(&entry.body), 1);
	function->instructions = entry.body;
	return !entry.body.overrun && function->size && function->size <= UINT32_MAX;
}
