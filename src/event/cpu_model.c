#include "event/cpu_model.h"

#include "base/words.h"

#include <stdio.h>

#ifdef __x86_64__
#include <cpuid.h>

static void read_id(struct event_list *list, const struct pmu *core, struct cpu_model *cpu)
{
	unsigned version, maker[3], unused;
	__cpuid(0, unused, maker[0], maker[2], maker[1]);
	__cpuid(1, version, unused, unused, unused);
	unsigned family = version >> 8 & 0xf, model = (version >> 4 & 0xf) | (version >> 12 & 0xf0);
	snprintf(cpu->id, sizeof(cpu->id), "%.12s-%u-%X-%X", (const char *)maker,
		 family + (family == 0xf ? version >> 20 & 0xff : 0), model, version & 0xf);
}
#else
static void read_id(struct event_list *list, const struct pmu *core, struct cpu_model *cpu)
{
	const char *midr = NULL;
	stint_error_free(folder_read(&list->arena, &midr, "%s/devices/system/cpu/cpu%lu/regs/identification/midr_el1",
				     list->roots.sysfs ?: "/sys",
				     core && core->cpus ? strtoul(core->cpus, NULL, 10) : 0));
	snprintf(cpu->id, sizeof(cpu->id), "%s", midr ?: "unknown");
}
#endif

struct cpu_model cpu_model_of(struct event_list *list, const struct pmu *core)
{
	struct cpu_model cpu = { 0 };
	const char *given = getenv("PERF_CPUID");
	if (given)
		snprintf(cpu.id, sizeof(cpu.id), "%s", given);
	else
		read_id(list, core, &cpu);
	uint64_t midr;
	char *at = strchr(cpu.id, '-');
	if (at) {
		cpu.maker = starts_with(cpu.id, "GenuineIntel")	  ? MAKER_INTEL
			    : starts_with(cpu.id, "AuthenticAMD") ? MAKER_AMD
								  : MAKER_UNKNOWN;
		cpu.family = (unsigned)strtoul(at + 1, &at, 10);
		cpu.model = *at ? (unsigned)strtoul(at + 1, &at, 16) : 0;
		cpu.stepping = *at ? (unsigned)strtoul(at + 1, &at, 16) : 0;
	} else if (string_to_u64(cpu.id, &midr)) {
		cpu.maker = MAKER_ARM;
		cpu.family = midr >> 24 & 0xff;
		cpu.model = midr >> 4 & 0xfff;
		cpu.stepping = (midr >> 16 & 0xf0) | (midr & 0xf);
	}
	return cpu;
}
