#include "perfdata/heap.h"

#include "perfdata/encode.h"

#include <inttypes.h>

static void encode_words(struct text *out, uint64_t magic, const void *words, size_t size)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, magic);
	text_bytes(out, words, size);
	encode_ignored_record_end(out, start);
}

static bool decode_words(const uint8_t *record, uint64_t magic, void *words, size_t size)
{
	struct cursor body = record_body(record);
	if (record_type(record) != RECORD_EVENT_TYPE || cursor_u64(&body) != magic || cursor_left(&body) < size)
		return false;
	memcpy(words, body.at, size);
	return true;
}

void encode_heap_release(struct text *out, const struct heap_release *release)
{
	encode_words(out, HEAP_RELEASE_MAGIC, release, sizeof(*release));
}

bool decode_heap_release(const uint8_t *record, struct heap_release *out)
{
	return decode_words(record, HEAP_RELEASE_MAGIC, out, sizeof(*out));
}

void encode_heap_size(struct text *out, const struct heap_size *size)
{
	encode_words(out, HEAP_SIZE_MAGIC, size, sizeof(*size));
}

bool decode_heap_size(const uint8_t *record, struct heap_size *out)
{
	return decode_words(record, HEAP_SIZE_MAGIC, out, sizeof(*out));
}

struct stored_caveat {
	uint64_t kind;
	struct heap_caveat caveat;
};

void encode_heap_caveat(struct text *out, enum heap_caveat_kind kind, const struct heap_caveat *caveat)
{
	encode_words(out, HEAP_CAVEAT_MAGIC, &(struct stored_caveat){ kind, *caveat }, sizeof(struct stored_caveat));
}

bool heap_facts_absorb(struct heap_facts *facts, const uint8_t *record)
{
	struct stored_caveat stored;
	if (decode_words(record, HEAP_CAVEAT_MAGIC, &stored, sizeof(stored)) && stored.kind < CAVEAT_KINDS) {
		stored.caveat.program[sizeof(stored.caveat.program) - 1] = '\0';
		facts->caveats[stored.kind] = stored.caveat;
	}
	struct heap_size size;
	if (!decode_heap_size(record, &size) || (facts->sizes.count && size.time < VECTOR_LAST(&facts->sizes)->time))
		return true;
	facts->grain = size.grain;
	return VECTOR_PUSH(&facts->sizes, size);
}

void note_heap_caveats(const struct heap_caveat *caveats, const struct notes *notes)
{
	static const char *const of_programs[CAVEAT_KINDS] = {
		[CAVEAT_STATIC] = "is linked statically, so none of its heap is seen. Link it dynamically, or as root "
				  "give --heap its pid with -p",
		[CAVEAT_NOT_LOADED] =
			"did not load stint's preload, so none of its heap is seen. It may run as another "
			"user, in a container, or without LD_PRELOAD and STINT_HEAP in its environment",
		[CAVEAT_OWN_MALLOC] =
			"has its allocator linked in, so only the memory which that maps is seen. As root, "
			"give --heap its pid with -p to see each allocation",
		[CAVEAT_GO] = "is written in Go, whose own heap is not seen: only what C code in it allocates. Go's "
			      "runtime/pprof profiles the rest",
		[CAVEAT_JVM] =
			"is a JVM. Its native memory is seen, and the Java heap as mappings, but no Java object. "
			"`jcmd PID GC.class_histogram` counts those",
		[CAVEAT_NO_MALLOC] = "has no function called malloc, so none of its heap is seen. A static program "
				     "must not be stripped",
		[CAVEAT_ATTACHED] =
			"was already running, so what it had allocated before is not seen, nor are children "
			"that it starts",
	};
	for (size_t kind = 0; kind < CAVEAT_KINDS; kind++) {
		const struct heap_caveat *caveat = &caveats[kind];
		if (!caveat->count || !of_programs[kind])
			continue;
		SCOPED(text) others = { 0 };
		if (caveat->count > 1)
			text_format(&others, ", like %" PRIu64 " other program%s,", caveat->count - 1,
				    plural(caveat->count - 1));
		note(notes, NOTE_WARNING, "%s%s %s.", caveat->program, text_string(&others), of_programs[kind]);
	}
	uint64_t allocations = caveats[CAVEAT_LOST_ALLOCATIONS].count, frees = caveats[CAVEAT_LOST_FREES].count;
	if (allocations)
		note(notes, NOTE_WARNING,
		     "the recorder did not keep up and lost %" PRIu64 " sample%s of the heap, so sizes are too low. "
		     "Give --heap a longer interval.",
		     allocations, plural(allocations));
	if (frees)
		note(notes, NOTE_WARNING,
		     "the recorder did not keep up and lost %" PRIu64 " free%s, so some blocks only seem to be held.",
		     frees, plural(frees));
}
