#include "profile/collect/extraction.h"

enum {
	MOST_PAYLOADS = 16 << 10
};

void extraction_init(struct extraction *extraction, const struct columns *columns, struct trait_store *store)
{
	extraction->store = store;
	for (size_t i = 0; columns && i < columns->count; i++) {
		const struct column *owner = trait_owner(columns->items[i]);
		if (owner->extract)
			columns_add(owner->of_payload ? &extraction->of_payload : &extraction->of_sample, owner);
	}
}

void extraction_release(struct extraction *extraction)
{
	SET_RELEASE(&extraction->payloads);
	arena_release(&extraction->payload_bytes);
	VECTOR_RELEASE(&extraction->list);
	text_release(&extraction->bytes);
}

/// Gives a list of the traits of KNOWN, which may be NULL, and then those of KEYS.
static struct stint_error *make_list(struct extraction *extraction, const struct trait *known,
				     const struct columns *keys, const struct key_sample *sample,
				     const struct trait **out)
{
	struct text *bytes = &extraction->bytes;
	extraction->list.count = 0;
	for (; known && known->key; known++)
		TRY_ALLOC(VECTOR_PUSH(&extraction->list, *known));
	FOR_EACH(key, keys) {
		bytes->count = 0;
		struct trait trait = { *key, (*key)->extract(*key, sample, bytes) };
		if (bytes->count)
			TRY_ALLOC(trait.bytes = traits_intern(extraction->store, bytes->items, bytes->count));
		if (trait.number || trait.bytes)
			TRY_ALLOC(VECTOR_PUSH(&extraction->list, trait));
	}
	TRY_ALLOC(!bytes->failed && VECTOR_ADD(&extraction->list));
	*out = traits_intern(extraction->store, extraction->list.items, extraction->list.count * sizeof(struct trait));
	return *out ? NULL : error_no_memory();
}

NEVER_INLINE struct stint_error *learn_payload(struct extraction *extraction, struct payload payload, uint32_t hash,
					       const struct key_sample *sample, const struct trait **out)
{
	if (extraction->payloads.count == MOST_PAYLOADS) {
		SET_CLEAR(&extraction->payloads);
		arena_release(&extraction->payload_bytes);
	}
	TRY(make_list(extraction, NULL, &extraction->of_payload, sample, out));
	payload.traits = *out;
	if (payload.size)
		TRY_ALLOC(payload.bytes = arena_copy(&extraction->payload_bytes, payload.bytes, payload.size));
	TRY_ALLOC(SET_RESERVE(&extraction->payloads, 1));
	table_place(&extraction->payloads.table, hash, extraction->payloads.count);
	extraction->payloads.items[extraction->payloads.count++] = payload;
	return NULL;
}

static inline bool same_payload(const struct payload *a, const struct payload *b)
{
	return a->format == b->format && a->kernel_view == b->kernel_view && a->size == b->size &&
	       (!a->size || !memcmp(a->bytes, b->bytes, a->size));
}

static inline struct stint_error *find_payload(struct extraction *extraction, const struct key_sample *sample,
					       const struct trait **out)
{
	struct cursor raw = sample_raw(sample->seen->format, &sample->seen->sample);
	const struct payload payload = { sample->seen->format,
					 space_view(sample->window->timeline->kernel, sample->seen->moment), raw.at,
					 cursor_left(&raw) };
	uint32_t hash = hash_mix(hash_bytes(payload.bytes, payload.size), payload.kernel_view);
	uint32_t found = TABLE_FIND(&extraction->payloads.table, hash, at,
				    same_payload(&extraction->payloads.items[at], &payload));
	if (UNLIKELY(found == TABLE_NONE))
		return learn_payload(extraction, payload, hash, sample, out);
	*out = extraction->payloads.items[found].traits;
	return NULL;
}

struct stint_error *extract_traits(struct extraction *extraction, const struct key_sample *sample,
				   const struct trait **out)
{
	*out = NULL;
	if (extraction->of_payload.count)
		TRY(find_payload(extraction, sample, out));
	return extraction->of_sample.count ? make_list(extraction, *out, &extraction->of_sample, sample, out) : NULL;
}
