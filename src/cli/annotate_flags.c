#include "cli/annotate_flags.h"

#include "cli/values.h"
#include "profile/annotation.h"

static struct stint_error *parse_syntax(const struct flag_use *use, void *field)
{
	*(bool *)field = !strcasecmp(use->text, "intel");
	if (*(bool *)field || !strcasecmp(use->text, "att"))
		return NULL;
	return error_new(STINT_ERROR_USAGE, "'%s' is not att or intel", use->text);
}

#define FIELD(name) offsetof(struct annotator, name)
const struct flag annotator_flag_table[] = {
	{ 0, "no-source", VALUE_NONE, parse_switch, FIELD(instructions_only), "Annotate without source lines" },
	{ 'M', "disassembler-style", VALUE_REQUIRED, parse_syntax, FIELD(disassembly.intel),
	  "Write x86 as att or intel does (att)", "STYLE" },
	{ 0, "objdump", VALUE_REQUIRED, parse_text, FIELD(disassembly.objdump), "Disassemble with this GNU objdump",
	  "PROGRAM" },
	{ 0, "prefix", VALUE_REQUIRED, parse_text, FIELD(search.prefix), "Look for sources under this folder", "DIR" },
	{ 0, "prefix-strip", VALUE_REQUIRED, parse_unsigned, FIELD(search.strip),
	  "Drop this many folders from their paths first", "N" },
	{ 0 },
};
