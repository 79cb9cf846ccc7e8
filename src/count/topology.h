// Where each CPU is: its socket, die, cluster, core, cache and memory node.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct recording;

struct cpu_site {
	int socket, die, core, node, cluster;
	/// Of the one cache that was asked about. As in perf, it goes by its first CPU.
	int cache_level, cache;
};

/// By CPU number. What is not known is 0.
struct topology {
	VECTOR_OF(struct cpu_site);
};

MUST_USE struct stint_error *topology_of_machine(struct topology *topology);
MUST_USE struct stint_error *topology_of_recording(const struct recording *recording, struct topology *topology);
/// Only the nodes, of which a recording need say nothing.
MUST_USE struct stint_error *topology_nodes_of_recording(const struct recording *recording, struct topology *topology);

/// These add the cache of a LEVEL, or the last for 0, to a topology. It is an error if no CPU has one.
MUST_USE struct stint_error *topology_add_machine_caches(struct topology *topology, unsigned level);
MUST_USE struct stint_error *topology_add_recorded_caches(const struct recording *recording, struct topology *topology,
							  unsigned level);

static inline struct cpu_site topology_site(const struct topology *topology, int cpu)
{
	return cpu >= 0 && (size_t)cpu < topology->count ? topology->items[cpu] : (struct cpu_site){ 0 };
}
