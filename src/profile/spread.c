#include "profile/spread.h"

#include "stream/passes/wait_lengths.h"

/// The trait's bytes are groups. Its number is how many, above a bit that says that they were blocked.
uint64_t extract_lengths(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const struct wait_lengths *lengths = window_lengths(sample->window, sample->seen);
	size_t count = lengths ? lengths->count : 0;
	for (size_t i = 0; i < count; i++) {
		// Rounded, the waits of a recording that has each by itself still share their contexts.
		uint64_t rounded = (lengths->items[i].nanoseconds + NS_PER_US / 2) / NS_PER_US * NS_PER_US;
		text_bytes(bytes, &(struct length_group){ lengths->items[i].count, rounded },
			   sizeof(struct length_group));
	}
	return count << 1 | (sample_state(sample->seen->format, &sample->seen->sample) == STATE_BLOCKED);
}

static bool add_groups(struct spread_sum *sum, bool is_blocked, const struct length_group *groups, size_t count,
		       uint64_t times)
{
	if (is_blocked && !sum->is_blocked)
		sum->count = 0;
	sum->is_blocked |= is_blocked;
	for (size_t i = 0; is_blocked == sum->is_blocked && i < count; i++)
		if (!VECTOR_PUSH(sum, (struct length_group){ groups[i].count * times, groups[i].longest_ns }))
			return false;
	return true;
}

bool spread_sum_add_pile(struct spread_sum *sum, const struct profile *profile, const struct pile *pile)
{
	struct trait trait = key_trait(&waits_measure, &profile->contexts.items[pile->key.context].key);
	return add_groups(sum, trait.number & 1, trait.bytes, trait.number >> 1, pile->sum.samples);
}

bool spread_sum_add(struct spread_sum *sum, const struct spread *spread)
{
	return !spread || add_groups(sum, spread->is_blocked, spread->groups, spread->group_count, 1);
}

static int compare_groups(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct length_group *)a)->longest_ns, ((const struct length_group *)b)->longest_ns);
}

struct stint_error *spread_sum_settle(struct spread_sum *sum, struct arena *arena, const struct spread **out)
{
	*out = NULL;
	if (!sum->count)
		return NULL;
	VECTOR_SORT(sum, compare_groups, NULL);
	struct spread spread = { .is_blocked = sum->is_blocked };
	FOR_EACH(group, sum) {
		spread.count += group->count;
		if (spread.group_count && group->longest_ns == spread.longest_ns)
			sum->items[spread.group_count - 1].count += group->count;
		else
			sum->items[spread.group_count++] = *group;
		spread.longest_ns = group->longest_ns;
	}
	sum->count = spread.group_count;
	uint64_t shorter = 0;
	for (size_t i = 0; i < sum->count && shorter < spread.count - spread.count / 100; i++) {
		shorter += sum->items[i].count;
		spread.p99_ns = sum->items[i].longest_ns;
	}
	TRY_ALLOC(spread.groups = arena_copy(arena, sum->items, sum->count * sizeof(*sum->items)));
	TRY_ALLOC(*out = arena_copy(arena, &spread, sizeof(spread)));
	return NULL;
}

void spread_sum_release(struct spread_sum *sum)
{
	VECTOR_RELEASE(sum);
}
