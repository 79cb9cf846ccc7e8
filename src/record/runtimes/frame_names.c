#include "record/runtimes/frame_names.h"

void frame_names_release(struct frame_names *names)
{
	text_release(&names->records);
	strings_release(&names->strings);
	SET_RELEASE(&names->functions);
	SET_RELEASE(&names->interpreters);
}

static const char *intern(struct frame_names *names, const char *text)
{
	return strings_intern(&names->strings, text, strlen(text));
}

bool frame_names_number(struct frame_names *names, struct runtime_function *function)
{
	const char *name = intern(names, function->name), *file = intern(names, function->file);
	size_t known = names->functions.count;
	if (!name || !file || known == MOST_RUNTIME_FUNCTIONS)
		return false;
	const struct numbered_function *numbered = SET_ADD(&names->functions, { name, file, function->first_line });
	if (!numbered)
		return false;
	function->number = numbered - names->functions.items;
	if (names->functions.count > known)
		encode_runtime_function(&names->records, function);
	return !names->records.failed;
}

bool frame_names_hide(struct frame_names *names, const struct binary *interpreter)
{
	// The store has interned it.
	const char *path = binary_identity(interpreter)->path;
	size_t known = names->interpreters.count;
	if (!SET_ADD(&names->interpreters, path))
		return false;
	if (names->interpreters.count > known)
		encode_interpreter(&names->records, path);
	return !names->records.failed;
}
