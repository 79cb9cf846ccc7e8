#include "event/catalog.h"

#include "event/generic.h"
#include "event/pmu.h"
#include "event/tracepoints.h"
#include "event/vendor.h"

#include <inttypes.h>

static struct stint_error *add_generic(struct catalog *catalog, uint64_t kinds)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		struct catalog_entry entry = { KIND_HARDWARE, event->name, "cpu", event->alias, event->meaning };
		if (event->tool) {
			entry.kind = KIND_TOOL;
			entry.pmu = "tool";
		} else if (event->type == PERF_TYPE_SOFTWARE) {
			entry.kind = KIND_SOFTWARE;
			entry.pmu = "software";
			entry.encoding =
				arena_format(&catalog->machine.arena, "software/config=%" PRIu64 "/", event->config);
			TRY_ALLOC(entry.encoding);
		}
		if (kinds & BIT(entry.kind))
			TRY_ALLOC(VECTOR_PUSH(catalog, entry));
	}
	return NULL;
}

static struct stint_error *add_caches(struct catalog *catalog)
{
	for (unsigned index = 0; index < CACHE_EVENT_COUNT; index++) {
		SCOPED(text) text = { 0 };
		if (!cache_event_name(cache_event_config(index), &text))
			continue;
		const char *name = arena_string(&catalog->machine.arena, text_string(&text), text.count);
		TRY_ALLOC(name && !text.failed &&
			  VECTOR_PUSH(catalog, (struct catalog_entry){ KIND_CACHE, name, "cpu" }));
	}
	return NULL;
}

static struct stint_error *add_aliases(struct catalog *catalog, struct pmu *pmu)
{
	struct arena *arena = &catalog->machine.arena;
	TRY(pmu_load(arena, pmu));
	FOR_EACH(name, &pmu->aliases) {
		struct pmu_alias alias;
		TRY(pmu_read_alias(arena, pmu, *name, &alias));
		struct catalog_entry entry = {
			.kind = KIND_PMU,
			.name = arena_format(arena, "%s/%s/", pmu->name, *name),
			.pmu = pmu->name,
			.alias = *name,
			.encoding = arena_format(arena, "%s/%s/", pmu->name, alias.terms),
		};
		if (*alias.unit || alias.scale != 1)
			TRY_ALLOC(entry.scale_and_unit = arena_format(arena, "%g%s", alias.scale, alias.unit));
		TRY_ALLOC(entry.name && entry.encoding && VECTOR_PUSH(catalog, entry));
	}
	return NULL;
}

static struct stint_error *add_vendor_event(void *context, const char *pmu, const char *name, const char *meaning)
{
	struct catalog *catalog = context;
	struct arena *arena = &catalog->machine.arena;
	struct catalog_entry entry = {
		.kind = KIND_VENDOR,
		.name = arena_format(arena, "%s", name),
		.pmu = arena_format(arena, "%s", pmu),
		.meaning = arena_format(arena, "%s", meaning),
	};
	TRY_ALLOC(entry.name && entry.pmu && entry.meaning && VECTOR_PUSH(catalog, entry));
	return NULL;
}

static struct stint_error *add_table_events(struct catalog *catalog)
{
	const struct table_event *previous = NULL;
	FOR_EACH(pmu, catalog->machine.pmus) {
		// The boxes of one unit are listed once.
		if (pmu->table.items == previous)
			continue;
		previous = pmu->table.items;
		FOR_EACH(event, &pmu->table) {
			struct catalog_entry entry = { KIND_VENDOR, event->name, event->pmu, NULL, event->meaning };
			TRY_ALLOC(entry.encoding =
					  arena_format(&catalog->machine.arena, "%s/%s/", event->pmu, event->terms));
			TRY_ALLOC(VECTOR_PUSH(catalog, entry));
		}
	}
	return NULL;
}

static struct stint_error *add_tracepoints(struct catalog *catalog)
{
	struct arena *arena = &catalog->machine.arena;
	const char *tracefs;
	TRY(tracefs_find(&catalog->machine.roots, &tracefs));
	AUTO_VECTOR struct tracepoints found = { 0 };
	TRY(tracepoints_find(arena, tracefs, "*", "*", &found));
	FOR_EACH(tracepoint, &found) {
		const char *name = arena_format(arena, "%s:%s", tracepoint->system, tracepoint->name);
		TRY_ALLOC(name && VECTOR_PUSH(catalog, (struct catalog_entry){ KIND_TRACEPOINT, name, "tracepoint" }));
	}
	return NULL;
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct catalog_entry *a = left, *b = right;
	return COMPARE(a->kind, b->kind) ?: strverscmp(a->name, b->name) ?: strverscmp(a->pmu, b->pmu);
}

struct stint_error *catalog_fill(struct catalog *catalog, const struct event_roots *roots, uint64_t kinds)
{
	if (roots)
		catalog->machine.roots = *roots;
	TRY(pmus_load(&catalog->machine));
	TRY(add_generic(catalog, kinds));
	if (kinds & BIT(KIND_CACHE))
		TRY(add_caches(catalog));
	if (kinds & BIT(KIND_PMU))
		FOR_EACH(pmu, catalog->machine.pmus)
			TRY(add_aliases(catalog, pmu));
	size_t before = catalog->count;
	if (kinds & BIT(KIND_VENDOR))
		TRY(add_table_events(catalog));
	// libpfm would name the same events again.
	if (kinds & BIT(KIND_VENDOR) && catalog->count == before)
		TRY(vendor_visit(add_vendor_event, catalog));
	struct stint_error *error = kinds & BIT(KIND_TRACEPOINT) ? add_tracepoints(catalog) : NULL;
	VECTOR_SORT(catalog, compare_entries, NULL);
	return error;
}

void catalog_release(struct catalog *catalog)
{
	VECTOR_RELEASE(catalog);
	event_list_release(&catalog->machine);
}
