// From the flags of `stat` to its events: those typed, the defaults and the metrics', for each cgroup.
#include "cli/commands/stat.h"
#include "cli/flags/event_flags.h"
#include "count/meter.h"
#include "event/choice.h"
#include "event/tables.h"
#include "kernel/open_errors.h"

#include <regex.h>
#include <sys/stat.h>

struct stint_error *stat_add_typed_events(struct stat_flags *flags)
{
	const struct stat_event_flags *asked = &flags->asked;
	struct event_list *events = &flags->events;
	if (asked->core_kind)
		TRY(error_within(event_list_prefer_pmu(events, asked->core_kind, true), "--cputype"));
	if (asked->pmu)
		TRY(error_within(event_list_prefer_pmu(events, asked->pmu, false), "--pmu-filter"));
	FOR_EACH(use, &asked->uses)
		TRY(use->is_filter ? error_within(event_list_filter(events, use->text), "--filter")
				   : error_within(add_typed_events(events, use->text, asked->tables), "-e"));
	return NULL;
}

/// The generic metrics need neither the CPU's model nor its maker's tables.
static struct stint_error *fill_table(struct stat_flags *flags, struct metric_table *table)
{
	TRY(metrics_add_generic(table));
	bool needs_more = flags->asked.top_down;
	FOR_EACH(word, &flags->asked.metrics) {
		bool known = false;
		FOR_EACH(metric, table)
			known |= metric_is_called(metric, *word);
		needs_more |= !known;
	}
	if (needs_more && flags->asked.tables)
		TRY(tables_use(&flags->events, flags->asked.tables));
	return needs_more ? metrics_add_specific(table, &flags->events) : NULL;
}

struct cgroup_search {
	struct arena *arena;
	const char *root;
	regex_t pattern;
	VECTOR(const char *) found;
};

static struct stint_error *add_cgroup(struct cgroup_search *search, const char *name)
{
	FOR_EACH(known, &search->found)
		if (!strcmp(*known, name))
			return NULL;
	if (strchr(name, ','))
		return error_cure(error_new(STINT_ERROR_USAGE, "the cgroup %s has a comma in its name", name),
				  "Leave it out of the pattern.");
	TRY_ALLOC(VECTOR_PUSH(&search->found, name));
	return NULL;
}

/// NAME is its path below the root, and empty for the root itself.
static struct stint_error *match_cgroups(struct cgroup_search *search, const char *name)
{
	const char *path = arena_format(search->arena, "%s/%s", search->root, name);
	struct stat status;
	TRY_ALLOC(path);
	if (lstat(path, &status) || !S_ISDIR(status.st_mode))
		return NULL;
	if (!regexec(&search->pattern, *name ? name : "/", 0, NULL, 0))
		TRY(add_cgroup(search, *name ? name : "/"));
	struct folder_names children;
	TRY(folder_list(search->arena, path, &children));
	folder_sort(&children);
	FOR_EACH(child, &children) {
		const char *below = arena_format(search->arena, "%s%s%s", name, *name ? "/" : "", *child);
		TRY_ALLOC(below);
		TRY(match_cgroups(search, below));
	}
	return NULL;
}

/// As in perf, a name with a sign of regular expressions is one.
static struct stint_error *find_cgroups(struct cgroup_search *search, const char *word)
{
	SCOPED(text) root = { 0 };
	if (!strpbrk(word, "{}[]()|*+?^$") || !(search->root = cgroup_mount_point(&root)))
		return add_cgroup(search, word);
	if (regcomp(&search->pattern, word, REG_EXTENDED))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a regular expression", word);
	struct stint_error *error = match_cgroups(search, "");
	regfree(&search->pattern);
	return error;
}

static void cgroup_search_release(struct cgroup_search *search)
{
	VECTOR_RELEASE(&search->found);
}

/// Repeats the list for each cgroup, and names one for each event, as -G would.
static struct stint_error *add_for_each_cgroup(struct stat_flags *flags, const struct metric_table *table,
					       const struct metric_request *request)
{
	struct event_list *events = &flags->events;
	SCOPED(cgroup_search) search = { &events->arena };
	FOR_EACH(word, &flags->asked.each_cgroup)
		TRY(error_within(find_cgroups(&search, *word), "--for-each-cgroup"));
	if (!search.found.count)
		return error_new(STINT_ERROR_NOT_FOUND, "--for-each-cgroup: no cgroup matches");
	SCOPED(text) names = { 0 };
	size_t count = events->count, named = 0;
	FOR_EACH(cgroup, &search.found) {
		if (named)
			TRY(event_list_repeat(events, count));
		if (request)
			TRY(metric_plan_add(&flags->metrics, table, request, events));
		for (; named < events->count; named++)
			if (!named || events->items[named].origin != events->items[named - 1].origin)
				text_format(&names, "%s%s", named ? "," : "", *cgroup);
	}
	TRY_ALLOC(!names.failed &&
		  (flags->options.target.cgroups = arena_string(&events->arena, text_string(&names), names.count)));
	return reserve_descriptors(events->count);
}

struct stint_error *stat_add_other_events(struct stat_flags *flags, bool for_cpus)
{
	struct stat_event_flags *asked = &flags->asked;
	struct event_list *events = &flags->events;
	bool has_metrics = asks_for_metrics(asked);
	flags->options.typed_events = has_metrics ? SIZE_MAX : events->count;
	if (!events->count && !has_metrics)
		TRY(add_default_events(events, for_cpus));
	TRY(add_detailed_events(events, asked->detail));
	if (asked->one_group)
		TRY(event_list_group(events, 0));
	if (asked->transactions)
		TRY(parse_words(&(struct flag_use){ .text = "transaction" }, &asked->metrics));
	AUTO_VECTOR struct metric_table table = { 0 };
	const struct metric_request request = {
		.words = asked->metrics.items,
		.word_count = asked->metrics.count,
		.levels = asked->top_down ? asked->levels ?: 1 : 0,
		.no_groups = asked->no_groups,
		.no_merging = asked->no_merging,
		.only_user = flags->options.only_user,
		.only_kernel = flags->options.only_kernel,
		.for_cpus = for_cpus,
		.by_place = flags->display.sheet.aggregation != BY_NOTHING,
		.by_socket = flags->display.sheet.aggregation == BY_SOCKET,
	};
	if (has_metrics) {
		TRY(fill_table(flags, &table));
		flags->display.sheet.metrics = &flags->metrics;
	}
	if (asked->each_cgroup.count)
		return add_for_each_cgroup(flags, &table, has_metrics ? &request : NULL);
	return has_metrics ? metric_plan_add(&flags->metrics, &table, &request, events) : NULL;
}
