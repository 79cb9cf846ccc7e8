#include "render/metric_list.h"

#include "count/metrics/formula.h"

struct listed_metric {
	/// Empty where groups do not matter.
	const char *group;
	const struct metric *metric;
};

struct listed_metrics {
	VECTOR_OF(struct listed_metric);
	struct arena groups;
};

static void listed_metrics_release(struct listed_metrics *listed)
{
	VECTOR_RELEASE(listed);
	arena_release(&listed->groups);
}

static bool is_wanted(const struct metric_list_style *style, const char *name)
{
	return !style->filter || style->filter(name, style->context);
}

/// False if there is no memory.
static bool gather(const struct metric *metric, const struct metric_list_style *style, struct listed_metrics *listed)
{
	bool by_group = style->listing != LIST_METRICS && style->format != LIST_JSON, in_any = false;
	char *rest = arena_format(&listed->groups, "%s", metric->groups);
	if (!rest)
		return false;
	while (rest) {
		const char *group = strsep(&rest, ";");
		if (!*group || !(is_wanted(style, group) || is_wanted(style, metric->name)))
			continue;
		in_any = true;
		if (by_group && !VECTOR_PUSH(listed, (struct listed_metric){ group, metric }))
			return false;
	}
	bool alone = by_group ? !in_any && style->listing == LIST_GROUPED_METRICS && is_wanted(style, metric->name)
			      : in_any || is_wanted(style, metric->name);
	return !alone || VECTOR_PUSH(listed, (struct listed_metric){ by_group ? "No_group" : "", metric });
}

static int compare_listed(const void *left, const void *right, void *context)
{
	const struct listed_metric *a = left, *b = right;
	return strcmp(a->group, b->group) ?: strcmp(a->metric->name, b->metric->name) ?: COMPARE(a->metric, b->metric);
}

/// With the names of its events, where Intel's formulas have letters.
static const char *spelled_formula(const struct metric *metric, struct text *buffer)
{
	buffer->count = 0;
	for (const char *at = metric->formula; *at;) {
		size_t start = buffer->count, length = formula_name_length(at);
		char *end = NULL;
		if (!length)
			strtod(at, &end);
		length = length ?: (size_t)MAX(end - at, 1);
		text_bytes(buffer, at, length);
		at += length;
		const struct metric_input *input =
			buffer->failed ? NULL : metric_input_of(metric, text_string(buffer) + start);
		if (input) {
			buffer->count = start;
			text_put(buffer, input->name);
		}
	}
	return text_string(buffer);
}

static void render_object(const struct metric *metric, struct text *out)
{
	SCOPED(text) formula = { 0 };
	SCOPED(text) unit = { 0 };
	text_format(&unit, "1%s", metric->unit);
	const char *const fields[][2] = {
		{ "MetricGroup", metric->groups },
		{ "MetricName", metric->name },
		{ "MetricExpr", spelled_formula(metric, &formula) },
		{ "ScaleUnit", *metric->unit ? text_string(&unit) : NULL },
		{ "BriefDescription", metric->meaning },
		{ "Unit", metric->pmu ? metric->pmu->name : "default_core" },
	};
	render_list_object(fields, COUNT_OF(fields), out);
	out->failed |= formula.failed || unit.failed;
}

static void render_lines(const struct metric *metric, const struct metric_list_style *style, struct text *out)
{
	SCOPED(text) formula = { 0 };
	text_put(out, "  ");
	text_name(out, metric->name, 0);
	text_char(out, '\n');
	render_list_detail(style->format == LIST_DESCRIBED ? metric->meaning : NULL, out);
	render_list_detail(style->with_formulas ? spelled_formula(metric, &formula) : NULL, out);
	out->failed |= formula.failed;
}

size_t render_metric_list(const struct metric_table *table, const struct metric_list_style *style, struct text *out)
{
	SCOPED(listed_metrics) listed = { 0 };
	FOR_EACH(metric, table)
		out->failed |= !gather(metric, style, &listed);
	VECTOR_SORT(&listed, compare_listed, NULL);
	bool as_words = style->format == LIST_WORDS, only_groups = style->listing == LIST_GROUPS;
	if (listed.count && !as_words && style->format != LIST_JSON)
		text_put(out, style->listing == LIST_METRICS ? "\nMetrics:\n\n" : "\nMetric Groups:\n\n");
	FOR_EACH(entry, &listed) {
		if (style->format == LIST_JSON) {
			render_object(entry->metric, out);
			continue;
		}
		bool opens_group = entry == listed.items || strcmp(entry->group, entry[-1].group) != 0;
		if (opens_group && *entry->group) {
			text_put(out, as_words || only_groups || entry == listed.items ? "" : "\n");
			text_name(out, entry->group, 0);
			text_put(out, as_words ? " " : only_groups ? "\n" : ":\n");
		}
		// Each kind of core may have its own of a name.
		if (only_groups || (!opens_group && !strcmp(entry->metric->name, entry[-1].metric->name)))
			continue;
		if (as_words)
			render_list_word(entry->metric->name, out);
		else
			render_lines(entry->metric, style, out);
	}
	return listed.count;
}
