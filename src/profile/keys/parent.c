// The key `parent`: the caller that matches --parent. Its trait is given afterwards, by profile/callers.h.
#include "profile/rows/rows.h"

static void format_parent(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	const char *name = key_trait(key, row->subject.context).bytes;
	text_name(out, name ?: "[other]", 0);
}

const struct column parent_key = {
	"parent",
	"Parent symbol",
	.needs = { .sample_fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER,
		   .what = "call chains",
		   .flag = "-g" },
	.format = format_parent,
};
