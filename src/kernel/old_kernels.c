#include "kernel/old_kernels.h"

#include "event/core_kinds.h"
#include "kernel/open_errors.h"

#include <errno.h>

static const struct attr_feature {
	const char *name, *since;
	/// The bits that ask for it.
	struct perf_event_attr bits;
	/// Without it the user would not get what a flag asked for.
	bool essential;
} features[] = {
	{ "counts of lost samples", "6.0", { .read_format = PERF_FORMAT_LOST } },
	{ "build ids in mappings", "5.12", { .build_id = 1 } },
	{ "weights in several parts", "5.12", { .sample_type = PERF_SAMPLE_WEIGHT_STRUCT } },
	{ "code page sizes", "5.11", { .sample_type = PERF_SAMPLE_CODE_PAGE_SIZE }, true },
	{ "data page sizes", "5.11", { .sample_type = PERF_SAMPLE_DATA_PAGE_SIZE }, true },
	{ "cgroup records", "5.7", { .cgroup = 1 }, true },
	{ "BPF program records", "5.1", { .bpf_event = 1 } },
	{ "kernel symbol records", "5.1", { .ksymbol = 1 } },
	{ "namespace records", "4.12", { .namespaces = 1 }, true },
	{ "rings that overwrite", "4.7", { .write_backward = 1 }, true },
	{ "switch records", "4.3", { .context_switch = 1 }, true },
	{ "a choice of clock", "4.1", { .use_clockid = 1 }, true },
};

/// Asks with an event that any user may open. Only EINVAL is a refusal of the bits.
static bool kernel_refuses(const struct perf_event_attr *bits)
{
	struct perf_event_attr attr = *bits;
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	AUTO_CLOSE int fd = open_perf_event(&attr, 0, -1, -1, 0);
	return fd < 0 && errno == EINVAL;
}

/// The errno value with which cycles are refused on the PMU of this type, or on any for 0. 0 if they are not.
static int refusal_of_cycles(uint64_t pmu_type)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_CPU_CYCLES | pmu_type << PERF_PMU_TYPE_SHIFT,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	AUTO_CLOSE int fd = open_perf_event(&attr, 0, -1, -1, 0);
	return fd < 0 ? errno : 0;
}

// It cannot wait for a refusal: before Linux 5.13, a cache event's upper half is ignored.
void mind_kinds_of_core(struct event_list *events)
{
	bool probed = false, by_cpu = false;
	FOR_EACH(event, events) {
		uint32_t kind = attr_core_kind(&event->attr);
		if (!kind || !event->cpus)
			continue;
		if (!probed) {
			int refusal = refusal_of_cycles(kind);
			by_cpu = (refusal == ENOENT || refusal == EINVAL) && refusal_of_cycles(0) != refusal;
			probed = true;
		}
		event->finds_pmu_by_cpu = by_cpu;
	}
}

struct perf_event_attr attr_to_open(const struct event *event)
{
	struct perf_event_attr attr = event->attr;
	if (event->finds_pmu_by_cpu)
		attr.config &= PERF_HW_EVENT_MASK;
	return attr;
}

static bool has_bits(const struct perf_event_attr *attr, const struct perf_event_attr *bits)
{
	for (size_t i = 0; i < sizeof(*attr); i++)
		if (((const uint8_t *)bits)[i] & ~((const uint8_t *)attr)[i])
			return false;
	return true;
}

static void clear_bits(struct perf_event_attr *attr, const struct perf_event_attr *bits)
{
	for (size_t i = 0; i < sizeof(*attr); i++)
		((uint8_t *)attr)[i] &= ~((const uint8_t *)bits)[i];
	if (bits->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		attr->sample_type |= PERF_SAMPLE_WEIGHT;
}

static bool is_missing(const struct event_list *events, const struct perf_event_attr *bits)
{
	FOR_EACH(event, events)
		if (has_bits(&event->attr, bits))
			return kernel_refuses(bits);
	return false;
}

static bool give_up_inherited_reads(struct event_list *events, const struct notes *notes)
{
	static const struct perf_event_attr bits = { .inherit = 1, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID };
	if (!is_missing(events, &bits))
		return false;
	FOR_EACH(event, events) {
		struct event *leader = &events->items[event->leader];
		if (has_bits(&event->attr, &bits))
			for (size_t i = 0; i < leader->group_size; i++)
				leader[i].attr.inherit = 0;
	}
	note(notes, NOTE_WARNING,
	     "before Linux 6.12, events with the modifier S do not follow new threads or children");
	return true;
}

struct stint_error *give_up_missing_features(struct event_list *events, const struct notes *notes, bool *changed)
{
	*changed = give_up_inherited_reads(events, notes);
	for (const struct attr_feature *feature = features; feature < features + COUNT_OF(features); feature++) {
		if (!is_missing(events, &feature->bits))
			continue;
		if (feature->essential)
			return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this kernel lacks %s", feature->name),
					  "Leave out the flag that asks for this, or use Linux %s or later.",
					  feature->since);
		FOR_EACH(event, events)
			if (has_bits(&event->attr, &feature->bits))
				clear_bits(&event->attr, &feature->bits);
		note(notes, NOTE_DETAIL, "doing without %s, which came in Linux %s", feature->name, feature->since);
		*changed = true;
	}
	return NULL;
}
