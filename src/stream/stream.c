#include "stream/stream.h"

#include "machine/guests.h"
#include "perfdata/features.h"
#include "perfdata/waits.h"
#include "stream/completion.h"
#include "stream/event_names.h"

#include <inttypes.h>

/// A window is large enough to keep the workers busy, and small enough to stay in the processor's caches.
enum {
	WORKER_ENTRIES = 8 << 10,
	WORKER_BLOCKS = (1 << 20) / BLOCK_SIZE,
	/// More workers than this share a window that is no larger.
	MOST_SHARES = 32,
	/// The first is short, so that binaries and the kernel's symbols begin to load at once.
	FIRST_WINDOW_ENTRIES = 1 << 10
};

/// A thread runs on for a little after its EXIT record.
#define EXIT_GRACE_NS (2 * NS_PER_SECOND)

/// Records that have been read, and how many of them came before the last round's end.
struct queue {
	struct entries entries;
	size_t before_last_round, settled;
};

struct stream {
	struct stream_options options;
	struct stream_needs needs;
	struct workers *workers;
	struct reader *reader;
	struct recording *recording;
	struct binaries *binaries;
	struct timeline timeline;
	struct census census;
	struct completion completion;
	struct viewer viewer;
	struct window window;
	struct entries scratch;

	struct queue samples, changes;
	/// The reading of the next window, which may begin while workers are still at this one.
	struct {
		size_t most_entries;
		/// The oldest block that an entry in the queues needs, and the blocks that have been read into.
		uint32_t oldest_block, first_block, last_block;
		bool is_done;
		struct stint_error *error;
	} ahead;
	/// Nothing that is yet to be read is older than `safe`. That is the latest time as of the round before last.
	uint64_t latest, latest_at_last_round, safe;
	/// Every window so far was of records up to this time.
	uint64_t delivered;
	/// Without times on side-band records, a sample's time cannot place it among them.
	bool timed;
	/// A bit for each PERF_RECORD_MISC_* mode.
	uint8_t modes_sampled;
	bool kernel_is_fetched, ended, last_was_delivered;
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
	stream->timed = stream->recording->events.items[0].attr.sample_id_all;
	stream->window = (struct window){ stream->recording, &stream->timeline };
	TRY(stream_set_view(stream, options->view));
	stream->ahead.most_entries = FIRST_WINDOW_ENTRIES;
	stream->ahead.first_block = UINT32_MAX;
	*out = TAKE(stream);
	return NULL;
}

struct stint_error *stream_set_view(struct stream *stream, enum view view)
{
	stream->viewer.view = view;
	return viewer_choose_events(&stream->viewer, stream->recording);
}

static void release_entries(struct stream *stream)
{
	VECTOR_RELEASE(&stream->samples.entries);
	VECTOR_RELEASE(&stream->changes.entries);
	VECTOR_RELEASE(&stream->window.entries);
	VECTOR_RELEASE(&stream->window.changes);
	VECTOR_RELEASE(&stream->scratch);
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	if (stream->binaries)
		binaries_cancel(stream->binaries);
	workers_free(stream->workers);
	stint_error_free(stream->ahead.error);
	release_entries(stream);
	completion_release(&stream->completion);
	viewer_release(&stream->viewer);
	census_release(&stream->census);
	timeline_release(&stream->timeline);
	if (stream->binaries)
		binaries_free(stream->binaries);
	reader_free(stream->reader);
	free(stream);
}

void stream_set_needs(struct stream *stream, struct stream_needs needs)
{
	stream->needs = needs;
}

static size_t shares_of_window(const struct stream *stream)
{
	return MIN(workers_count(stream->workers), MOST_SHARES);
}

static inline uint64_t entry_time(bool timed, uint64_t safe, uint64_t time)
{
	return timed && time != UINT64_MAX ? MAX(time, safe) : safe;
}

static inline struct stint_error *enqueue(struct stream *stream, struct queue *queue, const struct record *record)
{
	uint64_t time = entry_time(stream->timed, stream->safe, record->time);
	stream->latest = MAX(stream->latest, time);
	stream->ahead.oldest_block = MIN(stream->ahead.oldest_block, record->block);
	TRY_ALLOC(VECTOR_PUSH(&queue->entries, (struct entry){ record->bytes, time, stream->census.records,
							       record->event, record->block }));
	return NULL;
}

static void end_round_in(struct queue *queue)
{
	queue->settled = queue->before_last_round;
	queue->before_last_round = queue->entries.count;
}

static struct stint_error *index_other(struct stream *stream, struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND && reader_has_one_stream(stream->reader)) {
		stream->safe = stream->latest_at_last_round;
		stream->latest_at_last_round = stream->latest;
		end_round_in(&stream->samples);
		end_round_in(&stream->changes);
	}
	struct running_time running;
	if (record->type == RECORD_EVENT_TYPE && decode_running_time(record->bytes, &running)) {
		record->time = running.time;
		record->event = 0;
		return stream->viewer.view == VIEW_WALL ? enqueue(stream, &stream->samples, record) : NULL;
	}
	struct file_stamp stamp;
	if (record->type == RECORD_EVENT_TYPE && decode_file_stamp(record->bytes, &stamp))
		record->time = stamp.time;
	struct jit_stamp jit;
	if (record->type == RECORD_EVENT_TYPE && decode_jit_stamp(record->bytes, &jit))
		record->time = jit.time;
	if (timeline_wants(record->bytes))
		TRY(enqueue(stream, &stream->changes, record));
	bool wanted = record->type < RECORD_FIRST_TOOL_TYPE && stream->needs.other_records & BIT(record->type);
	if (wanted || (record->type == RECORD_CALLCHAIN_DEFERRED && completion_is_needed(stream->recording)))
		TRY(enqueue(stream, &stream->samples, record));
	return NULL;
}

/// What read_ahead() would do with the samples that are next in a lane, with its sums kept in registers. ONLY is as for
/// lane_take_sample().
ALWAYS_INLINE void index_run(struct stream *stream, struct lane *lane, const struct sample_layout *only)
{
	struct entries *entries = &stream->samples.entries;
	struct census *census = &stream->census;
	struct entry *const first = entries->items + entries->count, *const end = entries->items + entries->capacity;
	struct entry *next = first;
	struct lane rest = *lane;
	const uint64_t safe = stream->safe;
	const uint32_t block = lane->block->serial;
	uint64_t latest = stream->latest, sequence = census->records;
	unsigned modes = 0;
	for (struct record record; next < end && lane_take_sample(&rest, stream->recording, only, &record); next++) {
		uint64_t time = entry_time(true, safe, record.time);
		modes |= 1U << record_mode(record.bytes);
		latest = MAX(latest, time);
		*next = (struct entry){ record.bytes, time, ++sequence, record.event, block };
		if (!only)
			census->events.items[record.event].samples++;
	}
	*lane = rest;
	entries->count += next - first;
	census->events.items[0].samples += only ? next - first : 0;
	census->by_type[PERF_RECORD_SAMPLE] += next - first;
	census->records = sequence;
	stream->latest = latest;
	stream->modes_sampled |= modes;
}

/// Follows a sample in BLOCK that has been queued and counted.
NEVER_INLINE void index_samples(struct stream *stream, uint32_t block)
{
	struct lane *lane = reader_plain_lane(stream->reader);
	const struct recording *recording = stream->recording;
	if (!lane || lane->block->serial != block || !stream->timed ||
	    stream->census.events.count < recording->events.count)
		return;
	const struct sample_layout first = recording->events.items[0].layout;
	if (recording->events.count == 1)
		index_run(stream, lane, &first);
	else
		index_run(stream, lane, NULL);
}

/// Reads until there is a window's worth and it is safe to stop: at the end of a round, or anywhere if no record has
/// a time. A pipe that has run dry does not wait for a window's worth.
static struct stint_error *read_ahead(struct stream *stream)
{
	__auto_type ahead = &stream->ahead;
	while (!ahead->is_done) {
		struct record record;
		TRY(reader_next(stream->reader, &record));
		if (UNLIKELY(!record.bytes)) {
			ahead->is_done = stream->ended = reader_has_ended(stream->reader);
			stream->safe = stream->ended ? UINT64_MAX : stream->safe;
			return NULL;
		}
		TRY(census_count(&stream->census, stream->recording, &record));
		if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
			stream->modes_sampled |= BIT(record_mode(record.bytes));
			TRY(enqueue(stream, &stream->samples, &record));
			index_samples(stream, record.block);
		} else {
			TRY(index_other(stream, &record));
		}
		if (UNLIKELY(record.block > ahead->last_block || ahead->first_block == UINT32_MAX)) {
			ahead->last_block = record.block;
			ahead->first_block = MIN(ahead->first_block, record.block);
			reader_note_progress(stream->reader);
		}
		bool round = record.type == RECORD_FINISHED_ROUND;
		if (LIKELY(!round && stream->latest))
			continue;
		ahead->is_done = stream->samples.entries.count + stream->changes.entries.count >= ahead->most_entries ||
				 ahead->last_block - ahead->first_block >= WORKER_BLOCKS * shares_of_window(stream) ||
				 (round && reader_would_wait(stream->reader));
	}
	return NULL;
}

static void read_beside_workers(void *context)
{
	struct stream *stream = context;
	reader_share(stream->reader, true);
	stream->ahead.error = read_ahead(stream);
	reader_share(stream->reader, false);
}

/// Moves what is safe from a queue to a window's list.
static struct stint_error *dequeue(struct queue *queue, uint64_t safe, struct entries *list)
{
	list->count = 0;
	entries_exchange(list, &queue->entries);
	TRY(entries_defer(list, queue->settled, safe, &queue->entries));
	queue->settled = 0;
	queue->before_last_round = queue->entries.count;
	return NULL;
}

static uint32_t oldest_block(const struct queue *queue)
{
	uint32_t oldest = UINT32_MAX;
	FOR_EACH(entry, &queue->entries)
		oldest = MIN(oldest, entry->block);
	return oldest;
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
	search.archive = recording->archive;
	search.stored[STORED_SIMPLEPERF] = feature_body(recording, SIMPLEPERF_FILES);
	search.stored[STORED_SIMPLEPERF_MESSAGES] = feature_body(recording, SIMPLEPERF_FILE_MESSAGES);
	search.stored[STORED_HIPERF] = feature_body(recording, HIPERF_FILES);
	search.notes = search.notes ? search.notes : stream->options.notes;
	TRY(binaries_new(&search, &stream->binaries));
	return timeline_init(&stream->timeline, recording, stream->binaries);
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
	struct entries *changes = &stream->window.changes, *records = &stream->scratch;
	TRY(entries_sort(changes, records));
	entries_exchange(changes, records);
	changes->count = 0;
	FOR_EACH(entry, records) {
		TRY(apply_code(&stream->timeline, entry->time, changes));
		TRY(timeline_apply(&stream->timeline, entry->record, entry->time));
		TRY_ALLOC(VECTOR_PUSH(changes, *entry));
	}
	return apply_code(&stream->timeline, stream->safe, changes);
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

static void preload(void *binary)
{
	binary_preload(binary);
}

static struct stint_error *advance_timeline(struct stream *stream)
{
	struct timeline *timeline = &stream->timeline;
	if (!stream->binaries)
		TRY(start_timeline(stream));
	// Waits that perf summed come at the very end, long after their threads have exited.
	bool keep_all =
		stream->delivered < EXIT_GRACE_NS || (stream->viewer.wait_event != NO_EVENT && !stream->options.live);
	timeline_advance_horizon(timeline, keep_all ? 0 : stream->delivered - EXIT_GRACE_NS);
	stream->delivered = stream->safe;
	stream->window.first_moment = timeline->now;
	TRY(apply_changes(stream));
	if (stream->modes_sampled & BIT(PERF_RECORD_MISC_GUEST_KERNEL))
		TRY(meet_guests(stream));
	if (stream->needs.symbols && stream->modes_sampled & BIT(PERF_RECORD_MISC_KERNEL) && timeline->kernel_binary &&
	    !stream->kernel_is_fetched) {
		workers_lend(stream->workers, preload, timeline->kernel_binary);
		stream->kernel_is_fetched = true;
	}
	return NULL;
}

static struct stint_error *run_ordered_passes(struct stream *stream)
{
	struct window *window = &stream->window;
	bool incomplete = completion_is_needed(stream->recording), viewed = viewer_is_needed(&stream->viewer);
	if (incomplete || viewed || stream->needs.time_order)
		TRY(entries_sort(&window->entries, &stream->scratch));
	window->terms = NULL;
	if (incomplete) {
		TRY(completion_run(&stream->completion, stream->recording, &window->entries, stream->ended));
		window->terms = stream->completion.done.terms.items;
	}
	if (viewed) {
		TRY(viewer_run(&stream->viewer, stream->recording, &window->entries, window->terms));
		window->terms = stream->viewer.done.terms.items;
	}
	if (stream->ended && stream->viewer.damaged)
		note(stream->options.notes, NOTE_WARNING, "left out %" PRIu64 " wait%s too short for perf's fields",
		     stream->viewer.damaged, plural(stream->viewer.damaged));
	return NULL;
}

static void plan_next_window(struct stream *stream)
{
	stream->last_was_delivered = stream->ended;
	stream->ahead = (__typeof__(stream->ahead)){
		.most_entries = stream->samples.entries.count + stream->changes.entries.count +
				WORKER_ENTRIES * shares_of_window(stream),
		.oldest_block = MIN(oldest_block(&stream->samples), oldest_block(&stream->changes)),
		.first_block = UINT32_MAX,
	};
	// Waiting for a pipe would hold up this window's output.
	if (!stream->ended && workers_count(stream->workers) > 1 && reader_is_file(stream->reader))
		workers_set_errand(stream->workers, read_beside_workers, stream);
}

struct stint_error *stream_next(struct stream *stream, const struct window **out)
{
	*out = NULL;
	workers_set_errand(stream->workers, NULL, NULL);
	if (stream->last_was_delivered) {
		note_progress(stream->options.notes, NULL, 0, 0);
		// What the consumer does next can use this memory.
		release_entries(stream);
		reader_release_all(stream->reader);
		return NULL;
	}
	struct window *window = &stream->window;
	TRY(TAKE(stream->ahead.error));
	reader_release(stream->reader, stream->ahead.oldest_block);
	TRY(read_ahead(stream));
	TRY(name_all_events(stream->recording));
	TRY(viewer_choose_events(&stream->viewer, stream->recording));
	TRY(dequeue(&stream->samples, stream->safe, &window->entries));
	TRY(dequeue(&stream->changes, stream->safe, &window->changes));
	TRY(advance_timeline(stream));
	TRY(run_ordered_passes(stream));
	plan_next_window(stream);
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

const struct recording *stream_recording(const struct stream *stream)
{
	return stream->recording;
}

const struct census *stream_census(const struct stream *stream)
{
	return &stream->census;
}

struct workers *stream_workers(const struct stream *stream)
{
	return stream->workers;
}
