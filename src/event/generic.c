#include "event/generic.h"

#include "base/words.h"

#include <strings.h>

#define HARDWARE(constant) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##constant, "PERF_COUNT_HW_" #constant
#define SOFTWARE(constant) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##constant, "PERF_COUNT_SW_" #constant
#define TOOL PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, NULL

const struct generic_event generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles, at whatever speed the core runs" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions that ran to the end" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Accesses to a cache, usually the last level" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "Misses of a cache, usually the last level" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches that ran to the end" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Branches that were predicted wrongly" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus clock cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "Cycles in which no instruction was issued" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "Cycles in which no instruction ended" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at a fixed speed, while the core runs" },

	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Time, by each CPU's timer" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "Time for which the task ran" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults of any kind" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times that a task left a CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Times that a task moved to another CPU" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O" },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel mended" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated" },
	{ "dummy", NULL, SOFTWARE(DUMMY), "Counts nothing; carries records about tasks and mappings" },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT), "Samples that a BPF program writes" },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "Switches to a task of another cgroup" },

	{ "duration_time", NULL, TOOL, "Time that passed, in nanoseconds", TOOL_DURATION_TIME },
	{ "user_time", NULL, TOOL, "CPU time in user space, in nanoseconds", TOOL_USER_TIME },
	{ "system_time", NULL, TOOL, "CPU time in the kernel, in nanoseconds", TOOL_SYSTEM_TIME },
	{ 0 },
};

/// One third of a cache event's name. The first spelling is the usual one; an operation's second is its plural.
struct cache_part {
	const char *constant;
	const char *spellings[5];
	/// Of a cache: a bit for each operation that it has.
	unsigned operations;
};

enum {
	LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
	STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
	PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

static const struct cache_part caches[] = {
	{ "L1D", { "L1-dcache", "l1-data", "l1-d", "l1d" }, LOADS | STORES | PREFETCHES },
	{ "L1I", { "L1-icache", "l1-instruction", "l1-i", "l1i" }, LOADS | PREFETCHES },
	{ "LL", { "LLC", "L2" }, LOADS | STORES | PREFETCHES },
	{ "DTLB", { "dTLB", "d-tlb", "data-tlb" }, LOADS | STORES | PREFETCHES },
	{ "ITLB", { "iTLB", "i-tlb", "instruction-tlb" }, LOADS },
	{ "BPU", { "branch", "branches", "bpu", "btb", "bpc" }, LOADS },
	{ "NODE", { "node" }, LOADS | STORES | PREFETCHES },
};
static const struct cache_part operations[] = {
	{ "READ", { "load", "loads", "read" } },
	{ "WRITE", { "store", "stores", "write" } },
	{ "PREFETCH", { "prefetch", "prefetches", "speculative-read", "speculative-load" } },
};
static const struct cache_part results[] = {
	{ "ACCESS", { "refs", "reference", "ops", "access" } },
	{ "MISS", { "misses", "miss" } },
};

/// Moves past a part and the dash after it, and gives its index. Gives ABSENT if none comes next.
static int take_part(const char **name, const struct cache_part *parts, size_t count, int absent)
{
	for (size_t index = 0; index < count; index++) {
		for (size_t i = 0; i < COUNT_OF(parts->spellings) && parts[index].spellings[i]; i++) {
			size_t length = strlen(parts[index].spellings[i]);
			if (strncasecmp(*name, parts[index].spellings[i], length))
				continue;
			const char *after = *name + length;
			if (!*after || (*after == '-' && after[1])) {
				*name = *after ? after + 1 : after;
				return (int)index;
			}
		}
	}
	return absent;
}

static bool find_cache_event(const char *name, uint64_t *config)
{
	int cache = take_part(&name, caches, COUNT_OF(caches), -1);
	int operation = take_part(&name, operations, COUNT_OF(operations), PERF_COUNT_HW_CACHE_OP_READ);
	int result = take_part(&name, results, COUNT_OF(results), PERF_COUNT_HW_CACHE_RESULT_ACCESS);
	if (cache < 0 || *name || !(caches[cache].operations & BIT(operation)))
		return false;
	*config = (unsigned)(cache | operation << 8 | result << 16);
	return true;
}

static bool find_raw_event(const char *name, uint64_t *config)
{
	if (*name != 'r')
		return false;
	const char *digits = name + (starts_with(name, "r0x") ? 3 : 1);
	size_t length = strlen(digits);
	if (!length || length > 16 || strspn(digits, "0123456789abcdefABCDEF") != length)
		return false;
	*config = strtoull(digits, NULL, 16);
	return true;
}

bool generic_event_find(const char *name, struct generic_event *found)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		if (!strcasecmp(name, event->name) || (event->alias && !strcasecmp(name, event->alias))) {
			*found = *event;
			return true;
		}
	}
	*found = (struct generic_event){ .type = PERF_TYPE_HW_CACHE };
	if (find_cache_event(name, &found->config))
		return true;
	found->type = PERF_TYPE_RAW;
	return find_raw_event(name, &found->config);
}

const struct generic_event *generic_event_of(uint32_t type, uint64_t config)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (event->type == type && event->config == config)
			return event;
	return NULL;
}

uint64_t cache_event_config(unsigned index)
{
	uint64_t result = index % COUNT_OF(results), rest = index / COUNT_OF(results);
	return rest / COUNT_OF(operations) | rest % COUNT_OF(operations) << 8 | result << 16;
}

static bool split_cache_config(uint64_t config, size_t *cache, size_t *operation, size_t *result)
{
	*cache = config & 0xff;
	*operation = config >> 8 & 0xff;
	*result = config >> 16 & 0xff;
	return *cache < COUNT_OF(caches) && *operation < COUNT_OF(operations) && *result < COUNT_OF(results);
}

bool cache_event_name(uint64_t config, struct text *out)
{
	size_t cache, operation, missed;
	if (!split_cache_config(config, &cache, &operation, &missed) || !(caches[cache].operations & BIT(operation)))
		return false;
	text_format(out, "%s-%s%s", caches[cache].spellings[0], operations[operation].spellings[!missed],
		    missed ? "-misses" : "");
	return true;
}

bool cache_event_constants(uint64_t config, struct text *out)
{
	size_t cache, operation, result;
	if (!split_cache_config(config, &cache, &operation, &result))
		return false;
	text_format(out, "PERF_COUNT_HW_CACHE_RESULT_%s | PERF_COUNT_HW_CACHE_OP_%s | PERF_COUNT_HW_CACHE_%s",
		    results[result].constant, operations[operation].constant, caches[cache].constant);
	return true;
}
