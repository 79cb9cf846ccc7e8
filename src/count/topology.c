#include "count/topology.h"

#include "kernel/settings.h"
#include "perfdata/features.h"

static struct stint_error *grow_to(struct topology *topology, size_t count)
{
	while (topology->count < count)
		TRY_ALLOC(VECTOR_ADD(topology));
	return NULL;
}

static struct stint_error *set_node(struct topology *topology, int node, const char *cpu_text)
{
	// A node may have memory alone.
	if (!cpu_text || !*cpu_text)
		return NULL;
	SCOPED(cpu_list) cpus = { 0 };
	TRY(cpu_list_parse(cpu_text, &cpus));
	FOR_EACH(cpu, &cpus)
		if ((size_t)*cpu < topology->count)
			topology->items[*cpu].node = node;
	return NULL;
}

/// Kernels that do not know a number say -1, or lack the file.
static int read_id(struct text *buffer, int cpu, const char *name)
{
	const char *text = setting_text(buffer, "/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name);
	return text ? (int)MAX(strtol(text, NULL, 10), 0) : 0;
}

struct stint_error *topology_of_machine(struct topology *topology)
{
	SCOPED(cpu_list) cpus = { 0 };
	SCOPED(text) buffer = { 0 };
	TRY(cpu_list_of_machine("online", &cpus));
	FOR_EACH(cpu, &cpus) {
		TRY(grow_to(topology, (size_t)*cpu + 1));
		topology->items[*cpu].socket = read_id(&buffer, *cpu, "physical_package_id");
		topology->items[*cpu].die = read_id(&buffer, *cpu, "die_id");
		topology->items[*cpu].cluster = read_id(&buffer, *cpu, "cluster_id");
		topology->items[*cpu].core = read_id(&buffer, *cpu, "core_id");
	}
	SCOPED(cpu_list) nodes = { 0 };
	const char *online = setting_text(&buffer, "/sys/devices/system/node/online");
	if (online)
		TRY(cpu_list_parse(online, &nodes));
	FOR_EACH(node, &nodes)
		TRY(set_node(topology, *node, setting_text(&buffer, "/sys/devices/system/node/node%d/cpulist", *node)));
	return NULL;
}

static void skip_strings(struct cursor *body)
{
	for (uint32_t count = cursor_u32(body); count && !body->overrun; count--)
		feature_string(body);
}

static int take_id(struct cursor *body)
{
	int32_t id = (int32_t)cursor_u32(body);
	return MAX(id, 0);
}

struct stint_error *topology_nodes_of_recording(const struct recording *recording, struct topology *topology)
{
	struct cursor body = feature_body(recording, FEATURE_NRCPUS);
	uint32_t count = cursor_u32(&body);
	TRY(grow_to(topology, MIN(count, MOST_CPUS)));
	body = feature_body(recording, FEATURE_NUMA_TOPOLOGY);
	for (uint32_t nodes = cursor_u32(&body); nodes && !body.overrun; nodes--) {
		int node = take_id(&body);
		cursor_take(&body, 2, sizeof(uint64_t));
		TRY(error_within(set_node(topology, node, feature_string(&body)), "%s", recording->path));
	}
	return NULL;
}

struct stint_error *topology_of_recording(const struct recording *recording, struct topology *topology)
{
	TRY(topology_nodes_of_recording(recording, topology));
	struct cursor body = feature_body(recording, FEATURE_CPU_TOPOLOGY);
	skip_strings(&body);
	skip_strings(&body);
	FOR_EACH(site, topology) {
		site->core = take_id(&body);
		site->socket = take_id(&body);
	}
	if (body.overrun)
		return error_cure(
			error_new(STINT_ERROR_NOT_FOUND, "%s does not say where its CPUs are", recording->path),
			"Show each CPU with -A.");
	// Dies are optional, and read as 0 when they are absent.
	skip_strings(&body);
	FOR_EACH(site, topology)
		site->die = take_id(&body);
	return NULL;
}

static void offer_cache(struct cpu_site *site, unsigned wanted, int level, int id)
{
	if (level > site->cache_level && (!wanted || (unsigned)level == wanted)) {
		site->cache_level = level;
		site->cache = id;
	}
}

static bool has_caches(const struct topology *topology)
{
	FOR_EACH(site, topology)
		if (site->cache_level)
			return true;
	return false;
}

static int read_cache_number(struct text *buffer, ptrdiff_t cpu, int index, const char *name)
{
	const char *text = setting_text(buffer, "/sys/devices/system/cpu/cpu%td/cache/index%d/%s", cpu, index, name);
	return text ? (int)strtol(text, NULL, 10) : -1;
}

struct stint_error *topology_add_machine_caches(struct topology *topology, unsigned level)
{
	SCOPED(text) buffer = { 0 };
	FOR_EACH(site, topology) {
		ptrdiff_t cpu = site - topology->items;
		for (int index = 0, own; (own = read_cache_number(&buffer, cpu, index, "level")) > 0; index++)
			offer_cache(site, level, own, read_cache_number(&buffer, cpu, index, "shared_cpu_list"));
	}
	return has_caches(topology) ? NULL : error_new(STINT_ERROR_NOT_FOUND, "this machine describes no such cache");
}

struct stint_error *topology_add_recorded_caches(const struct recording *recording, struct topology *topology,
						 unsigned level)
{
	struct cursor body = feature_body(recording, FEATURE_CACHE);
	cursor_u32(&body);
	for (uint32_t left = cursor_u32(&body); left && !body.overrun; left--) {
		int own = take_id(&body);
		// Its line size, sets and ways, then its type and its size.
		cursor_take(&body, 3, sizeof(uint32_t));
		feature_string(&body);
		feature_string(&body);
		const char *sharers = feature_string(&body);
		SCOPED(cpu_list) cpus = { 0 };
		if (sharers && *sharers)
			TRY(error_within(cpu_list_parse(sharers, &cpus), "%s", recording->path));
		FOR_EACH(cpu, &cpus)
			if ((size_t)*cpu < topology->count)
				offer_cache(&topology->items[*cpu], level, own, cpus.items[0]);
	}
	if (has_caches(topology))
		return NULL;
	return error_cure(error_new(STINT_ERROR_NOT_FOUND, "%s describes no such cache", recording->path),
			  "Show each CPU with -A.");
}
