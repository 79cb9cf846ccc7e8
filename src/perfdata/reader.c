#include "perfdata/reader.h"

#include "perfdata/dialects.h"
#include "perfdata/features.h"
#include "perfdata/inflater.h"
#include "perfdata/merger.h"
#include "perfdata/omissions.h"
#include "perfdata/swap.h"

enum {
	HEADER_SIZE = sizeof(struct perf_event_header),
	/// No recorder numbers its types above this, so anything higher is not a record.
	LAST_POSSIBLE_TYPE = 0xffff,
};

struct reader {
	struct recording recording;
	struct blocks blocks;
	struct input input;
	struct inflater inflater;
	struct dialects dialects;
	/// Unless NULL, a directory has been read through once, and the input's lane is now filled by this.
	struct merger *merger;
	/// Where the compressed record that is being decoded starts.
	uint64_t compressed_offset;
	struct text payload;
	bool keep_aux, keep_unknown, ended;
	/// Samples can take the short way: nothing is queued, swapped or half decoded.
	bool plain;
	/// From reader_share(); and whether that has just kept a record back.
	bool shared, kept_back;

	/// What reader_open() read ahead.
	VECTOR(struct record) opening;
	size_t opening_delivered;

	struct omissions omissions;
};

static void stop_at_damage(struct reader *reader, uint64_t offset, const char *cause)
{
	omit_rest_of_file(&reader->omissions, &reader->recording, &reader->input, lane_ready(&reader->inflater.lane),
			  offset, cause);
	inflater_reset(&reader->inflater);
}

static struct stint_error *end_file(struct reader *reader)
{
	struct input *input = &reader->input;
	if (reader->merger) {
		reader->ended = true;
		return NULL;
	}
	if (lane_ready(&input->lane) || lane_ready(&reader->inflater.lane) ||
	    input->extent.promised_end > input_offset(input))
		stop_at_damage(reader, input_offset(input), "is cut off");
	else if (input->extent.unfinished)
		stop_at_damage(reader, input_offset(input), "ends");
	inflater_reset(&reader->inflater);
	reader->omissions.part_bytes += input->parts_begun ? input_offset(input) : 0;
	bool more;
	TRY(input_next_part(input, &more));
	reader->ended = !more;
	return more ? NULL : omissions_conclude(&reader->omissions, &reader->recording);
}

static struct stint_error *fill(struct reader *reader, struct lane *lane, size_t size)
{
	if (lane == &reader->input.lane)
		return reader->merger ? merger_fill(reader->merger, &reader->input, size)
				      : input_fill(&reader->input, size);
	struct stint_error *error = inflater_fill(&reader->inflater, &reader->blocks, size);
	if (!error || stint_error_code(error) != STINT_ERROR_DAMAGED)
		return error_within(error, "%s", reader->input.path);
	stint_error_free(error);
	stop_at_damage(reader, reader->compressed_offset, "has damaged compressed data");
	return NULL;
}

static bool leaves_recording_alone(uint32_t type)
{
	return type < RECORD_FIRST_TOOL_TYPE || type == RECORD_FINISHED_ROUND || type == RECORD_EVENT_TYPE ||
	       type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/// Takes the lane's next record, if it has a whole one, and puts its header in our byte order.
static struct stint_error *take_record(struct reader *reader, struct lane *lane, struct record *record)
{
	bool outer = lane == &reader->input.lane;
	*record = (struct record){ .offset = outer ? input_offset(&reader->input) : reader->compressed_offset,
				   .event = NO_EVENT };
	TRY(fill(reader, lane, HEADER_SIZE));
	if (lane_ready(lane) < HEADER_SIZE)
		return NULL;
	struct cursor bytes = cursor_over(lane->at, HEADER_SIZE);
	bytes.swapped = reader->recording.swapped;
	struct perf_event_header header = { .type = cursor_u32(&bytes) };
	header.misc = cursor_u16(&bytes);
	header.size = cursor_u16(&bytes);
	if (header.size < HEADER_SIZE || !header.type || header.type > LAST_POSSIBLE_TYPE) {
		stop_at_damage(reader, record->offset, "has something that is not a record");
		return NULL;
	}
	reader->kept_back = reader->shared && !leaves_recording_alone(header.type);
	if (reader->kept_back)
		return NULL;
	TRY(fill(reader, lane, header.size));
	if (lane_ready(lane) < header.size)
		return NULL;
	record->bytes = memcpy(lane->at, &header, HEADER_SIZE);
	record->type = header.type;
	record->block = lane->block->serial;
	lane->at += header.size;
	return NULL;
}

/// The place of a record's id is the same for all events, so the first one's layout tells it.
uint32_t event_index_of(const struct recording *recording, const uint8_t *record, bool is_sample)
{
	if (LIKELY(recording->events.count == 1))
		return 0;
	if (!recording->events.count)
		return NO_EVENT;
	const struct sample_layout *layout = &recording->events.items[0].layout;
	size_t size = record_size(record), place = is_sample ? layout->id : layout->trailer.id;
	if (!place || place + sizeof(uint64_t) > size)
		return 0;
	uint64_t id = load_u64(record + (is_sample ? place : size - place));
	uint32_t event = recording_event_of_id(recording, recording->swapped ? __builtin_bswap64(id) : id);
	// A side-band record is worth more than knowing which event carried it.
	return event == NO_EVENT && !is_sample ? 0 : event;
}

static void accept_kernel_record(struct reader *reader, struct record *record)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	record->event = event_index_of(&reader->recording, record->bytes, is_sample);
	if (record->event == NO_EVENT) {
		reader->omissions.skipped.orphaned++;
		record->bytes = NULL;
		return;
	}
	const struct recorded_event *event = &reader->recording.events.items[record->event];
	if (reader->recording.swapped)
		swap_record_body(event, (uint8_t *)record->bytes);
	if (!is_sample) {
		record->time = record_trailer(event, record->bytes).time;
	} else if (record_size(record->bytes) < event->layout.head_size) {
		reader->omissions.skipped.short_samples++;
		record->bytes = NULL;
	} else if (event->layout.time) {
		record->time = load_u64(record->bytes + event->layout.time);
	}
}

/// Reads the bytes that follow a record outside its size. Without all of them, the record is not whole.
static struct stint_error *take_payload(struct reader *reader, struct record *record, uint64_t size, bool keep)
{
	bool whole;
	reader->payload.count = 0;
	TRY(input_consume(&reader->input, size, keep ? &reader->payload : NULL, &whole));
	if (!whole) {
		stop_at_damage(reader, record->offset, "is cut off");
		record->bytes = NULL;
	}
	return NULL;
}

static struct stint_error *accept_tool_record(struct reader *reader, struct record *record, bool outer)
{
	struct recording *recording = &reader->recording;
	bool claimed;
	TRY(dialects_claim(&reader->dialects, recording, record->bytes, record->offset, &claimed));
	if (claimed) {
		record->bytes = NULL;
		return NULL;
	}
	if (recording->swapped)
		swap_record_body(NULL, (uint8_t *)record->bytes);
	struct cursor body = record_body(record->bytes);
	switch (outer ? record->type : 0) {
	case RECORD_COMPRESSED2:
		body = cursor_part(&body, cursor_u64(&body));
		__attribute__((fallthrough));
	case RECORD_COMPRESSED:
		reader->compressed_offset = record->offset;
		return inflater_feed(&reader->inflater, body);
	case RECORD_TRACING_DATA:
		TRY(take_payload(reader, record, cursor_u32(&body), true));
		if (!record->bytes)
			return NULL;
		return features_add(recording, FEATURE_TRACING_DATA, reader->payload.items, reader->payload.count);
	case RECORD_AUXTRACE: {
		uint64_t size = cursor_u64(&body);
		TRY(take_payload(reader, record, size, reader->keep_aux));
		reader->omissions.skipped.aux_bytes += reader->keep_aux || !record->bytes ? 0 : size;
		return NULL;
	}
	case RECORD_EVENT_TYPE:
		bookends_meet(&reader->omissions.bookends, record->bytes);
		return recording_absorb(recording, record->bytes);
	case RECORD_FEATURE:
		// Only our recorder sends features ahead in a file, and it lists them at the end.
		reader->input.extent.unfinished |= !recording->piped && !recording->header.features[0];
		__attribute__((fallthrough));
	default:
		return recording_absorb(recording, record->bytes);
	}
}

static struct stint_error *read_record(struct reader *reader, struct record *record)
{
	for (record->bytes = NULL; !record->bytes && !reader->ended;) {
		TRY(take_record(reader, &reader->inflater.lane, record));
		bool outer = !record->bytes && !reader->kept_back;
		if (outer)
			TRY(take_record(reader, &reader->input.lane, record));
		if (reader->kept_back)
			return NULL;
		if (!record->bytes)
			TRY(end_file(reader));
		else if (record->type < RECORD_FIRST_TOOL_TYPE)
			accept_kernel_record(reader, record);
		else if (!reader->merger)
			TRY(accept_tool_record(reader, record, outer));
	}
	if (!record->bytes)
		return NULL;
	reader->omissions.any_record = true;
	if (!record_type_name(record->type) && !reader->keep_unknown && !reader->omissions.skipped.unknown++)
		reader->omissions.skipped.first_unknown_type = record->type;
	return NULL;
}

struct lane *reader_plain_lane(struct reader *reader)
{
	bool inner = reader->inflater.busy || lane_ready(&reader->inflater.lane);
	struct lane *lane = inner ? &reader->inflater.lane : &reader->input.lane;
	return reader->plain && lane->block ? lane : NULL;
}

NEVER_INLINE struct stint_error *next_the_long_way(struct reader *reader, struct record *record)
{
	if (reader->opening_delivered < reader->opening.count) {
		*record = reader->opening.items[reader->opening_delivered++];
		return NULL;
	}
	reader->plain = !reader->recording.swapped;
	TRY(read_record(reader, record));
	if (record->bytes && (record->type == RECORD_ATTR || record->type == RECORD_FEATURE))
		TRY(features_describe_events(&reader->recording));
	return NULL;
}

struct stint_error *reader_next(struct reader *reader, struct record *record)
{
	struct lane *lane = reader_plain_lane(reader);
	uint64_t offset = lane == &reader->input.lane ? input_offset(&reader->input) : reader->compressed_offset;
	if (UNLIKELY(!lane || !lane_take_sample(lane, &reader->recording, NULL, record)))
		return next_the_long_way(reader, record);
	record->offset = offset;
	return NULL;
}

static bool describes_recording(uint32_t type)
{
	return (type >= RECORD_ATTR && type <= RECORD_BUILD_ID) || type == RECORD_ID_INDEX || type == RECORD_FEATURE ||
	       type == RECORD_EVENT_UPDATE || type == RECORD_TIME_CONV || type == RECORD_THREAD_MAP ||
	       type == RECORD_CPU_MAP;
}

static struct stint_error *read_opening(struct reader *reader)
{
	struct record record;
	do {
		TRY(read_record(reader, &record));
		TRY_ALLOC(!record.bytes || VECTOR_PUSH(&reader->opening, record));
	} while (record.bytes && describes_recording(record.type));
	if (!reader->recording.events.count)
		return error_new(STINT_ERROR_DAMAGED, "%s does not say which events it holds", reader->recording.path);
	return features_describe_events(&reader->recording);
}

struct stint_error *reader_open(const struct reader_options *options, struct reader **out)
{
	OWNED(reader) reader = calloc(1, sizeof(*reader));
	TRY_ALLOC(reader);
	reader->input.fd = -1;
	reader->keep_aux = options->keep_aux;
	reader->keep_unknown = options->keep_unknown;
	struct recording *recording = &reader->recording;
	recording->notes = options->notes;
	TRY_ALLOC(recording->path = arena_string(&recording->arena, options->path, strlen(options->path)));
	TRY(input_open(&reader->input, recording, &reader->blocks));
	TRY(read_opening(reader));
	*out = TAKE(reader);
	return NULL;
}

static struct stint_error *list_records(struct reader *reader, struct merger *merger)
{
	for (uint32_t block = 0;;) {
		// What was read ahead may be of an earlier file.
		bool is_in_place = reader->opening_delivered == reader->opening.count;
		struct record record;
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			return merger_start(merger);
		const struct block *inflated = reader->inflater.lane.block;
		is_in_place &= !inflated || record.block != inflated->serial;
		TRY(merger_add(merger, &record, is_in_place ? &reader->input : NULL));
		if (record.block > block) {
			block = record.block;
			reader_release_before(reader, block);
			note_progress(reader->recording.notes, "Sorting", reader->input.bytes_read,
				      reader->input.bytes_total);
		}
	}
}

struct stint_error *reader_merge_files(struct reader *reader)
{
	const struct recording *recording = &reader->recording;
	const struct recorded_event *first = recording->events.items;
	if (reader_has_one_stream(reader) || recording->swapped || !first->attr.sample_id_all || !first->layout.time)
		return NULL;
	OWNED(merger) merger = NULL;
	TRY(merger_new(recording, &merger));
	TRY(list_records(reader, merger));
	reader->merger = TAKE(merger);
	reader->ended = false;
	return NULL;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	merger_drop(&reader->merger);
	stint_error_free(reader->omissions.damage);
	VECTOR_RELEASE(&reader->opening);
	text_release(&reader->payload);
	dialects_release(&reader->dialects);
	inflater_release(&reader->inflater);
	input_release(&reader->input);
	blocks_release(&reader->blocks);
	recording_release(&reader->recording);
	free(reader);
}

struct recording *reader_recording(struct reader *reader)
{
	return &reader->recording;
}

void reader_share(struct reader *reader, bool shared)
{
	reader->shared = shared;
	reader->kept_back = false;
}

void reader_plan_reads(struct reader *reader)
{
	if (!reader->merger)
		input_plan_reads(&reader->input);
}

void reader_help(struct reader *reader)
{
	prereads_help(&reader->input.prereads);
}

bool reader_has_ended(const struct reader *reader)
{
	return reader->ended;
}

bool reader_is_file(const struct reader *reader)
{
	return reader->input.seekable;
}

struct cursor reader_payload(const struct reader *reader)
{
	return cursor_over(reader->payload.items, reader->payload.count);
}

void reader_release_before(struct reader *reader, uint32_t block)
{
	if (reader->opening_delivered == reader->opening.count)
		blocks_release_before(&reader->blocks, block);
}

void reader_release_all(struct reader *reader)
{
	reader->input.lane = reader->inflater.lane = (struct lane){ 0 };
	merger_drop(&reader->merger);
	reader->merger = NULL;
	blocks_release(&reader->blocks);
}

bool reader_would_wait(const struct reader *reader)
{
	return !reader->inflater.busy && input_is_drained(&reader->input);
}

bool reader_has_one_stream(const struct reader *reader)
{
	return reader->recording.files.count == 1 || reader->omissions.bookends.has_rounds || reader->merger;
}

void reader_note_progress(const struct reader *reader)
{
	if (reader->input.seekable)
		note_progress(reader->recording.notes, "Reading", reader->input.bytes_read, reader->input.bytes_total);
}
