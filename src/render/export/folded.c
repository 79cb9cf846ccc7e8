#include "render/export/folded.h"

void text_folded_name(struct text *out, const char *name)
{
	size_t start = out->count;
	text_utf8_name(out, *name ? name : UNKNOWN_NAME);
	for (size_t i = start; i < out->count; i++)
		if (out->items[i] == ';')
			out->items[i] = ':';
}

/// The weights of all the profile's events are added up.
static struct stint_error *export_folded(const struct export *export, struct sink *sink)
{
	const struct named_profile *named = export->named;
	SCOPED(text) names = { 0 };
	AUTO_VECTOR VECTOR(size_t) starts = { 0 };
	TRY_ALLOC(VECTOR_PUSH(&starts, 0));
	FOR_EACH(function, &named->functions) {
		text_folded_name(&names, function->key.name);
		text_char(&names, ';');
		TRY_ALLOC(VECTOR_PUSH(&starts, names.count) && !names.failed);
	}
	const char *all_names = text_string(&names);
	struct text *out = &sink->out;
	uint64_t period = 0;
	FOR_EACH(weight, &named->weights) {
		period += weight->sum.period;
		if (weight != VECTOR_LAST(&named->weights) && weight[1].stack == weight->stack)
			continue;
		const struct named_stack *stack = &named->stacks.items[weight->stack];
		for (size_t i = 0; i < stack->depth; i++) {
			const size_t *start = &starts.items[stack->functions[i]];
			text_bytes(out, all_names + start[0], start[1] - start[0]);
		}
		TRY_ALLOC(!out->failed);
		*VECTOR_LAST(out) = ' ';
		text_decimal(out, period, 0, ' ');
		text_char(out, '\n');
		period = 0;
		TRY(sink_drain(sink));
	}
	return NULL;
}

const struct export_format folded_format = { export_folded, BY_NAME, { .thread_roots = true, .one_event = true } };
