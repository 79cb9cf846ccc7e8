#include "count/ratios.h"

#define HARDWARE(name, divisor) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, PERF_COUNT_HW_##divisor
#define LOAD_MISSES(cache)                                                                       \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16, \
		PERF_COUNT_HW_CACHE_##cache

/// The units are perf's, since scripts look for them.
static const struct quotient {
	uint32_t type;
	uint64_t config, divisor;
	const char *unit;
	enum ratio_style style;
} quotients[] = {
	{ HARDWARE(INSTRUCTIONS, CPU_CYCLES), "insn per cycle", RATIO_TWO_DECIMALS },
	{ HARDWARE(BRANCH_MISSES, BRANCH_INSTRUCTIONS), "of all branches", RATIO_PERCENT },
	{ HARDWARE(CACHE_MISSES, CACHE_REFERENCES), "of all cache refs", RATIO_PERCENT },
	{ HARDWARE(STALLED_CYCLES_FRONTEND, CPU_CYCLES), "frontend cycles idle", RATIO_PERCENT },
	{ HARDWARE(STALLED_CYCLES_BACKEND, CPU_CYCLES), "backend cycles idle", RATIO_PERCENT },
	{ LOAD_MISSES(L1D), "of all L1-dcache accesses", RATIO_PERCENT },
	{ LOAD_MISSES(L1I), "of all L1-icache accesses", RATIO_PERCENT },
	{ LOAD_MISSES(LL), "of all LL-cache accesses", RATIO_PERCENT },
	{ LOAD_MISSES(DTLB), "of all dTLB cache accesses", RATIO_PERCENT },
	{ LOAD_MISSES(ITLB), "of all iTLB cache accesses", RATIO_PERCENT },
};

static bool is_generic(const struct tallied_event *event, uint32_t type, uint64_t config)
{
	return event->event.attr.type == type && (event->event.attr.config & PERF_HW_EVENT_MASK) == config;
}

static bool same_cgroup(const struct tallied_event *a, const struct tallied_event *b)
{
	return !strcmp(a->cgroup ?: "", b->cgroup ?: "");
}

/// A quotient of cycles:u and instructions:k, or of two kinds of core, would mean nothing.
static bool same_scope(const struct tallied_event *left, const struct tallied_event *right)
{
	const struct perf_event_attr *a = &left->event.attr, *b = &right->event.attr;
	return a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel &&
	       a->exclude_hv == b->exclude_hv && a->exclude_host == b->exclude_host &&
	       a->exclude_guest == b->exclude_guest && a->exclude_idle == b->exclude_idle &&
	       a->config >> PERF_PMU_TYPE_SHIFT == b->config >> PERF_PMU_TYPE_SHIFT && same_cgroup(left, right);
}

/// The event to divide by, or NULL. One of the same group is best, since it ran at the same times.
static const struct tallied_event *find_divisor(const struct tally *tally, const struct tallied_event *event,
						const struct quotient *quotient)
{
	const struct tallied_event *found = NULL;
	FOR_EACH(other, tally)
		if (other->supported && is_generic(other, quotient->type, quotient->divisor) &&
		    same_scope(event, other) && (!found || other->event.leader == event->event.leader))
			found = other;
	return found;
}

static const struct tallied_event *find_clock(const struct tally *tally, const struct tallied_event *event)
{
	FOR_EACH(other, tally)
		if (other->supported && event_is_clock(&other->event) && same_cgroup(event, other))
			return other;
	return NULL;
}

/// How to find an event's ratio in any place.
struct recipe {
	struct ratio ratio;
	double factor;
	/// NULL to divide by the time that passed.
	const struct tallied_event *divisor;
	/// Divide by the time on its own kind of core instead.
	bool by_own_time;
};

static struct recipe recipe_for(const struct tally *tally, size_t index)
{
	const struct tallied_event *event = &tally->items[index];
	if (!event->supported || event->event.tool)
		return (struct recipe){ 0 };
	if (event_is_clock(&event->event))
		return (struct recipe){ .ratio.unit = "CPUs utilized", .factor = 1 };
	for (const struct quotient *quotient = quotients; quotient < quotients + COUNT_OF(quotients); quotient++) {
		const struct tallied_event *divisor = is_generic(event, quotient->type, quotient->config)
							      ? find_divisor(tally, event, quotient)
							      : NULL;
		if (divisor)
			return (struct recipe){ { .unit = quotient->unit, .style = quotient->style },
						.factor = quotient->style == RATIO_PERCENT ? 100 : 1,
						.divisor = divisor };
	}
	struct recipe recipe = { .divisor = find_clock(tally, event), .by_own_time = event_has_twins(tally, index) };
	// What a package counts, or what has a unit of its own, has no rate per second of CPU time.
	if (!recipe.divisor || event->event.uncore || *event->event.unit)
		return (struct recipe){ 0 };
	bool cycles = is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	recipe.ratio = (struct ratio){ .unit = cycles ? "GHz" : "/sec", .is_rate = !cycles };
	recipe.factor = cycles ? 1 : NS_PER_SECOND;
	return recipe;
}

static double divisor_in(const struct sheet *sheet, const struct count_row *row, const struct recipe *recipe)
{
	if (!recipe->divisor)
		return sheet->elapsed_ns.mean;
	if (recipe->by_own_time)
		return row->covered_ns.mean;
	struct row_key key = { (uint32_t)(recipe->divisor - sheet->tally->items), row->key.place };
	const struct count_row *other = SET_FIND(sheet, key);
	return other ? other->count.mean : 0;
}

void sheet_find_ratios(struct sheet *sheet)
{
	struct recipe recipe = { 0 };
	FOR_EACH(row, sheet) {
		if (row == sheet->items || row->key.event != row[-1].key.event)
			recipe = recipe_for(sheet->tally, row->key.event);
		row->ratio = recipe.ratio;
		double divisor = recipe.ratio.unit ? divisor_in(sheet, row, &recipe) : 0;
		row->ratio.known = row->count.count && divisor > 0;
		if (row->ratio.known)
			row->ratio.value = recipe.factor * row->count.mean / divisor;
	}
}
