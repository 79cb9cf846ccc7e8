// The variables at a site, and their DWARF locations as the places that a probe can read. A probe follows pointers and
// adds constants to addresses, but computes nothing else.
#include "probe/debug.h"
#include "probe/registers.h"

#include <dwarf.h>
#include <inttypes.h>

struct locating {
	struct dwarf *dwarf;
	uint64_t address;
	/// What DW_OP_fbreg counts from, as the memory at that address.
	struct whereabouts frame_base;
	bool lacks_memory;
};

static struct whereabouts constant(struct locating *locating, int64_t number)
{
	const char *text = arena_format(&locating->dwarf->arena, "\\%" PRId64, number);
	locating->lacks_memory |= !text;
	return (struct whereabouts){ text ? PLACE_VALUE : PLACE_NOWHERE, text };
}

static struct whereabouts in_register(const struct locating *locating, uint64_t number, bool is_address,
				      uint64_t offset)
{
	const char *name = register_of_number(locating->dwarf->program->files.runtime->machine, number);
	return (struct whereabouts){ !name	  ? PLACE_NOWHERE
				     : is_address ? PLACE_MEMORY
						  : PLACE_VALUE,
				     name, (int64_t)offset };
}

/// A uprobe finds a static by its distance from the probe, and the kernel by its distance from _text.
static struct whereabouts at_address(const struct locating *locating, uint64_t address)
{
	const struct program *program = locating->dwarf->program;
	uint64_t offset;
	if (program->is_kernel) {
		FOR_EACH(symbol, &program->data)
			if (symbol->address == address)
				return (struct whereabouts){ PLACE_STATIC, symbol->name };
		return (struct whereabouts){ PLACE_NOWHERE };
	}
	if (!address || !program_offset_of(program, locating->address, PF_X, &offset))
		return (struct whereabouts){ PLACE_NOWHERE };
	return (struct whereabouts){ PLACE_STATIC, NULL, (int64_t)(address - locating->address + offset) };
}

static struct whereabouts moved(struct whereabouts place, uint64_t distance)
{
	place.offset = (int64_t)((uint64_t)place.offset + distance);
	return place;
}

static struct whereabouts first_step(struct locating *locating, Dwarf_Attribute *attribute, const Dwarf_Op *step)
{
	const struct dwarf *dwarf = locating->dwarf;
	Dwarf_Attribute entry;
	Dwarf_Addr address;
	switch (step->atom) {
	case DW_OP_reg0 ... DW_OP_reg31:
		return in_register(locating, step->atom - DW_OP_reg0, false, 0);
	case DW_OP_regx:
		return in_register(locating, step->number, false, 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return in_register(locating, step->atom - DW_OP_breg0, true, step->number);
	case DW_OP_bregx:
		return in_register(locating, step->number, true, step->number2);
	case DW_OP_fbreg:
		return moved(locating->frame_base, step->number);
	case DW_OP_addr:
		return at_address(locating, step->number);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		if (attribute && !dwarf->dwarf_getlocation_attr(attribute, step, &entry) &&
		    !dwarf->dwarf_formaddr(&entry, &address))
			return at_address(locating, address);
	}
	return (struct whereabouts){ PLACE_NOWHERE };
}

static struct whereabouts place_of(struct locating *locating, Dwarf_Attribute *attribute, const Dwarf_Op *steps,
				   size_t count)
{
	const struct whereabouts nowhere = { PLACE_NOWHERE };
	if (!count)
		return nowhere;
	if (count == 2 && steps[1].atom == DW_OP_stack_value) {
		if (steps->atom >= DW_OP_lit0 && steps->atom <= DW_OP_lit31)
			return constant(locating, steps->atom - DW_OP_lit0);
		if (steps->atom >= DW_OP_const1u && steps->atom <= DW_OP_consts)
			return constant(locating, (int64_t)steps->number);
	}
	struct whereabouts place = first_step(locating, attribute, steps);
	for (const Dwarf_Op *step = steps + 1; step < steps + count; step++) {
		if (place.kind != PLACE_MEMORY && place.kind != PLACE_STATIC)
			return nowhere;
		if (step->atom == DW_OP_plus_uconst) {
			place = moved(place, step->number);
		} else if (step->atom == DW_OP_deref) {
			place = (struct whereabouts){ PLACE_MEMORY,
						      place_text(&locating->dwarf->arena, &place, false) };
			locating->lacks_memory |= !place.text;
			place.kind = place.text ? place.kind : PLACE_NOWHERE;
		} else if (step->atom == DW_OP_stack_value && place.kind == PLACE_MEMORY && !place.offset) {
			place.kind = PLACE_VALUE;
		} else {
			return nowhere;
		}
	}
	return place;
}

static struct whereabouts frame_address(struct locating *locating)
{
	const struct dwarf *dwarf = locating->dwarf;
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *steps;
	size_t count;
	if ((dwarf->dwarf_cfi_addrframe(dwarf->cfi, locating->address, &frame) &&
	     dwarf->dwarf_cfi_addrframe(dwarf->dwarf_getcfi(dwarf->debug), locating->address, &frame)) ||
	    dwarf->dwarf_frame_cfa(frame, &steps, &count))
		return (struct whereabouts){ PLACE_NOWHERE };
	return place_of(locating, NULL, steps, count);
}

/// The steps of an attribute that hold at ADDRESS, and how many they are.
static size_t steps_at(const struct dwarf *dwarf, Dwarf_Die *die, unsigned name, uint64_t address,
		       Dwarf_Attribute *attribute, Dwarf_Op **steps)
{
	size_t count;
	return dwarf->dwarf_attr_integrate(die, name, attribute) &&
			       dwarf->dwarf_getlocation_addr(attribute, address, steps, &count, 1) > 0
		       ? count
		       : 0;
}

static struct whereabouts frame_base_of(struct locating *locating, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps = NULL;
	size_t count = steps_at(locating->dwarf, function, DW_AT_frame_base, locating->address, &attribute, &steps);
	if (count == 1 && steps->atom == DW_OP_call_frame_cfa)
		return frame_address(locating);
	struct whereabouts base = place_of(locating, &attribute, steps, count);
	base.kind = base.kind == PLACE_VALUE ? PLACE_MEMORY : base.kind;
	return base;
}

static void locate(struct locating *locating, Dwarf_Die *die, struct variable *variable)
{
	const struct dwarf *dwarf = locating->dwarf;
	Dwarf_Attribute attribute;
	Dwarf_Sword number;
	if (!dwarf->dwarf_formsdata(dwarf->dwarf_attr_integrate(die, DW_AT_const_value, &attribute), &number)) {
		// Compilers write a negative number as DW_FORM_sdata, and the other forms have no sign to extend.
		bool has_sign = attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const;
		variable->pieces[0] =
			constant(locating, has_sign ? number : (int64_t)dwarf_number(dwarf, die, DW_AT_const_value, 0));
		return;
	}
	Dwarf_Op *steps = NULL;
	size_t count = steps_at(dwarf, die, DW_AT_location, locating->address, &attribute, &steps);
	for (size_t start = 0, end, piece = 0; start < count && piece < MOST_PIECES; start = end + 1, piece++) {
		for (end = start; end < count && steps[end].atom != DW_OP_piece;)
			end++;
		variable->pieces[piece] = place_of(locating, &attribute, steps + start, end - start);
		variable->pieces[piece].size = end < count ? steps[end].number : 0;
	}
}

/// A unit that only declares a global does not say where it is.
static void locate_by_symbol(const struct locating *locating, Dwarf_Die *die, struct variable *variable)
{
	const struct dwarf *dwarf = locating->dwarf;
	Dwarf_Attribute attribute;
	if (!dwarf->dwarf_attr(die, DW_AT_declaration, &attribute))
		return;
	const struct program_symbol *symbol = program_data_named(dwarf->program, variable->name);
	if (symbol)
		variable->pieces[0] = at_address(locating, symbol->address);
}

static struct stint_error *add_variables(struct locating *locating, Dwarf_Die *scope, bool is_global,
					 struct variables *variables)
{
	struct dwarf *dwarf = locating->dwarf;
	SCOPED(text) type_name = { 0 };
	FOR_EACH_CHILD(dwarf, child, scope)
	{
		int tag = dwarf->dwarf_tag(&child);
		const char *name = dwarf->dwarf_diename(&child);
		if (!name || (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter))
			continue;
		type_name.count = 0;
		text_dwarf_type(&type_name, dwarf, &child);
		struct variable variable = { name,
					     arena_string(&dwarf->arena, text_string(&type_name), type_name.count),
					     dwarf_type_of(dwarf, &child),
					     .is_parameter = tag == DW_TAG_formal_parameter, .is_global = is_global };
		locate(locating, &child, &variable);
		locate_by_symbol(locating, &child, &variable);
		TRY_ALLOC(variable.type_name && !locating->lacks_memory && VECTOR_PUSH(variables, variable));
	}
	return NULL;
}

struct stint_error *dwarf_variables(struct dwarf *dwarf, const struct code_site *site, bool at_return,
				    struct variables *variables)
{
	Dwarf_Die function = site->function;
	variables->types = dwarf_type_reader(dwarf);
	if (at_return && function.addr) {
		struct variable result = { "$retval", "", dwarf_type_of(dwarf, &function) };
		// Where a record is returned depends on its members.
		result.pieces[0] = (struct whereabouts){ result.type.kind == TYPE_POINTER ? PLACE_VALUE : PLACE_NOWHERE,
							 "$retval" };
		return VECTOR_PUSH(variables, result) ? NULL : error_no_memory();
	}
	struct scopes scopes;
	if (!site->unit.addr || !dwarf_scopes_at(dwarf, &site->unit, site->address, &scopes))
		return NULL;
	struct locating locating = { dwarf, site->address };
	locating.frame_base = frame_base_of(&locating, &scopes.all[1]);
	TRY(add_variables(&locating, scopes.all, true, variables));
	if (!function.addr)
		return NULL;
	TRY(add_variables(&locating, &function, false, variables));
	size_t index = 1;
	while (index < scopes.count && scopes.all[index].addr != function.addr)
		index++;
	for (index++; index < scopes.count && !dwarf_is_function(dwarf, &scopes.all[index]); index++)
		TRY(add_variables(&locating, &scopes.all[index], false, variables));
	return NULL;
}

bool dwarf_needs_prologue(struct dwarf *dwarf, const struct code_site *site)
{
	Dwarf_Die function = site->function;
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	Dwarf_Addr entry;
	if (!function.addr || site->is_inlined || dwarf->dwarf_entrypc(&function, &entry) || entry != site->address)
		return false;
	bool counts_from_caller = steps_at(dwarf, &function, DW_AT_frame_base, entry, &attribute, &steps) == 1 &&
				  steps->atom == DW_OP_call_frame_cfa;
	FOR_EACH_CHILD(dwarf, child, &function)
	{
		size_t count;
		// A list of locations tells the truth at every address, and is no single expression.
		if (dwarf->dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    !dwarf->dwarf_attr(&child, DW_AT_location, &attribute) ||
		    dwarf->dwarf_getlocation(&attribute, &steps, &count) || !count)
			continue;
		if (steps->atom == DW_OP_fbreg ? !counts_from_caller || (int64_t)steps->number < 0
					       : steps->atom >= DW_OP_breg0 && steps->atom <= DW_OP_breg31)
			return true;
	}
	return false;
}
