#include "count/metrics/metric.h"

#include <strings.h>

enum {
	/// Each is compared with those before it. A large table has 400.
	MOST_METRICS = 4096
};

static const struct metric_input generic_inputs[] = {
	{ "cpu_seconds", "cpu_seconds", .kind = INPUT_CPU_TIME },
	{ "seconds", "duration_time", .kind = INPUT_SECONDS },
	{ "switches", "context-switches", .kind = INPUT_EVENT },
	{ "migrations", "cpu-migrations", .kind = INPUT_EVENT },
	{ "faults", "page-faults", .kind = INPUT_EVENT },
	{ "cycles", "cpu-cycles" },
	{ "instructions", "instructions" },
	{ "branches", "branches" },
	{ "branch_misses", "branch-misses" },
	{ "frontend_stalls", "stalled-cycles-frontend" },
	{ "backend_stalls", "stalled-cycles-backend" },
	{ "l1d_loads", "L1-dcache-loads" },
	{ "l1d_misses", "L1-dcache-load-misses" },
	{ "llc_loads", "LLC-loads" },
	{ "llc_misses", "LLC-load-misses" },
	{ "dtlb_loads", "dTLB-loads" },
	{ "dtlb_misses", "dTLB-load-misses" },
	{ "itlb_loads", "iTLB-loads" },
	{ "itlb_misses", "iTLB-load-misses" },
	{ "l1i_loads", "L1-icache-loads" },
	{ "l1i_misses", "L1-icache-load-misses" },
	{ "prefetches", "L1-dcache-prefetches" },
	{ "prefetch_misses", "L1-dcache-prefetch-misses" },
	{ 0 },
};

/// The names, units and groups are perf's, since scripts look for them, and so is the order of the columns.
static const struct metric generic_metrics[] = {
	{ "backend_cycles_idle", "", "Default", "The part of the cycles in which the back end stalled",
	  "backend_stalls / cycles" },
	{ "branch_frequency", "M/sec", "Default", "Millions of branches in a second of CPU time",
	  "branches / cpu_seconds / 1e6" },
	{ "branch_miss_rate", "%", "Default", "Branches that were mispredicted", "100 * branch_misses / branches" },
	{ "cs_per_second", "cs/sec", "Default", "Context switches in a second of CPU time", "switches / cpu_seconds" },
	{ "cycles_frequency", "GHz", "Default", "The clock's rate while running", "cycles / cpu_seconds / 1e9" },
	{ "frontend_cycles_idle", "", "Default", "The part of the cycles in which the front end stalled",
	  "frontend_stalls / cycles" },
	{ "insn_per_cycle", "instructions", "Default", "Instructions in a cycle (IPC)", "instructions / cycles" },
	{ "migrations_per_second", "migrations/sec", "Default", "Moves to another CPU in a second of CPU time",
	  "migrations / cpu_seconds" },
	{ "page_faults_per_second", "faults/sec", "Default", "Page faults in a second of CPU time",
	  "faults / cpu_seconds" },
	{ "stalled_cycles_per_instruction", "", "Default", "Stalls of the end that stalls more, for each instruction",
	  "max(frontend_stalls, backend_stalls) / instructions" },
	{ "l1d_miss_rate", "%", "Default2", "Loads that missed the first data cache", "100 * l1d_misses / l1d_loads" },
	{ "llc_miss_rate", "%", "Default2", "Loads that reached the last cache and missed it",
	  "100 * llc_misses / llc_loads" },
	{ "dtlb_miss_rate", "%", "Default3", "Loads that missed the data TLB", "100 * dtlb_misses / dtlb_loads" },
	{ "itlb_miss_rate", "%", "Default3", "Fetches that missed the instruction TLB",
	  "100 * itlb_misses / itlb_loads" },
	{ "l1i_miss_rate", "%", "Default3", "Fetches that missed the first instruction cache",
	  "100 * l1i_misses / l1i_loads" },
	{ "l1_prefetch_miss_rate", "%", "Default4", "Prefetches that missed the first data cache",
	  "100 * prefetch_misses / prefetches" },
	{ "CPUs_utilized", "CPUs", "Default", "How many CPUs were busy, on average", "cpu_seconds / seconds" },
	{ 0 },
};

struct stint_error *metric_table_put(struct metric_table *table, struct metric metric)
{
	FOR_EACH(known, table) {
		if (known->pmu != metric.pmu || strcmp(known->name, metric.name) != 0)
			continue;
		// Arm's tables do not give a metric's place in the tree.
		if (!metric.level) {
			metric.level = known->level;
			metric.parent = known->parent;
		}
		metric.locator = known->locator ?: metric.locator;
		*known = metric;
		return NULL;
	}
	if (table->count == MOST_METRICS)
		return error_new(STINT_ERROR_LIMIT, "there are more than %d metrics", MOST_METRICS);
	TRY_ALLOC(VECTOR_PUSH(table, metric));
	return NULL;
}

struct stint_error *metric_table_put_all(struct metric_table *table, const struct metric *metrics,
					 const struct metric_input *inputs, const struct pmu *pmu)
{
	for (; metrics->name; metrics++) {
		struct metric metric = *metrics;
		metric.inputs = inputs;
		metric.pmu = pmu;
		TRY(metric_table_put(table, metric));
	}
	return NULL;
}

struct stint_error *metrics_add_generic(struct metric_table *table)
{
	return metric_table_put_all(table, generic_metrics, generic_inputs, NULL);
}

struct stint_error *metrics_add_specific(struct metric_table *table, struct event_list *list)
{
	TRY(pmus_load(list));
	FOR_EACH(pmu, list->pmus) {
		if (!pmu->core || pmu->passed_over)
			continue;
		TRY(pmu_load(&list->arena, pmu));
		const struct cpu_model cpu = cpu_model_of(list, pmu);
		if (cpu.maker == MAKER_INTEL)
			TRY(add_intel_metrics(table, pmu, &cpu));
		else if (cpu.maker == MAKER_AMD)
			TRY(add_amd_metrics(table, pmu, &cpu));
		else if (cpu.maker == MAKER_ARM)
			TRY(add_arm_metrics(table, pmu, &cpu));
		FOR_EACH(file, &list->pmus->metric_files)
			if (!strcmp(file->pmu, pmu->name))
				TRY(add_published_metrics(table, &list->arena, file, pmu));
	}
	return NULL;
}

static bool is_in_group(const char *groups, const char *word)
{
	for (size_t length; *groups; groups += length + (groups[length] == ';')) {
		length = strcspn(groups, ";");
		if (length && length == strlen(word) && !strncasecmp(groups, word, length))
			return true;
	}
	return false;
}

bool metric_is_called(const struct metric *metric, const char *word)
{
	bool is_level = metric->level && !strncasecmp(word, "TopdownL", strlen("TopdownL")) && strlen(word) == 9 &&
			(unsigned)(word[8] - '0') == metric->level;
	return is_level || !strcasecmp(metric->name, word) || is_in_group(metric->groups, word);
}

const struct metric_input *metric_input_of(const struct metric *metric, const char *alias)
{
	for (const struct metric_input *input = metric->inputs; input->alias; input++)
		if (!strcmp(input->alias, alias))
			return input;
	return NULL;
}
