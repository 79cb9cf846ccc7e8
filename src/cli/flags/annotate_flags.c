#include "cli/flags/annotate_flags.h"

#include "cli/flags/values.h"
#include "profile/annotation.h"
#include "render/report/listing.h"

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
	{ 'M', "disassembler-style", VALUE_REQUIRED, parse_syntax, FIELD(disassembly.intel), "How to write x86 (att)",
	  "att|intel" },
	{ 0, "objdump", VALUE_REQUIRED, parse_text, FIELD(disassembly.objdump), "Disassemble with this GNU objdump",
	  "PROGRAM" },
	{ 0, "prefix", VALUE_REQUIRED, parse_text, FIELD(search.prefix), "Look for sources under this folder", "DIR" },
	{ 0, "prefix-strip", VALUE_REQUIRED, parse_unsigned, FIELD(search.strip),
	  "Drop this many folders from their paths first", "N" },
	{ 0 },
};

static struct stint_error *parse_percent_type(const struct flag_use *use, void *field)
{
	static const char *const types[] = { "local-period", "global-period", "local-hits", "global-hits" };
	struct listing_style *style = field;
	int index = index_of_word(use->text, types, COUNT_OF(types));
	if (index < 0)
		return error_new(STINT_ERROR_USAGE,
				 "'%s' is not local-period, global-period, local-hits or global-hits", use->text);
	style->global = index & 1;
	style->by_samples = index & 2;
	return NULL;
}

const struct flag listing_flag_table[] = {
	{ 0, "percent-type", VALUE_REQUIRED, parse_percent_type, 0,
	  "Annotate with shares of the function or of all: {local,global}-{period,hits}", "TYPE" },
	{ 0, "asm-raw", VALUE_NONE, parse_switch, offsetof(struct listing_style, encodings),
	  "Annotate with the bytes of each instruction" },
	{ 0 },
};
