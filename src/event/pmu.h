// The machine's PMUs, as sysfs describes them. Formats and aliases are read only when a PMU is asked about them.
#pragma once

#include "event/event.h"
#include "event/folder.h"

/// An event that a maker's table names. See tables.h.
struct table_event {
	/// PMU may stand for several boxes.
	const char *pmu, *name, *terms, *meaning;
};

/// A maker's table of metrics, for the kind of core that PMU names.
struct metric_file {
	const char *path, *pmu;
	bool is_intel;
};

struct pmu {
	const char *name, *path;
	uint32_t type;
	/// The CPUs that it is opened on, or NULL for any.
	const char *cpus;
	/// It counts inside a CPU core, and so has the generic hardware events.
	bool core;
	bool uncore;
	/// Filled by pmu_load().
	struct folder_names formats, aliases;
	bool loaded;
	struct {
		const struct table_event *items;
		size_t count;
	} table;
	/// A flag chose other PMUs, so it is used only where an event names it exactly.
	bool passed_over;
};

struct pmu_catalog {
	/// Sorted by name.
	struct pmu *items;
	size_t count;
	size_t core_count;
	bool has_tables;
	struct {
		const struct metric_file *items;
		size_t count;
	} metric_files;
};

/// Where a term's value goes: its low bits fill the low bits of MASK.
struct pmu_format {
	/// 0 for config, 1 for config1, and so on.
	unsigned word;
	uint64_t mask;
};

/// An event that a PMU names.
struct pmu_alias {
	const char *terms, *unit;
	double scale;
	bool snapshot;
};

/// Fills list->pmus, once.
MUST_USE struct stint_error *pmus_load(struct event_list *list);
MUST_USE struct stint_error *pmu_load(struct arena *arena, struct pmu *pmu);

/// Whether PATTERN, which may be a glob, names the PMU, if need be without its uncore_ and its number.
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/// The PMU for an encoding from libpfm, or NULL. Its TYPE is often only PERF_TYPE_RAW, and then MODEL must tell.
const struct pmu *pmu_of_vendor(const struct pmu_catalog *pmus, uint32_t type, const char *model);

/// The name as sysfs spells it, whatever its letter case, or NULL.
const char *pmu_find_name(const struct folder_names *names, const char *name);

/// The same for an event of the PMU, in sysfs or else in its maker's table.
const char *pmu_find_alias(const struct pmu *pmu, const char *name);
const struct table_event *pmu_find_in_table(const struct pmu *pmu, const char *name);

/// NAME is one of the PMU's formats or aliases.
MUST_USE struct stint_error *pmu_read_format(struct arena *arena, const struct pmu *pmu, const char *name,
					     struct pmu_format *format);
MUST_USE struct stint_error *pmu_read_alias(struct arena *arena, const struct pmu *pmu, const char *name,
					    struct pmu_alias *alias);
