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

static struct stint_error *add_code(struct search *search, struct place place)
{
	// It may be a return address, whose call is just before it.
	for (int returns = 0; returns < 2 && place.binary && !search->hits->without_source; returns++)
		binary_source_at(place.binary, place_symbol(&place), place.offset, returns, SOURCE_INLINES);
	return add_binary(search, place.binary, true);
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
	// A tracepoint's text may name any function of the kernel.
	if (attr->type == PERF_TYPE_TRACEPOINT)
		TRY(add_binary(search, search->walk.window->timeline->kernel_binary, false));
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
	return add_binary(search, window_place_anywhere(search->walk.window, seen, extras.address, &mode).binary,
			  false);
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
	if (cause->object.kind != OBJECT_LOCK)
		return NULL;
	return add_binary(search, window_data_place(window, seen, cause->object.number).binary, false);
}

static struct stint_error *add_sample(struct search *search)
{
	const struct observation *seen = &search->walk.seen;
	TRY(add_frame(search, &seen->task, seen->sample.mode, seen->sample.ip));
	struct words chain;
	TRY(walker_unwind(search->walk.slice.walker, search->walk.window, seen, &chain));
	TRY(add_chain(search, &seen->task, chain));
	if (seen->format->is_wait && window_cause(search->walk.window, seen))
		TRY(add_cause(search, window_cause(search->walk.window, seen)));
	return add_extras(search);
}

struct stint_error *hit_binaries_find(struct stream *stream, struct hit_binaries *hits)
{
	OWNED(search) search = calloc(1, sizeof(*search));
	TRY_ALLOC(search);
	search->hits = hits;
	walk_begin(&search->walk, stream, &(struct walk_options){ .needs.symbols = !hits->without_source });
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
	SET_RELEASE(hits);
}
