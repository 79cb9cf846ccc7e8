// Finds the tables of this CPU among a maker's many.
#include "event/tables.h"

#include "base/file.h"
#include "base/words.h"
#include "event/json_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

enum {
	MOST_MAP_BYTES = 4 << 20
};

struct table_search {
	struct event_list *list;
	struct table_events events;
	VECTOR(struct metric_file) metric_files;
	/// A table was seen, be it of another CPU.
	bool saw_any, saw_map;
};

static void table_search_release(struct table_search *search)
{
	VECTOR_RELEASE(&search->events);
	VECTOR_RELEASE(&search->metric_files);
}

/// PATTERN is like GenuineIntel-6-8F, GenuineIntel-6-55-[01234] or GenuineIntel-18-1.
static bool is_of_cpu(const char *pattern, const struct cpu_model *cpu)
{
	if (!starts_with(pattern, "GenuineIntel-"))
		return false;
	char *at, stepping[12];
	unsigned long family = strtoul(strchr(pattern, '-') + 1, &at, 10), model = *at ? strtoul(at + 1, &at, 16) : 0;
	snprintf(stepping, sizeof(stepping), "-%X", cpu->stepping);
	return cpu->maker == MAKER_INTEL && family == cpu->family && model == cpu->model &&
	       (!*at || !fnmatch(at, stepping, FNM_CASEFOLD));
}

static const char *core_of_role(const struct pmu_catalog *pmus, const char *role)
{
	// A hybrid model whose small cores are off has a plain PMU.
	bool plain = false;
	FOR_EACH(pmu, pmus)
		plain |= !strcmp(pmu->name, "cpu");
	if (!*role || !strcmp(role, "Core"))
		return plain || !*role ? "cpu" : "cpu_core";
	return !strcmp(role, "Atom") ? "cpu_atom" : "cpu_lowpower";
}

/// A spreadsheet may have saved the map, with quotes and its own separator. No field holds either.
static const char *next_map_field(char **line)
{
	char *field = *line ? trim(strsep(line, ",;\t")) : NULL;
	if (!field || *field != '"')
		return field ?: "";
	field++;
	return trim(strsep(&field, "\""));
}

/// Its fields: CPU, version, file, kind of file, core type, native model, role.
static struct stint_error *follow_map_line(struct table_search *search, const char *folder, char *line,
					   const struct cpu_model *cpu)
{
	const char *fields[7];
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		fields[i] = next_map_field(&line);
	search->saw_map |= starts_with(fields[0], "GenuineIntel-") && ends_with(fields[2], ".json");
	bool is_uncore = starts_with(fields[3], "uncore"), has_metrics = !strcmp(fields[3], "metrics");
	bool has_events = is_uncore || !strcmp(fields[3], "core") || !strcmp(fields[3], "hybridcore");
	if (!is_of_cpu(fields[0], cpu) || !(has_events || has_metrics))
		return NULL;
	struct arena *arena = &search->list->arena;
	const char *path = arena_format(arena, "%s/%s", folder, fields[2] + (*fields[2] == '/'));
	const char *core = core_of_role(search->list->pmus, fields[6]);
	TRY_ALLOC(path);
	// People copy the core's files alone.
	if ((is_uncore || has_metrics) && access(path, F_OK))
		return NULL;
	if (has_metrics) {
		TRY_ALLOC(VECTOR_PUSH(&search->metric_files, (struct metric_file){ path, core, true }));
		return NULL;
	}
	OWNED(json_object) root = NULL;
	TRY(json_read_file(path, &root));
	return error_within(intel_events_read(arena, root, core, &search->events), "%s", path);
}

static struct stint_error *follow_map(struct table_search *search, const char *folder, const char *path)
{
	SCOPED(text) map = { 0 };
	TRY(file_read_all(path, MOST_MAP_BYTES, &map));
	const struct cpu_model cpu = cpu_model_of(search->list, NULL);
	search->saw_any = true;
	text_string(&map);
	for (char *rest = map.items; rest;)
		TRY(follow_map_line(search, folder, strsep(&rest, "\r\n"), &cpu));
	if (search->saw_map)
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_DAMAGED, "no line of %s has an Intel CPU, a version and a JSON file", path),
		"Take the mapfile.csv of Intel's perfmon, as it is.");
}

/// How well one of Arm's tables suits a core, or 0. Best is the latest revision that is not later than the core's.
static unsigned suitability(const struct json_object *product, const struct cpu_model *cpu)
{
	uint64_t implementer, part, major, minor;
	if (!json_number_of(product, "implementer", &implementer) || !json_number_of(product, "part_num", &part) ||
	    !json_number_of(product, "major_revision", &major) || !json_number_of(product, "minor_revision", &minor) ||
	    implementer != cpu->family || part != cpu->model)
		return 0;
	unsigned revision = (major & 0xf) << 4 | (minor & 0xf);
	return revision <= cpu->stepping ? 0x101 + revision : 0x100 - revision;
}

static struct stint_error *choose_arm_table(struct table_search *search, const char *folder,
					    const struct folder_names *names, const struct pmu *core)
{
	struct arena *arena = &search->list->arena;
	const struct cpu_model cpu = cpu_model_of(search->list, core);
	OWNED(json_object) best = NULL;
	struct metric_file file = { .pmu = core->name };
	unsigned best_suitability = 0;
	FOR_EACH(name, names) {
		if (cpu.maker != MAKER_ARM || !ends_with(*name, ".json"))
			continue;
		const char *path = arena_format(arena, "%s/%s", folder, *name);
		OWNED(json_object) root = NULL;
		TRY_ALLOC(path);
		TRY(json_read_file(path, &root));
		const struct json_object *product = json_member_of(root, "product_configuration", json_type_object);
		if (!product || suitability(product, &cpu) <= best_suitability)
			continue;
		best_suitability = suitability(product, &cpu);
		file.path = path;
		json_object_drop(&best);
		best = TAKE(root);
	}
	if (!best)
		return NULL;
	TRY_ALLOC(VECTOR_PUSH(&search->metric_files, file));
	return error_within(arm_events_read(arena, best, core->name, &search->events), "%s", file.path);
}

static struct stint_error *search_folder(struct table_search *search, const char *folder, bool goes_deeper)
{
	struct arena *arena = &search->list->arena;
	const char *map = arena_format(arena, "%s/mapfile.csv", folder);
	TRY_ALLOC(map);
	if (!access(map, F_OK))
		return follow_map(search, folder, map);
	struct folder_names names;
	TRY(folder_list(arena, folder, &names));
	folder_sort(&names);
	FOR_EACH(core, search->list->pmus)
		if (core->core)
			TRY(choose_arm_table(search, folder, &names, core));
	FOR_EACH(name, &names) {
		const char *path = arena_format(arena, "%s/%s", folder, *name);
		struct stat status;
		TRY_ALLOC(path);
		search->saw_any |= ends_with(*name, ".json");
		if (goes_deeper && !search->events.count && !stat(path, &status) && S_ISDIR(status.st_mode))
			TRY(search_folder(search, path, false));
	}
	return NULL;
}

static int compare_by_pmu(const void *left, const void *right, void *context)
{
	const struct table_event *a = left, *b = right;
	return strcmp(a->pmu, b->pmu) ?: strcmp(a->name, b->name);
}

/// The boxes of one unit share their part of the array.
static struct stint_error *hand_to_pmus(struct table_search *search)
{
	struct pmu_catalog *pmus = search->list->pmus;
	size_t count = search->events.count;
	VECTOR_SORT(&search->events, compare_by_pmu, NULL);
	struct table_event *events = arena_copy(&search->list->arena, search->events.items, count * sizeof(*events));
	TRY_ALLOC(events);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !strcmp(events[end].pmu, events[first].pmu))
			end++;
		FOR_EACH(pmu, pmus) {
			if (pmu->core ? !strcmp(pmu->name, events[first].pmu) : pmu_matches(pmu, events[first].pmu)) {
				pmu->table.items = events + first;
				pmu->table.count = end - first;
			}
		}
	}
	pmus->metric_files.count = search->metric_files.count;
	if (search->metric_files.count)
		TRY_ALLOC(pmus->metric_files.items =
				  arena_copy(&search->list->arena, search->metric_files.items,
					     search->metric_files.count * sizeof(struct metric_file)));
	return NULL;
}

struct stint_error *tables_use(struct event_list *list, const char *folder)
{
	TRY(pmus_load(list));
	if (list->pmus->has_tables)
		return NULL;
	list->pmus->has_tables = true;
	if (access(folder, R_OK))
		return error_system(errno, "cannot read the makers' tables in %s", folder);
	SCOPED(table_search) search = { list };
	TRY(search_folder(&search, folder, true));
	if (!search.saw_any)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "%s holds no maker's tables", folder),
				  "Name the folder with Intel's mapfile.csv, or with Arm's JSON files.");
	if (search.events.count)
		return hand_to_pmus(&search);
	const struct cpu_model cpu = cpu_model_of(list, NULL);
	if (cpu.maker == MAKER_INTEL && !search.saw_map)
		note(list->notes, NOTE_WARNING, "%s lacks the mapfile.csv that says which tables are for this CPU",
		     folder);
	else
		note(list->notes, NOTE_WARNING, "%s has no table for this CPU, %s", folder, cpu.id);
	return NULL;
}

bool tables_are_in_use(const struct event_list *list)
{
	return list->pmus && list->pmus->has_tables;
}
