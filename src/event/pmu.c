#include "event/pmu.h"

#include "base/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <strings.h>

/// Leaves the name NULL if the folder is not a PMU's.
static struct stint_error *read_pmu(struct arena *arena, const char *devices, const char *name, struct pmu *pmu)
{
	const char *path = arena_format(arena, "%s/%s", devices, name), *type, *cpus, *cpumask;
	TRY_ALLOC(path);
	TRY(folder_read(arena, &type, "%s/type", path));
	if (!type)
		return NULL;
	uint64_t number;
	if (!string_to_u64(type, &number) || number > UINT32_MAX)
		return error_new(STINT_ERROR_DAMAGED, "%s/type does not hold a number", path);
	TRY(folder_read(arena, &cpus, "%s/cpus", path));
	TRY(folder_read(arena, &cpumask, "%s/cpumask", path));
	*pmu = (struct pmu){
		.name = name,
		.path = path,
		.type = (uint32_t)number,
		.cpus = cpus ?: cpumask,
		.core = cpus || !strcmp(name, "cpu"),
	};
	pmu->uncore = cpumask && !pmu->core;
	// A kind of core whose CPUs are all offline can count nothing.
	if (cpus && !*cpus)
		pmu->name = NULL;
	return NULL;
}

struct stint_error *pmus_load(struct event_list *list)
{
	if (list->pmus)
		return NULL;
	const char *devices = arena_format(&list->arena, "%s/bus/event_source/devices", list->roots.sysfs ?: "/sys");
	struct pmu_catalog *pmus = arena_zeroed(&list->arena, 1, sizeof(*pmus));
	TRY_ALLOC(devices && pmus);
	struct folder_names names;
	TRY(folder_list(&list->arena, devices, &names));
	folder_sort(&names);
	TRY_ALLOC(pmus->items = arena_zeroed(&list->arena, names.count + 1, sizeof(*pmus->items)));
	FOR_EACH(name, &names) {
		struct pmu pmu = { 0 };
		TRY(read_pmu(&list->arena, devices, *name, &pmu));
		if (pmu.name) {
			pmus->items[pmus->count++] = pmu;
			pmus->core_count += pmu.core;
		}
	}
	list->pmus = pmus;
	return NULL;
}

static bool describes_another_alias(const char *name)
{
	return ends_with(name, ".scale") || ends_with(name, ".unit") || ends_with(name, ".per-pkg") ||
	       ends_with(name, ".snapshot");
}

struct stint_error *pmu_load(struct arena *arena, struct pmu *pmu)
{
	if (pmu->loaded)
		return NULL;
	const char *formats = arena_format(arena, "%s/format", pmu->path);
	const char *aliases = arena_format(arena, "%s/events", pmu->path);
	TRY_ALLOC(formats && aliases);
	TRY(folder_list(arena, formats, &pmu->formats));
	TRY(folder_list(arena, aliases, &pmu->aliases));
	size_t kept = 0;
	FOR_EACH(name, &pmu->aliases)
		if (!describes_another_alias(*name))
			pmu->aliases.items[kept++] = *name;
	pmu->aliases.count = kept;
	folder_sort(&pmu->formats);
	folder_sort(&pmu->aliases);
	pmu->loaded = true;
	return NULL;
}

static bool matches_with_number(const char *name, const char *pattern)
{
	if (!fnmatch(pattern, name, 0))
		return true;
	if (!starts_with(name, pattern))
		return false;
	const char *number = name + strlen(pattern);
	number += *number == '_';
	// Arm names its boxes by their address, in hexadecimal.
	size_t length = strlen(number);
	return length && strspn(number, "0123456789abcdef") == length && (isdigit(*number) || length > 2);
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	return matches_with_number(pmu->name, pattern) ||
	       (starts_with(pmu->name, "uncore_") && matches_with_number(pmu->name + strlen("uncore_"), pattern));
}

static bool is_core_of_model(const struct pmu *pmu, const char *model)
{
	// libpfm's arm_ac53 and arm_n1 are the kernel's armv8_cortex_a53 and armv8_neoverse_n1.
	const char *last = strrchr(pmu->name, '_');
	if (starts_with(model, "arm_ac"))
		return last && last[1] == 'a' && !strcmp(last + 2, model + strlen("arm_ac"));
	if (starts_with(model, "arm_"))
		return last && !strcmp(last, model + strlen("arm"));
	static const char *const small_cores[] = { "atom", "slm", "glm", "tmt", "grt", "cmt", "skt" };
	for (size_t i = 0; i < COUNT_OF(small_cores); i++)
		if (ends_with(model, small_cores[i]))
			return !strcmp(pmu->name, "cpu_atom");
	return false;
}

const struct pmu *pmu_of_vendor(const struct pmu_catalog *pmus, uint32_t type, const char *model)
{
	const struct pmu *of_type = NULL, *first_core = NULL;
	FOR_EACH(pmu, pmus) {
		if (type == PERF_TYPE_RAW && pmu->core && is_core_of_model(pmu, model))
			return pmu;
		if (pmu->type == type)
			of_type = pmu;
		if (pmu->core && pmu->cpus && (!first_core || strverscmp(pmu->cpus, first_core->cpus) < 0))
			first_core = pmu;
	}
	// Firmware may name Arm's PMUs by number alone. libpfm took its model from the first CPU.
	bool numbered = first_core && starts_with(first_core->name, "armv8_pmuv3");
	return type == PERF_TYPE_RAW && starts_with(model, "arm_") ? (numbered ? first_core : NULL) : of_type;
}

const char *pmu_find_name(const struct folder_names *names, const char *name)
{
	FOR_EACH(known, names)
		if (!strcasecmp(*known, name))
			return *known;
	return NULL;
}

const struct table_event *pmu_find_in_table(const struct pmu *pmu, const char *name)
{
	FOR_EACH(event, &pmu->table)
		if (!strcasecmp(event->name, name))
			return event;
	return NULL;
}

const char *pmu_find_alias(const struct pmu *pmu, const char *name)
{
	const struct table_event *event = pmu_find_in_table(pmu, name);
	return pmu_find_name(&pmu->aliases, name) ?: event ? event->name : NULL;
}

/// Reads "config1:0-7,32-35".
static bool parse_format(const char *text, struct pmu_format *format)
{
	if (!starts_with(text, "config"))
		return false;
	char *at;
	*format = (struct pmu_format){ .word = (unsigned)strtoul(text + strlen("config"), &at, 10) };
	if (*at != ':')
		return false;
	do {
		if (!isdigit(at[1]))
			return false;
		unsigned long first = strtoul(at + 1, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
		if (last < first || last > 63)
			return false;
		format->mask |= UINT64_MAX >> (63 - (last - first)) << first;
	} while (*at == ',');
	return !*at;
}

struct stint_error *pmu_read_format(struct arena *arena, const struct pmu *pmu, const char *name,
				    struct pmu_format *format)
{
	const char *text;
	TRY(folder_read(arena, &text, "%s/format/%s", pmu->path, name));
	if (!text || !parse_format(text, format))
		return error_new(STINT_ERROR_DAMAGED, "%s/format/%s is not like config:0-7", pmu->path, name);
	return NULL;
}

struct stint_error *pmu_read_alias(struct arena *arena, const struct pmu *pmu, const char *name,
				   struct pmu_alias *alias)
{
	if (!pmu_find_name(&pmu->aliases, name)) {
		*alias = (struct pmu_alias){ pmu_find_in_table(pmu, name)->terms, "", 1 };
		return NULL;
	}
	const char *terms, *scale, *unit, *snapshot;
	TRY(folder_read(arena, &terms, "%s/events/%s", pmu->path, name));
	TRY(folder_read(arena, &scale, "%s/events/%s.scale", pmu->path, name));
	TRY(folder_read(arena, &unit, "%s/events/%s.unit", pmu->path, name));
	TRY(folder_read(arena, &snapshot, "%s/events/%s.snapshot", pmu->path, name));
	char *end;
	*alias = (struct pmu_alias){
		.terms = terms ?: "",
		.unit = unit ?: "",
		.scale = strtod(scale ?: "1", &end),
		.snapshot = snapshot && strcmp(snapshot, "0") != 0,
	};
	if (*end || !isfinite(alias->scale) || alias->scale <= 0)
		return error_new(STINT_ERROR_DAMAGED, "%s/events/%s.scale is not a positive number", pmu->path, name);
	return NULL;
}
