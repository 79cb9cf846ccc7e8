#include "record/runtimes/jvm/code_cache.h"

#include "base/bisect.h"

enum {
	FREE_SEGMENT = 0xff,
	MOST_HOPS = 4096,
	MOST_SEGMENT_SHIFT = 16,
};

void jvm_cache_release(struct jvm_cache *cache)
{
	FOR_EACH(code, &cache->known)
		jvm_code_free(*code);
	VECTOR_RELEASE(&cache->known);
	VECTOR_RELEASE(&cache->vacated);
}

bool jvm_cache_locate(struct jvm_cache *cache, const struct jvm_reader *reader)
{
	const struct jvm_memory *memory = &reader->memory;
	const uint64_t *of = reader->layout.of;
	uint64_t array = jvm_word(memory, of[JVM_HEAPS]), items = jvm_word(memory, array + of[JVM_ARRAY_ITEMS]);
	size_t count = jvm_number(memory, array + of[JVM_ARRAY_LENGTH], sizeof(uint32_t));
	cache->heap_count = 0;
	for (size_t i = 0; i < MIN(count, COUNT_OF(cache->heaps)); i++) {
		uint64_t heap = jvm_word(memory, items + i * sizeof(heap));
		struct code_heap found = { jvm_word(memory, heap + of[JVM_HEAP_MEMORY] + of[JVM_SPACE_START]),
					   jvm_word(memory, heap + of[JVM_HEAP_MEMORY] + of[JVM_SPACE_END]),
					   jvm_word(memory, heap + of[JVM_HEAP_MAP] + of[JVM_SPACE_START]),
					   jvm_number(memory, heap + of[JVM_HEAP_SHIFT], sizeof(uint32_t)) };
		if (found.start && found.start < found.end && found.segment_shift <= MOST_SEGMENT_SHIFT)
			cache->heaps[cache->heap_count++] = found;
	}
	return cache->heap_count;
}

const struct code_heap *jvm_cache_heap(const struct jvm_cache *cache, uint64_t address)
{
	for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count; heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

/// The blob that has ADDRESS now, or 0.
static uint64_t present_blob(const struct code_heap *heap, const struct jvm_reader *reader, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	for (size_t hops = 0;; hops++) {
		uint8_t hop;
		if (hops == MOST_HOPS || !jvm_read(&reader->memory, heap->map + segment, &hop, 1) ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			break;
		segment -= hop;
	}
	uint64_t block = heap->start + (segment << heap->segment_shift);
	bool is_used = jvm_number(&reader->memory, block + reader->layout.of[JVM_BLOCK_USED], 1);
	return is_used ? block + reader->layout.of[JVM_BLOCK_SIZE] : 0;
}

static bool is_same(const struct jvm_code *code, struct code_identity found)
{
	// A method that is on its way out loses its Method.
	return found.name == code->identity.name && found.size == code->identity.size &&
	       (!code->identity.method || found.compilation == code->identity.compilation);
}

/// Puts CODE in place of those that it overlaps. False if there is no memory.
static bool add_code(struct jvm_cache *cache, struct jvm_code *code, struct round_time time, uint64_t now)
{
	size_t first = BISECT(cache->known.count, at, cache->known.items[at]->end <= code->blob), kept = 0;
	size_t end = BISECT(cache->known.count, at, cache->known.items[at]->blob < code->end);
	if (!VECTOR_RESERVE(&cache->known, 1) || !VECTOR_RESERVE(&cache->vacated, end - first))
		return false;
	for (size_t i = first; i < end; i++) {
		struct jvm_code *old = cache->known.items[i];
		if (old->blob != code->blob || !is_same(old, code->identity))
			cache->vacated.items[cache->vacated.count++] = (struct vacated){ old->blob, old->end, now };
		jvm_code_free(old);
	}
	struct jvm_code **items = cache->known.items;
	memmove(items + first + 1, items + end, (cache->known.count - end) * sizeof(struct jvm_code *));
	items[first] = code;
	cache->known.count += 1 - (end - first);
	FOR_EACH(vacated, &cache->vacated) {
		if (vacated->start < code->end && code->blob < vacated->end)
			code->doubted_until = MAX(code->doubted_until, vacated->noticed);
		if (vacated->noticed > time.earliest)
			cache->vacated.items[kept++] = *vacated;
	}
	cache->vacated.count = kept;
	return true;
}

/// KNOWN, which may be NULL, is what was last seen at ADDRESS.
static struct jvm_code *look_again(struct jvm_cache *cache, struct jvm_reader *reader, uint64_t address,
				   struct round_time time, struct jvm_code *known)
{
	const struct code_heap *heap = jvm_cache_heap(cache, address);
	if (!heap)
		return NULL;
	uint64_t now = reader->now(), blob = 0;
	struct code_identity identity;
	// The header of a freed blob can lie untouched inside another.
	if (known && !known->is_partial && !reader->has_ended && jvm_code_identify(reader, known->blob, &identity) &&
	    is_same(known, identity) && present_blob(heap, reader, known->blob) == known->blob) {
		known->checked = now;
		return known;
	}
	if (!reader->has_ended)
		blob = present_blob(heap, reader, address);
	OWNED(jvm_code) found = blob ? jvm_code_read(reader, blob) : NULL;
	if (!found)
		return known && jvm_kept_to_its_end(reader, known->checked) ? known : NULL;
	if (!add_code(cache, found, time, reader->now())) {
		reader->failed = true;
		return NULL;
	}
	return TAKE(found);
}

struct jvm_code *jvm_cache_find(struct jvm_cache *cache, struct jvm_reader *reader, uint64_t address,
				struct round_time time)
{
	size_t before = BISECT(cache->known.count, at, cache->known.items[at]->blob <= address);
	struct jvm_code *code = before ? cache->known.items[before - 1] : NULL;
	code = code && address < code->end ? code : NULL;
	if (!code || code->checked < time.latest)
		code = look_again(cache, reader, address, time, code);
	return code && address >= code->start && address < code->end && time.earliest >= code->doubted_until ? code
													     : NULL;
}
