#include "count/metrics/packing.h"

#include "kernel/old_kernels.h"
#include "kernel/open_errors.h"
#include "kernel/settings.h"

#include <errno.h>

enum {
	/// More than any core can count at once.
	MOST_IN_PACK = 48,
	/// Intel's fixed counter of slots, and the range of the classes that are read with it.
	SLOTS_CONFIG = 0x400,
	FIRST_CLASS_CONFIG = 0x8000,
	CLASS_BITS = 0x700,
};

#define NO_PACK UINT32_MAX

static const struct event *event_of(const struct counter_packing *packing, uint32_t wish)
{
	return &packing->pool.items[packing->wishes.items[wish].first];
}

static bool are_equal(const struct event *a, const struct event *b)
{
	return !memcmp(&a->attr, &b->attr, sizeof(a->attr)) && a->tool == b->tool &&
	       !strcmp(a->cpus ?: "", b->cpus ?: "");
}

struct stint_error *packing_wish(struct counter_packing *packing, size_t first, const struct pmu *core, uint32_t *wish)
{
	struct event_list *list = packing->list;
	struct wish wanted = { (uint32_t)packing->pool.count, (uint32_t)(list->count - first), core };
	list->count = first;
	for (*wish = 0; *wish < packing->wishes.count; ++*wish)
		if (packing->wishes.items[*wish].count == wanted.count &&
		    are_equal(event_of(packing, *wish), &list->items[first]))
			return NULL;
	TRY_ALLOC(VECTOR_APPEND(&packing->pool, &list->items[first], wanted.count) &&
		  VECTOR_PUSH(&packing->wishes, wanted));
	return NULL;
}

static struct stint_error *wish_by_name(struct counter_packing *packing, const struct pmu *core, const char *name,
					uint32_t *wish)
{
	struct event_list *list = packing->list;
	const char *text = arena_format(&list->arena, "%s/%s/", core->name, name);
	TRY_ALLOC(text);
	TRY(event_list_parse(list, text));
	mind_kinds_of_core(list);
	if (list->pmus->core_count == 1)
		VECTOR_LAST(list)->name = name;
	return packing_wish(packing, list->latest, core, wish);
}

static bool has_slots(const struct pmu *core)
{
	return core && pmu_find_name(&core->aliases, "slots");
}

static bool is_slots(const struct counter_packing *packing, uint32_t wish)
{
	return has_slots(packing->wishes.items[wish].core) && event_of(packing, wish)->attr.config == SLOTS_CONFIG;
}

/// The kernel takes such an event only in a group that the slots lead.
static bool is_class(const struct counter_packing *packing, uint32_t wish)
{
	return has_slots(packing->wishes.items[wish].core) &&
	       (event_of(packing, wish)->attr.config & ~(uint64_t)CLASS_BITS) == FIRST_CLASS_CONFIG;
}

static void pack_release(struct pack *pack)
{
	VECTOR_RELEASE(pack);
}

static bool pack_has(const struct pack *pack, uint32_t wish)
{
	FOR_EACH(member, pack)
		if (*member == wish)
			return true;
	return false;
}

static struct stint_error *pack_add(struct counter_packing *packing, struct pack *pack, uint32_t wish)
{
	pack->core = packing->wishes.items[wish].core;
	if (is_class(packing, wish)) {
		uint32_t slots;
		TRY(wish_by_name(packing, pack->core, "slots", &slots));
		if (is_slots(packing, slots))
			TRY(pack_add(packing, pack, slots));
	}
	if (pack_has(pack, wish))
		return NULL;
	TRY_ALLOC(VECTOR_PUSH(pack, wish));
	if (is_slots(packing, wish)) {
		memmove(pack->items + 1, pack->items, (pack->count - 1) * sizeof(wish));
		pack->items[0] = wish;
	}
	return NULL;
}

static struct stint_error *pack_add_all(struct counter_packing *packing, struct pack *pack, const struct pack *more)
{
	FOR_EACH(wish, more)
		TRY(pack_add(packing, pack, *wish));
	return NULL;
}

/// Opens it as a group on this thread, which never counts. Gives 0 or the errno value.
static int try_opening(const struct counter_packing *packing, const struct pack *pack)
{
	int fds[MOST_IN_PACK], failure = pack->count > MOST_IN_PACK ? EINVAL : 0;
	size_t count = 0;
	while (!failure && count < pack->count) {
		const struct event *event = event_of(packing, pack->items[count]);
		struct perf_event_attr attr = attr_to_open(event);
		attr.exclude_kernel = attr.exclude_hv = attr.exclude_guest = 1;
		attr.exclude_user = 0;
		// Arm's driver overlooks an event that is off for good.
		attr.disabled = attr.enable_on_exec = !count;
		int cpu = event->cpus ? (int)strtol(event->cpus, NULL, 10) : -1;
		fds[count] = open_perf_event(&attr, 0, cpu, count ? fds[0] : -1, 0);
		failure = fds[count] < 0 ? errno : 0;
		count += !failure;
	}
	while (count)
		close(fds[--count]);
	return failure == EACCES || failure == EPERM ? 0 : failure;
}

struct stint_error *packing_can_count(struct counter_packing *packing, uint32_t wish, bool *can)
{
	SCOPED(pack) alone = { 0 };
	TRY(pack_add(packing, &alone, wish));
	*can = !try_opening(packing, &alone);
	return NULL;
}

/// Whether the events of both can be counted at once. BASE may be NULL.
static struct stint_error *would_fit(struct counter_packing *packing, const struct pack *base, const struct pack *more,
				     bool *fits)
{
	SCOPED(pack) trial = { 0 };
	if (base)
		TRY(pack_add_all(packing, &trial, base));
	TRY(pack_add_all(packing, &trial, more));
	if (kernel_setting("nmi_watchdog", 0)) {
		uint32_t watchdog;
		TRY(wish_by_name(packing, more->core, "cpu-cycles", &watchdog));
		TRY_ALLOC(VECTOR_PUSH(&trial, watchdog));
	}
	*fits = !try_opening(packing, &trial);
	return NULL;
}

static uint32_t find_holder(const struct counter_packing *packing, const struct pack *wanted, size_t from)
{
	for (size_t index = from; index < packing->packs.count; index++) {
		bool has_all = true;
		FOR_EACH(wish, wanted)
			has_all &= pack_has(&packing->packs.items[index], *wish);
		if (has_all)
			return (uint32_t)index;
	}
	return NO_PACK;
}

/// Keeps WANTED together in a pack from FROM on, or in a new one. Unless it is FORCED, it gets none if it is too large.
static struct stint_error *place_together(struct counter_packing *packing, const struct pack *wanted, size_t from,
					  bool forced, uint32_t *place)
{
	*place = find_holder(packing, wanted, from);
	if (*place != NO_PACK)
		return NULL;
	bool fits = true;
	if (!forced)
		TRY(would_fit(packing, NULL, wanted, &fits));
	if (!fits)
		return NULL;
	bool may_join = wanted->core && !packing->no_groups;
	for (*place = (uint32_t)from; *place < packing->packs.count; ++*place) {
		fits = false;
		if (may_join && packing->packs.items[*place].core == wanted->core)
			TRY(would_fit(packing, &packing->packs.items[*place], wanted, &fits));
		if (fits)
			break;
	}
	TRY_ALLOC(*place < packing->packs.count || VECTOR_ADD(&packing->packs));
	return pack_add_all(packing, &packing->packs.items[*place], wanted);
}

struct stint_error *packing_place(struct counter_packing *packing, const uint32_t *wishes, size_t count,
				  uint32_t *packs)
{
	size_t from = packing->no_merging ? packing->packs.count : 0;
	SCOPED(pack) all = { 0 };
	SCOPED(pack) classes = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (packing->wishes.items[wishes[i]].core)
			TRY(pack_add(packing, &all, wishes[i]));
		if (is_class(packing, wishes[i]))
			TRY(pack_add(packing, &classes, wishes[i]));
	}
	// What is too large for one group is kept together as far as the kernel demands.
	const struct pack *together = &all;
	uint32_t shared = NO_PACK;
	if (all.count && !packing->no_groups)
		TRY(place_together(packing, &all, from, false, &shared));
	if (shared == NO_PACK)
		together = &classes;
	if (shared == NO_PACK && classes.count)
		TRY(place_together(packing, &classes, from, true, &shared));
	for (size_t i = 0; i < count; i++) {
		packs[i] = shared;
		if (pack_has(together, wishes[i]))
			continue;
		SCOPED(pack) alone = { 0 };
		TRY(pack_add(packing, &alone, wishes[i]));
		TRY(place_together(packing, &alone, from, true, &packs[i]));
	}
	return NULL;
}

static struct stint_error *add_to_list(struct counter_packing *packing, struct pack *pack)
{
	struct event_list *list = packing->list;
	pack->start = (uint32_t)list->count;
	FOR_EACH(member, pack) {
		list->origins++;
		for (uint32_t box = 0; box < packing->wishes.items[*member].count; box++) {
			struct event event = event_of(packing, *member)[box];
			event.origin = list->origins;
			event.leader = pack->core ? pack->start : list->count;
			event.group_size = !pack->core ? 1 : member == pack->items ? pack->count : 0;
			event.weak_group = true;
			TRY_ALLOC(VECTOR_PUSH(list, event));
		}
	}
	return NULL;
}

struct stint_error *packing_finish(struct counter_packing *packing)
{
	FOR_EACH(pack, &packing->packs)
		TRY(add_to_list(packing, pack));
	return NULL;
}

uint32_t packing_position(const struct counter_packing *packing, uint32_t pack, uint32_t wish)
{
	const struct pack *holder = &packing->packs.items[pack];
	uint32_t index = 0;
	while (holder->items[index] != wish)
		index++;
	return holder->start + index;
}

void packing_release(struct counter_packing *packing)
{
	FOR_EACH(pack, &packing->packs)
		pack_release(pack);
	VECTOR_RELEASE(&packing->packs);
	VECTOR_RELEASE(&packing->wishes);
	VECTOR_RELEASE(&packing->pool);
}
