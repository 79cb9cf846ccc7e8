// SDT markers as probes. A marker's arguments are operands, as its assembler had them.
#include "base/spelling.h"
#include "probe/definition.h"
#include "probe/registers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

enum operand_form {
	IS_NUMBER,
	IS_REGISTER,
	IS_MEMORY,
};

/// One marker's, with its file's symbols once an operand names one.
struct operands {
	const struct marker *marker;
	struct arena *arena;
	struct program *program;
};

static void operands_release(struct operands *operands)
{
	program_drop(&operands->program);
}

/// A sum of numbers and at most one symbol, as in 8+table. False if it is anything else.
static bool read_sum(struct operands *operands, char *text, uint64_t *sum, bool *has_symbol)
{
	for (char *end; *text; text = end) {
		*sum += strtoull(text, &end, 0);
		if (end > text)
			continue;
		text += *text == '+';
		end = text + strcspn(text, "+-");
		if (!operands->program)
			stint_error_free(program_open(operands->marker->path, NULL, &operands->program));
		const char *name = arena_string(operands->arena, text, (size_t)(end - text));
		const struct program_symbol *data =
			operands->program && name ? program_data_named(operands->program, name) : NULL;
		if (!data || *has_symbol)
			return false;
		*sum += data->address;
		*has_symbol = true;
	}
	return true;
}

static struct whereabouts place_of(struct operands *operands, enum operand_form form, const char *base, char *offset)
{
	const struct marker *marker = operands->marker;
	const char *name = base ? register_of_name(marker->machine, base, strlen(base)) : NULL;
	uint64_t sum = 0;
	bool has_symbol = false, is_relative = name && !strcmp(name, "%ip");
	if ((base && !name) || !read_sum(operands, offset, &sum, &has_symbol) || has_symbol != is_relative)
		return (struct whereabouts){ PLACE_NOWHERE };
	if (is_relative)
		return (struct whereabouts){ PLACE_STATIC, NULL, (int64_t)(sum - marker->address + marker->offset) };
	if (form == IS_NUMBER)
		name = arena_format(operands->arena, "\\%" PRId64, (int64_t)sum);
	return (struct whereabouts){ !name		 ? PLACE_NOWHERE
				     : form == IS_MEMORY ? PLACE_MEMORY
							 : PLACE_VALUE,
				     name, (int64_t)sum };
}

/// $5, %esi, -8(%rbp) or total(%rip).
static struct whereabouts place_on_x86(struct operands *operands, char *text)
{
	if (*text == '$')
		return place_of(operands, IS_NUMBER, NULL, text + 1);
	if (*text == '%')
		return place_of(operands, IS_REGISTER, text + 1, text + strlen(text));
	char *offset = strsep(&text, "(");
	if (!text || *text++ != '%')
		return (struct whereabouts){ PLACE_NOWHERE };
	return place_of(operands, IS_MEMORY, strsep(&text, ")"), offset);
}

/// 5, x0 or [sp, 16].
static struct whereabouts place_on_arm64(struct operands *operands, char *text)
{
	char *none = text + strlen(text);
	if (*text != '[')
		return isalpha((uint8_t)*text) ? place_of(operands, IS_REGISTER, text, none)
					       : place_of(operands, IS_NUMBER, NULL, text + (*text == '#'));
	text++;
	char *inside = strsep(&text, "]"), *base = strsep(&inside, ",");
	return place_of(operands, IS_MEMORY, base, inside ? inside + strspn(inside, " #") : none);
}

/// SIZE@OPERAND, where a negative size has a sign. The value stays NULL if a probe cannot read it.
static struct stint_error *read_argument(struct operands *operands, char *text, struct fetch *fetch)
{
	char *sign = strchr(text, '@');
	long size = sign ? strtol(text, NULL, 10) : (long)sizeof(long);
	text = sign ? sign + 1 : text;
	if (!*text)
		return NULL;
	struct whereabouts place =
		(operands->marker->machine == EM_AARCH64 ? place_on_arm64 : place_on_x86)(operands, text);
	if (!place.kind || size < -8 || size > 8 || __builtin_popcountl(labs(size)) != 1)
		return NULL;
	fetch->value = place_text(operands->arena, &place, false);
	fetch->type = arena_format(operands->arena, "%c%ld", size < 0 ? 's' : 'u', labs(size) * 8);
	return fetch->value && fetch->type ? NULL : error_no_memory();
}

static struct stint_error *add_arguments(const struct marker *marker, struct arena *arena, const struct notes *notes,
					 struct probe_definition *definition)
{
	SCOPED(operands) operands = { marker, arena };
	const char *at = marker->arguments;
	for (unsigned number = 1; *(at += strspn(at, " ")) && number <= MOST_PROBE_ARGUMENTS; number++) {
		size_t length = strcspn(at, " [");
		length += at[length] == '[' ? strcspn(at + length, "]") : 0;
		length += at[length] == ']';
		char *copy = arena_string(arena, at, length);
		struct fetch fetch = { arena_format(arena, "arg%u", number) };
		TRY_ALLOC(copy && fetch.name);
		TRY(read_argument(&operands, copy, &fetch));
		if (fetch.value)
			TRY_ALLOC(VECTOR_PUSH(&definition->arguments, fetch));
		else
			note(notes, NOTE_WARNING, "%s:%s goes without %s: a probe cannot read %.*s", definition->group,
			     definition->event, fetch.name, (int)length, at);
		at += length;
	}
	return NULL;
}

struct stint_error *probe_define_markers(const struct markers *markers, const char *provider, const char *name,
					 const struct notes *notes, struct probe_definitions *definitions)
{
	struct arena *arena = &definitions->arena;
	FOR_EACH(marker, markers) {
		if (fnmatch(provider, marker->provider, 0) || fnmatch(name, marker->name, 0))
			continue;
		const char *group = arena_format(arena, "sdt_%s", marker->provider);
		struct probe_definition *definition = VECTOR_ADD(definitions);
		TRY_ALLOC(group && definition);
		definition->group = probe_name_of(arena, group, LONGEST_EVENT_NAME);
		definition->event = probe_name_of(arena, marker->name, LONGEST_EVENT_NAME);
		definition->path = arena_format(arena, "%s", marker->path);
		definition->place = marker->semaphore_offset ? arena_format(arena, "0x%" PRIx64 "(0x%" PRIx64 ")",
									    marker->offset, marker->semaphore_offset)
							     : arena_format(arena, "0x%" PRIx64, marker->offset);
		TRY_ALLOC(definition->group && definition->event && definition->path && definition->place);
		TRY(add_arguments(marker, arena, notes, definition));
	}
	return NULL;
}

struct stint_error *probe_unknown_marker(const struct markers *markers, const char *provider, const char *name,
					 const char *where)
{
	SCOPED(text) typed = { 0 };
	SCOPED(text) valid = { 0 };
	bool has_provider = strcmp(provider, "*") != 0;
	text_format(&typed, "%s%s%s%s", has_provider ? "sdt_" : "%", has_provider ? provider : "",
		    has_provider ? ":" : "", name);
	SCOPED(near_names) near = { .typed = text_string(&typed) };
	FOR_EACH(marker, markers) {
		valid.count = 0;
		if (has_provider)
			text_format(&valid, "sdt_%s:%s", marker->provider, marker->name);
		else
			text_format(&valid, "%%%s", marker->name);
		near_names_offer(&near, text_string(&valid));
	}
	return near_names_cure(
		&near, error_new(STINT_ERROR_NOT_FOUND, "there is no marker %s in %s", near.typed, where),
		"Add the file that has it with `stint buildid-cache -a FILE`, and see `stint list sdt`.");
}
