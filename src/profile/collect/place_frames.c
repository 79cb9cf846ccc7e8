#include "profile/collect/place_frames.h"

enum {
	MOST_KNOWN = 80 << 10
};

/// What is known of a key is its frame, above that a byte with its use of the frame pointer + 1, and perhaps this: the
/// frame holds only at the address at which the key was met last.
#define FOR_ONE_ADDRESS BIT(63)

_Static_assert((int)PROFILE_BATCH <= (int)MOST_SYMBOL_QUERIES, "a batch's symbols are found at once");

void place_frames_init(struct place_frames *places, const struct collect_options *options, struct profile *profile)
{
	places->options = options;
	places->profile = profile;
	// A frame without a symbol keeps its address for call chains to show.
	places->spans.tells_addresses = options->most_frames || options->details & DETAIL_ADDRESS;
}

void place_frames_share_keys(struct place_frames *places)
{
	if (places->options->details & DETAIL_ADDRESS)
		return;
	places->adds_addresses = places->spans.tells_addresses;
	places->spans.tells_addresses = false;
}

void place_frames_release(struct place_frames *places)
{
	span_cache_release(&places->spans);
	word_map_release(&places->known);
	VECTOR_RELEASE(&places->kept);
}

void place_frames_limit(struct place_frames *places)
{
	if (LIKELY(places->known.count < MOST_KNOWN && places->spans.owners.count < MOST_OWNERS))
		return;
	word_map_clear(&places->known);
	span_cache_clear(&places->spans);
}

static inline bool shows_source(const struct collect_options *options, struct binary *binary)
{
	return options->source && binary && binary_has_source(binary);
}

/// A frame loses what differs between processes and within its function, so that stacks repeat.
static inline void keep_only_function(struct frame *frame)
{
	struct frame_key *key = &frame->key;
	// A later line of a JIT's map may have taken the start of this function, and so its key.
	bool is_covered = binary_identity(key->binary)->kind == BINARY_JIT &&
			  binary_symbol_at(key->binary, frame->symbol->start) != frame->symbol;
	key->offset = is_covered ? key->offset : frame->symbol->start;
	key->address = 0;
}

void place_frames_name(const struct place_frames *places, const uint64_t *keys, size_t count, struct frame *frames)
{
	const struct collect_options *options = places->options;
	struct symbol_query queries[PROFILE_BATCH];
	for (size_t i = 0; i < count; i++) {
		struct place place = place_of_key(&places->spans, keys[i]);
		uint16_t mode = owner_of_key(&places->spans, keys[i])->key.kind;
		frames[i].key = (struct frame_key){ place.binary, place.offset, place.address, mode };
		bool is_named_now = mode != PERF_RECORD_MISC_KERNEL || shows_source(options, place.binary);
		queries[i] = (struct symbol_query){ is_named_now ? place.binary : NULL, place.offset };
	}
	if (count)
		binaries_find_symbols(queries, count);
	for (size_t i = 0; i < count; i++) {
		struct frame *frame = &frames[i];
		frame->symbol = queries[i].symbol;
		if (shows_source(options, frame->key.binary))
			frame->key.source = binary_source_at(frame->key.binary, frame->symbol, frame->key.offset,
							     keys[i] & KEY_FLAG, options->source);
		if (!frame->symbol || options->details & DETAIL_ADDRESS)
			continue;
		if (options->details & DETAIL_SAMPLED_OFFSET && !(keys[i] & KEY_FLAG))
			frame->key.address = 0;
		else
			keep_only_function(frame);
	}
}

static enum pointer_use use_of_key(struct place_frames *places, uint64_t key, uint32_t frame)
{
	if ((uint16_t)owner_of_key(&places->spans, key)->key.kind != PERF_RECORD_MISC_USER)
		return POINTER_KEPT;
	struct place place = place_of_key(&places->spans, key);
	while (places->kept.count <= frame && VECTOR_ADD(&places->kept))
		continue;
	struct kept_offsets *kept = frame < places->kept.count ? &places->kept.items[frame] : NULL;
	if (kept && place.offset - kept->first < kept->count)
		return POINTER_KEPT;
	enum pointer_use use = pointer_use_at(place.binary, place.offset);
	if (!kept || use != POINTER_KEPT)
		return use;
	struct cfi_reach reach = binary_cfi_reach(place.binary, place.offset);
	if (place.offset + reach.after <= UINT32_MAX && reach.before + reach.after > kept->count)
		*kept = (struct kept_offsets){ place.offset - reach.before, reach.before + reach.after };
	return use;
}

enum pointer_use place_frames_learn_use(struct place_frames *places, uint64_t key, uint32_t frame)
{
	struct word_pair *slot = word_map_slot(&places->known, key);
	if (!(uint8_t)(slot->value >> 32))
		slot->value |= (use_of_key(places, key, frame) + 1ULL) << 32;
	return (uint8_t)(slot->value >> 32) - 1;
}

/// The places that are sought together, and where their frames go.
struct sought {
	const uint64_t *keys, *addresses;
	uint32_t *indexes;
};

/// Finds the frames of the keys at these POSITIONS, which are not known.
NEVER_INLINE struct stint_error *learn(struct place_frames *places, struct sought sought, const uint32_t *positions,
				       size_t count)
{
	uint64_t keys[PROFILE_BATCH];
	uint32_t indexes[PROFILE_BATCH];
	struct frame frames[PROFILE_BATCH];
	keys[0] = 0;
	for (size_t i = 0; i < count; i++)
		keys[i] = sought.keys[positions[i]];
	place_frames_name(places, keys, count, frames);
	for (size_t i = 0; places->adds_addresses && i < count; i++)
		frames[i].key.address =
			frames[i].symbol ? 0 : true_address(frames[i].key.binary, sought.addresses[positions[i]]);
	TRY(profile_frames(places->profile, frames, count, indexes));
	for (size_t i = 0; i < count; i++) {
		// Elsewhere an offset is an address.
		bool may_move = places->adds_addresses && !frames[i].symbol && frames[i].key.binary &&
				frames[i].key.mode != PERF_RECORD_MISC_KERNEL;
		word_map_put(&places->known, word_map_slot(&places->known, keys[i]), keys[i],
			     indexes[i] | (may_move ? FOR_ONE_ADDRESS : 0));
		sought.indexes[positions[i]] = indexes[i];
	}
	return NULL;
}

/// Makes the frame in SLOT that of the same place at another address.
NEVER_INLINE struct stint_error *move_frame(struct profile *profile, struct word_pair *slot, uint64_t address)
{
	struct frame frame = profile->frames.items[(uint32_t)slot->value];
	frame.key.address = true_address(frame.key.binary, address);
	uint32_t index;
	TRY(profile_frames(profile, &frame, 1, &index));
	slot->value = slot->value >> 32 << 32 | index;
	return NULL;
}

struct stint_error *place_frames_find(struct place_frames *places, const uint64_t *keys, const uint64_t *addresses,
				      size_t count, uint32_t *indexes, uint8_t *uses)
{
	TRY_ALLOC(word_map_reserve(&places->known, count));
	const struct word_map known = places->known;
	for (size_t first = 0; first < count; first += PROFILE_BATCH) {
		size_t end = MIN(count, first + PROFILE_BATCH), misses = 0;
		uint32_t missed[PROFILE_BATCH];
		for (size_t i = first; i < end; i++)
			word_map_prefetch(&known, keys[i]);
		for (size_t i = first; i < end; i++) {
			struct word_pair *slot = word_map_slot(&known, keys[i]);
			if (UNLIKELY(slot->value & FOR_ONE_ADDRESS) &&
			    places->profile->frames.items[(uint32_t)slot->value].key.address != addresses[i])
				TRY(move_frame(places->profile, slot, addresses[i]));
			indexes[i] = slot->value;
			uses[i] = slot->value >> 32;
			if (UNLIKELY(!slot->word))
				missed[misses++] = i;
		}
		if (misses)
			TRY(learn(places, (struct sought){ keys, addresses, indexes }, missed, misses));
	}
	return NULL;
}
