#include "rewrite/copy.h"

#include "perfdata/encode.h"
#include "perfdata/features.h"
#include "perfdata/ownership.h"
#include "stream/event_names.h"

enum {
	ALIGNMENT = sizeof(uint64_t),
	MOST_CPUS = 1 << 16
};

struct stint_error *copier_open(struct copier *copier, struct reader_options input, bool any_owner, const char *output)
{
	input.keep_aux = true;
	TRY(reader_open_named(&input, &copier->reader));
	copier->recording = reader_recording(copier->reader);
	TRY(check_opened_owner(copier->recording, any_owner));
	copier->events_read = copier->recording->events.count;
	TRY(carry_list_events(copier->recording, &copier->events));
	return writer_open_as((struct output_request){ output, .notes = input.notes }, &copier->writer);
}

/// A pipe has no table of them, but a record for each.
static struct stint_error *send_build_ids(struct copier *copier)
{
	struct text *out = &copier->scratch;
	for (; copier->build_ids_sent < copier->recording->build_ids.count; copier->build_ids_sent++) {
		const struct listed_build_id *entry = &copier->recording->build_ids.items[copier->build_ids_sent];
		size_t start = out->count;
		encode_build_id_entry(out, entry->mode, entry->machine_pid, &entry->id, entry->path);
		if (out->count > start)
			store_u32(out->items + start, RECORD_BUILD_ID);
	}
	return writer_append_text(copier->writer, out);
}

struct stint_error *copier_begin(struct copier *copier)
{
	TRY(carry_begin(copier->recording, &copier->events, copier->writer));
	if (!writer_is_pipe(copier->writer))
		return NULL;
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++)
		copier->features_sent[feature] = has_feature(copier->recording, feature);
	TRY(carry_features(copier->recording, 0, copier->writer));
	return send_build_ids(copier);
}

/// Whether what it says goes into the new header, or it was only packaging.
static bool is_absorbed(const struct copier *copier, const struct record *record)
{
	switch (record->type) {
	case RECORD_ATTR:
	case RECORD_TRACING_DATA:
	case RECORD_BUILD_ID:
	case RECORD_FEATURE:
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return true;
	case RECORD_FINISHED_ROUND:
		// A directory's files follow one another, so what its rounds promised no longer holds.
		return !reader_has_one_stream(copier->reader);
	default:
		return false;
	}
}

/// Passes on what an absorbed record said, if the pipe's start came too early for it.
static struct stint_error *catch_up(struct copier *copier, const struct record *record)
{
	struct cursor body = record_body(record->bytes);
	uint64_t feature = record->type == RECORD_FEATURE ? cursor_u64(&body) : FEATURE_BITS;
	if (feature < FEATURE_BITS && !copier->features_sent[feature])
		TRY(carry_feature(copier->recording, feature, copier->writer));
	return send_build_ids(copier);
}

struct stint_error *require_no_new_events(const struct recording *recording, size_t count)
{
	if (recording->events.count == count)
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_UNSUPPORTED, "%s adds events after its records have begun", recording->path),
		"stint reads it as it is.");
}

struct stint_error *copier_next(struct copier *copier, struct record *record)
{
	for (;;) {
		if (writer_is_pipe(copier->writer) && reader_would_wait(copier->reader))
			TRY(writer_flush(copier->writer));
		TRY(reader_next(copier->reader, record));
		if (!record->bytes)
			return NULL;
		copier->sequence++;
		if (record->block > copier->block) {
			reader_release_before(copier->reader, copier->block = record->block);
			reader_note_progress(copier->reader);
		}
		TRY(require_no_new_events(copier->recording, copier->events_read));
		if (!is_absorbed(copier, record))
			return NULL;
		if (writer_is_pipe(copier->writer))
			TRY(catch_up(copier, record));
	}
}

static void note_cpu(struct copier *copier, const struct recorded_event *event, const struct record *record)
{
	uint32_t cpu = record->type != PERF_RECORD_SAMPLE ? (uint32_t)record_trailer(event, record->bytes).cpu
		       : event->layout.cpu		  ? load_u32(record->bytes + event->layout.cpu)
							  : 0;
	if (cpu < MOST_CPUS)
		copier->cpus = MAX(copier->cpus, cpu + 1);
}

/// perf 7.2 stops at a size that is not a multiple of 8. The padding goes before the trailer, which is found from the
/// end.
static struct stint_error *write_aligned(struct copier *copier, const uint8_t *record, size_t trailer)
{
	size_t size = record_size(record), aligned = ALIGN_UP(size, ALIGNMENT);
	if (size == aligned || aligned > MOST_RECORD_BYTES || size < sizeof(struct perf_event_header) + trailer ||
	    !record_type_name(record_type(record)))
		return writer_append(copier->writer, record, size);
	struct text *padded = &copier->scratch;
	text_bytes(padded, record, size - trailer);
	text_repeat(padded, '\0', (ptrdiff_t)(aligned - size));
	text_bytes(padded, record + size - trailer, trailer);
	TRY_ALLOC(!padded->failed);
	store_u16(padded->items + offsetof(struct perf_event_header, size), aligned);
	return writer_append_text(copier->writer, padded);
}

struct stint_error *copier_write(struct copier *copier, const struct record *record, const uint8_t *bytes)
{
	copier->records++;
	copier->samples += record->type == PERF_RECORD_SAMPLE;
	size_t trailer = 0;
	if (record->event != NO_EVENT && record_type_name(record->type)) {
		const struct recorded_event *event = &copier->recording->events.items[record->event];
		note_cpu(copier, event, record);
		trailer = record->type == PERF_RECORD_SAMPLE ? 0 : event->layout.trailer.size;
	}
	TRY(write_aligned(copier, bytes, trailer));
	struct cursor trace = reader_payload(copier->reader);
	return record->type == RECORD_AUXTRACE ? writer_append(copier->writer, trace.at, cursor_left(&trace)) : NULL;
}

struct stint_error *copier_finish(struct copier *copier)
{
	note_progress(copier->recording->notes, NULL, 0, 0);
	// perf takes a file without records for one that was never finished.
	if (!copier->records)
		TRY(writer_append(copier->writer, &(struct perf_event_header){ RECORD_FINISHED_ROUND, 0, ALIGNMENT },
				  ALIGNMENT));
	if (!writer_is_pipe(copier->writer))
		TRY(carry_features(copier->recording, MAX(copier->cpus, 1), copier->writer));
	return writer_finish(copier->writer);
}

void copier_release(struct copier *copier)
{
	if (copier->writer)
		writer_free(copier->writer);
	reader_free(copier->reader);
	VECTOR_RELEASE(&copier->events);
	text_release(&copier->scratch);
}
