#include "profile/collect.h"

#include "profile/inlines.h"
#include "profile/tally.h"

enum {
	SLICE_SAMPLES = 1024
};

struct collection {
	const struct collect_options *options;
	struct trace_printer *printer;
	const struct window *window;
	/// One for each worker that has had a task.
	struct tally *tallies[MOST_WORKERS];
	/// While merging: how far apart the two tallies of a pair are.
	size_t stride;
	/// No other pair is left to keep the other workers busy.
	bool is_last_pair;
};

static void collection_release(struct collection *collection)
{
	for (size_t i = 0; i < MOST_WORKERS; i++)
		tally_free(collection->tallies[i]);
	trace_printer_free(collection->printer);
}

static struct stint_error *count_slice(void *context, size_t slice, unsigned worker)
{
	struct collection *collection = context;
	if (!collection->tallies[worker])
		TRY(tally_new(collection->options, collection->printer, &collection->tallies[worker]));
	size_t first = slice * SLICE_SAMPLES, end = MIN(first + SLICE_SAMPLES, collection->window->entries.count);
	return tally_count(collection->tallies[worker], collection->window, first, end);
}

static struct stint_error *merge_pair(void *context, size_t pair, unsigned worker)
{
	struct collection *collection = context;
	struct tally **into = &collection->tallies[2 * pair * collection->stride], **from = into + collection->stride;
	struct profile *sum = tally_profile(*into), *part = tally_profile(*from);
	TRY(collection->is_last_pair ? profile_absorb(sum, part) : profile_merge(sum, part));
	tally_free(TAKE(*from));
	return NULL;
}

/// Merges in pairs, and then pairs of pairs, into the first.
static struct stint_error *merge_tallies(struct collection *collection, struct workers *workers,
					 struct shortfall *shortfall)
{
	size_t count = 0;
	for (size_t i = 0; i < MOST_WORKERS; i++) {
		struct tally *tally = TAKE(collection->tallies[i]);
		if (tally) {
			tally_add_shortfall(tally, shortfall);
			collection->tallies[count++] = tally;
		}
	}
	for (collection->stride = 1; collection->stride < count; collection->stride *= 2) {
		size_t left = (count + collection->stride - 1) / collection->stride;
		collection->is_last_pair = left == 2;
		TRY(workers_run(workers, left / 2, merge_pair, collection));
	}
	return NULL;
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
	SCOPED(collection) collection = { options };
	if (options->details & DETAIL_TRACE)
		TRY(trace_printer_new(stream_recording(stream), &collection.printer));
	stream_set_needs(stream, (struct stream_needs){ .symbols = true });
	for (bool pause = false;;) {
		if (options->await_window)
			TRY(options->await_window(options->context, &pause));
		if (pause)
			break;
		TRY(stream_next(stream, &collection.window));
		if (!collection.window)
			break;
		size_t slices = howmany(collection.window->entries.count, SLICE_SAMPLES);
		TRY(workers_run(stream_workers(stream), slices, count_slice, &collection));
	}
	TRY(merge_tallies(&collection, stream_workers(stream), shortfall));
	if (collection.tallies[0]) {
		*profile = *tally_profile(collection.tallies[0]);
		*tally_profile(collection.tallies[0]) = (struct profile){ 0 };
	}
	TRY(name_leaves(profile, options->filter, shortfall));
	return options->source & SOURCE_INLINES ? profile_expand_inlines(profile) : NULL;
}
