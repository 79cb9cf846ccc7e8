#include "render/script/chain_text.h"

#include "render/script/script_fields.h"

enum {
	BATCH = MOST_SYMBOL_QUERIES,
	FIRST_STORED_BYTES = 3 << 19,
	MOST_STORED_BYTES = 2 * FIRST_STORED_BYTES,
	/// A full store that has given out this many times its size is cheap to fill again, so it does not grow.
	ENOUGH_USES = 16,
	/// The chain that fills the store seldom has more.
	SPARE_BYTES = 128 << 10,
	MOST_PLACES = 40 << 10,
	/// Nearly every frame is shorter, and a copy of constant size has no branch.
	USUAL_FRAME_BYTES = 96
};

_Static_assert((int)USUAL_FRAME_BYTES >= (int)TEXT_PADDING, "it pads the store and the output");

/// Makes the texts of the keys at these POSITIONS, which are not known.
NEVER_INLINE struct stint_error *learn(struct chain_texts *texts, const uint64_t *keys, const uint8_t *positions,
				       size_t count, unsigned fields, uint64_t *pieces)
{
	struct symbol_query queries[BATCH];
	for (size_t i = 0; i < count; i++) {
		struct place place = place_of_key(&texts->spans, keys[positions[i]]);
		queries[i] = (struct symbol_query){ fields & FIELD_SYMBOL ? place.binary : NULL, place.offset };
	}
	binaries_find_symbols(queries, count);
	struct text *store = &texts->store;
	TRY_ALLOC(store->items || text_room(store, FIRST_STORED_BYTES + SPARE_BYTES));
	for (size_t i = 0; i < count; i++) {
		uint64_t key = keys[positions[i]], start = store->count;
		struct word_pair *slot = word_map_slot(&texts->known, key);
		if (!slot->word) {
			struct place place = place_of_key(&texts->spans, key);
			text_chain_frame(store, &place, queries[i].symbol,
					 fields | (key & KEY_FLAG ? FRAME_AT_RETURN : 0));
			TRY_ALLOC(!store->failed && store->count <= UINT32_MAX);
			word_map_put(&texts->known, slot, key, start << 32 | (store->count - start));
		}
		pieces[positions[i]] = slot->value;
	}
	return text_room(store, USUAL_FRAME_BYTES) ? NULL : error_no_memory();
}

/// The slots of the keys have been asked for, and their texts are asked for before any is copied.
static struct stint_error *text_batch(struct text *out, struct chain_texts *texts, const uint64_t *keys, size_t count,
				      unsigned fields)
{
	const struct word_map known = texts->known;
	uint64_t pieces[BATCH];
	uint8_t missed[BATCH];
	size_t misses = 0, size = 0;
	for (size_t i = 0; i < count; i++) {
		pieces[i] = word_map_slot(&known, keys[i])->value;
		uintptr_t text = (uintptr_t)texts->store.items + (pieces[i] >> 32);
		__builtin_prefetch((void *)text);
		__builtin_prefetch((void *)(text + TEXT_PADDING));
		missed[misses] = i;
		misses += !pieces[i];
	}
	if (UNLIKELY(misses))
		TRY(learn(texts, keys, missed, misses, fields, pieces));
	for (size_t i = 0; i < count; i++)
		size += (uint32_t)pieces[i];
	char *at = text_room(out, size + USUAL_FRAME_BYTES);
	TRY_ALLOC(at);
	const char *store = texts->store.items;
	for (size_t i = 0; i < count; i++) {
		const char *text = store + (pieces[i] >> 32);
		size_t length = (uint32_t)pieces[i];
		memcpy(at, text, USUAL_FRAME_BYTES);
		if (length > USUAL_FRAME_BYTES)
			put_padded(at + USUAL_FRAME_BYTES, text + USUAL_FRAME_BYTES, length - USUAL_FRAME_BYTES);
		at += length;
	}
	text_end_at(out, at);
	texts->given_bytes += size;
	return NULL;
}

static void forget_if_full(struct chain_texts *texts)
{
	if (UNLIKELY(texts->store.count >= FIRST_STORED_BYTES))
		texts->has_grown |= texts->given_bytes < (uint64_t)ENOUGH_USES * FIRST_STORED_BYTES;
	if (LIKELY(texts->store.count < (texts->has_grown ? MOST_STORED_BYTES : FIRST_STORED_BYTES) &&
		   texts->known.count < MOST_PLACES && texts->spans.owners.count < MOST_OWNERS))
		return;
	texts->store.count = texts->given_bytes = 0;
	word_map_clear(&texts->known);
	span_cache_clear(&texts->spans);
}

struct stint_error *text_chain(struct text *out, struct chain_texts *texts, const struct window *window,
			       const struct observation *seen, struct chain_walk *rest, size_t most, unsigned fields)
{
	texts->spans.tells_addresses = true;
	struct chain_walk walk = *rest;
	for (size_t count = BATCH; count == BATCH; most -= count) {
		forget_if_full(texts);
		TRY_ALLOC(word_map_reserve(&texts->known, BATCH));
		const struct word_map known = texts->known;
		struct scene scene;
		const struct keyed_span *span = NULL;
		uint64_t keys[BATCH], address;
		uint32_t mode = UINT32_MAX;
		for (count = 0; count < MIN(most, BATCH) && chain_next(&walk, &address); count++) {
			if (UNLIKELY(walk.mode != mode || !keyed_span_has(span, address))) {
				if (walk.mode != mode)
					scene = window_scene(window, seen, mode = walk.mode, fields);
				TRY_ALLOC(span = span_around(&texts->spans, &scene, address));
			}
			bool at_return = fields & FRAME_SOURCE && chain_at_return(&walk, seen->format);
			word_map_prefetch(&known, keys[count] = address + span->to_key + (at_return ? KEY_FLAG : 0));
		}
		TRY(text_batch(out, texts, keys, count, fields));
	}
	*rest = walk;
	return NULL;
}

void chain_texts_release(struct chain_texts *texts)
{
	span_cache_release(&texts->spans);
	word_map_release(&texts->known);
	text_release(&texts->store);
}
