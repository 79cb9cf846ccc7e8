#include "profile/collect/leaf_counts.h"

/// While these bits of a sum are clear, one more sample fits.
#define NEARLY_FULL (BIT(63) | BIT(LEAF_SAMPLE_BITS - 1))

enum {
	MOST_SLOTS = 1 << 18,
	MOST_SUMS = MOST_SLOTS / 4 * 3
};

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
}

static struct stint_error *add_pile(struct leaf_store *store, const struct pile *pile)
{
	struct profile *profile = store->profile;
	uint32_t *first = &store->first_piles.items[pile->key.leaf];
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

/// The piles come with contexts of the profile OWN, and without their leaves. MORE sums are to follow.
static struct stint_error *store_piles(struct leaf_store *store, const struct profile *own, const struct frame *frames,
				       struct pile *piles, size_t count, size_t more)
{
	struct profile *profile = store->profile;
	// About half of the places are in functions with others.
	if (!profile->frames.count)
		TRY_ALLOC(SET_RESERVE(&profile->frames, more / 2) && VECTOR_RESERVE(&profile->piles, more / 2));
	uint32_t leaves[PROFILE_BATCH], context = NO_INDEX, stored_context = NO_INDEX;
	TRY(profile_frames(profile, frames, count, leaves));
	while (store->first_piles.count < profile->frames.count)
		TRY_ALLOC(VECTOR_PUSH(&store->first_piles, 0));
	for (size_t i = 0; i < count; i++) {
		if (piles[i].key.context != context)
			stored_context =
				profile_copy_context(profile, &own->contexts.items[context = piles[i].key.context]);
		TRY_ALLOC(stored_context != NO_INDEX);
		piles[i].key.context = stored_context;
		piles[i].key.leaf = leaves[i];
		TRY(add_pile(store, &piles[i]));
	}
	return NULL;
}

/// Takes the first batch of LEFT sums.
static struct stint_error *pour_batch(struct leaf_counts *counts, const struct word_pair *sums, size_t left)
{
	size_t count = MIN(left, PROFILE_BATCH);
	uint64_t keys[PROFILE_BATCH] = { 0 };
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

	pthread_mutex_lock(&counts->store->lock);
	struct stint_error *error =
		store_piles(counts->store, counts->places.profile, frames, piles, distinct, left - count);
	pthread_mutex_unlock(&counts->store->lock);
	return error;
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
	if (more && sums == more)
		sums = memcpy(counts->sums.slots, more, count * sizeof(*more));
	free(TAKE(more));
	for (size_t first = 0; first < count; first += PROFILE_BATCH)
		TRY(pour_batch(counts, sums + first, count - first));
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
