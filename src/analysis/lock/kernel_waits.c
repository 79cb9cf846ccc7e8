#include "analysis/lock/kernel_waits.h"

#include "analysis/lock/lock.h"
#include "analysis/lock/lock_types.h"

enum {
	/// More than can end in other CPUs' rings while one ring waits to be drained.
	LEAST_HELD = 64 << 10
};

static struct kernel_wait_key key_of(const struct occurrence *occurrence)
{
	const struct sample *sample = &occurrence->seen->sample;
	return (struct kernel_wait_key){ sample->tid ? (uint32_t)sample->tid : (uint64_t)(uint32_t)sample->cpu << 32,
					 occurrence_number(occurrence, FIELD_ADDRESS) };
}

static struct stint_error *hear(struct kernel_waits *waits, const struct sample *sample)
{
	struct last_heard *cpu = SET_ADD(&waits->cpus, (uint32_t)sample->cpu);
	TRY_ALLOC(cpu);
	cpu->time = sample->time;
	return NULL;
}

struct stint_error *kernel_waits_begin(struct kernel_waits *waits, const struct occurrence *occurrence, uint64_t site,
				       struct kernel_wait **out)
{
	const struct sample *sample = &occurrence->seen->sample;
	TRY(hear(waits, sample));
	const uint64_t flags = occurrence_number(occurrence, FIELD_FLAGS);
	struct kernel_wait *wait = SET_FIND(&waits->open, key_of(occurrence));
	// A mutex begins again, from another place, each time that it turns from spinning to sleeping or back.
	*out = NULL;
	if (wait && flags & LOCK_MUTEX && (flags != wait->flags || site != wait->site))
		return NULL;
	waits->doubted += wait && wait->row != NO_ROW;
	TRY_ALLOC(*out = wait ?: SET_ADD(&waits->open, key_of(occurrence)));
	**out = (struct kernel_wait){ key_of(occurrence), sample->time, 0, site, flags, sample->cpu, NO_ROW };
	return NULL;
}

static void hand_over(struct kernel_waits *waits, size_t count)
{
	for (size_t i = 0; i < count; i++)
		waits->take(waits->context, &waits->held.items[i]);
	waits->held.count -= count;
	if (waits->held.count)
		memmove(waits->held.items, waits->held.items + count, waits->held.count * sizeof(*waits->held.items));
}

struct stint_error *kernel_waits_end(struct kernel_waits *waits, const struct occurrence *occurrence)
{
	const struct sample *sample = &occurrence->seen->sample;
	TRY(hear(waits, sample));
	struct kernel_wait *wait = SET_FIND(&waits->open, key_of(occurrence));
	if (!wait)
		return NULL;
	wait->end = MAX(sample->time, wait->start);
	if (wait->row != NO_ROW)
		TRY_ALLOC(VECTOR_PUSH(&waits->held, *wait));
	SET_REMOVE(&waits->open, wait);
	if (waits->held.count == 2 * (size_t)LEAST_HELD)
		hand_over(waits, LEAST_HELD);
	return NULL;
}

/// A thread that spins stays on its CPU.
static bool may_have_been_on(const struct kernel_wait *wait, int32_t cpu)
{
	return wait->cpu == cpu || (wait->flags & (LOCK_SPINS | LOCK_MUTEX)) != LOCK_SPINS;
}

void kernel_waits_lose(struct kernel_waits *waits, int32_t cpu)
{
	for (size_t i = waits->open.count; i--;) {
		struct kernel_wait *wait = &waits->open.items[i];
		if (may_have_been_on(wait, cpu)) {
			waits->doubted += wait->row != NO_ROW;
			SET_REMOVE(&waits->open, wait);
		}
	}
	const struct last_heard *heard = SET_FIND(&waits->cpus, (uint32_t)cpu);
	size_t kept = waits->held.count;
	while (kept && (!heard || waits->held.items[kept - 1].end > heard->time))
		kept--;
	for (size_t i = kept; i < waits->held.count; i++)
		if (!may_have_been_on(&waits->held.items[i], cpu))
			waits->held.items[kept++] = waits->held.items[i];
	waits->doubted += waits->held.count - kept;
	waits->held.count = kept;
}

void kernel_waits_finish(struct kernel_waits *waits)
{
	hand_over(waits, waits->held.count);
}

void kernel_waits_release(struct kernel_waits *waits)
{
	SET_RELEASE(&waits->open);
	VECTOR_RELEASE(&waits->held);
	SET_RELEASE(&waits->cpus);
}
