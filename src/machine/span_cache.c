#include "machine/span_cache.h"

const struct keyed_span *span_cache_fill(struct span_cache *cache, const struct scene *scene, uint64_t address,
					 struct keyed_span *slot)
{
	struct space_span span = space_find_span(scene->space, address, scene->moment);
	uint64_t offset = address - span.bias, low = (uint32_t)offset;
	// Aliases and marks may yet fill any gap among them.
	if (!span.binary && address < FIRST_ALIAS)
		span.last = MIN(span.last, FIRST_ALIAS - 1);
	else if (!span.binary && address <= TRUNCATED_FRAME)
		span.first = span.last = address;
	uint64_t bias = cache->tells_addresses ? true_address(span.binary, address) - offset : 0;
	const struct span_owner *owner = SET_ADD(&cache->owners, { span.binary, bias, offset - low, scene->kind });
	if (!owner)
		return NULL;
	// The span ends where the high half of the offset would change.
	uint64_t before = MIN(address - span.first, low), after = MIN(span.last - address, UINT32_MAX - low);
	uint64_t key = (uint64_t)(owner - cache->owners.items + 1) << OWNER_SHIFT | low;
	*slot = (struct keyed_span){ address - before, before + after, scene->view, scene->kind,
				     key - address,    span.bias,      span.binary };
	return slot;
}

void span_cache_clear(struct span_cache *cache)
{
	memset(cache->spans, 0, sizeof(cache->spans));
	SET_CLEAR(&cache->owners);
}

void span_cache_release(struct span_cache *cache)
{
	SET_RELEASE(&cache->owners);
}
