#include "record/drain.h"

#include "machine/losses.h"
#include "perfdata/encode.h"
#include "perfdata/runtime_frames.h"
#include "perfdata/wait_causes.h"

#include <errno.h>

enum {
	/// Large rings are drained in pieces, so that the kernel gets room back soon and our buffers stay small.
	PIECE_BYTES = 512 << 10
};

void drain_tally_add(struct drain_tally *sum, const struct drain_tally *part)
{
	sum->samples += part->samples;
	sum->lost += part->lost;
	sum->throttles += part->throttles;
	if (part->first_time && (!sum->first_time || part->first_time < sum->first_time))
		sum->first_time = part->first_time;
	sum->last_time = MAX(sum->last_time, part->last_time);
	sum->bytes_before_compression += part->bytes_before_compression;
	sum->bytes_after_compression += part->bytes_after_compression;
}

void drain_release(struct drain *drain)
{
	if (drain->compressor)
		compressor_free(drain->compressor);
	backlog_drop(&drain->backlog);
	FOR_EACH(drained, &drain->rings)
		auto_close(&drained->part.fd);
	VECTOR_RELEASE(&drain->rings);
	VECTOR_RELEASE(&drain->polled);
	SET_RELEASE(&drain->hit_pages);
	resurvey_release(&drain->resurvey);
	text_release(&drain->runtime_names);
	text_release(&drain->taken);
	text_release(&drain->rewritten);
	text_release(&drain->packed);
}

struct stint_error *drain_wait(struct drain *drain, const int *others, size_t count, int timeout_ms)
{
	drain->polled.count = 0;
	FOR_EACH(drained, &drain->rings) {
		int fd = drained->staging && drain->backlog ? drained->staging->call_fd : ring_fd(drained->ring);
		// A ring that overwrites is watched only for hanging up.
		TRY_ALLOC(
			VECTOR_PUSH(&drain->polled, (struct pollfd){ fd, drained->ring->key.overwrites ? 0 : POLLIN }));
	}
	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(VECTOR_PUSH(&drain->polled, (struct pollfd){ others[i], POLLIN }));
	if (drain->mapped)
		timeout_ms = MIN(timeout_ms, mapped_files_patience_ms(drain->mapped));
	uint64_t patience_ns = drain->instruments ? instruments_patience_ns(drain->instruments) : UINT64_MAX;
	uint64_t ns = MIN(timeout_ms * NS_PER_MS, patience_ns);
	const struct timespec timeout = { (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
	if (ppoll(drain->polled.items, drain->polled.count, &timeout, NULL) < 0 && errno != EINTR)
		return error_system(errno, "cannot wait for records");
	for (size_t i = 0; i < drain->rings.count; i++)
		if (drain->polled.items[i].revents & (POLLHUP | POLLERR))
			drain->rings.items[i].ring->hung_up++;
	return NULL;
}

static bool note_chain(struct drain *drain, struct words chain)
{
	bool stored = true;
	for (size_t i = 0; i < chain.count; i++)
		if (word_at(chain, i) < (uint64_t)PERF_CONTEXT_MAX)
			stored &= hit_pages_add(&drain->hit_pages, word_at(chain, i));
	return stored;
}

static bool note_sample(struct drain *drain, const uint8_t *record)
{
	const struct recorded_event *event = event_of_record(drain->layouts, record);
	struct sample sample;
	drain->tally.samples++;
	if (record_size(record) < event->layout.head_size || !sample_decode(event, record, &sample))
		return true;
	if (sample.time && (sample.time < drain->tally.first_time || !drain->tally.first_time))
		drain->tally.first_time = sample.time;
	drain->tally.last_time = MAX(drain->tally.last_time, sample.time);
	return hit_pages_add(&drain->hit_pages, sample.ip) && resurvey_see_sample(&drain->resurvey, sample.pid) &&
	       note_chain(drain, sample.chain);
}

/// For one that comes out of the backlog. A waker's binaries are kept like those of samples.
static bool note_record(struct drain *drain, const uint8_t *record)
{
	if (names_runtime_frames(record)) {
		text_bytes(&drain->runtime_names, record, record_size(record));
		return !drain->runtime_names.failed;
	}
	struct heap_size size;
	// The heap is there before its first sample, and after its last.
	if (decode_heap_size(record, &size))
		drain_tally_add(&drain->tally,
				&(struct drain_tally){ .first_time = size.time, .last_time = size.time });
	struct wait_cause cause;
	if (record_type(record) == RECORD_EVENT_TYPE && decode_wait_cause(record, &cause))
		return note_chain(drain, cause.waker.chain);
	return record_type(record) != PERF_RECORD_SAMPLE || note_sample(drain, record);
}

static void rewrite_loss(struct drain *drain, const uint8_t *record, struct text *out)
{
	struct drained_ring *from = drain->current;
	text_bytes(out, record, record_size(record));
	// Readers take the count, which follows the header and an id, for one of samples.
	if (!from || !ring_loses_no_counts(from->ring))
		drain->tally.lost += record_lost_count(record);
	else if (!out->failed)
		memset(out->items + out->count - record_size(record) + 2 * sizeof(uint64_t), 0, sizeof(uint64_t));
	if (!from)
		return;
	if (from->ring->has_mappings && !from->told_of_loss)
		drain->resurvey.is_due = true;
	else if (!out->failed)
		store_u16(out->items + out->count - record_size(record) + offsetof(struct perf_event_header, misc),
			  record_misc(record) | MISC_LOST_NO_MAPPING);
	from->told_of_loss = false;
}

/// The kernel tells of a loss only with the ring's next record, and the side band may have none for long.
static void tell_of_loss(struct drain *drain, struct text *out)
{
	const struct record_trailer *last = &drain->last_side_band;
	size_t start = encode_record_begin(out, PERF_RECORD_LOST, MISC_LOST_SIDE_BAND);
	encode_u64(out, last->id);
	encode_u64(out, 0);
	encode_trailer(out, &drain->side_band_event->attr,
		       (struct trailer_values){ last->pid, last->tid, MAX(last->cpu, 0), last->time, last->id });
	encode_record_end(out, start);
	drain->current->told_of_loss = drain->resurvey.is_due = true;
}

/// START is where this pass began to drain the ring.
static bool may_have_lost_side_band(const struct ring *ring, uint64_t start)
{
	return ring->key.use == RING_SIDE_BAND && ring->position != start && ring_may_have_filled(ring, start);
}

/// Every record passes here between its ring and the file, so this is the place to change, add or drop records. What is
/// appended to OUT is written.
static struct stint_error *rewrite_record(struct drain *drain, const uint8_t *record, struct text *out)
{
	struct task_record task;
	struct comm_record comm;
	if (UNLIKELY(drain->current && drain->current->ring->key.use == RING_SIDE_BAND)) {
		drain->side_band_event = event_of_record(drain->layouts, record);
		drain->last_side_band = record_trailer(drain->side_band_event, record);
	}
	switch (record_type(record)) {
	case PERF_RECORD_SAMPLE:
		TRY_ALLOC(note_sample(drain, record));
		break;
	case PERF_RECORD_MMAP2:
		return mapped_files_add_mapping(drain->mapped, record, side_band_time(drain->layouts, record), out);
	case PERF_RECORD_FORK:
		if (!decode_task(record, &task))
			break;
		if (drain->processes)
			TRY_ALLOC(SET_ADD(drain->processes, task.pid));
		if (task.pid == task.tid && !(record_misc(record) & MISC_FORK_FROM_PROC))
			TRY(mapped_files_see_fork(drain->mapped, &task, side_band_time(drain->layouts, record), out));
		break;
	case PERF_RECORD_COMM:
		if (decode_comm(record, &comm) && comm.exec)
			mapped_files_see_exec(drain->mapped, comm.pid, side_band_time(drain->layouts, record));
		break;
	case PERF_RECORD_LOST:
		rewrite_loss(drain, record, out);
		return NULL;
	case PERF_RECORD_THROTTLE:
		drain->tally.throttles++;
		break;
	default:
		break;
	}
	text_bytes(out, record, record_size(record));
	return NULL;
}

/// Leaves the result in `rewritten`.
static struct stint_error *rewrite_all(struct drain *drain, const struct text *records)
{
	TRY_ALLOC(!records->failed);
	drain->rewritten.count = 0;
	for (size_t at = 0; at < records->count;) {
		const uint8_t *record = (const uint8_t *)records->items + at;
		if (record_size(record) < sizeof(struct perf_event_header) || record_size(record) > records->count - at)
			return error_new(STINT_ERROR_DAMAGED, "a ring holds a record of impossible size");
		TRY(rewrite_record(drain, record, &drain->rewritten));
		at += record_size(record);
	}
	return drain->rewritten.failed ? error_no_memory() : NULL;
}

/// PART may be NULL.
static struct stint_error *append(struct drain *drain, const void *records, size_t size, struct writer_part *part)
{
	if ((!part || part->fd < 0) && drain->rings.count)
		part = &drain->rings.items->part;
	if (!part || part->fd < 0)
		return writer_append(drain->writer, records, size);
	drain->part_bytes += size;
	return writer_part_append(part, records, size);
}

static struct stint_error *write_out(struct drain *drain, const struct text *records, struct writer_part *part)
{
	drain->tally.bytes_before_compression += records->count;
	if (drain->compressor) {
		drain->packed.count = 0;
		TRY(compressor_pack(drain->compressor, records->items, records->count, &drain->packed));
		records = &drain->packed;
	}
	drain->tally.bytes_after_compression += records->count;
	return append(drain, records->items, records->count, part);
}

/// Shows a record to the instruments, and puts any but a sample into the backlog. IS_SAMPLE says that one is to follow.
static inline struct stint_error *admit(struct drain *drain, const uint8_t *record, bool *is_sample)
{
	bool is_kept = true;
	if (drain->instruments)
		TRY(instruments_see(drain->instruments, record, &is_kept));
	*is_sample = is_kept && record_type(record) == PERF_RECORD_SAMPLE;
	return is_kept && !*is_sample ? rewrite_record(drain, record, backlog_records(drain->backlog)) : NULL;
}

/// Most of a copy of a stack is unused as a rule, so records are read where they lie.
static struct stint_error *move_to_backlog(struct drain *drain, struct ring *ring)
{
	const uint8_t *record;
	for (uint64_t start = ring->position;
	     ring->position - start < ring->size && (record = ring_peek(ring, &drain->taken));
	     ring_skip(ring, record)) {
		bool is_sample;
		TRY(admit(drain, record, &is_sample));
		TRY(is_sample ? backlog_add_sample(drain->backlog, record) : NULL);
	}
	return drain->taken.failed ? error_no_memory() : NULL;
}

/// Its samples stay where they are.
static struct stint_error *move_parcel_to_backlog(struct drain *drain, struct parcel *parcel)
{
	if (!parcel->records.count)
		return NULL;
	FOR_EACH_RECORD(record, &parcel->records) {
		bool is_sample;
		TRY(admit(drain, record, &is_sample));
		if (!is_sample)
			store_u32((uint8_t *)record, DROPPED_RECORD);
	}
	return backlog_add_parcel(drain->backlog, parcel);
}

static struct stint_error *move_staged_to_backlog(struct drain *drain, struct staging *staging)
{
	pthread_mutex_lock(&staging->lock);
	staging_end_call(staging);
	struct stint_error *error =
		move_parcel_to_backlog(drain, &staging->parcel) ?: move_to_backlog(drain, staging->ring);
	pthread_mutex_unlock(&staging->lock);
	return error;
}

/// Leaves the records in `rewritten`.
static struct stint_error *describe_again(struct drain *drain)
{
	bool data_mappings = false;
	FOR_EACH(event, &drain->layouts->events)
		data_mappings |= event->attr.mmap_data;
	drain->current = NULL;
	drain->taken.count = 0;
	TRY(resurvey_encode(&drain->resurvey, &drain->layouts->events.items->attr, data_mappings, &drain->taken));
	return rewrite_all(drain, &drain->taken);
}

static struct stint_error *drain_through_backlog(struct drain *drain, bool finish)
{
	if (drain->instruments)
		instruments_begin_pass(drain->instruments);
	FOR_EACH(drained, &drain->rings) {
		drain->current = drained;
		if (drained->staging) {
			TRY(move_staged_to_backlog(drain, drained->staging));
			continue;
		}
		uint64_t start = drained->ring->position;
		TRY(move_to_backlog(drain, drained->ring));
		if (may_have_lost_side_band(drained->ring, start))
			tell_of_loss(drain, backlog_records(drain->backlog));
	}
	TRY(describe_again(drain));
	text_bytes(backlog_records(drain->backlog), drain->rewritten.items, drain->rewritten.count);
	if (drain->instruments)
		TRY(instruments_end_pass(drain->instruments));
	TRY(backlog_end_pass(drain->backlog, finish));
	for (const struct text *records; (records = backlog_take_unwound(drain->backlog));) {
		if (drain->instruments && records->count) {
			// The recording's span of time must hold all that they tell of.
			struct drain_tally span = { 0 };
			TRY(instruments_end_round(drain->instruments, &records, &span.first_time));
			drain_tally_add(&drain->tally, &span);
		}
		if (!records->count)
			continue;
		FOR_EACH_RECORD(record, records)
			TRY_ALLOC(note_record(drain, record));
		TRY(write_out(drain, records, NULL));
		TRY(drain_end_round(drain));
	}
	return NULL;
}

struct stint_error *drain_end_round(struct drain *drain)
{
	static const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };
	return append(drain, &round, sizeof(round), NULL);
}

/// A round must hold all rings or none. Mappings do not wait, since their files may go.
static bool is_worth_a_pass(const struct drain *drain)
{
	FOR_EACH(drained, &drain->rings) {
		const struct ring *ring = drained->ring;
		uint64_t least = ring->key.use == RING_SIDE_BAND ? 1 : MIN(drain->least_bytes, ring->size / 4);
		if (!ring->key.overwrites && ring_unread_bytes(ring) >= least)
			return true;
	}
	return false;
}

struct stint_error *drain_rings(struct drain *drain, bool dump)
{
	if (drain->backlog)
		return drain_through_backlog(drain, dump);
	if (drain->least_bytes > 1 && !dump && !is_worth_a_pass(drain))
		return NULL;
	FOR_EACH(drained, &drain->rings) {
		struct ring *ring = drained->ring;
		uint64_t start = ring->position;
		drain->current = drained;
		// What was there when we came is at most one ring's worth, and a busy ring must not starve the others.
		for (size_t done = 0; done < ring->size && (dump || !ring->key.overwrites);) {
			drain->taken.count = 0;
			ring_take(ring, PIECE_BYTES, &drain->taken);
			TRY(rewrite_all(drain, &drain->taken));
			TRY(write_out(drain, &drain->rewritten, &drained->part));
			done += drain->taken.count < PIECE_BYTES || ring->key.overwrites ? ring->size
											 : drain->taken.count;
		}
		if (may_have_lost_side_band(ring, start)) {
			drain->rewritten.count = 0;
			tell_of_loss(drain, &drain->rewritten);
			TRY_ALLOC(!drain->rewritten.failed);
			TRY(write_out(drain, &drain->rewritten, &drained->part));
		}
	}
	TRY(describe_again(drain));
	return drain->rewritten.count ? write_out(drain, &drain->rewritten, NULL) : NULL;
}

struct stint_error *drain_made_up(struct drain *drain, struct text *records)
{
	drain->current = NULL;
	TRY(rewrite_all(drain, records));
	records->count = 0;
	if (drain->backlog)
		TRY(backlog_add_written(drain->backlog, &drain->rewritten));
	return writer_append_text(drain->writer, &drain->rewritten);
}
