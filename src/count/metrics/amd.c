// Two levels of AMD's pipeline utilization, for Zen 4 and Zen 5, whose classes uProf's user guide describes.
#include "count/metrics/metric.h"

#define ZEN_INPUTS(width, resyncs)                                                                             \
	{ "width", width, .kind = INPUT_CONSTANT }, { "cycles", "ls_not_halted_cyc", "event=0x76" },           \
		{ "no_ops", "de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x1" },         \
		{ "no_op_cycles", "de_no_dispatch_per_slot.no_ops_from_frontend:c" width,                      \
		  "event=0x1a0,umask=0x1,cmask=" width },                                                      \
		{ "stalls", "de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e" },              \
		{ "sibling", "de_no_dispatch_per_slot.smt_contention", "event=0x1a0,umask=0x60" },             \
		{ "dispatched", "de_src_op_disp.all", "event=0xaa,umask=0x7" },                                \
		{ "retired", "ex_ret_ops", "event=0xc1" }, { "microcode", "ex_ret_ucode_ops", "event=0x1c2" }, \
		{ "misses", "ex_ret_brn_misp", "event=0xc3" }, { "resyncs", "resyncs", resyncs },              \
		{ "waits", "ex_no_retire.not_complete", "event=0xd6,umask=0x2" },                              \
		{ "load_waits", "ex_no_retire.load_not_complete", "event=0xd6,umask=0xa2" },                   \
	{                                                                                                      \
		0                                                                                              \
	}

static const struct metric_input zen_4_inputs[] = { ZEN_INPUTS("6", "event=0x96") };
static const struct metric_input zen_5_inputs[] = { ZEN_INPUTS("8", "event=0x9f,umask=0x1") };

#define OF_SLOTS(count) "100 * " count " / (width * cycles)"
#define LEVEL_1(name, meaning, count, locator)                                      \
	{                                                                           \
		name, "%", "PipelineL1", meaning, OF_SLOTS(count), 1, NULL, locator \
	}
#define LEVEL_2(parent, name, meaning, count, locator)                                                            \
	{                                                                                                         \
		parent "_" name, "%", "PipelineL2;" parent "_group", meaning, OF_SLOTS(count), 2, parent, locator \
	}

static const struct metric zen[] = {
	LEVEL_1("retiring", "Slots that did useful work", "retired", NULL),
	LEVEL_1("backend_bound", "Slots lost for want of data or of units", "stalls", "event=0x1a0,umask=0x1e"),
	LEVEL_1("frontend_bound", "Slots for which nothing was fetched", "no_ops", "event=0x1a0,umask=0x1"),
	LEVEL_1("bad_speculation", "Slots spent on work that was thrown away", "(dispatched - retired)",
		"branch-misses"),
	LEVEL_1("smt_contention", "Slots that the core's other thread had", "sibling", NULL),
	LEVEL_2("retiring", "fastpath", "Operations that were decoded directly", "(retired - microcode)", NULL),
	LEVEL_2("retiring", "microcode", "Operations from microcode", "microcode", NULL),
	LEVEL_2("backend_bound", "memory", "Waiting for loads", "stalls * load_waits / waits", "event=0xd6,umask=0xa2"),
	LEVEL_2("backend_bound", "cpu", "Waiting for units, or for earlier results",
		"stalls * (1 - load_waits / waits)", NULL),
	LEVEL_2("frontend_bound", "latency", "Fetching waited, as for the instruction cache", "width * no_op_cycles",
		NULL),
	LEVEL_2("frontend_bound", "bandwidth", "Fetching and decoding were too slow", "(no_ops - width * no_op_cycles)",
		NULL),
	LEVEL_2("bad_speculation", "mispredicts", "After mispredicted branches",
		"(dispatched - retired) * misses / (misses + resyncs)", NULL),
	LEVEL_2("bad_speculation", "pipeline_restarts", "After other flushes of the pipeline",
		"(dispatched - retired) * resyncs / (misses + resyncs)", "cycles"),
	{ 0 },
};

struct stint_error *add_amd_metrics(struct metric_table *table, const struct pmu *pmu, const struct cpu_model *cpu)
{
	// Each family holds two generations, in blocks of 16 models.
	unsigned block = cpu->model >> 4;
	if (cpu->family == 0x19 && (block == 1 || (block >= 6 && block <= 0xa)))
		return metric_table_put_all(table, zen, zen_4_inputs, pmu);
	if (cpu->family == 0x1a && block != 5 && block <= 7)
		return metric_table_put_all(table, zen, zen_5_inputs, pmu);
	return NULL;
}
