#include "perfdata/trace/traced_kernel.h"

#include "base/bisect.h"
#include "base/words.h"

static int compare_strings(const void *one, const void *other)
{
	const struct kernel_string *a = one, *b = other;
	return COMPARE(a->address, b->address) ?: COMPARE(a->text, b->text);
}

/// A line reads: 0xffffffff827b605d : "Start scheduler-tick"
static bool parse_line(char *line, struct kernel_string *string)
{
	static const char between[] = " : \"";
	char *text;
	string->address = strtoull(line, &text, 16);
	if (text == line || !starts_with(text, between))
		return false;
	string->text = text += strlen(between);
	if (!ends_with(text, "\""))
		return false;
	text[strlen(text) - strlen(ends_with(text, "\\n\"") ? "\\n\"" : "\"")] = '\0';
	return true;
}

struct stint_error *traced_kernel_read_strings(struct traced_kernel *kernel, struct arena *arena, struct cursor list)
{
	char *rest = arena_string(arena, (const char *)list.at, cursor_left(&list));
	TRY_ALLOC(rest);
	AUTO_VECTOR VECTOR(struct kernel_string) strings = { 0 };
	struct kernel_string string;
	while (rest)
		if (parse_line(strsep(&rest, "\n"), &string))
			TRY_ALLOC(VECTOR_PUSH(&strings, string));
	if (!strings.count)
		return NULL;
	qsort(strings.items, strings.count, sizeof(string), compare_strings);
	TRY_ALLOC(kernel->strings = arena_copy(arena, strings.items, strings.count * sizeof(string)));
	kernel->string_count = strings.count;
	return NULL;
}

const char *traced_kernel_string(const struct traced_kernel *kernel, uint64_t address)
{
	size_t before = BISECT(kernel->string_count, at, kernel->strings[at].address < address);
	return before < kernel->string_count && kernel->strings[before].address == address
		       ? kernel->strings[before].text
		       : NULL;
}
