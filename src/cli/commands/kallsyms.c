// `kallsyms`: where the kernel's symbols are.
#include "binary/kernel/kallsyms.h"
#include "cli/commands.h"
#include "cli/output.h"

#include <inttypes.h>

struct kallsyms_flags {
	const char *path;
};

static const struct flag kallsyms_flag_table[] = {
	{ 0, "kallsyms", VALUE_REQUIRED, parse_text, offsetof(struct kallsyms_flags, path),
	  "Search this list (/proc/kallsyms)", "FILE" },
	{ 'v', "verbose", VALUE_NONE, parse_nothing, 0, "Changes nothing here" },
	{ 0 },
};

/// The list has no sizes, so a symbol ends where the next of its module starts, or else with its page.
static uint64_t end_of(const struct kallsyms *list, uint64_t start, const char *module)
{
	enum {
		PAGE_BYTES = 4096
	};
	uint64_t end = UINT64_MAX;
	FOR_EACH(slot, &list->core)
		if (!module && slot->draft.start > start)
			end = MIN(end, slot->draft.start);
	FOR_EACH(symbol, &list->modules)
		if (module && symbol->address > start && !strcmp(symbol->module, module))
			end = MIN(end, symbol->address);
	return end == UINT64_MAX ? (start | (PAGE_BYTES - 1)) + 1 : end;
}

static void text_found(struct text *out, const struct kallsyms *list, const char *name, uint64_t start,
		       const char *module)
{
	uint64_t end = end_of(list, start, module);
	text_name(out, name, 0);
	text_put(out, ": ");
	text_name(out, module ?: "[kernel]", 0);
	text_char(out, ' ');
	text_name(out, module ?: "[kernel.kallsyms]", 0);
	text_format(out, " %#" PRIx64 "-%#" PRIx64 " (%#" PRIx64 "-%#" PRIx64 ")\n", start, end, start, end);
}

static void text_search(struct text *out, const struct kallsyms *list, const char *name)
{
	size_t before = out->count;
	FOR_EACH(slot, &list->core)
		if (!strcmp(slot->draft.name, name))
			text_found(out, list, name, slot->draft.start, NULL);
	FOR_EACH(symbol, &list->modules)
		if (!strcmp(symbol->name, name))
			text_found(out, list, name, symbol->address, symbol->module);
	if (out->count == before) {
		text_name(out, name, 0);
		text_put(out, ": not found\n");
	}
}

static struct stint_error *command_kallsyms(char **argv, int *status)
{
	struct kallsyms_flags flags = { "/proc/kallsyms" };
	char **names;
	TRY(flags_parse(&kallsyms_syntax, argv, &flags, &names));
	if (!*names)
		return error_cure(error_new(STINT_ERROR_USAGE, "no symbol is named"), "Try `stint kallsyms schedule`.");
	SCOPED(kallsyms) list = { 0 };
	TRY(kallsyms_read_drafts(flags.path, NULL, &list));
	SCOPED(text) out = { 0 };
	for (; *names; names++)
		text_search(&out, &list, *names);
	return print_text(&out);
}

const struct command_syntax kallsyms_syntax = {
	"kallsyms",
	command_kallsyms,
	.summary = "Find where the kernel's symbols are",
	.usage = "[FLAGS] SYMBOL...",
	.examples = "stint kallsyms schedule vfs_read   # the addresses that each covers\n",
	.groups = (const struct flag_group[]){ { kallsyms_flag_table }, { 0 } },
	.operands = OPERANDS_WORDS,
};
