// Which design a kind of core is, for choosing its maker's tables and formulas.
#pragma once

#include "event/pmu.h"

enum cpu_maker {
	MAKER_UNKNOWN,
	MAKER_INTEL,
	MAKER_AMD,
	/// Any arm64 core, whoever implemented it.
	MAKER_ARM,
};

struct cpu_model {
	enum cpu_maker maker;
	/// On Arm: the implementer, the part, and 0xXY for rXpY.
	unsigned family, model, stepping;
	/// As perf writes it: GenuineIntel-6-8F-4, or the MIDR register.
	char id[48];
};

/// CORE may be NULL for the first CPU. As in perf, the variable PERF_CPUID stands in for what the CPU says.
struct cpu_model cpu_model_of(struct event_list *list, const struct pmu *core);
