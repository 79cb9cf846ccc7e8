#include "profile/leaf_counts.h"

/// While these bits of a sum are clear, one more sample fits.
#define NEARLY_FULL (BIT(63) | BIT(LEAF_SAMPLE_BITS - 1))

enum {
	MOST_SLOTS = 1 << 18,
	MOST_SUMS = MOST_SLOTS / 4 * 3
};

struct stint_error *leaf_counts_init(struct leaf_counts *counts, const struct collect_options *options,
				     struct profile *profile, uint32_t stack)
{
	place_frames_init(&counts->places, options, profile);
	counts->stack = stack;
	return word_map_reserve(&counts->sums, LEAF_BATCH) ? NULL : error_no_memory();
}

void leaf_counts_release(struct leaf_counts *counts)
{
	place_frames_release(&counts->places);
	word_map_release(&counts->sums);
	VECTOR_RELEASE(&counts->first_piles);
}

static struct stint_error *add_pile(struct leaf_counts *counts, const struct pile *pile)
{
	struct profile *profile = counts->places.profile;
	uint32_t *first = &counts->first_piles.items[pile->key.leaf];
	if (!*first) {
		TRY_ALLOC(VECTOR_PUSH(&profile->piles, *pile));
		*first = profile->piles.count;
	} else if (profile->piles.items[*first - 1].key.context == pile->key.context) {
		sum_add(&profile->piles.items[*first - 1].sum, pile->sum);
	} else {
		TRY(profile_add(profile, pile, 1));
	}
	return NULL;
}

static struct stint_error *pour_batch(struct leaf_counts *counts, const struct word_pair *sums, size_t count)
{
	struct profile *profile = counts->places.profile;
	uint64_t keys[PROFILE_BATCH];
	struct frame frames[PROFILE_BATCH];
	struct pile piles[PROFILE_BATCH];
	for (size_t i = 0; i < count; i++)
		keys[i] = sums[i].word;
	place_frames_name(&counts->places, keys, count, frames);

	// The places of a function are side by side.
	size_t distinct = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t context = owner_of_key(&counts->places.spans, keys[i])->key.kind >> KIND_MODE_BITS;
		if (!distinct || piles[distinct - 1].key.context != context ||
		    memcmp(&frames[distinct - 1].key, &frames[i].key, sizeof(frames->key))) {
			frames[distinct] = frames[i];
			piles[distinct++] = (struct pile){ { context, .stack = counts->stack } };
		}
		sum_add(&piles[distinct - 1].sum,
			(struct sum){ sums[i].value % BIT(LEAF_SAMPLE_BITS), sums[i].value >> LEAF_SAMPLE_BITS });
	}

	uint32_t leaves[PROFILE_BATCH];
	TRY(profile_frames(profile, frames, distinct, leaves));
	while (counts->first_piles.count < profile->frames.count)
		TRY_ALLOC(VECTOR_PUSH(&counts->first_piles, 0));
	for (size_t i = 0; i < distinct; i++) {
		piles[i].key.leaf = leaves[i];
		TRY(add_pile(counts, &piles[i]));
	}
	return NULL;
}

/// Leaves the table in disorder.
static struct stint_error *pour(struct leaf_counts *counts)
{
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
	if (sums == more)
		sums = memcpy(counts->sums.slots, more, count * sizeof(*more));
	free(TAKE(more));

	struct profile *profile = counts->places.profile;
	// About half of the places are in functions with others.
	TRY_ALLOC(profile->frames.count || (SET_RESERVE(&profile->frames, count / 2) && VECTOR_RESERVE(&profile->piles, count / 2)));
	for (size_t first = 0; first < count; first += PROFILE_BATCH)
		TRY(pour_batch(counts, sums + first, MIN(count - first, PROFILE_BATCH)));
	return NULL;
}

struct stint_error *leaf_counts_flush(struct leaf_counts *counts)
{
	struct word_map sums = counts->sums;
	for (const struct word_pair *sample = counts->batch, *end = sample + counts->batched; sample < end; sample++) {
		struct word_pair *slot = word_map_slot(&sums, sample->word);
		word_map_put(&sums, slot, sample->word, slot->value + sample->value);
		if (UNLIKELY(slot->value & NEARLY_FULL)) {
			TRY(pour_batch(counts, slot, 1));
			slot->value = 0;
		}
	}
	counts->sums.count = sums.count;
	counts->batched = 0;
	if (sums.size < MOST_SLOTS)
		return word_map_reserve(&counts->sums, LEAF_BATCH) ? NULL : error_no_memory();
	if (sums.count >= MOST_SUMS) {
		TRY(pour(counts));
		word_map_clear(&counts->sums);
	}
	return NULL;
}

struct stint_error *leaf_counts_finish(struct leaf_counts *counts)
{
	TRY(leaf_counts_flush(counts));
	return pour(counts);
}
