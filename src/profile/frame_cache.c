#include "profile/frame_cache.h"

enum {
	FIRST_SLOTS = 1 << 14,
	MOST_PLACES = (1 << 17) - (1 << 13),
	MOST_OWNERS = 1 << 14
};

static struct known_frame *new_places(size_t count)
{
	struct known_frame *places = malloc(count * sizeof(*places));
	// A fresh page that is read before it is written faults twice.
	if (places)
		explicit_bzero(places, count * sizeof(*places));
	return places;
}

struct stint_error *frame_cache_init(struct frame_cache *cache, const struct collect_options *options)
{
	*cache = (struct frame_cache){ options, new_places(FIRST_SLOTS), FIRST_SLOTS - 1 };
	return cache->places ? NULL : error_no_memory();
}

void frame_cache_release(struct frame_cache *cache)
{
	free(cache->places);
	SET_RELEASE(&cache->owners);
}

void frame_cache_limit(struct frame_cache *cache)
{
	if (LIKELY(cache->count < MOST_PLACES && cache->owners.count < MOST_OWNERS))
		return;
	memset(cache->places, 0, ((size_t)cache->mask + 1) * sizeof(*cache->places));
	memset(cache->spans, 0, sizeof(cache->spans));
	cache->count = 0;
	SET_CLEAR(&cache->owners);
}

/// A frame without a symbol keeps its address for call chains to show.
static bool keeps_addresses(const struct collect_options *options)
{
	return options->most_frames || options->details & DETAIL_ADDRESS;
}

const struct owned_span *frame_cache_find_span(struct frame_cache *cache, const struct scene *scene, uint64_t address,
					       struct owned_span *slot)
{
	struct space_span span = space_find_span(scene->space, address, scene->moment);
	const struct owner *owner =
		SET_ADD(&cache->owners, { span.binary, keeps_addresses(cache->options) ? span.bias : 0, scene->mode });
	if (!owner)
		return NULL;
	*slot = (struct owned_span){ span, scene->view, scene->mode, 2 * (owner - cache->owners.items + 1) };
	return slot;
}

static void put(struct frame_cache *cache, struct known_frame place)
{
	uint32_t at = frame_cache_home(cache, place.offset, place.owner);
	while (cache->places[at].owner &&
	       (cache->places[at].owner != place.owner || cache->places[at].offset != place.offset))
		at = (at + 1) & cache->mask;
	cache->count += !cache->places[at].owner;
	cache->places[at] = place;
}

static bool grow(struct frame_cache *cache)
{
	size_t slots = (size_t)cache->mask + 1;
	struct known_frame *old = cache->places, *grown = new_places(4 * slots);
	if (!grown)
		return false;
	cache->places = grown;
	cache->mask = 4 * slots - 1;
	cache->count = 0;
	for (size_t i = 0; i < slots; i++)
		if (old[i].owner)
			put(cache, old[i]);
	free(old);
	return true;
}

bool frame_cache_remember(struct frame_cache *cache, struct known_frame place)
{
	if (cache->count > cache->mask / 2 && !grow(cache))
		return false;
	put(cache, place);
	return true;
}

/// A frame loses what differs between processes and within its function, so that stacks repeat.
struct frame frame_cache_name(const struct frame_cache *cache, uint64_t offset, uint32_t owner)
{
	const struct collect_options *options = cache->options;
	__auto_type of = &cache->owners.items[owner / 2 - 1].key;
	struct frame frame = { { of->binary, offset, keeps_addresses(options) ? offset + of->bias : 0, of->mode } };
	bool has_source = options->source && of->binary && binary_has_source(of->binary);
	// The kernel's symbols are still being read, so its frames are named at the end.
	if (of->binary && (of->mode != PERF_RECORD_MISC_KERNEL || has_source))
		frame.symbol = binary_symbol_at(of->binary, offset);
	if (has_source)
		frame.key.source = binary_source_at(of->binary, frame.symbol, offset, owner & 1, options->source);
	if (frame.symbol && !(options->details & DETAIL_ADDRESS)) {
		// A later line of a JIT's map may have taken the start of this function, and so its key.
		bool is_covered = binary_identity(of->binary)->kind == BINARY_JIT &&
				  binary_symbol_at(of->binary, frame.symbol->start) != frame.symbol;
		frame.key.offset = is_covered ? offset : frame.symbol->start;
		frame.key.address = 0;
	}
	return frame;
}
