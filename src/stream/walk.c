#include "stream/walk.h"

void walk_begin(struct walk *walk, struct stream *stream, const struct walk_options *options)
{
	*walk = (struct walk){ stream, *options };
	stream_set_needs(stream, options->needs);
}

static void walker_free(struct walker *walker)
{
	if (!walker)
		return;
	shortfall_release(&walker->shortfall);
	unwinder_release(&walker->unwinder);
	VECTOR_RELEASE(&walker->mended);
	free(walker);
}

void walk_release(struct walk *walk)
{
	for (size_t i = 0; i < MOST_WORKERS; i++)
		walker_free(TAKE(walk->walkers[i]));
}

static struct stint_error *end_walk(struct walk *walk)
{
	walk->has_ended = true;
	for (size_t i = 0; i < MOST_WORKERS; i++) {
		struct walker *walker = walk->walkers[i];
		if (!walker)
			continue;
		stack_ends_add(&walker->shortfall.stacks, &walker->unwinder.ends);
		TRY(shortfall_merge(stream_shortfall(walk->stream), &walker->shortfall));
	}
	stream_shortfall(walk->stream)->stacks.saw_java = stream_timeline(walk->stream)->catalogue.jits.saw_java;
	walk_release(walk);
	return NULL;
}

struct stint_error *walk_next_window(struct walk *walk)
{
	walk->window = NULL;
	if (walk->has_ended)
		return NULL;
	bool pause = false;
	if (walk->options.await_window)
		TRY(walk->options.await_window(walk->options.context, &pause));
	if (!pause)
		TRY(stream_next(walk->stream, &walk->window));
	return walk->window ? NULL : end_walk(walk);
}

static bool leaves_any_out(const struct walk_options *options)
{
	const struct filter *filter = options->filter;
	return filter && (filter->cpus.count || filter->times.count ||
			  (!options->keeps_hidden && (filter_picks_tasks(filter) || filter_picks_places(filter))));
}

struct stint_error *walk_slice(struct walk *walk, unsigned worker, size_t first, size_t end, struct slice *slice)
{
	if (!walk->walkers[worker]) {
		struct walker *walker = walk->walkers[worker] = cache_alloc(sizeof(*walker));
		TRY_ALLOC(walker);
		walker->number = worker;
		walker->mending = walk->options.mending;
		walker->filter = leaves_any_out(&walk->options) ? walk->options.filter : NULL;
		walker->keeps_hidden = walk->options.keeps_hidden;
	}
	*slice = (struct slice){ walk->walkers[worker], walk->window, first, end };
	return NULL;
}

struct stint_error *walk_refill(struct walk *walk)
{
	walk->slice = (struct slice){ 0 };
	walk->seen = (struct observation){ 0 };
	TRY(walk_next_window(walk));
	return walk->window ? walk_slice(walk, 0, 0, walk->window->entries.count, &walk->slice) : NULL;
}

struct visit {
	struct walk *walk;
	slice_visitor *visitor;
	void *context;
	size_t slice_size;
};

static struct stint_error *visit_slice(void *context, size_t number, unsigned worker)
{
	const struct visit *visit = context;
	size_t first = number * visit->slice_size;
	struct slice slice;
	TRY(walk_slice(visit->walk, worker, first, MIN(first + visit->slice_size, visit->walk->window->entries.count),
		       &slice));
	return visit->visitor(visit->context, slice);
}

struct stint_error *walk_visit(struct walk *walk, size_t most, slice_visitor *visitor, void *context)
{
	struct workers *workers = stream_workers(walk->stream);
	for (;;) {
		TRY(walk_next_window(walk));
		if (!walk->window)
			return NULL;
		size_t count = walk->window->entries.count;
		struct visit visit = { walk, visitor, context, workers_slice_size(workers, count, most) };
		TRY(workers_run(workers, howmany(count, visit.slice_size), visit_slice, &visit));
	}
}
