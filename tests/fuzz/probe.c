// Reads the input as a probe, a range of lines, a filter and the operands of a marker.
#include "fuzz/input.h"
#include "probe/definition.h"
#include "probe/name_filter.h"
#include "probe/registers.h"

/// Every type leads to another, so that any steps can be followed.
static struct c_type element_of(void *context, const struct c_type *type)
{
	return (struct c_type){ type->kind == TYPE_ARRAY ? TYPE_NUMBER : TYPE_RECORD,
				.size = type->kind == TYPE_ARRAY ? 1 : 24 };
}

static bool members_of(void *context, const struct c_type *type, struct c_members *members)
{
	const struct c_member all[] = {
		{ "p", { TYPE_POINTER, .size = 8 } },
		{ "a", { TYPE_ARRAY, .size = 8, .length = 8 }, 64 },
		{ "b", { TYPE_NUMBER, true, 4 }, 158, 5 },
		{ "r", { TYPE_RECORD, .size = 24 }, 192 },
	};
	return VECTOR_APPEND(members, all, COUNT_OF(all));
}

/// Nothing that the user wrote may start another argument, a comment or a line of the kernel's.
static void require_word(const char *word)
{
	if (word && (!*word || strpbrk(word, " \t\r\n#")))
		abort();
}

static void read_probe(const char *text)
{
	const struct variable variable = { "v", "", { TYPE_POINTER, .size = 8 }, { { PLACE_VALUE, "%di" } } };
	SCOPED(probe_request) request = { 0 };
	OWNED(stint_error) error = probe_request_parse(text, &request);
	size_t column;
	if (error && error_source(error, &column) && column > strlen(text))
		abort();
	if (error)
		return;
	require_word(request.group);
	require_word(request.event);
	FOR_EACH(argument, &request.arguments) {
		struct fetch fetch = { argument->name, argument->value, argument->type };
		if (argument->kind == ARGUMENT_VARIABLE)
			stint_error_free(fetch_variable(&(struct type_reader){ element_of, members_of }, &variable,
							argument, &request.arena, &fetch));
		stint_error_free(registers_check(EM_X86_64, argument->value));
		require_word(fetch.name);
		require_word(fetch.value);
		require_word(fetch.type);
	}
}

static void read_operands(const char *text, uint16_t machine)
{
	struct marker marker = { "", "provider", "name", text, machine };
	SCOPED(probe_definitions) definitions = { 0 };
	stint_error_free(probe_define_markers(&(struct markers){ &marker, 1 }, "*", "*", NULL, &definitions));
	FOR_EACH(definition, &definitions)
		FOR_EACH(fetch, &definition->arguments)
			require_word(fetch->value);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = strndup(size ? (const char *)bytes : "", size);
	read_probe(text);
	SCOPED(probe_request) range = { 0 };
	uint32_t last;
	OWNED(stint_error) bad_range = probe_range_parse(text, &range, &last);
	if (!bad_range && last < range.point.line)
		abort();
	OWNED(stint_error) bad_filter = name_filter_check(text);
	if (!bad_filter)
		name_filter_passes(text, "sell", NULL);
	read_operands(text, EM_X86_64);
	read_operands(text, EM_AARCH64);
	return 0;
}
