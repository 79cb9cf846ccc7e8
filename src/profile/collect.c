#include "profile/collect.h"

#include "profile/inlines.h"
#include "profile/shares.h"
#include "profile/tally.h"

enum {
	SLICE_SAMPLES = 1024,
	SLICE_CHAINS = 256
};

struct collection {
	struct tally_setting setting;
	const struct window *window;
	size_t slice_size;
	/// One for each worker that has had a task.
	struct tally *tallies[MOST_WORKERS];
	/// One for each worker, and then that of the leaves.
	struct profile *shares;
	struct leaf_store leaves;
};

static void collection_release(struct collection *collection)
{
	for (size_t i = 0; i < collection->setting.workers; i++)
		tally_free(collection->tallies[i]);
	for (size_t i = 0; collection->shares && i <= collection->setting.workers; i++)
		profile_release(&collection->shares[i]);
	VECTOR_RELEASE(&collection->leaves.first_piles);
	free(collection->shares);
	free(collection->setting.chains);
	trace_printer_free(collection->setting.printer);
}

static struct stint_error *count_slice(void *context, size_t slice, unsigned worker)
{
	struct collection *collection = context;
	if (!collection->tallies[worker])
		TRY(tally_new(&collection->setting, worker, &collection->tallies[worker]));
	size_t first = slice * collection->slice_size;
	return tally_count(collection->tallies[worker], collection->window, first,
			   MIN(first + collection->slice_size, collection->window->entries.count));
}

static struct stint_error *finish_tally(void *context, size_t number, unsigned worker)
{
	struct collection *collection = context;
	struct tally *tally = TAKE(collection->tallies[number]);
	struct stint_error *error = tally ? tally_finish(tally, &collection->shares[number]) : NULL;
	tally_free(tally);
	return error;
}

static struct stint_error *join_tallies(struct collection *collection, struct workers *workers, struct profile *profile,
					struct shortfall *shortfall)
{
	free(TAKE(collection->setting.chains));
	for (size_t i = 0; i < collection->setting.workers; i++)
		if (collection->tallies[i])
			tally_add_shortfall(collection->tallies[i], shortfall);
	TRY(workers_run(workers, collection->setting.workers, finish_tally, collection));
	return profile_join(profile, collection->shares, workers);
}

static struct stint_error *name_leaves(struct profile *profile, const struct filter *filter,
				       struct shortfall *shortfall)
{
	FOR_EACH(frame, &profile->frames)
		if (frame->key.mode == PERF_RECORD_MISC_KERNEL && frame->key.binary)
			frame->symbol = binary_symbol_at(frame->key.binary, frame->key.offset);
	FOR_EACH(pile, &profile->piles) {
		const struct frame *leaf = &profile->frames.items[pile->key.leaf];
		if (filter_shows_machine(filter, profile->contexts.items[pile->key.context].key.machine_pid))
			TRY(shortfall_count(shortfall, leaf->key.binary, leaf->key.mode, leaf->symbol,
					    pile->sum.samples));
	}
	return NULL;
}

struct stint_error *profile_collect(struct stream *stream, const struct collect_options *options,
				    struct profile *profile, struct shortfall *shortfall)
{
	SCOPED(collection) collection = { { options, workers_count(stream_workers(stream)) } };
	TRY_ALLOC(collection.shares = calloc(collection.setting.workers + 1, sizeof(*collection.shares)));
	collection.leaves =
		(struct leaf_store){ PTHREAD_MUTEX_INITIALIZER, &collection.shares[collection.setting.workers] };
	collection.setting.leaves = &collection.leaves;
	if (options->most_frames)
		TRY_ALLOC(collection.setting.chains = chain_cache_new(collection.setting.workers));
	if (options->details & DETAIL_TRACE)
		TRY(trace_printer_new(stream_recording(stream), &collection.setting.printer));
	stream_set_needs(stream, (struct stream_needs){ .symbols = true });
	for (bool pause = false;;) {
		if (options->await_window)
			TRY(options->await_window(options->context, &pause));
		if (pause)
			break;
		TRY(stream_next(stream, &collection.window));
		if (!collection.window)
			break;
		size_t count = collection.window->entries.count;
		collection.slice_size = workers_slice_size(stream_workers(stream), count,
							   options->most_frames ? SLICE_CHAINS : SLICE_SAMPLES);
		TRY(workers_run(stream_workers(stream), howmany(count, collection.slice_size), count_slice,
				&collection));
	}
	TRY(join_tallies(&collection, stream_workers(stream), profile, shortfall));
	TRY(name_leaves(profile, options->filter, shortfall));
	return options->source & SOURCE_INLINES ? profile_expand_inlines(profile) : NULL;
}
