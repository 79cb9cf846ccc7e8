// Two levels of Intel's top-down analysis, after the formulas and events in its perfmon tables, and transactions.
//
// From Ice Lake on, a big core sorts its slots into classes itself, and the kernel names those counts topdown-*.
#include "count/metrics/metric.h"

#define SHARE(slots) "100 * " slots " / (frontend + speculation + retiring + backend)"
#define OF_SLOTS(count) "100 * (" count ") / slots"
#define REST(whole, part) "max(0, " whole " - " part ")"

#define LEVEL_1(name, meaning, formula, locator)                                        \
	{                                                                               \
		"tma_" name, "%", "TopdownL1;TmaL1", meaning, formula, 1, NULL, locator \
	}
#define LEVEL_2(name, parent, meaning, formula, locator)                                                              \
	{                                                                                                             \
		"tma_" name, "%", "TopdownL2;TmaL2;tma_" parent "_group", meaning, formula, 2, "tma_" parent, locator \
	}

#define RETIRING_IS(formula) LEVEL_1("retiring", "Slots that did useful work", formula, NULL)
#define BACKEND_IS(formula, locator) \
	LEVEL_1("backend_bound", "Slots lost for want of data or of units", formula, locator)
#define FRONTEND_IS(formula, locator) LEVEL_1("frontend_bound", "Slots for which nothing was fetched", formula, locator)
#define SPECULATION_IS(formula) LEVEL_1("bad_speculation", "Slots spent on work that was thrown away", formula, MISSES)
#define LATENCY_MEANS "Fetching waited, as for the instruction cache"
#define BANDWIDTH_MEANS "Fetching and decoding were too slow"
#define MISPREDICTS_IS(formula) \
	LEVEL_2("branch_mispredicts", "bad_speculation", "After mispredicted branches", formula, MISSES)
#define CLEARS_IS(formula, locator) \
	LEVEL_2("machine_clears", "bad_speculation", "After other flushes of the pipeline", formula, locator)

#define MISSES "branch-misses"
#define CLEARS "event=0xc3,umask=0x1,cmask=1,edge=1"

/// Each of the four classes has one part that is measured, and the rest.
#define BIG_CORE(frontend, backend, latency, mispredicts, memory, heavy, starved, backend_slots, memory_slots)        \
	RETIRING_IS(RETIRING), BACKEND_IS(backend, backend_slots), FRONTEND_IS(frontend, starved),                    \
		SPECULATION_IS(SPECULATION(frontend, backend)),                                                       \
		LEVEL_2("heavy_operations", "retiring", "Instructions of several operations", heavy, NULL),           \
		LEVEL_2("light_operations", "retiring", "Instructions of one operation",                              \
			REST(RETIRING, "(" heavy ")"), NULL),                                                         \
		LEVEL_2("memory_bound", "backend_bound", "Waiting for loads and stores", memory, memory_slots),       \
		LEVEL_2("core_bound", "backend_bound", "Waiting for units, or for earlier results",                   \
			REST(backend, memory), NULL),                                                                 \
		LEVEL_2("fetch_latency", "frontend_bound", LATENCY_MEANS, latency, NULL),                             \
		LEVEL_2("fetch_bandwidth", "frontend_bound", BANDWIDTH_MEANS, REST(frontend, "(" latency ")"), NULL), \
		MISPREDICTS_IS(mispredicts), CLEARS_IS(REST(SPECULATION(frontend, backend), mispredicts), CLEARS),    \
	{                                                                                                             \
		0                                                                                                     \
	}

#define RETIRING SHARE("retiring")
#define SPECULATION(frontend, backend) REST("100", "(" frontend " + " backend " + " RETIRING ")")
#define FRONTEND SHARE("frontend") " - " OF_SLOTS("dropped")

#define CLASS_INPUTS                                                                                     \
	{ "slots", "slots" }, { "retiring", "topdown-retiring" }, { "speculation", "topdown-bad-spec" }, \
		{ "frontend", "topdown-fe-bound" },                                                      \
	{                                                                                                \
		"backend", "topdown-be-bound"                                                            \
	}

static const struct metric_input ice_lake_inputs[] = {
	CLASS_INPUTS,
	{ "dropped", "INT_MISC.UOP_DROPPING", "event=0xd,umask=0x10" },
	{ "recoveries", "INT_MISC.CLEARS_COUNT", "event=0xd,umask=0x1,cmask=1,edge=1" },
	{ "starved", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", "event=0x9c,umask=0x1,cmask=5" },
	{ "misses", "BR_MISP_RETIRED.ALL_BRANCHES", "event=0xc5" },
	{ "clears", "MACHINE_CLEARS.COUNT", CLEARS },
	{ "load_stalls", "CYCLE_ACTIVITY.STALLS_MEM_ANY", "event=0xa3,umask=0x14,cmask=20" },
	{ "stalls", "CYCLE_ACTIVITY.STALLS_TOTAL", "event=0xa3,umask=0x4,cmask=4" },
	{ "store_stalls", "EXE_ACTIVITY.BOUND_ON_STORES", "event=0xa6,umask=0x40,cmask=2" },
	{ "one_port", "EXE_ACTIVITY.1_PORTS_UTIL", "event=0xa6,umask=0x2" },
	{ "two_ports", "EXE_ACTIVITY.2_PORTS_UTIL", "event=0xa6,umask=0x4" },
	{ "retired", "UOPS_RETIRED.SLOTS", "event=0xc2,umask=0x2" },
	{ "issued", "UOPS_ISSUED.ANY", "event=0xe,umask=0x1" },
	{ "microcode", "IDQ.MS_UOPS", "event=0x79,umask=0x30" },
	{ "decoded", "IDQ.MITE_UOPS", "event=0x79,umask=0x4" },
	{ "first_decoder", "UOPS_DECODED.DEC0", "event=0x56,umask=0x1" },
	{ "first_decoder_cycles", "UOPS_DECODED.DEC0:c1", "event=0x56,umask=0x1,cmask=1" },
	{ 0 },
};
#define ICE_BACKEND "(" SHARE("backend") " + " OF_SLOTS("5 * recoveries") ")"
#define ICE_MISPREDICTS "misses / (misses + clears) * " SPECULATION(FRONTEND, ICE_BACKEND)
#define ICE_MEMORY                                                      \
	"(load_stalls + store_stalls) / (stalls + one_port + " RETIRING \
	" / 100 * two_ports + store_stalls) * " ICE_BACKEND
#define ICE_HEAVY \
	OF_SLOTS("retired / issued * microcode") " + " RETIRING " * (first_decoder - first_decoder_cycles) / decoded"
static const struct metric ice_lake[] = {
	BIG_CORE(FRONTEND, ICE_BACKEND, OF_SLOTS("5 * starved - dropped"), ICE_MISPREDICTS, ICE_MEMORY, ICE_HEAVY,
		 "event=0xc6,umask=0x1,frontend=0x500406", "event=0xa4,umask=0x2", "event=0xa3,umask=0x14,cmask=20"),
};

static const struct metric_input cove_inputs[] = {
	CLASS_INPUTS,
	{ "heavy", "topdown-heavy-ops" },
	{ "mispredicts", "topdown-br-mispredict" },
	{ "latency", "topdown-fetch-lat" },
	{ "memory", "topdown-mem-bound" },
	{ "dropped", "INT_MISC.UOP_DROPPING", "event=0xad,umask=0x10" },
	{ 0 },
};
static const struct metric golden_cove[] = {
	BIG_CORE(FRONTEND, SHARE("backend"), SHARE("latency") " - " OF_SLOTS("dropped"), SHARE("mispredicts"),
		 SHARE("memory"), SHARE("heavy"), "event=0x9c,umask=0x1", "event=0xa4,umask=0x2",
		 "event=0xa4,umask=0x10"),
};
/// Later cores get the hardware's classes as they are.
static const struct metric later_cove[] = {
	BIG_CORE(SHARE("frontend"), SHARE("backend"), SHARE("latency"), SHARE("mispredicts"), SHARE("memory"),
		 SHARE("heavy"), "event=0x9c,umask=0x1", "event=0xa4,umask=0x2", NULL),
};

/// A small core counts each class with an event. Together they are all its slots, however wide it is.
static const struct metric_input atom_inputs[] = {
	CLASS_INPUTS,
	{ "latency", "TOPDOWN_FE_BOUND.FRONTEND_LATENCY", "event=0x71,umask=0x72" },
	{ "bandwidth", "TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH", "event=0x71,umask=0x8d" },
	{ "mispredicts", "TOPDOWN_BAD_SPECULATION.MISPREDICT", "event=0x73,umask=0x4" },
	{ "clears", "TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS", "event=0x73,umask=0x3" },
	{ "restricted", "TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS", "event=0x74,umask=0x1" },
	{ 0 },
};
static const struct metric atom[] = {
	RETIRING_IS(RETIRING),
	BACKEND_IS(SHARE("backend"), "topdown-be-bound"),
	FRONTEND_IS(SHARE("frontend"), "topdown-fe-bound"),
	SPECULATION_IS(SHARE("speculation")),
	{ 0 },
};
static const struct metric gracemont[] = {
	LEVEL_2("core_bound", "backend_bound", "Limits on what is allocated together", SHARE("restricted"), NULL),
	LEVEL_2("resource_bound", "backend_bound", "Full queues, as for memory", SHARE("(backend - restricted)"), NULL),
	LEVEL_2("ifetch_latency", "frontend_bound", LATENCY_MEANS, SHARE("latency"), NULL),
	LEVEL_2("ifetch_bandwidth", "frontend_bound", BANDWIDTH_MEANS, SHARE("bandwidth"), NULL),
	MISPREDICTS_IS(SHARE("mispredicts")),
	CLEARS_IS(SHARE("clears"), "event=0x73,umask=0x3"),
	{ 0 },
};

static const struct metric_input transaction_inputs[] = {
	{ "cycles", "cycles" },	  { "inside", "cycles-t" },   { "committed", "cycles-ct" },
	{ "starts", "tx-start" }, { "elisions", "el-start" }, { 0 },
};
static const struct metric transactions[] = {
	{ "tsx_transactional_cycles", "%", "transaction", "Cycles in transactions", "100 * inside / cycles" },
	{ "tsx_aborted_cycles", "%", "transaction", "Cycles in transactions that were aborted",
	  "100 * max(0, inside - committed) / cycles" },
	{ "tsx_cycles_per_transaction", "cycles / transaction", "transaction", "The mean length of a transaction",
	  "inside / starts" },
	{ "tsx_cycles_per_elision", "cycles / elision", "transaction", "Cycles in transactions for each elided lock",
	  "inside / elisions" },
	{ 0 },
};

/// MODELS has a byte for each.
static bool is_among(const struct cpu_model *cpu, const char *models)
{
	return cpu->family == 6 && cpu->model && cpu->model <= UINT8_MAX && strchr(models, (int)cpu->model);
}

#define ALDER_AND_RAPTOR_LAKE "\x97\x9a\xb7\xba\xbe\xbf"
#define METEOR_LAKE "\xaa\xac\xb5"
#define SAPPHIRE_TO_GRANITE_RAPIDS "\x8f\xcf\xad\xae"

struct stint_error *add_intel_metrics(struct metric_table *table, const struct pmu *pmu, const struct cpu_model *cpu)
{
	if (pmu_find_alias(pmu, "cycles-t"))
		TRY(metric_table_put_all(table, transactions, transaction_inputs, pmu));
	if (!pmu_find_alias(pmu, "topdown-be-bound"))
		return NULL;
	bool drops = is_among(cpu, ALDER_AND_RAPTOR_LAKE METEOR_LAKE SAPPHIRE_TO_GRANITE_RAPIDS);
	if (pmu_find_alias(pmu, "topdown-heavy-ops"))
		return metric_table_put_all(table, drops ? golden_cove : later_cove, cove_inputs, pmu);
	if (pmu_find_alias(pmu, "slots"))
		return metric_table_put_all(table, ice_lake, ice_lake_inputs, pmu);
	TRY(metric_table_put_all(table, atom, atom_inputs, pmu));
	return is_among(cpu, ALDER_AND_RAPTOR_LAKE) ? metric_table_put_all(table, gracemont, atom_inputs, pmu) : NULL;
}
