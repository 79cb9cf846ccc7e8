// DWARF's types, as fetch.h wants them and as --vars shows them.
#include "probe/debug.h"

#include <dwarf.h>

enum {
	LONGEST_TYPE_CHAIN = 32
};

/// RESULT may be DIE.
static bool find_type(const struct dwarf *dwarf, Dwarf_Die *die, Dwarf_Die *result)
{
	Dwarf_Attribute attribute;
	return dwarf->dwarf_formref_die(dwarf->dwarf_attr_integrate(die, DW_AT_type, &attribute), result);
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

/// An array's type has all of its dimensions. The result has no length if there are fewer.
static struct c_type array_from(struct dwarf *dwarf, Dwarf_Die *array, unsigned dimension)
{
	struct c_type type = { TYPE_NOTHING, .id = (uintptr_t)array->addr, .dimension = dimension };
	Dwarf_Die element;
	if (!find_type(dwarf, array, &element) || dwarf->dwarf_aggregate_size(&element, &type.size))
		type.size = 0;
	unsigned index = 0;
	FOR_EACH_CHILD(dwarf, range, array)
	{
		if (dwarf->dwarf_tag(&range) != DW_TAG_subrange_type || index++ < dimension)
			continue;
		uint64_t length = dwarf_number(dwarf, &range, DW_AT_count,
					       dwarf_number(dwarf, &range, DW_AT_upper_bound, -1) + 1);
		type.length = type.kind ? type.length : length;
		type.size *= length;
		type.kind = TYPE_ARRAY;
	}
	return type;
}

struct c_type dwarf_type_of(struct dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Die plain;
	if (!find_type(dwarf, die, &plain) || dwarf->dwarf_peel_type(&plain, &plain))
		return (struct c_type){ TYPE_NOTHING };
	int tag = dwarf->dwarf_tag(&plain);
	if (tag == DW_TAG_array_type)
		return array_from(dwarf, &plain, 0);
	struct c_type type = { .id = (uintptr_t)plain.addr, .size = dwarf_number(dwarf, &plain, DW_AT_byte_size, 0) };
	if (is_pointer(tag)) {
		type.kind = TYPE_POINTER;
		type.size = dwarf->program->files.runtime->wide ? sizeof(uint64_t) : sizeof(uint32_t);
	} else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
		type.kind = TYPE_RECORD;
	} else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) {
		Dwarf_Die base;
		bool has_base = find_type(dwarf, &plain, &base) && !dwarf->dwarf_peel_type(&base, &base);
		uint64_t encoding = dwarf_number(dwarf, has_base ? &base : &plain, DW_AT_encoding, 0);
		type.kind = TYPE_NUMBER;
		type.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	}
	return type;
}

static bool find_entry(const struct dwarf *dwarf, const struct c_type *type, Dwarf_Die *die)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the id was made of this pointer.
	return dwarf->dwarf_die_addr_die(dwarf->debug, (void *)type->id, die);
}

static struct c_type element_of(void *context, const struct c_type *outer)
{
	Dwarf_Die die;
	if (!find_entry(context, outer, &die))
		return (struct c_type){ TYPE_NOTHING };
	struct c_type inner = { TYPE_NOTHING };
	if (outer->kind == TYPE_ARRAY)
		inner = array_from(context, &die, outer->dimension + 1);
	return inner.kind ? inner : dwarf_type_of(context, &die);
}

/// False for one that has no fixed place, as a static member and a virtual base have not.
static bool read_member(struct dwarf *dwarf, Dwarf_Die *die, struct c_member *member)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;
	uint64_t offset = 0;
	if (dwarf->dwarf_attr(die, DW_AT_declaration, &attribute))
		return false;
	// libdw gives a constant as this one step too.
	if (dwarf->dwarf_attr(die, DW_AT_data_member_location, &attribute)) {
		if (dwarf->dwarf_getlocation(&attribute, &steps, &count) || count != 1 ||
		    steps->atom != DW_OP_plus_uconst)
			return false;
		offset = steps->number;
	}
	*member = (struct c_member){ dwarf->dwarf_diename(die), dwarf_type_of(dwarf, die),
				     dwarf_number(dwarf, die, DW_AT_data_bit_offset, offset * 8),
				     dwarf_number(dwarf, die, DW_AT_bit_size, 0) };
	// Before DWARF 4, bits were counted from the high end.
	if (dwarf->dwarf_attr(die, DW_AT_bit_offset, &attribute))
		member->bit_offset += dwarf_number(dwarf, die, DW_AT_byte_size, member->type.size) * 8 -
				      dwarf_number(dwarf, die, DW_AT_bit_offset, 0) - member->bit_size;
	return true;
}

static bool members_of(void *context, const struct c_type *record, struct c_members *members)
{
	struct dwarf *dwarf = context;
	Dwarf_Die die;
	if (!find_entry(dwarf, record, &die))
		return true;
	FOR_EACH_CHILD(dwarf, child, &die)
	{
		int tag = dwarf->dwarf_tag(&child);
		struct c_member member;
		if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) && read_member(dwarf, &child, &member) &&
		    !VECTOR_PUSH(members, member))
			return false;
	}
	return true;
}

struct type_reader dwarf_type_reader(struct dwarf *dwarf)
{
	return (struct type_reader){ element_of, members_of, dwarf };
}

static void text_type_within(struct text *out, struct dwarf *dwarf, Dwarf_Die *die, unsigned depth)
{
	Dwarf_Die type;
	if (depth == LONGEST_TYPE_CHAIN || !find_type(dwarf, die, &type)) {
		text_put(out, "void");
		return;
	}
	int tag = dwarf->dwarf_tag(&type);
	if (is_pointer(tag) || tag == DW_TAG_array_type || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	    tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type) {
		text_type_within(out, dwarf, &type, depth + 1);
		text_put(out, tag == DW_TAG_pointer_type ? "*"
			      : is_pointer(tag)		 ? "&"
			      : tag == DW_TAG_array_type ? "[]"
							 : "");
		return;
	}
	text_put(out, tag == DW_TAG_structure_type     ? "struct "
		      : tag == DW_TAG_union_type       ? "union "
		      : tag == DW_TAG_enumeration_type ? "enum "
						       : "");
	text_put(out, tag == DW_TAG_subroutine_type ? "(function_type)" : dwarf->dwarf_diename(&type) ?: "");
}

void text_dwarf_type(struct text *out, struct dwarf *dwarf, Dwarf_Die *die)
{
	text_type_within(out, dwarf, die, 0);
}
