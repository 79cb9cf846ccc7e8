// Two levels of Arm's top-down method for Neoverse cores, after its telemetry specifications.
//
// V3 and N3 say why they stalled. For the earlier cores, Arm's second stage is the rates of misses.
#include "count/metrics/metric.h"

#define EVENT(name, code)                    \
	{                                    \
#name, #name, "event=" #code \
	}
#define CONSTANT(name, value)                        \
	{                                            \
		name, #value, .kind = INPUT_CONSTANT \
	}

/// A misprediction costs four cycles, which the front and the back end count as their stalls. PHANTOM slots are
/// counted as stalled in each cycle by an erratum.
#define ARM_INPUTS(width, front, back, phantom)                                                                   \
	CONSTANT("width", width), CONSTANT("front", front), CONSTANT("back", back), CONSTANT("phantom", phantom), \
		EVENT(L1I_CACHE_REFILL, 0x1), EVENT(L1D_CACHE_REFILL, 0x3), EVENT(INST_RETIRED, 0x8),             \
		EVENT(BR_MIS_PRED, 0x10), EVENT(CPU_CYCLES, 0x11), EVENT(L2D_CACHE_REFILL, 0x17),                 \
		EVENT(BR_MIS_PRED_RETIRED, 0x22), EVENT(STALL_FRONTEND, 0x23), EVENT(STALL_BACKEND, 0x24),        \
		EVENT(DTLB_WALK, 0x34), EVENT(ITLB_WALK, 0x35), EVENT(OP_RETIRED, 0x3a), EVENT(OP_SPEC, 0x3b),    \
		EVENT(STALL_SLOT_BACKEND, 0x3d), EVENT(STALL_SLOT_FRONTEND, 0x3e), EVENT(STALL_SLOT, 0x3f),       \
		EVENT(STALL_FRONTEND_MEMBOUND, 0x8158), EVENT(STALL_FRONTEND_CPUBOUND, 0x8160),                   \
		EVENT(STALL_FRONTEND_FLUSH, 0x8162), EVENT(STALL_BACKEND_MEMBOUND, 0x8164),                       \
		EVENT(STALL_BACKEND_CPUBOUND, 0x816a),                                                            \
	{                                                                                                         \
		0                                                                                                 \
	}

static const struct metric_input n2_early[] = { ARM_INPUTS(5, 1, 3, 1) }, n2_and_n3[] = { ARM_INPUTS(5, 1, 3, 0) };
static const struct metric_input v1[] = { ARM_INPUTS(8, 4, 0, 0) }, v2[] = { ARM_INPUTS(8, 1, 3, 0) };
static const struct metric_input v3[] = { ARM_INPUTS(10, 0, 0, 0) };

#define STALLED(slots) "(" slots " / CPU_CYCLES - phantom) / width"
#define ISSUED "(1 - " STALLED("STALL_SLOT") ")"
#define OF_SLOTS(name, meaning, formula, locator)                                                                  \
	{                                                                                                          \
		name, "percent of slots", "TopdownL1;Topdown_L1", meaning, "100 * (" formula ")", 1, NULL, locator \
	}

/// The arguments are the cycles of recovery from flushes: all, and those that each end took for its stalls.
#define LEVEL_1(all, front, back)                                                                   \
	OF_SLOTS("retiring", "Slots that did useful work", ISSUED " * OP_RETIRED / OP_SPEC", NULL), \
		OF_SLOTS("backend_bound", "Slots lost for want of data or of units",                \
			 "(STALL_SLOT_BACKEND / width - " back ") / CPU_CYCLES", "event=0x3d"),     \
		OF_SLOTS("frontend_bound", "Slots for which nothing was fetched",                   \
			 STALLED("STALL_SLOT_FRONTEND") " - " front " / CPU_CYCLES", "event=0x3e"), \
		OF_SLOTS("bad_speculation", "Slots spent on work that was thrown away",             \
			 ISSUED " * (1 - OP_RETIRED / OP_SPEC) + " all " / CPU_CYCLES", "event=0x22")

#define MISSES(name, parent, what, event)                                                   \
	{                                                                                   \
		name "_mpki", "MPKI", "TopdownL2;MPKI", what " in a thousand instructions", \
			"1000 * " event " / INST_RETIRED", 2, parent                        \
	}
#define LEVEL_2_BY_MISSES(front, back, speculation)                                                       \
	MISSES("l1d_cache", back, "Refills of the first data cache", "L1D_CACHE_REFILL"),                 \
		MISSES("l2_cache", back, "Refills of the second cache", "L2D_CACHE_REFILL"),              \
		MISSES("dtlb", back, "Walks of the page tables for data", "DTLB_WALK"),                   \
		MISSES("l1i_cache", front, "Refills of the first instruction cache", "L1I_CACHE_REFILL"), \
		MISSES("itlb", front, "Walks of the page tables for code", "ITLB_WALK"),                  \
		MISSES("branch", speculation, "Mispredicted branches", "BR_MIS_PRED_RETIRED")

#define OF_CYCLES(name, level, parent, meaning, quotient, locator)                                               \
	{                                                                                                        \
		name, "percent of cycles", "TopdownL" #level, meaning, "100 * " quotient, level, parent, locator \
	}

/// N1 counts no slots.
static const struct metric by_cycles[] = {
	OF_CYCLES("backend_stalled_cycles", 1, NULL, "Cycles lost for want of data or of units",
		  "STALL_BACKEND / CPU_CYCLES", "event=0x24"),
	OF_CYCLES("frontend_stalled_cycles", 1, NULL, "Cycles for which nothing was fetched",
		  "STALL_FRONTEND / CPU_CYCLES", "event=0x23"),
	LEVEL_2_BY_MISSES("frontend_stalled_cycles", "backend_stalled_cycles", "frontend_stalled_cycles"),
	{ 0 },
};
static const struct metric by_slots[] = {
	LEVEL_1("4 * BR_MIS_PRED", "front * BR_MIS_PRED", "back * BR_MIS_PRED"),
	LEVEL_2_BY_MISSES("frontend_bound", "backend_bound", "bad_speculation"),
	{ 0 },
};
static const struct metric by_causes[] = {
	LEVEL_1("STALL_FRONTEND_FLUSH", "STALL_FRONTEND_FLUSH", "0"),
	OF_CYCLES("backend_mem_bound", 2, "backend_bound", "The back end's stalls that were for memory",
		  "STALL_BACKEND_MEMBOUND / STALL_BACKEND", "event=0x8164"),
	OF_CYCLES("backend_core_bound", 2, "backend_bound", "The back end's stalls that were for the core",
		  "STALL_BACKEND_CPUBOUND / STALL_BACKEND", "event=0x816a"),
	OF_CYCLES("frontend_mem_bound", 2, "frontend_bound", "The front end's stalls that were for memory",
		  "STALL_FRONTEND_MEMBOUND / STALL_FRONTEND", "event=0x8158"),
	OF_CYCLES("frontend_core_bound", 2, "frontend_bound", "The front end's stalls that were for the core",
		  "STALL_FRONTEND_CPUBOUND / STALL_FRONTEND", "event=0x8160"),
	{ 0 },
};

enum {
	ARM_LIMITED = 0x41,
	MICROSOFT = 0x6d,
};

/// The first that fits holds.
static const struct neoverse {
	unsigned implementer, part, from_revision;
	const struct metric *metrics;
	const struct metric_input *inputs;
} neoverses[] = {
	{ ARM_LIMITED, 0xd0c, 0, by_cycles, n2_and_n3 },
	{ ARM_LIMITED, 0xd49, 3, by_slots, n2_and_n3 },
	{ ARM_LIMITED, 0xd49, 0, by_slots, n2_early },
	// Cobalt 100 is an N2 r0p0.
	{ MICROSOFT, 0xd49, 0, by_slots, n2_early },
	{ ARM_LIMITED, 0xd8e, 0, by_causes, n2_and_n3 },
	{ ARM_LIMITED, 0xd40, 0, by_slots, v1 },
	{ ARM_LIMITED, 0xd4f, 0, by_slots, v2 },
	{ ARM_LIMITED, 0xd84, 0, by_causes, v3 },
};

struct stint_error *add_arm_metrics(struct metric_table *table, const struct pmu *pmu, const struct cpu_model *cpu)
{
	for (const struct neoverse *core = neoverses; core < neoverses + COUNT_OF(neoverses); core++)
		if (core->implementer == cpu->family && core->part == cpu->model &&
		    cpu->stepping >= core->from_revision)
			return metric_table_put_all(table, core->metrics, core->inputs, pmu);
	return NULL;
}
