#include "rewrite/hits.h"

#include "binary/dwarf/source.h"
#include "stream/walk_chains.h"

enum {
	SEEN_SLOTS = 1 << 15
};

struct search {
	struct hit_binaries *hits;
	struct walk walk;
	/// It forgets on a collision.
	struct seen_address {
		uint64_t address, view;
	} slots[SEEN_SLOTS];
};

static void search_free(struct search *search)
{
	walk_release(&search->walk);
	free(search);
}
DEFINE_OWNED(search)

static struct stint_error *add_binary(struct search *search, struct binary *binary, bool ran)
{
	struct hit_binary *hit = binary ? SET_ADD(search->hits, binary) : NULL;
	TRY_ALLOC(hit || !binary);
	if (hit)
		hit->ran |= ran;
	return NULL;
}

static struct stint_error *add_place(struct search *search, struct binary *binary, uint64_t offset, bool is_code)
{
	if (binary && search->hits->with_places) {
		struct wanted_place *place = SET_ADD(&search->hits->places, { binary, offset });
		TRY_ALLOC(place);
		place->is_code |= is_code;
	}
	return add_binary(search, binary, is_code);
}

/// Addresses of data are many, so each stands for its symbol, or for its binary alone.
static struct stint_error *add_data(struct search *search, struct place place)
{
	const struct symbol *symbol = search->hits->with_places ? place_symbol(&place) : NULL;
	return add_place(search, place.binary, symbol ? symbol->start : 0, false);
}

static struct stint_error *add_variable(struct search *search, uint64_t address)
{
	struct data_place place = window_data_place(search->walk.window, &search->walk.seen, address);
	return add_place(search, place.binary, place.symbol ? place.symbol->start + place.offset : 0, false);
}

/// A tracepoint's text may name what any of its fields points to: in the kernel, or a futex.
static struct stint_error *add_fields(struct search *search)
{
	const struct observation *seen = &search->walk.seen;
	struct binary *kernel = search->walk.window->timeline->kernel_binary;
	if (!search->hits->with_places)
		return add_binary(search, kernel, false);
	bool is_futex = strstr(seen->format->name ?: "", "futex");
	struct cursor raw = sample_raw(seen->format, &seen->sample);
	while (cursor_left(&raw) >= sizeof(uint64_t)) {
		uint64_t word = cursor_u64(&raw);
		if ((int64_t)word < 0) {
			struct place place = window_place(search->walk.window, seen, PERF_RECORD_MISC_KERNEL, word);
			// The kernel's mapping ends with its code.
			place = place.binary ? place : (struct place){ word, kernel, word };
			TRY(place_symbol(&place) ? add_place(search, place.binary, place.offset, false) : NULL);
		} else if (is_futex && word) {
			TRY(add_variable(search, word));
		}
	}
	return NULL;
}

static struct stint_error *add_code(struct search *search, struct place place)
{
	// It may be a return address, whose call is just before it.
	for (int returns = 0; returns < 2 && place.binary && !search->hits->without_source; returns++)
		binary_source_at(place.binary, place_symbol(&place), place.offset, returns, SOURCE_INLINES);
	// A reader that mends chains asks this of each frame.
	if (search->hits->with_places && has_walked_chains(search->walk.seen.format) &&
	    search->walk.seen.sample.chain.count)
		pointer_use_at(place.binary, place.offset);
	return add_place(search, place.binary, place.offset, true);
}

static struct stint_error *add_frame(struct search *search, const struct task *task, uint16_t mode, uint64_t address)
{
	const struct space *space = timeline_space(search->walk.window->timeline, task, mode);
	uint64_t view = space_view(space, search->walk.seen.moment);
	struct seen_address *slot = &search->slots[hash_mix(view, address) % SEEN_SLOTS];
	if (slot->address == address && slot->view == view)
		return NULL;
	*slot = (struct seen_address){ address, view };
	return add_code(search, place_in(space, address, search->walk.seen.moment));
}

static struct stint_error *add_extras(struct search *search)
{
	const struct observation *seen = &search->walk.seen;
	const struct perf_event_attr *attr = &seen->format->attr;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		TRY(add_fields(search));
	struct sample_extras extras;
	if (!(attr->sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_BRANCH_STACK)) ||
	    !sample_decode_extras(seen->format, &seen->sample, &extras))
		return NULL;
	uint16_t mode;
	for (size_t i = 0; i < branch_count(&extras); i++) {
		TRY(add_code(search,
			     window_place_anywhere(search->walk.window, seen, branch_at(&extras, i).from, &mode)));
		TRY(add_code(search,
			     window_place_anywhere(search->walk.window, seen, branch_at(&extras, i).to, &mode)));
	}
	return add_data(search, window_place_anywhere(search->walk.window, seen, extras.address, &mode));
}

static struct stint_error *add_chain(struct search *search, const struct task *task, struct words chain)
{
	struct chain_walk walk = chain_walk(chain);
	for (uint64_t address; chain_next(&walk, &address);)
		TRY(add_frame(search, task, walk.mode, address));
	return NULL;
}

static struct stint_error *add_cause(struct search *search, const struct wait_cause *cause)
{
	const struct window *window = search->walk.window;
	const struct observation *seen = &search->walk.seen;
	const struct task waker = waker_task(window, seen, &cause->waker);
	TRY(add_chain(search, &waker, cause->waker.chain));
	return cause->object.kind == OBJECT_LOCK ? add_variable(search, cause->object.number) : NULL;
}

static struct stint_error *add_sample(struct search *search)
{
	const struct observation *seen = &search->walk.seen;
	TRY(add_frame(search, &seen->task, seen->sample.mode, seen->sample.ip));
	struct words chain;
	TRY(walker_unwind(search->walk.slice.walker, search->walk.window, seen, &chain));
	TRY(add_chain(search, &seen->task, chain));
	if (search->hits->with_places && chain.count && has_walked_chains(seen->format)) {
		TRY(walker_mend_chain(search->walk.slice.walker, search->walk.window, seen, &chain));
		TRY(add_chain(search, &seen->task, chain));
	}
	if (seen->format->is_wait && window_cause(search->walk.window, seen))
		TRY(add_cause(search, window_cause(search->walk.window, seen)));
	return add_extras(search);
}

struct stint_error *hit_binaries_find(struct stream *stream, struct hit_binaries *hits)
{
	OWNED(search) search = calloc(1, sizeof(*search));
	TRY_ALLOC(search);
	search->hits = hits;
	walk_begin(&search->walk, stream,
		   &(struct walk_options){ .needs.symbols = !hits->without_source || hits->with_places });
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&search->walk, &seen));
		if (!seen)
			return NULL;
		TRY(add_sample(search));
	}
}

void hit_binaries_release(struct hit_binaries *hits)
{
	SET_RELEASE(&hits->places);
	SET_RELEASE(hits);
}
