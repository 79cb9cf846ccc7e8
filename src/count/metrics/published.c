// The metrics of the makers' tables. A formula is parsed only when its metric is asked for.
#include "base/text.h"
#include "base/words.h"
#include "count/metrics/metric.h"
#include "event/json_file.h"

#include <ctype.h>
#include <strings.h>

struct metric_reader {
	struct metric_table *table;
	struct arena *arena;
	const struct pmu *pmu;
	/// An allocation has failed.
	bool failed;
};

/// NULL gives "".
static const char *kept(struct metric_reader *reader, const char *text)
{
	const char *copy = arena_format(reader->arena, "%s", text ?: "");
	reader->failed |= !copy;
	return copy ?: "";
}

/// perf's name for a node of Intel's tree.
static const char *node_name(struct metric_reader *reader, const char *name)
{
	char *copy = arena_format(reader->arena, "tma_%s", name);
	reader->failed |= !copy;
	for (char *at = copy; at && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return copy ?: "";
}

/// NAMES may be several, of which the first counts. Terms work also where the tables are not named again.
static const char *locator_of(struct metric_reader *reader, const char *names)
{
	char *name = arena_format(reader->arena, "%.*s", (int)strcspn(names, ";"), names);
	const struct table_event *event = name ? pmu_find_in_table(reader->pmu, trim(name)) : NULL;
	return event ? event->terms : NULL;
}

static const char *const kernel_names[][2] = {
	{ "TOPDOWN.SLOTS", "slots" },
	{ "PERF_METRICS.RETIRING", "topdown-retiring" },
	{ "PERF_METRICS.BAD_SPECULATION", "topdown-bad-spec" },
	{ "PERF_METRICS.FRONTEND_BOUND", "topdown-fe-bound" },
	{ "PERF_METRICS.BACKEND_BOUND", "topdown-be-bound" },
	{ "PERF_METRICS.HEAVY_OPERATIONS", "topdown-heavy-ops" },
	{ "PERF_METRICS.BRANCH_MISPREDICTS", "topdown-br-mispredict" },
	{ "PERF_METRICS.FETCH_LATENCY", "topdown-fetch-lat" },
	{ "PERF_METRICS.MEMORY_BOUND", "topdown-mem-bound" },
	{ "TSC", "msr/tsc/" },
};

/// What follows a colon in one of Intel's names, such as c1 or SUP.
static void apply_suffix(const char *suffix, struct metric_input *input, struct text *terms)
{
	static const char *const numbered[][2] = {
		{ "c", "cmask" }, { "e", "edge" }, { "i", "inv" },
		{ "u", "umask" }, { "eq", "eq" },  { "ocr_msr_val=", "config1" },
	};
	uint64_t number;
	for (size_t i = 0; i < COUNT_OF(numbered); i++) {
		if (starts_with(suffix, numbered[i][0]) && string_to_u64(suffix + strlen(numbered[i][0]), &number)) {
			bool is_threshold = !i && input->kind != INPUT_CORE_EVENT;
			text_format(terms, ",%s=%s", is_threshold ? "thresh" : numbered[i][1],
				    suffix + strlen(numbered[i][0]));
			return;
		}
	}
	if (!strcasecmp(suffix, "SUP") || !strcasecmp(suffix, "USER"))
		input->modifiers = strcasecmp(suffix, "SUP") ? "u" : "k";
	else if (!strcmp(suffix, "one_unit") && input->kind == INPUT_EVENT)
		input->kind = INPUT_EVENT_OF_ONE_BOX;
	else if (strcmp(suffix, "perf_metrics") != 0)
		input->kind = INPUT_LACKING;
}

static void describe_intel_event(struct metric_reader *reader, struct metric_input *input)
{
	AUTO_FREE char *copy = strdup(input->name);
	char *rest = copy;
	const char *name = strsep(&rest, ":") ?: "";
	bool is_uncore = starts_with(name, "UNC_");
	input->kind = is_uncore || !strcmp(name, "TSC") ? INPUT_EVENT : INPUT_CORE_EVENT;
	for (size_t i = 0; i < COUNT_OF(kernel_names); i++)
		if (!strcmp(name, kernel_names[i][0]))
			name = kernel_names[i][1];
	SCOPED(text) more = { 0 };
	SCOPED(text) terms = { 0 };
	while (rest)
		apply_suffix(strsep(&rest, ":"), input, &more);
	if (is_uncore && more.count)
		text_format(&terms, "%s/%s/", name, text_string(&more) + 1);
	else
		text_format(&terms, "%s%s", name, text_string(&more));
	input->terms = kept(reader, text_string(&terms));
	reader->failed |= !copy || more.failed || terms.failed;
}

static enum metric_input_kind kind_of_constant(const char *name, bool is_tma)
{
	// In the top-down formulas this stands for the ticks that passed, as their BaseFormula shows.
	if (is_tma && !strcmp(name, "SYSTEM_TSC_FREQ"))
		return INPUT_TICKS;
	if (!strcmp(name, "DURATIONTIMEINMILLISECONDS"))
		return INPUT_MILLISECONDS;
	return strcmp(name, "DURATIONTIMEINSECONDS") ? INPUT_CONSTANT : INPUT_SECONDS;
}

static struct stint_error *read_intel_inputs(struct metric_reader *reader, const struct json_object *entry, bool is_tma,
					     struct metric *metric)
{
	const struct json_object *events = json_member_of(entry, "Events", json_type_array);
	const struct json_object *constants = json_member_of(entry, "Constants", json_type_array);
	size_t event_count = json_length(events), count = event_count + json_length(constants);
	struct metric_input *inputs = arena_zeroed(reader->arena, count + 2, sizeof(*inputs));
	TRY_ALLOC(inputs);
	for (size_t i = 0; i < count; i++) {
		const struct json_object *item = i < event_count
							 ? json_object_array_get_idx(events, i)
							 : json_object_array_get_idx(constants, i - event_count);
		if (!json_string_of(item, "Alias") || !strcspn(json_string_of(item, "Name") ?: "", ":"))
			return error_new(STINT_ERROR_DAMAGED, "an input of %s lacks its Name or its Alias",
					 metric->name);
		inputs[i].alias = kept(reader, json_string_of(item, "Alias"));
		inputs[i].name = kept(reader, json_string_of(item, "Name"));
		if (i < event_count)
			describe_intel_event(reader, &inputs[i]);
		else
			inputs[i].kind = kind_of_constant(inputs[i].name, is_tma);
	}
	// Formulas use this without declaring it.
	inputs[count] =
		(struct metric_input){ "DURATIONTIMEINSECONDS", "DURATIONTIMEINSECONDS", .kind = INPUT_SECONDS };
	metric->inputs = inputs;
	return NULL;
}

static struct stint_error *read_intel_metric(struct metric_reader *reader, const struct json_object *entry)
{
	const char *name = json_string_of(entry, "MetricName"), *unit = json_string_of(entry, "UnitOfMeasure") ?: "";
	const char *parent = json_string_of(entry, "ParentCategory");
	if (!name || !json_string_of(entry, "Formula"))
		return error_new(STINT_ERROR_DAMAGED, "a metric lacks its MetricName or its Formula");
	bool is_tma = !strcmp(json_string_of(entry, "Category") ?: "", "TMA");
	struct metric metric = {
		.name = is_tma ? node_name(reader, name) : kept(reader, name),
		.unit = strcmp(unit, "percent") ? kept(reader, unit) : "%",
		.meaning = kept(reader, json_string_of(entry, "BriefDescription")),
		.formula = kept(reader, json_string_of(entry, "Formula")),
		.parent = parent ? node_name(reader, parent) : NULL,
		.locator = locator_of(reader, json_string_of(entry, "LocateWith") ?: ""),
		.pmu = reader->pmu,
	};
	SCOPED(text) groups = { 0 };
	text_put(&groups, json_string_of(entry, "MetricGroup") ?: "");
	uint64_t level;
	if (is_tma && !starts_with(name, "Info_") && !starts_with(name, "Bottleneck_") &&
	    json_number_of(entry, "Level", &level) && level && level < 10) {
		metric.level = (unsigned)level;
		text_format(&groups, ";TopdownL%u;tma_L%u_group", metric.level, metric.level);
	}
	if (parent)
		text_format(&groups, ";%s_group", metric.parent);
	metric.groups = kept(reader, text_string(&groups));
	reader->failed |= groups.failed;
	TRY(read_intel_inputs(reader, entry, is_tma, &metric));
	return metric_table_put(reader->table, metric);
}

static struct stint_error *read_intel_metrics(struct metric_reader *reader, const struct json_object *root)
{
	const struct json_object *entries = json_member_of(root, "Metrics", json_type_array);
	if (!entries)
		return error_new(STINT_ERROR_DAMAGED, "it has no list called Metrics");
	for (size_t i = 0; i < json_length(entries); i++)
		TRY(read_intel_metric(reader, json_object_array_get_idx(entries, i)));
	return NULL;
}

static void put_arm_groups(struct json_object *groups, const char *name, struct text *out)
{
	struct json_object_iter group;
	json_object_object_foreachC(groups, group)
	{
		const struct json_object *members = json_member_of(group.val, "metrics", json_type_array);
		for (size_t i = 0; i < json_length(members); i++)
			if (!strcmp(json_string_at(members, i), name))
				text_format(out, "%s%s", out->count ? ";" : "", group.key);
	}
}

static struct stint_error *read_arm_metric(struct metric_reader *reader, const char *name,
					   const struct json_object *entry, struct json_object *all_groups)
{
	if (!json_string_of(entry, "formula"))
		return error_new(STINT_ERROR_DAMAGED, "%s lacks its formula", name);
	const struct json_object *events = json_member_of(entry, "events", json_type_array);
	struct metric_input *inputs = arena_zeroed(reader->arena, json_length(events) + 1, sizeof(*inputs));
	TRY_ALLOC(inputs);
	for (size_t i = 0; i < json_length(events); i++)
		inputs[i].alias = inputs[i].name = kept(reader, json_string_at(events, i));
	SCOPED(text) groups = { 0 };
	if (all_groups)
		put_arm_groups(all_groups, name, &groups);
	reader->failed |= groups.failed;
	struct metric metric = {
		.name = kept(reader, name),
		.unit = kept(reader, json_string_of(entry, "units")),
		.groups = kept(reader, text_string(&groups)),
		.meaning = kept(reader, json_string_of(entry, "description")),
		.formula = kept(reader, json_string_of(entry, "formula")),
		.locator =
			locator_of(reader, json_string_at(json_member_of(entry, "sample_events", json_type_array), 0)),
		.inputs = inputs,
		.pmu = reader->pmu,
	};
	metric.level = metric_is_called(&metric, "Topdown_L1");
	return metric_table_put(reader->table, metric);
}

static struct stint_error *read_arm_metrics(struct metric_reader *reader, const struct json_object *root)
{
	struct json_object *entries = json_member_of(root, "metrics", json_type_object);
	struct json_object *groups =
		json_member_of(json_member_of(root, "groups", json_type_object), "metrics", json_type_object);
	if (!entries)
		return error_new(STINT_ERROR_DAMAGED, "it has no object called metrics");
	struct json_object_iter entry;
	json_object_object_foreachC(entries, entry)
	{
		TRY(read_arm_metric(reader, entry.key, entry.val, groups));
	}
	return NULL;
}

struct stint_error *add_published_metrics(struct metric_table *table, struct arena *arena,
					  const struct metric_file *file, const struct pmu *pmu)
{
	OWNED(json_object) root = NULL;
	TRY(json_read_file(file->path, &root));
	struct metric_reader reader = { table, arena, pmu };
	TRY(error_within((file->is_intel ? read_intel_metrics : read_arm_metrics)(&reader, root), "%s", file->path));
	TRY_ALLOC(!reader.failed);
	return NULL;
}
