// `list`: the events and the metrics that this machine has.
#include "binary/sites/markers.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/flags/event_flags.h"
#include "cli/flags/values.h"
#include "cli/messages.h"
#include "cli/result_file.h"
#include "event/choice.h"
#include "event/tables.h"
#include "kernel/old_kernels.h"
#include "kernel/open_errors.h"
#include "render/metric_list.h"

#include <errno.h>
#include <fnmatch.h>

struct list_flags {
	bool json, words, encodings, described;
	const char *pmu, *core_kind, *tables, *output;
};

#define FIELD(name) offsetof(struct list_flags, name)
static const struct flag list_flag_table[] = {
	{ 'j', "json", VALUE_NONE, parse_switch, FIELD(json), "Print JSON" },
	{ 'd', "desc", VALUE_NONE, parse_switch, FIELD(described), "Say what each event means (the default)" },
	{ 'v', "long-desc", VALUE_NONE, parse_switch, FIELD(described), "The same" },
	{ 0, "details", VALUE_NONE, parse_switch, FIELD(encodings), "Show events' terms, and formulas" },
	{ 0, "raw-dump", VALUE_NONE, parse_switch, FIELD(words), "Print only the names, on one line" },
	{ 0, "unit", VALUE_REQUIRED, parse_text, FIELD(pmu), "Show only the events of this PMU", "PMU" },
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output), "Write to this file", "FILE" },
	{ 0, "deprecated", VALUE_NONE, parse_nothing, 0, "Show deprecated events too (always)" },
	{ 0, "cputype", VALUE_REQUIRED, parse_text, FIELD(core_kind), "Leave out the other kinds of core", "KIND" },
	{ 0, "vendor-tables", VALUE_REQUIRED, parse_text, FIELD(tables), VENDOR_TABLES_HELP, "DIR" },
	{ 0, "debug", VALUE_NONE, parse_switch, FIELD(encodings), "As --details" },
	{ 0 },
};

/// Beside the kinds of event.
#define METRICS BIT(KIND_COUNT)
#define METRIC_GROUPS BIT(KIND_COUNT + 1)

/// The kinds that a word names, or 0 if it is a pattern.
static uint64_t kinds_named(const char *word)
{
	static const char *const words[KIND_COUNT][2] = {
		[KIND_HARDWARE] = { "hw", "hardware" },
		[KIND_SOFTWARE] = { "sw", "software" },
		[KIND_TOOL] = { "tool", "tool" },
		[KIND_CACHE] = { "cache", "hwcache" },
		[KIND_PMU] = { "pmu", "pmu" },
		[KIND_VENDOR] = { "vendor", "pfm" },
		[KIND_TRACEPOINT] = { "tracepoint", "tracepoints" },
		[KIND_MARKER] = { "sdt", "sdt" },
	};
	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++)
		if (!strcmp(word, words[kind][0]) || !strcmp(word, words[kind][1]))
			return BIT(kind);
	if (!strcmp(word, "metric") || !strcmp(word, "metrics"))
		return METRICS;
	return !strcmp(word, "metricgroup") || !strcmp(word, "metricgroups") ? METRIC_GROUPS : 0;
}

static bool name_matches(const char *name, const char *pattern)
{
	if (!name)
		return false;
	return strpbrk(pattern, "*?[") ? !fnmatch(pattern, name, FNM_CASEFOLD) : strcasestr(name, pattern) != NULL;
}

static bool is_asked_for(const struct catalog_entry *entry, char **words)
{
	for (char **word = words; *word; word++) {
		uint64_t kinds = kinds_named(*word);
		if (kinds ? kinds & BIT(entry->kind)
			  : name_matches(entry->name, *word) || name_matches(entry->alias, *word))
			return true;
	}
	return !*words;
}

/// Tries a generic event on this process. One that we may not open is taken to be there.
static bool machine_has(struct event_list *probes, const char *name)
{
	OWNED(stint_error) error = event_list_parse(probes, name);
	mind_kinds_of_core(probes);
	for (size_t index = probes->latest; !error && index < probes->count; index++) {
		struct perf_event_attr attr = attr_to_open(&probes->items[index]);
		attr.disabled = attr.exclude_kernel = attr.exclude_hv = attr.exclude_guest = 1;
		AUTO_CLOSE int fd = open_perf_event(&attr, 0, -1, -1, 0);
		if (fd >= 0 || errno == EACCES || errno == EPERM)
			return true;
	}
	return false;
}

static bool is_passed_over(const struct catalog *catalog, const char *name)
{
	FOR_EACH(pmu, catalog->machine.pmus)
		if (pmu->passed_over && !strcmp(pmu->name, name))
			return true;
	return false;
}

static void keep_wanted(struct catalog *catalog, char **words, const char *pmu)
{
	SCOPED(event_list) probes = { 0 };
	// libpfm knows the CPU by its model, even where a hypervisor hides its counters.
	bool has_counters = machine_has(&probes, "cycles");
	size_t kept = 0;
	FOR_EACH(entry, catalog) {
		if (!is_asked_for(entry, words) || (pmu && fnmatch(pmu, entry->pmu, 0)) ||
		    is_passed_over(catalog, entry->pmu))
			continue;
		bool generic = entry->kind == KIND_HARDWARE || entry->kind == KIND_CACHE;
		if (generic ? machine_has(&probes, entry->name) : entry->kind != KIND_VENDOR || has_counters)
			catalog->items[kept++] = *entry;
	}
	catalog->count = kept;
}

static int compare_markers(const void *left, const void *right, void *context)
{
	const struct marker *a = left, *b = right;
	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name) ?: strcmp(a->path, b->path);
}

/// Each once for a file, which is its description.
static struct stint_error *add_markers(struct catalog *catalog)
{
	struct arena *arena = &catalog->machine.arena;
	SCOPED(markers) markers = { 0 };
	TRY(markers_read_cache(cache_folder(), &markers));
	VECTOR_SORT(&markers, compare_markers, NULL);
	FOR_EACH(marker, &markers) {
		if (marker > markers.items && !compare_markers(marker - 1, marker, NULL))
			continue;
		struct catalog_entry entry = { KIND_MARKER,
					       arena_format(arena, "sdt_%s:%s", marker->provider, marker->name), "sdt",
					       .meaning = arena_format(arena, "%s", marker->path) };
		TRY_ALLOC(entry.name && entry.meaning && VECTOR_PUSH(catalog, entry));
	}
	return NULL;
}

static bool matches_pattern(const char *name, const void *words)
{
	for (char *const *word = words; *word; word++)
		if (!kinds_named(*word) && name_matches(name, *word))
			return true;
	return false;
}

/// Adds to SHOWN how many there were.
static struct stint_error *list_metrics(struct event_list *machine, const struct list_flags *flags, char **words,
					enum list_format format, struct text *out, size_t *shown)
{
	uint64_t named = 0;
	bool has_pattern = false;
	for (char **word = words; *word; word++) {
		named |= kinds_named(*word);
		has_pattern |= !kinds_named(*word) && !strchr(*word, ':');
	}
	if (*words && !has_pattern && !(named & (METRICS | METRIC_GROUPS)))
		return NULL;
	AUTO_VECTOR struct metric_table table = { 0 };
	TRY(metrics_add_generic(&table));
	TRY(metrics_add_specific(&table, machine));
	size_t kept = 0;
	FOR_EACH(metric, &table)
		if (!flags->pmu || !fnmatch(flags->pmu, metric->pmu ? metric->pmu->name : "default_core", 0))
			table.items[kept++] = *metric;
	table.count = kept;
	struct metric_list_style style = { LIST_METRICS, format, flags->encodings };
	if (named & METRICS)
		*shown += render_metric_list(&table, &style, out);
	style.listing = LIST_GROUPS;
	if (named & METRIC_GROUPS && !(named & METRICS && format == LIST_JSON))
		*shown += render_metric_list(&table, &style, out);
	style = (struct metric_list_style){ LIST_GROUPED_METRICS, format, flags->encodings,
					    *words ? matches_pattern : NULL, words };
	// Programs that read the JSON, or complete -e with the bare words, expect only events.
	if (format != LIST_JSON && (has_pattern || (!*words && format != LIST_WORDS)))
		*shown += render_metric_list(&table, &style, out);
	return NULL;
}

static struct stint_error *command_list(char **argv, int *status)
{
	struct list_flags flags = { .described = true };
	char **words;
	TRY(flags_parse(&list_syntax, argv, &flags, &words));
	uint64_t kinds = *words ? 0 : UINT64_MAX;
	for (char **word = words; *word; word++) {
		kinds |= kinds_named(*word)
				 ?: strchr(*word, ':') ? BIT(KIND_TRACEPOINT) | BIT(KIND_MARKER)
						       : UINT64_MAX;
	}
	SCOPED(catalog) catalog = { .machine.notes = printed_notes(flags.words, false) };
	if (flags.core_kind)
		TRY(error_within(event_list_prefer_pmu(&catalog.machine, flags.core_kind, true), "--cputype"));
	if (flags.tables && kinds & (BIT(KIND_VENDOR) | METRICS | METRIC_GROUPS))
		TRY(tables_use(&catalog.machine, flags.tables));
	OWNED(stint_error) missing = catalog_fill(&catalog, NULL, kinds);
	if (kinds & BIT(KIND_MARKER))
		TRY(add_markers(&catalog));
	if (missing && (!catalog.count || !stint_error_cure(missing)))
		return TAKE(missing);
	keep_wanted(&catalog, words, flags.pmu);

	SCOPED(text) text = { 0 };
	enum list_format format = flags.described ? LIST_DESCRIBED : LIST_NAMES_AND_KINDS;
	format = flags.json ? LIST_JSON : flags.words ? LIST_WORDS : format;
	size_t shown = catalog.count;
	text_put(&text, format == LIST_JSON ? "[" : "");
	render_event_list(&catalog, format, flags.encodings, &text);
	TRY(list_metrics(&catalog.machine, &flags, words, format, &text, &shown));
	text_put(&text, format == LIST_JSON ? "\n]\n" : format == LIST_WORDS ? "\n" : "");
	SCOPED(destination) result = NO_DESTINATION;
	TRY(result_begin((struct output_request){ flags.output, .notes = printed_notes(false, false) }, &result));
	TRY(result_end(&result, text_flush(&text, result.file.fd)));
	const struct notes *notes = printed_notes(flags.words, false);
	if (!shown && kinds == BIT(KIND_MARKER))
		note(notes, NOTE_INFO,
		     "no file of the build-id cache has markers; add one with `stint buildid-cache -a FILE`");
	else if (!shown)
		note(notes, NOTE_INFO, "this machine has no such event; `stint doctor` says what it can measure");
	if (missing)
		note(notes, NOTE_INFO, "%s. %s", stint_error_message(missing), stint_error_cure(missing));
	return NULL;
}

const struct command_syntax list_syntax = {
	"list",
	command_list,
	.summary = "List the events and metrics that this machine has",
	.usage = "[FLAGS] [KIND|GLOB]...",
	.examples = "stint list sw           # a kind: also hw, tool, cache, pmu, vendor,\n"
		    "stint list metric       # tracepoint, sdt, metric and metricgroup\n"
		    "stint list 'sched:*'    # the scheduler's tracepoints\n"
		    "stint list tlb          # whatever has this in its name\n",
	.groups = (const struct flag_group[]){ { list_flag_table }, { 0 } },
	.operands = OPERANDS_WORDS,
};
