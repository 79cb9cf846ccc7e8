#include "profile/leaf_counts.h"

/// While these bits of a sum are clear, one more sample fits.
#define NEARLY_FULL (BIT(63) | BIT(LEAF_SAMPLE_BITS - 1))

struct stint_error *leaf_counts_init(struct leaf_counts *counts, const struct collect_options *options,
				     struct profile *profile)
{
	place_frames_init(&counts->places, options, profile);
	return word_map_reserve(&counts->sums, LEAF_BATCH) ? NULL : error_no_memory();
}

void leaf_counts_release(struct leaf_counts *counts)
{
	place_frames_release(&counts->places);
	word_map_release(&counts->sums);
	VECTOR_RELEASE(&counts->full);
}

struct stint_error *leaf_counts_flush(struct leaf_counts *counts)
{
	struct word_map sums = counts->sums;
	for (const struct word_pair *sample = counts->batch, *end = sample + counts->batched; sample < end; sample++) {
		struct word_pair *slot = word_map_slot(&sums, sample->word);
		word_map_put(&sums, slot, sample->word, slot->value + sample->value);
		if (UNLIKELY(slot->value & NEARLY_FULL)) {
			TRY_ALLOC(VECTOR_PUSH(&counts->full, *slot));
			slot->value = 0;
		}
	}
	counts->sums.count = sums.count;
	counts->batched = 0;
	return word_map_reserve(&counts->sums, LEAF_BATCH) ? NULL : error_no_memory();
}

struct pouring {
	struct place_frames *places;
	uint32_t stack;
	/// By frame: its latest pile + 1. Its next sum nearly always belongs there.
	VECTOR(uint32_t) latest_piles;
};

static void pouring_release(struct pouring *pouring)
{
	VECTOR_RELEASE(&pouring->latest_piles);
}

static struct stint_error *pour_batch(struct pouring *pouring, const struct word_pair *sums, size_t count)
{
	struct profile *profile = pouring->places->profile;
	uint64_t keys[PROFILE_BATCH];
	struct frame frames[PROFILE_BATCH];
	struct pile piles[PROFILE_BATCH];
	for (size_t i = 0; i < count; i++)
		keys[i] = sums[i].word;
	place_frames_name(pouring->places, keys, count, frames);

	// The places of a function are side by side.
	size_t distinct = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t context = owner_of_key(&pouring->places->spans, keys[i])->key.kind >> KIND_MODE_BITS;
		if (!distinct || piles[distinct - 1].key.context != context ||
		    memcmp(&frames[distinct - 1].key, &frames[i].key, sizeof(frames->key))) {
			frames[distinct] = frames[i];
			piles[distinct++] = (struct pile){ { context, .stack = pouring->stack } };
		}
		sum_add(&piles[distinct - 1].sum,
			(struct sum){ sums[i].value % BIT(LEAF_SAMPLE_BITS), sums[i].value >> LEAF_SAMPLE_BITS });
	}

	uint32_t leaves[PROFILE_BATCH];
	TRY(profile_frames(profile, frames, distinct, leaves));
	while (pouring->latest_piles.count < profile->frames.count)
		TRY_ALLOC(VECTOR_PUSH(&pouring->latest_piles, 0));
	for (size_t i = 0; i < distinct; i++) {
		uint32_t *latest = &pouring->latest_piles.items[piles[i].key.leaf = leaves[i]];
		if (*latest && profile->piles.items[*latest - 1].key.context == piles[i].key.context) {
			sum_add(&profile->piles.items[*latest - 1].sum, piles[i].sum);
		} else {
			TRY_ALLOC(VECTOR_PUSH(&profile->piles, piles[i]));
			*latest = profile->piles.count;
		}
	}
	return NULL;
}

static struct stint_error *pour_all(struct pouring *pouring, const struct word_pair *sums, size_t count)
{
	for (size_t first = 0; first < count; first += PROFILE_BATCH)
		TRY(pour_batch(pouring, sums + first, MIN(count - first, PROFILE_BATCH)));
	return NULL;
}

struct stint_error *leaf_counts_pour(struct leaf_counts *counts, uint32_t stack)
{
	TRY(leaf_counts_flush(counts));
	struct word_pair *sums = counts->sums.slots;
	size_t count = 0;
	for (size_t at = 0; at < counts->sums.size; at++) {
		sums[count] = sums[at];
		count += sums[at].value != 0;
	}
	AUTO_FREE struct word_pair *more = 2 * count > counts->sums.size ? malloc(count * sizeof(*more)) : NULL;
	struct word_pair *spare = 2 * count > counts->sums.size ? more : sums + count;
	TRY_ALLOC(spare);
	sort_by_word(&sums, &spare, count);

	SCOPED(pouring) pouring = { &counts->places, stack };
	// About half of the places are in functions with others.
	TRY_ALLOC(SET_RESERVE(&counts->places.profile->frames, count / 2) && VECTOR_RESERVE(&counts->places.profile->piles, count / 2));
	TRY(pour_all(&pouring, sums, count));
	word_map_release(&counts->sums);
	return pour_all(&pouring, counts->full.items, counts->full.count);
}
