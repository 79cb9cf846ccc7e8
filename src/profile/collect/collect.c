#include "profile/collect/collect.h"

#include "binary/jit/jit_live.h"
#include "perfdata/waits.h"
#include "profile/collect/collector.h"
#include "profile/collect/shares.h"
#include "profile/inlines.h"

enum {
	SLICE_SAMPLES = 1024,
	SLICE_CHAINS = 256,
	/// A batch ends once it has as many as either of these. That is looked at after each step.
	BATCH_ENTRIES = 1 << 17,
	BATCH_CONTEXTS = 1 << 14,
	STEP_ENTRIES = 1 << 14
};

struct collection {
	struct collector_setting setting;
	/// One for each worker that has had a task.
	struct collector *collectors[MOST_WORKERS];
	/// One for each worker, and then that of the leaves.
	struct profile *shares;
	struct leaf_store leaves;
};

static void collection_release(struct collection *collection)
{
	for (size_t i = 0; i < collection->setting.workers; i++)
		collector_free(collection->collectors[i]);
	for (size_t i = 0; collection->shares && i <= collection->setting.workers; i++)
		profile_release(&collection->shares[i]);
	VECTOR_RELEASE(&collection->leaves.first_piles);
	free(collection->shares);
	free(collection->setting.chains);
}

static struct stint_error *count_slice(void *context, struct slice slice)
{
	struct collection *collection = context;
	struct collector **collector = &collection->collectors[slice.walker->number];
	if (!*collector)
		TRY(collector_new(&collection->setting, slice.walker, collector));
	return collector_count(*collector, slice);
}

static struct stint_error *finish_collector(void *context, size_t number, unsigned worker)
{
	struct collection *collection = context;
	struct collector *collector = TAKE(collection->collectors[number]);
	struct stint_error *error = collector ? collector_finish(collector, &collection->shares[number]) : NULL;
	collector_free(collector);
	return error;
}

static struct stint_error *join_collectors(struct collection *collection, struct workers *workers,
					   struct profile *profile)
{
	free(TAKE(collection->setting.chains));
	TRY(workers_run(workers, collection->setting.workers, finish_collector, collection));
	return profile_join(profile, collection->shares, workers);
}

static void name_kernel_frames(struct profile *profile)
{
	FOR_EACH(frame, &profile->frames)
		if (frame->key.mode == PERF_RECORD_MISC_KERNEL && frame->key.binary)
			frame->symbol = binary_symbol_at(frame->key.binary, frame->key.offset);
}

struct followed_maps {
	SET_OF(struct { struct binary *key; });
};

static void followed_maps_release(struct followed_maps *maps)
{
	SET_RELEASE(maps);
}

/// A runtime that is being watched has compiled more since its map was first read.
static struct stint_error *name_generated_frames(struct profile *profile)
{
	SCOPED(followed_maps) followed = { 0 };
	FOR_EACH(frame, &profile->frames) {
		struct binary *map = frame->key.binary;
		if (!binary_is_jit_map(map))
			continue;
		if (!SET_FIND(&followed, map)) {
			TRY_ALLOC(SET_ADD(&followed, map));
			TRY(binary_follow_map(map));
		}
		frame->symbol = binary_live_symbol_at(map, frame->key.offset);
	}
	return NULL;
}

static bool has_several_events(const struct profile *profile)
{
	FOR_EACH(context, &profile->contexts)
		if (context->key.event != profile->contexts.items->key.event)
			return true;
	return false;
}

/// What has no name may be the very function that the filter asks for, so only its file can rule it out.
static bool shows_leaf(const struct filter *filter, const struct frame *leaf)
{
	if (leaf->symbol)
		return filter_shows_place(filter, leaf->key.binary, leaf->symbol);
	return filter_shows_place(&(struct filter){ .files = filter->files }, leaf->key.binary, NULL);
}

static struct stint_error *weigh_leaves(const struct profile *profile, const struct recording *recording,
					const struct collect_options *options, bool names_events,
					struct shortfall *shortfall)
{
	const struct filter *filter = options->filter;
	const bool picks = filter_picks_tasks(filter) || filter_picks_places(filter);
	FOR_EACH(pile, &profile->piles) {
		const struct context_key *context = &profile->contexts.items[pile->key.context].key;
		const struct frame *leaf = &profile->frames.items[pile->key.leaf];
		const char *event = names_events ? recording->events.items[context->event].name : NULL;
		uint64_t weight =
			options->whole != WHOLE_IS_RUNNING || context->state == STATE_RUNNING ? pile->sum.period : 0;
		if (!picks || (filter_shows_context(filter, context) && shows_leaf(filter, leaf)))
			TRY(shortfall_weigh(shortfall, use_of_leaf(leaf->key.binary, leaf->key.mode, event),
					    leaf->symbol, weight));
		else if (options->whole == WHOLE_IS_ALL)
			TRY(shortfall_weigh(shortfall, (struct use_key){ NULL, event, USE_HIDDEN }, true, weight));
	}
	return NULL;
}

static struct stint_error *begin_collection(struct collection *collection, struct stream *stream,
					    const struct collect_options *options)
{
	if (options->columns && columns_have(options->columns, &parent_key) && !options->callers.parent)
		return error_new(STINT_ERROR_USAGE, "only report and top have the key parent");
	collection->setting =
		(struct collector_setting){ options, workers_count(stream_workers(stream)), &collection->leaves };
	TRY_ALLOC(collection->shares = calloc(collection->setting.workers + 1, sizeof(*collection->shares)));
	collection->leaves =
		(struct leaf_store){ PTHREAD_MUTEX_INITIALIZER, &collection->shares[collection->setting.workers] };
	if (options->most_frames)
		TRY_ALLOC(collection->setting.chains = chain_cache_new(collection->setting.workers));
	return NULL;
}

static void begin_walk(struct walk *walk, struct stream *stream, const struct collect_options *options)
{
	stream_time_cuts(stream)->slot_ns = options->details & DETAIL_TIME ? options->time_slot_ns : 0;
	walk_begin(walk, stream,
		   &(struct walk_options){ .needs = { .symbols = true,
						      .of_waits = columns_need_of_waits(options->columns),
						      .parallelism = columns_need_parallelism(options->columns) },
					   .mending = options->mending,
					   .filter = options->filter,
					   .keeps_hidden = true,
					   .await_window = options->await_window,
					   .context = options->context });
}

static size_t slice_limit(const struct collect_options *options)
{
	return options->most_frames ? SLICE_CHAINS : SLICE_SAMPLES;
}

/// A part of a recording cannot tell whether other parts have samples of other events.
static struct stint_error *end_collection(struct collection *collection, struct stream *stream, bool is_part,
					  struct profile *profile)
{
	const struct collect_options *options = collection->setting.options;
	const struct recording *recording = stream_recording(stream);
	TRY(join_collectors(collection, stream_workers(stream), profile));
	name_kernel_frames(profile);
	if (options->await_window)
		TRY(name_generated_frames(profile));
	if (options->callers.parent || options->callers.ignored_callees)
		TRY(profile_match_callers(profile, &options->callers));
	if (!options->ignores_names)
		TRY(weigh_leaves(profile, recording, options,
				 is_part ? recording->events.count > 1 : has_several_events(profile),
				 stream_shortfall(stream)));
	return options->source & SOURCE_INLINES ? profile_expand_inlines(profile) : NULL;
}

struct stint_error *profile_collect(struct stream *stream, const struct collect_options *options,
				    struct profile *profile)
{
	SCOPED(collection) collection = { 0 };
	TRY(begin_collection(&collection, stream, options));
	SCOPED(walk) walk = { 0 };
	begin_walk(&walk, stream, options);
	TRY(walk_visit(&walk, slice_limit(options), count_slice, &collection));
	return end_collection(&collection, stream, false, profile);
}

/// The entries of the walk's window that are being counted.
struct batch_step {
	struct walk *walk;
	struct collection *collection;
	size_t first, end, slice_size;
};

static struct stint_error *count_step_slice(void *context, size_t number, unsigned worker)
{
	const struct batch_step *step = context;
	size_t first = step->first + number * step->slice_size;
	struct slice slice;
	TRY(walk_slice(step->walk, worker, first, MIN(first + step->slice_size, step->end), &slice));
	return count_slice(step->collection, slice);
}

static size_t context_count(const struct collection *collection)
{
	size_t count = 0;
	for (size_t i = 0; i < collection->setting.workers; i++)
		count += collection->collectors[i] ? collector_context_count(collection->collectors[i]) : 0;
	return count;
}

/// It goes on from the last step. A window grows with the workers, so a batch may end within one.
static struct stint_error *collect_batch(struct batch_step *step, const struct collect_options *options,
					 struct profile *profile)
{
	struct walk *walk = step->walk;
	struct workers *workers = stream_workers(walk->stream);
	const bool is_first = !walk->window;
	SCOPED(collection) collection = { 0 };
	TRY(begin_collection(&collection, walk->stream, options));
	for (size_t entries = 0; entries < BATCH_ENTRIES && context_count(&collection) < BATCH_CONTEXTS;) {
		if (!walk->window || step->end == walk->window->entries.count) {
			TRY(walk_next_window(walk));
			step->end = 0;
		}
		if (!walk->window)
			break;
		size_t count = MIN(walk->window->entries.count - step->end, STEP_ENTRIES);
		struct batch_step next = { walk, &collection, step->end, step->end + count,
					   workers_slice_size(workers, count, slice_limit(options)) };
		TRY(workers_run(workers, howmany(count, next.slice_size), count_step_slice, &next));
		step->end = next.end;
		entries += count;
	}
	return end_collection(&collection, walk->stream, !is_first || walk->window, profile);
}

struct stint_error *profile_collect_batches(struct stream *stream, const struct collect_options *options,
					    batch_taker *take, void *context)
{
	SCOPED(walk) walk = { 0 };
	begin_walk(&walk, stream, options);
	for (struct batch_step step = { &walk }; !walk.has_ended;) {
		SCOPED(profile) profile = { 0 };
		TRY(collect_batch(&step, options, &profile));
		TRY(take(context, &profile));
	}
	return NULL;
}
