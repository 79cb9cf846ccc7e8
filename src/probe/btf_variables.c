#include "probe/btf_variables.h"

#include "base/text.h"
#include "probe/registers.h"

#ifndef WITHOUT_LIBBPF
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>

enum {
	WORD_BYTES = 8,
	/// A larger record is not passed in registers.
	MOST_REGISTER_BYTES = 16,
	/// Headers before Linux 6.0 lack its name.
	KIND_ENUM64 = 19,
};

struct kernel_types {
	struct btf *base, *module;
};

struct stint_error *kernel_types_open(const char *module, struct kernel_types **out)
{
	struct kernel_types *types = calloc(1, sizeof(*types));
	TRY_ALLOC(types);
	libbpf_set_print(NULL);
	types->base = btf__load_vmlinux_btf();
	if (types->base && module)
		types->module = btf__load_module_btf(module, types->base);
	if (!types->base || (module && !types->module)) {
		int number = errno;
		kernel_types_free(types);
		return error_cure(error_system(number, "cannot read the types of %s", module ?: "the kernel"),
				  "Give -k a vmlinux with debug information, or write $arg1, $arg2 and so on.");
	}
	*out = types;
	return NULL;
}

void kernel_types_free(struct kernel_types *types)
{
	btf__free(types->module);
	btf__free(types->base);
	free(types);
}

static struct c_type type_of(const struct btf *btf, uint32_t id)
{
	int plain = btf__resolve_type(btf, id);
	if (plain <= 0)
		return (struct c_type){ TYPE_NOTHING };
	const struct btf_type *type = btf__type_by_id(btf, plain);
	struct c_type result = { TYPE_NUMBER, .size = MAX(btf__resolve_size(btf, plain), 0), .id = plain };
	if (btf_is_int(type))
		result.is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
	else if (btf_is_enum(type) || btf_kind(type) == KIND_ENUM64)
		result.is_signed = btf_kflag(type);
	else if (btf_is_ptr(type))
		result.kind = TYPE_POINTER;
	else if (btf_is_array(type))
		result = (struct c_type){ TYPE_ARRAY, false, result.size, btf_array(type)->nelems, plain };
	else
		result.kind = btf_is_composite(type) ? TYPE_RECORD : TYPE_NOTHING;
	return result;
}

static struct c_type element_of(void *btf, const struct c_type *outer)
{
	const struct btf_type *type = btf__type_by_id(btf, outer->id);
	return type_of(btf, btf_is_array(type) ? btf_array(type)->type : type->type);
}

static bool members_of(void *btf, const struct c_type *record, struct c_members *members)
{
	const struct btf_type *type = btf__type_by_id(btf, record->id);
	for (unsigned i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *raw = &btf_members(type)[i];
		struct c_member member = { raw->name_off ? btf__name_by_offset(btf, raw->name_off) : NULL,
					   type_of(btf, raw->type), btf_member_bit_offset(type, i),
					   btf_member_bitfield_size(type, i) };
		if (!VECTOR_PUSH(members, member))
			return false;
	}
	return true;
}

static void text_type(struct text *out, const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	if (btf_is_mod(type) || btf_is_ptr(type)) {
		text_type(out, btf, type->type);
		text_put(out, btf_is_ptr(type) ? "*" : "");
		return;
	}
	text_put(out, btf_is_struct(type)  ? "struct "
		      : btf_is_union(type) ? "union "
		      : btf_is_enum(type)  ? "enum "
					   : "");
	text_put(out, !id			? "void"
		      : btf_is_func_proto(type) ? "(function_type)"
						: btf__name_by_offset(btf, type->name_off));
}

/// How many registers, and words of the stack, the earlier arguments took.
struct passing {
	size_t registers, stack_words;
};

static struct stint_error *place_parameter(struct passing *passing, struct arena *arena, struct variable *variable)
{
	bool is_arm64 = OWN_MACHINE == EM_AARCH64, is_large = variable->type.size > MOST_REGISTER_BYTES;
	// On arm64 a large record is passed by its address.
	size_t words = is_large && is_arm64 ? 1 : howmany(variable->type.size, WORD_BYTES);
	struct whereabouts *pieces = variable->pieces;
	if (!words)
		return NULL;
	if ((!is_large || is_arm64) && register_of_argument(OWN_MACHINE, passing->registers + words - 1)) {
		for (size_t i = 0; i < words; i++)
			pieces[i] = (struct whereabouts){ PLACE_VALUE,
							  register_of_argument(OWN_MACHINE, passing->registers++),
							  .size = WORD_BYTES };
	} else if (register_of_argument(OWN_MACHINE, 0)) {
		// On x86 the return address comes first, and a later, smaller argument may still get a register.
		*pieces = (struct whereabouts){ PLACE_MEMORY, "%sp",
						(int64_t)(passing->stack_words + !is_arm64) * WORD_BYTES };
		passing->stack_words += words;
		passing->registers += is_arm64 ? words : 0;
	}
	if (is_large && is_arm64) {
		*pieces = (struct whereabouts){ PLACE_MEMORY, place_text(arena, pieces, false) };
		TRY_ALLOC(pieces->text);
	}
	return NULL;
}

struct stint_error *kernel_types_variables(struct kernel_types *types, const char *function, bool at_return,
					   struct arena *arena, struct variables *variables)
{
	struct btf *btf = types->module ?: types->base;
	int id = btf__find_by_name_kind(btf, function, BTF_KIND_FUNC);
	if (id <= 0)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "the kernel's BTF does not describe %s", function),
				  "Write $arg1, $arg2 and so on, or name registers.");
	variables->types = (struct type_reader){ element_of, members_of, btf };
	const struct btf_type *prototype = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
	struct variable result = { "$retval", "", type_of(btf, prototype->type), { { PLACE_VALUE, "$retval" } } };
	bool returns_in_memory = result.type.size > MOST_REGISTER_BYTES;
	if (at_return) {
		result.pieces[0].kind = returns_in_memory ? PLACE_NOWHERE : PLACE_VALUE;
		return VECTOR_PUSH(variables, result) ? NULL : error_no_memory();
	}
	struct passing passing = { .registers = returns_in_memory && OWN_MACHINE == EM_X86_64 };
	for (unsigned i = 0; i < btf_vlen(prototype); i++) {
		const struct btf_param *raw = &btf_params(prototype)[i];
		SCOPED(text) type_name = { 0 };
		text_type(&type_name, btf, raw->type);
		struct variable variable = { btf__name_by_offset(btf, raw->name_off),
					     arena_string(arena, text_string(&type_name), type_name.count),
					     type_of(btf, raw->type), .is_parameter = true };
		TRY(place_parameter(&passing, arena, &variable));
		TRY_ALLOC(variable.type_name && (!raw->name_off || VECTOR_PUSH(variables, variable)));
	}
	return NULL;
}
#else
struct stint_error *kernel_types_open(const char *module, struct kernel_types **out)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this stint was built without libbpf, which reads BTF"),
			  "Write $arg1, $arg2 and so on.");
}

void kernel_types_free(struct kernel_types *types)
{
}

struct stint_error *kernel_types_variables(struct kernel_types *types, const char *function, bool at_return,
					   struct arena *arena, struct variables *variables)
{
	return kernel_types_open(NULL, &types);
}
#endif
