// The facts about the machine that Intel's formulas use.
#pragma once

#include "event/pmu.h"

/// Start with the first three members. Each fact is found when it is first asked for.
struct machine_constants {
	const struct pmu_catalog *pmus;
	/// Counts are shown by place, and that place is a socket.
	bool by_place, by_socket;
	double tsc_hertz, cpus, cores, sockets;
};

/// NAME may be a number. VALUE is NAN for one that is not known.
MUST_USE struct stint_error *machine_constant(struct machine_constants *machine, const char *name, double *value);
