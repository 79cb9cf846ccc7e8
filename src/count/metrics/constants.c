#include "count/metrics/constants.h"

#include "base/clock.h"
#include "count/topology.h"
#include "kernel/settings.h"

#include <math.h>

#ifdef __x86_64__
/// Reads both clocks at one moment: that of the try which was disturbed least.
static void read_clocks(uint64_t *ticks, uint64_t *ns)
{
	uint64_t shortest = UINT64_MAX;
	for (int tries = 0; tries < 8; tries++) {
		uint64_t before = __builtin_ia32_rdtsc(), now = monotonic_ns(),
			 length = __builtin_ia32_rdtsc() - before;
		if (length <= shortest) {
			shortest = length;
			*ticks = before + length / 2;
			*ns = now;
		}
	}
}

/// The kernel does not tell it, nor does every CPU.
static double measure_tsc(void)
{
	uint64_t ticks[2] = { 0 }, ns[2] = { 0 };
	read_clocks(&ticks[0], &ns[0]);
	usleep(5000);
	read_clocks(&ticks[1], &ns[1]);
	return (double)(ticks[1] - ticks[0]) * NS_PER_SECOND / (double)(ns[1] - ns[0]);
}
#else
static double measure_tsc(void)
{
	return NAN;
}
#endif

static struct stint_error *count_places(struct machine_constants *machine)
{
	AUTO_VECTOR struct topology topology = { 0 };
	SCOPED(cpu_list) cpus = { 0 };
	TRY(cpu_list_of_machine("online", &cpus));
	TRY(topology_of_machine(&topology));
	FOR_EACH(cpu, &cpus) {
		struct cpu_site site = topology_site(&topology, *cpu);
		bool new_socket = true, new_core = true;
		for (const int *earlier = cpus.items; earlier < cpu; earlier++) {
			struct cpu_site other = topology_site(&topology, *earlier);
			new_socket &= other.socket != site.socket;
			new_core &= other.socket != site.socket || other.die != site.die || other.core != site.core;
		}
		machine->cpus++;
		machine->cores += new_core;
		machine->sockets += new_socket;
	}
	return NULL;
}

struct stint_error *machine_constant(struct machine_constants *machine, const char *name, double *value)
{
	char *end;
	*value = strtod(name, &end);
	if (end > name && !*end)
		return NULL;
	if (!strcmp(name, "SYSTEM_TSC_FREQ")) {
		*value = machine->tsc_hertz = machine->tsc_hertz > 0 ? machine->tsc_hertz : measure_tsc();
		return NULL;
	}
	if (machine->cpus == 0)
		TRY(count_places(machine));
	double agents = 0;
	FOR_EACH(pmu, machine->pmus)
		agents += pmu_matches(pmu, "uncore_cha");
	// Formulas take the counts of all sockets for granted. A row by any other place has an unknown part of them.
	double sockets = machine->by_socket ? 1 : machine->by_place && machine->sockets > 1 ? NAN : machine->sockets;
	const struct {
		const char *name;
		double value;
	} facts[] = {
		{ "HYPERTHREADING_ON", machine->cpus > machine->cores },
		{ "THREADS_PER_CORE", ceil(machine->cpus / machine->cores) },
		{ "SOCKET_COUNT", sockets },
		{ "CORES_PER_SOCKET", machine->cores / machine->sockets },
		{ "CHAS_PER_SOCKET", agents > 0 ? agents : NAN },
		{ "system.sockets[0].cpus.count * system.socket_count", machine->cpus / machine->sockets * sockets },
	};
	*value = NAN;
	for (size_t i = 0; i < COUNT_OF(facts); i++)
		if (!strcmp(name, facts[i].name))
			*value = facts[i].value;
	return NULL;
}
