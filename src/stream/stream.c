#include "stream/stream.h"

#include "machine/guests.h"
#include "perfdata/features.h"
#include "perfdata/names_feature.h"
#include "stream/event_names.h"
#include "stream/indexer.h"
#include "stream/passes/calls_view.h"
#include "stream/passes/parallelism.h"
#include "stream/passes/pass.h"
#include "stream/stream_reader.h"

struct stream {
	struct stream_options options;
	struct stream_needs needs;
	struct workers *workers;
	struct reader *reader;
	struct recording *recording;
	struct binaries *binaries;
	struct timeline timeline;
	struct indexer indexer;
	struct passes passes;
	struct window window;
	struct entries scratch;
	struct shortfall shortfall;
	unsigned told_of_heap;

	/// The threads that exited before this time have been retired.
	uint64_t retired_until;
	struct call_spans calls;
	/// The view whose first reading is yet to be made, or NULL.
	const struct view *unsurveyed;
	/// The kernel, once a worker has been asked to load its symbols.
	struct binary *preloaded;
	atomic_bool is_preloading;
	bool borrows_binaries, has_timeline, last_was_delivered;
};

struct stint_error *stream_open(const struct stream_options *options, struct stream **out)
{
	OWNED(stream) stream = calloc(1, sizeof(*stream));
	TRY_ALLOC(stream);
	stream->options = *options;
	TRY(workers_new(options->workers, &stream->workers));
	TRY(reader_open_named(&(struct reader_options){ options->path, options->notes }, &stream->reader));
	stream->recording = reader_recording(stream->reader);
	if (options->live)
		stream->recording->path = "the live recording";
	indexer_init(&stream->indexer, stream->reader, workers_count(stream->workers));
	stream->window = (struct window){ stream->recording, &stream->timeline };
	stream->passes.setting = (struct pass_setting){ stream->recording, &stream->indexer.census, &stream->timeline,
							.hides_interpreters = options->hides_interpreters,
							.adds_branches = options->adds_branches };
	TRY(stream_set_view(stream, options->view));
	*out = TAKE(stream);
	return NULL;
}

void stream_borrow_binaries(struct stream *stream, const struct stream *earlier)
{
	stream->binaries = earlier->binaries;
	stream->borrows_binaries = true;
}

bool stream_is_repeatable(const struct stream *stream)
{
	return reader_is_file(stream->reader) && strcmp(stream->options.path, "-") != 0;
}

/// For a first reading: the second says all that there is to say.
static const struct notes silence;

static struct stint_error *find_calls(struct stream *stream, const struct view *view)
{
	struct call_choice choice = stream->options.calls;
	SCOPED(call_log) log = { 0 };
	if (!choice.log) {
		OWNED(reader) first = NULL;
		TRY(reader_open_named(&(struct reader_options){ stream->options.path, &silence }, &first));
		TRY(call_log_read(first, &log));
		choice.log = &log;
	}
	call_spans_release(&stream->calls);
	stream->passes.setting.cuts.calls = &stream->calls;
	return call_spans_gather(&choice, view == &slow_view, &stream->calls);
}

/// Reads the recording once through, for a view that must know how it ends.
static struct stint_error *survey(struct stream *stream, const struct view *view)
{
	struct stream_options options = stream->options;
	options.notes = options.search.notes = &silence;
	options.view = view->surveyor;
	OWNED(stream) first = NULL;
	TRY(stream_open(&options, &first));
	stream_set_needs(first,
			 (struct stream_needs){ .other_records = BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT) });
	first->passes.setting.cuts.ranges = view->needs_heap ? stream->passes.setting.cuts.ranges : NULL;
	TRY(stream_skip_to_end(first));
	passes_take_over(&stream->passes, &first->passes);
	return NULL;
}

struct stint_error *stream_set_view(struct stream *stream, const struct view *view)
{
	stream->passes.setting.view = view;
	stream->passes.setting.joins_cores |= view != NULL;
	stream->indexer.running_times = view && view->take_running_time;
	stream->indexer.heap_releases = view && view->take_release;
	stream->indexer.skips_spans = view && view->surveyor;
	if (view && view_reads_twice(view) && !stream_is_repeatable(stream))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "this view reads the recording twice, so it needs a file"),
			"Make one with `stint record %s`, and name it with -i.",
			view->needs_heap ? "--heap" : "--off-cpu");
	TRY(view_is_of_calls(view) ? find_calls(stream, view) : NULL);
	TRY(passes_describe(&stream->passes));
	stream->unsurveyed = view && view->surveyor ? view : NULL;
	// That of the heap goes by the time cuts.
	return view && view->needs_heap ? NULL : stream_survey(stream);
}

struct stint_error *stream_survey(struct stream *stream)
{
	const struct view *view = TAKE(stream->unsurveyed);
	return view ? survey(stream, view) : NULL;
}

void stream_add_cause_frames(struct stream *stream, unsigned kinds, bool notes_their_lack)
{
	stream->passes.setting.cause_frames |= kinds;
	stream->passes.setting.wait_needs |= notes_their_lack ? kinds : 0;
}

struct stint_error *stream_join_cores(struct stream *stream)
{
	stream->passes.setting.joins_cores = true;
	return passes_describe(&stream->passes);
}

static void release_entries(struct stream *stream)
{
	VECTOR_RELEASE(&stream->window.entries);
	VECTOR_RELEASE(&stream->window.changes);
	VECTOR_RELEASE(&stream->scratch);
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	if (stream->borrows_binaries)
		stream->binaries = NULL;
	if (stream->binaries)
		binaries_cancel(stream->binaries);
	workers_free(stream->workers);
	indexer_release(&stream->indexer);
	release_entries(stream);
	passes_release(&stream->passes);
	call_spans_release(&stream->calls);
	timeline_release(&stream->timeline);
	shortfall_release(&stream->shortfall);
	if (stream->binaries)
		binaries_free(stream->binaries);
	reader_free(stream->reader);
	free(stream);
}

void stream_set_needs(struct stream *stream, struct stream_needs needs)
{
	stream->needs = needs;
	stream->passes.setting.wait_needs |= needs.of_waits;
	stream->passes.setting.tells_parallelism = needs.parallelism;
	stream->indexer.other_records = needs.parallelism ? PARALLELISM_RECORDS : needs.other_records;
}

struct time_cuts *stream_time_cuts(struct stream *stream)
{
	return &stream->passes.setting.cuts;
}

static struct build_id kernel_build_id(const struct stream *stream)
{
	struct mmap_record mmap;
	FOR_EACH(entry, &stream->window.changes)
		if (record_type(entry->record) == PERF_RECORD_MMAP2 && !is_guest_mode(record_mode(entry->record)) &&
		    decode_mmap(entry->record, &mmap) && mmap.build_id.size && starts_with(mmap.path, KERNEL_PATH))
			return mmap.build_id;
	return listed_kernel_build_id(stream->recording);
}

/// Waits for the first window, which may be all that tells which kernel this was.
static struct stint_error *start_timeline(struct stream *stream)
{
	const struct recording *recording = stream->recording;
	struct binary_search search = stream->options.search;
	search.hostname = feature_text(recording, FEATURE_HOSTNAME);
	search.kernel_release = feature_text(recording, FEATURE_OSRELEASE);
	search.architecture = feature_text(recording, FEATURE_ARCH);
	search.kernel_build_id = kernel_build_id(stream);
	search.recorded_ns = recording->modified_ns;
	search.started_ns = recording->born_ns;
	struct cursor span = feature_body(recording, FEATURE_SAMPLE_TIME);
	search.first_time = cursor_u64(&span);
	search.last_time = cursor_u64(&span);
	search.archive = recording->archive;
	search.stored[STORED_SIMPLEPERF] = feature_body(recording, SIMPLEPERF_FILES);
	search.stored[STORED_SIMPLEPERF_MESSAGES] = feature_body(recording, SIMPLEPERF_FILE_MESSAGES);
	search.stored[STORED_HIPERF] = feature_body(recording, HIPERF_FILES);
	search.carried = feature_body(recording, FEATURE_NAMES);
	search.notes = search.notes ? search.notes : stream->options.notes;
	if (!stream->borrows_binaries)
		TRY(binaries_new(&search, &stream->binaries));
	stream->has_timeline = true;
	TRY(timeline_init(&stream->timeline, recording, stream->binaries));
	stream->timeline.catalogue.jits.is_live = stream->options.live;
	return NULL;
}

/// Adds a change without a record for each function of a jitdump that is due by TIME.
static struct stint_error *apply_code(struct timeline *timeline, uint64_t time, struct entries *changes)
{
	while (timeline_has_code_due(timeline, time)) {
		struct entry change = { 0 };
		TRY(timeline_apply_code(timeline, &change.time));
		// What was compiled before we knew of the dump comes into force at once.
		if (changes->count && change.time <= VECTOR_LAST(changes)->time)
			change = (struct entry){ NULL, VECTOR_LAST(changes)->time, VECTOR_LAST(changes)->sequence };
		TRY_ALLOC(VECTOR_PUSH(changes, change));
	}
	return NULL;
}

static struct stint_error *apply_changes(struct stream *stream)
{
	const bool retires = stream->options.live || !(passes_need(&stream->passes) & PASS_NEEDS_EXITED_THREADS);
	struct entries *changes = &stream->window.changes, *records = &stream->scratch;
	TRY(entries_sort(changes, records));
	entries_exchange(changes, records);
	changes->count = 0;
	TRY(timeline_follow_code(&stream->timeline));
	FOR_EACH(entry, records) {
		TRY(apply_code(&stream->timeline, entry->time, changes));
		TRY(timeline_apply(&stream->timeline, entry->record, entry->time));
		TRY_ALLOC(VECTOR_PUSH(changes, *entry));
		// A thread goes with a change, since the end of a window depends on the number of workers.
		if (retires && entry->time > EXIT_GRACE_NS)
			TRY(timeline_retire_threads(&stream->timeline,
						    stream->retired_until = entry->time - EXIT_GRACE_NS));
	}
	return apply_code(&stream->timeline, stream->indexer.safe, changes);
}

/// A guest that no record describes shows only in its samples.
static struct stint_error *meet_guests(struct stream *stream)
{
	FOR_EACH(entry, &stream->window.entries) {
		if (record_type(entry->record) != PERF_RECORD_SAMPLE ||
		    record_mode(entry->record) != PERF_RECORD_MISC_GUEST_KERNEL)
			continue;
		uint8_t place = stream->recording->events.items[entry->event].layout.tid;
		TRY(guests_meet(&stream->timeline, place ? (int32_t)load_u32(entry->record + place) : -1));
	}
	return NULL;
}

static void preload(void *context)
{
	struct stream *stream = context;
	binary_preload(stream->preloaded);
	stream->is_preloading = false;
}

bool stream_is_preloading(const struct stream *stream)
{
	return stream->is_preloading;
}

static struct stint_error *advance_timeline(struct stream *stream)
{
	struct timeline *timeline = &stream->timeline;
	if (!stream->has_timeline)
		TRY(start_timeline(stream));
	timeline_advance_horizon(timeline, stream->retired_until);
	stream->window.first_moment = timeline->now;
	TRY(apply_changes(stream));
	if (stream->indexer.modes_sampled & BIT(PERF_RECORD_MISC_GUEST_KERNEL))
		TRY(meet_guests(stream));
	if (stream->needs.symbols && stream->indexer.modes_sampled & BIT(PERF_RECORD_MISC_KERNEL) &&
	    timeline->kernel_binary && !stream->preloaded) {
		stream->preloaded = timeline->kernel_binary;
		stream->is_preloading = true;
		if (!workers_lend(stream->workers, preload, stream))
			stream->is_preloading = false;
	}
	return NULL;
}

static struct stint_error *run_passes(struct stream *stream)
{
	if (stream->needs.time_order || passes_need(&stream->passes) & PASS_NEEDS_TIME_ORDER)
		TRY(entries_sort(&stream->window.entries, &stream->scratch));
	stream->passes.setting.at_end = stream->indexer.ended;
	return passes_run(&stream->passes, &stream->window);
}

static void read_ahead(void *context, unsigned worker)
{
	struct stream *stream = context;
	if (worker)
		reader_help(stream->reader);
	else
		indexer_read_ahead(&stream->indexer);
}

static void plan_reading_ahead(struct stream *stream)
{
	// Of two workers one reads well enough, and then finds the records in its own cache.
	if (workers_count(stream->workers) > 2)
		reader_plan_reads(stream->reader);
	workers_set_errand(stream->workers, read_ahead, stream);
}

struct stint_error *stream_next(struct stream *stream, const struct window **out)
{
	*out = NULL;
	workers_set_errand(stream->workers, NULL, NULL);
	if (stream->last_was_delivered) {
		note_progress(stream->options.notes, NULL, 0, 0);
		// What the consumer does next can use this memory.
		release_entries(stream);
		indexer_drop_records(&stream->indexer);
		return NULL;
	}
	struct window *window = &stream->window;
	TRY(stream_survey(stream));
	if (!stream->has_timeline && !stream->options.keeps_file_order)
		TRY(reader_merge_files(stream->reader));
	TRY(indexer_next(&stream->indexer, &window->entries, &window->changes));
	TRY(name_all_events(stream->recording));
	TRY(passes_describe(&stream->passes));
	TRY(advance_timeline(stream));
	TRY(run_passes(stream));
	stream->last_was_delivered = stream->indexer.ended;
	// Waiting for a pipe would hold up this window's output.
	if (!stream->indexer.ended && workers_count(stream->workers) > 1 && reader_is_file(stream->reader))
		plan_reading_ahead(stream);
	*out = window;
	return NULL;
}

struct stint_error *stream_skip_to_end(struct stream *stream)
{
	const struct window *window;
	do
		TRY(stream_next(stream, &window));
	while (window);
	return NULL;
}

const struct timeline *stream_timeline(const struct stream *stream)
{
	return &stream->timeline;
}

struct reader *stream_reader(const struct stream *stream)
{
	return stream->reader;
}

const struct recording *stream_recording(const struct stream *stream)
{
	return stream->recording;
}

const struct census *stream_census(const struct stream *stream)
{
	return &stream->indexer.census;
}

struct shortfall *stream_shortfall(struct stream *stream)
{
	return &stream->shortfall;
}

struct stint_error *stream_note_missing(struct stream *stream, unsigned kinds)
{
	if (kinds & MISSING_LOST & ~stream->told_of_heap)
		note_heap_caveats(stream->recording->heap.caveats, stream->recording->notes);
	stream->told_of_heap |= kinds;
	return shortfall_note(&stream->shortfall, stream_census(stream), kinds, stream->recording->notes);
}

struct workers *stream_workers(const struct stream *stream)
{
	return stream->workers;
}
