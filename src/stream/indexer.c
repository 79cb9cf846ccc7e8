#include "stream/indexer.h"

#include "machine/timeline.h"
#include "perfdata/own_time.h"
#include "perfdata/wait_causes.h"
#include "perfdata/wait_spans.h"
#include "stream/passes/completion.h"
#include "stream/passes/view.h"

/// A window is large enough to keep the workers busy, and small enough to stay in the processor's caches.
enum {
	WORKER_ENTRIES = 8 << 10,
	WORKER_BLOCKS = (1 << 20) / BLOCK_SIZE,
	/// More workers than this share a window that is no larger.
	MOST_SHARES = 32,
	/// The first is short, so that binaries and the kernel's symbols begin to load at once.
	FIRST_WINDOW_ENTRIES = 1 << 10
};

/// A recording of some CPUs or cgroups has no running times, and must not be held for them.
#define MOST_NS_TO_FIRST_TICK (3 * NS_PER_SECOND)

void indexer_init(struct indexer *indexer, struct reader *reader, unsigned workers)
{
	indexer->reader = reader;
	indexer->recording = reader_recording(reader);
	indexer->shares = MIN(workers, MOST_SHARES);
	indexer->timed = indexer->recording->events.items[0].attr.sample_id_all;
	indexer->ahead.most_entries = FIRST_WINDOW_ENTRIES;
	indexer->ahead.first_block = UINT32_MAX;
}

static inline uint64_t entry_time(bool timed, uint64_t promised, uint64_t time)
{
	return timed && time != UINT64_MAX ? MAX(time, promised) : promised;
}

static inline struct stint_error *enqueue(struct indexer *indexer, struct queue *queue, const struct record *record)
{
	uint64_t time = entry_time(indexer->timed, indexer->promised, record->time);
	indexer->latest = MAX(indexer->latest, time);
	indexer->ahead.oldest_block = MIN(indexer->ahead.oldest_block, record->block);
	TRY_ALLOC(VECTOR_PUSH(&queue->entries, (struct entry){ record->bytes, time, indexer->census.records,
							       record->event, record->block }));
	return NULL;
}

static void end_round_in(struct queue *queue)
{
	queue->settled = queue->before_last_round;
	queue->before_last_round = queue->entries.count;
}

/// False unless the record has a release of the heap, a running time, or the spans or cause of a wait. The last two
/// have the time of the record that they describe, and so stay just before it.
ALWAYS_INLINE bool meet_account(struct indexer *indexer, const uint8_t *record, bool has_waits, uint64_t *time,
				bool *is_wanted)
{
	struct cursor body = record_body(record);
	uint64_t magic = cursor_u64(&body);
	if (magic == WAIT_SPANS_MAGIC || magic == WAIT_CAUSE_MAGIC) {
		*time = cursor_uleb(&body);
		*is_wanted = has_waits && !(magic == WAIT_SPANS_MAGIC && indexer->skips_spans);
		return !body.overrun;
	}
	if (magic == HEAP_RELEASE_MAGIC) {
		*time = cursor_u64(&body);
		*is_wanted = indexer->heap_releases;
		return !body.overrun;
	}
	struct running_time running;
	if (magic != RUNNING_TIME_MAGIC || !decode_running_time(record, &running))
		return false;
	if (!running.is_last && !indexer->next_tick && running.time > indexer->tick)
		indexer->next_tick = running.time;
	*time = running.time;
	*is_wanted = indexer->running_times;
	return true;
}

static bool has_waits(const struct indexer *indexer)
{
	return recording_wait_event(indexer->recording) != NO_EVENT;
}

static struct stint_error *index_other(struct indexer *indexer, struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND && reader_has_one_stream(indexer->reader)) {
		indexer->promised = indexer->latest_at_last_round;
		indexer->latest_at_last_round = indexer->latest;
		indexer->first_promised = indexer->first_promised ? indexer->first_promised : indexer->promised;
		if (indexer->next_tick && indexer->next_tick <= indexer->promised) {
			indexer->tick = indexer->next_tick;
			indexer->next_tick = 0;
		}
		end_round_in(&indexer->samples);
		end_round_in(&indexer->changes);
	}
	bool is_wanted;
	if (record->type == RECORD_EVENT_TYPE &&
	    meet_account(indexer, record->bytes, has_waits(indexer), &record->time, &is_wanted)) {
		record->event = 0;
		return is_wanted ? enqueue(indexer, &indexer->samples, record) : NULL;
	}
	own_record_time(record->bytes, &record->time);
	if (timeline_wants(record->bytes))
		TRY(enqueue(indexer, &indexer->changes, record));
	bool wanted = record->type < RECORD_FIRST_TOOL_TYPE && indexer->other_records & BIT(record->type);
	if (wanted || (record->type == RECORD_CALLCHAIN_DEFERRED && completion_is_needed(indexer->recording)))
		TRY(enqueue(indexer, &indexer->samples, record));
	return NULL;
}

/// What read_window() would do with the samples that are next in a lane, with its sums kept in registers. ONLY is as
/// for lane_take_sample().
ALWAYS_INLINE void index_run(struct indexer *indexer, struct lane *lane, const struct sample_layout *only)
{
	struct entries *entries = &indexer->samples.entries;
	struct census *census = &indexer->census;
	struct entry *const first = entries->items + entries->count, *const end = entries->items + entries->capacity;
	struct entry *next = first;
	struct lane rest = *lane;
	const uint64_t promised = indexer->promised;
	const uint32_t block = lane->block->serial;
	uint64_t latest = indexer->latest, sequence = census->records;
	unsigned modes = 0;
	for (struct record record; next < end && lane_take_sample(&rest, indexer->recording, only, &record); next++) {
		uint64_t time = entry_time(true, promised, record.time);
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
	indexer->latest = latest;
	indexer->modes_sampled |= modes;
}

/// Likewise for the records of meet_account(), of which a wait's sample has up to three. False if there were none.
static bool index_accounts(struct indexer *indexer, struct lane *lane)
{
	struct entries *entries = &indexer->samples.entries;
	struct census *census = &indexer->census;
	const uint8_t *const first = lane->at;
	uint64_t time;
	bool is_wanted;
	for (const uint8_t *record;
	     entries->count < entries->capacity && (record = lane_peek(lane, RECORD_EVENT_TYPE)) &&
	     meet_account(indexer, record, true, &time, &is_wanted);
	     lane->at += record_size(record)) {
		census->records++;
		census->by_type[RECORD_EVENT_TYPE]++;
		if (!is_wanted)
			continue;
		time = entry_time(true, indexer->promised, time);
		indexer->latest = MAX(indexer->latest, time);
		entries->items[entries->count++] =
			(struct entry){ record, time, census->records, 0, lane->block->serial };
	}
	return lane->at != first;
}

/// Follows a sample in BLOCK that has been queued and counted.
NEVER_INLINE void index_samples(struct indexer *indexer, uint32_t block)
{
	struct lane *lane = reader_plain_lane(indexer->reader);
	const struct recording *recording = indexer->recording;
	if (!lane || lane->block->serial != block || !indexer->timed ||
	    indexer->census.events.count < recording->events.count)
		return;
	const struct sample_layout first = recording->events.items[0].layout;
	if (recording->events.count == 1) {
		index_run(indexer, lane, &first);
		return;
	}
	const bool has_accounts = has_waits(indexer);
	do
		index_run(indexer, lane, NULL);
	while (has_accounts && index_accounts(indexer, lane));
}

/// Reads until there is a window's worth and it is safe to stop: at the end of a round, or anywhere if no record has
/// a time. A pipe that has run dry does not wait for a window's worth.
static struct stint_error *read_window(struct indexer *indexer)
{
	__auto_type ahead = &indexer->ahead;
	while (!ahead->is_done) {
		struct record record;
		TRY(reader_next(indexer->reader, &record));
		if (UNLIKELY(!record.bytes)) {
			ahead->is_done = indexer->ended = reader_has_ended(indexer->reader);
			indexer->promised = indexer->ended ? UINT64_MAX : indexer->promised;
			return NULL;
		}
		TRY(census_count(&indexer->census, indexer->recording, &record));
		if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
			indexer->modes_sampled |= BIT(record_mode(record.bytes));
			TRY(enqueue(indexer, &indexer->samples, &record));
			index_samples(indexer, record.block);
		} else {
			TRY(index_other(indexer, &record));
		}
		if (UNLIKELY(record.block > ahead->last_block || ahead->first_block == UINT32_MAX)) {
			ahead->last_block = record.block;
			ahead->first_block = MIN(ahead->first_block, record.block);
			reader_note_progress(indexer->reader);
		}
		bool round = record.type == RECORD_FINISHED_ROUND;
		if (LIKELY(!round && indexer->latest))
			continue;
		ahead->is_done =
			indexer->samples.entries.count + indexer->changes.entries.count >= ahead->most_entries ||
			ahead->last_block - ahead->first_block >= WORKER_BLOCKS * indexer->shares ||
			(round && reader_would_wait(indexer->reader));
	}
	return NULL;
}

void indexer_read_ahead(struct indexer *indexer)
{
	reader_share(indexer->reader, true);
	indexer->ahead.error = read_window(indexer);
	reader_share(indexer->reader, false);
}

/// A sample must be in one window with the running time that covers it.
static uint64_t end_of_window(const struct indexer *indexer)
{
	if (!indexer->running_times || indexer->ended || !recording_has_running_times(indexer->recording))
		return indexer->promised;
	bool has_ticks = indexer->tick || indexer->next_tick ||
			 indexer->promised - indexer->first_promised < MOST_NS_TO_FIRST_TICK;
	return has_ticks ? MAX(indexer->tick, indexer->safe) : indexer->promised;
}

/// Moves what is safe from a queue to a window's list.
static struct stint_error *dequeue(const struct indexer *indexer, struct queue *queue, struct entries *list)
{
	list->count = 0;
	entries_exchange(list, &queue->entries);
	TRY(entries_defer(list, indexer->safe < indexer->promised ? 0 : queue->settled, indexer->safe,
			  &queue->entries));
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

struct stint_error *indexer_next(struct indexer *indexer, struct entries *samples, struct entries *changes)
{
	TRY(TAKE(indexer->ahead.error));
	reader_release_before(indexer->reader, indexer->ahead.oldest_block);
	TRY(read_window(indexer));
	indexer->safe = end_of_window(indexer);
	TRY(dequeue(indexer, &indexer->samples, samples));
	TRY(dequeue(indexer, &indexer->changes, changes));
	indexer->ahead = (__typeof__(indexer->ahead)){
		.most_entries = indexer->samples.entries.count + indexer->changes.entries.count +
				WORKER_ENTRIES * indexer->shares,
		.oldest_block = MIN(oldest_block(&indexer->samples), oldest_block(&indexer->changes)),
		.first_block = UINT32_MAX,
	};
	return NULL;
}

static void release_queues(struct indexer *indexer)
{
	VECTOR_RELEASE(&indexer->samples.entries);
	VECTOR_RELEASE(&indexer->changes.entries);
}

void indexer_drop_records(struct indexer *indexer)
{
	release_queues(indexer);
	reader_release_all(indexer->reader);
}

void indexer_release(struct indexer *indexer)
{
	release_queues(indexer);
	stint_error_free(TAKE(indexer->ahead.error));
	census_release(&indexer->census);
}
