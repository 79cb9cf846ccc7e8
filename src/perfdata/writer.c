#include "perfdata/writer.h"

#include "base/cursor.h"
#include "base/file.h"
#include "perfdata/encode.h"

#include <errno.h>
#include <stdio.h>

enum {
	BUFFER_BYTES = 256 << 10,
	DIRECTORY_VERSION = 1,
};

/// What perf 6.1 cannot take as a record, besides any feature that is newer than it.
#define FILE_ONLY_FEATURES                                                                                       \
	(BIT(FEATURE_TRACING_DATA) | BIT(FEATURE_BUILD_ID) | BIT(FEATURE_BRANCH_STACK) | BIT(FEATURE_AUXTRACE) | \
	 BIT(FEATURE_STAT) | BIT(FEATURE_CACHE) | BIT(FEATURE_DIR_FORMAT) | BIT(FEATURE_HYBRID_TOPOLOGY))

struct writer {
	struct destination destination;
	bool pipe;
	/// As it is in the file. For a pipe only data.size is kept.
	struct file_header header;
	struct text pending;
	struct {
		bool set;
		struct text body;
		/// Where it is as a record too, or 0.
		uint64_t early_offset;
	} features[FEATURE_BITS];
	size_t parts;
};

struct stint_error *writer_open_as(struct output_request request, struct writer **out)
{
	OWNED(writer) writer = calloc(1, sizeof(*writer));
	TRY_ALLOC(writer);
	request.kind = OUTPUT_RECORDING;
	TRY(destination_open(&request, &writer->destination));
	writer->pipe = writer->destination.stream;
	if (writer->destination.stream && isatty(writer->destination.file.fd))
		return error_cure(error_new(STINT_ERROR_USAGE, "a recording is not for a terminal"),
				  "Redirect it, or name a file with -o.");
	if (request.directory)
		TRY(writer_feature(writer, FEATURE_DIR_FORMAT, &(uint64_t){ DIRECTORY_VERSION }, sizeof(uint64_t)));
	*out = TAKE(writer);
	return NULL;
}

struct stint_error *writer_open(const char *path, enum writer_format format, struct writer **out)
{
	TRY(writer_open_as((struct output_request){ path, .directory = format == WRITE_DIRECTORY, .live = true }, out));
	(*out)->pipe |= format == WRITE_PIPE;
	return NULL;
}

void writer_free(struct writer *writer)
{
	destination_release(&writer->destination);
	text_release(&writer->pending);
	for (size_t feature = 0; feature < FEATURE_BITS; feature++)
		text_release(&writer->features[feature].body);
	free(writer);
}

bool writer_is_pipe(const struct writer *writer)
{
	return writer->pipe;
}

static uint64_t data_end(const struct writer *writer)
{
	return writer->header.data.offset + writer->header.data.size;
}

uint64_t writer_size(const struct writer *writer)
{
	return data_end(writer) + writer->pending.count;
}

static struct stint_error *write_at(const struct writer *writer, uint64_t offset, const void *bytes, size_t size)
{
	return file_write_at(writer->destination.file.fd, offset, bytes, size, writer->destination.file.path);
}

static struct stint_error *write_header(const struct writer *writer)
{
	return write_at(writer, 0, &writer->header, sizeof(writer->header));
}

/// Appends at OFFSET. WRITTEN gets the size of the whole records that the file now holds, after a failure too.
static struct stint_error *write_whole_records(int fd, uint64_t offset, const uint8_t *records, size_t size,
					       const char *name, size_t *written)
{
	struct stint_error *error = file_write_at(fd, offset, records, size, name);
	*written = error ? 0 : size;
	struct stat status;
	if (!error || fstat(fd, &status) || (uint64_t)status.st_size < offset)
		return error;
	size_t fitted = MIN(size, status.st_size - offset);
	for (struct perf_event_header header; fitted - *written >= sizeof(header); *written += header.size) {
		memcpy(&header, records + *written, sizeof(header));
		bool has_payload = header.type == RECORD_AUXTRACE || header.type == RECORD_TRACING_DATA;
		if (has_payload || header.size < sizeof(header) || header.size > fitted - *written)
			break;
	}
	if (ftruncate(fd, (off_t)(offset + *written)))
		*written = 0;
	return error;
}

static struct stint_error *withdraw_features(struct writer *writer)
{
	static const uint64_t none[COUNT_OF(writer->header.features)];
	if (!memcmp(writer->header.features, none, sizeof(none)))
		return NULL;
	memcpy(writer->header.features, none, sizeof(none));
	TRY(write_header(writer));
	if (writer->destination.request.directory && ftruncate(writer->destination.file.fd, (off_t)data_end(writer)))
		return error_system(errno, "cannot write %s", writer->destination.file.path);
	return NULL;
}

static struct stint_error *write_records(struct writer *writer, const void *records, size_t size)
{
	if (!size)
		return NULL;
	if (writer->pipe) {
		writer->header.data.size += size;
		return destination_write(&writer->destination, records, size);
	}
	TRY(withdraw_features(writer));
	size_t written;
	OWNED(stint_error) failure = write_whole_records(writer->destination.file.fd, data_end(writer), records, size,
							 writer->destination.file.path, &written);
	writer->header.data.size += written;
	TRY(write_header(writer));
	return TAKE(failure);
}

struct stint_error *writer_flush(struct writer *writer)
{
	TRY_ALLOC(!writer->pending.failed);
	size_t size = writer->pending.count;
	writer->pending.count = 0;
	return write_records(writer, writer->pending.items, size);
}

struct stint_error *writer_append(struct writer *writer, const void *records, size_t size)
{
	if (writer->pending.count + size > BUFFER_BYTES) {
		TRY(writer_flush(writer));
		if (size > BUFFER_BYTES / 2)
			return write_records(writer, records, size);
	}
	text_bytes(&writer->pending, records, size);
	return writer->pending.failed ? error_no_memory() : NULL;
}

struct stint_error *writer_append_text(struct writer *writer, struct text *records)
{
	TRY_ALLOC(!records->failed);
	size_t size = records->count;
	records->count = 0;
	return writer_append(writer, records->items, size);
}

static struct stint_error *send_feature(struct writer *writer, unsigned feature, const void *body, size_t size)
{
	if (feature > FEATURE_PMU_CAPS || BIT(feature) & FILE_ONLY_FEATURES)
		return NULL;
	size_t start = encode_record_begin(&writer->pending, RECORD_FEATURE, 0);
	encode_u64(&writer->pending, feature);
	text_bytes(&writer->pending, body, size);
	// In a file it becomes padding in the end.
	if (writer->pipe)
		encode_record_end(&writer->pending, start);
	else
		encode_ignored_record_end(&writer->pending, start);
	return writer->pending.failed ? error_no_memory() : NULL;
}

struct stint_error *writer_feature(struct writer *writer, unsigned feature, const void *body, size_t size)
{
	if (feature >= FEATURE_BITS)
		return error_new(STINT_ERROR_LIMIT, "a recording has no feature %u", feature);
	if (writer->pipe)
		return send_feature(writer, feature, body, size);
	struct text *kept = &writer->features[feature].body;
	kept->count = 0;
	text_bytes(kept, body, size);
	writer->features[feature].set = true;
	return kept->failed ? error_no_memory() : NULL;
}

struct stint_error *writer_feature_text(struct writer *writer, unsigned feature, struct text *body)
{
	TRY_ALLOC(!body->failed);
	size_t size = body->count;
	body->count = 0;
	return writer_feature(writer, feature, body->items, size);
}

struct stint_error *writer_send_early(struct writer *writer, unsigned feature)
{
	if (feature >= FEATURE_BITS || !writer->features[feature].set)
		return NULL;
	uint64_t offset = writer_size(writer);
	const struct text *body = &writer->features[feature].body;
	TRY(send_feature(writer, feature, body->items, body->count));
	writer->features[feature].early_offset = writer_size(writer) > offset ? offset : 0;
	return NULL;
}

/// The first of the sizes that the attr has had in which every event's fields fit.
static size_t smallest_attr_size(const struct written_event *events, size_t count)
{
	size_t size = PERF_ATTR_SIZE_VER0;
	for (const struct written_event *event = events; event < events + count; event++)
		for (size_t at = size; at < event->attr_size; at++)
			if (((const uint8_t *)event->attr)[at])
				size = ALIGN_UP(at + 1, 8);
	// Version 3 added two words at once.
	return size > PERF_ATTR_SIZE_VER2 ? MAX(size, PERF_ATTR_SIZE_VER3) : size;
}

static void put_attr(struct text *out, const struct written_event *event, size_t size)
{
	size_t start = out->count;
	text_bytes(out, event->attr, MIN(size, event->attr_size));
	text_repeat(out, '\0', (ptrdiff_t)size - (ptrdiff_t)event->attr_size);
	if (!out->failed)
		store_u32(out->items + start + offsetof(struct perf_event_attr, size), size);
}

static void put_ids(struct text *out, const struct written_event *event)
{
	text_bytes(out, event->ids, event->id_count * sizeof(uint64_t));
}

static struct stint_error *begin_pipe(struct writer *writer, const struct written_event *events, size_t count,
				      size_t attr_size)
{
	struct text *out = &writer->pending;
	encode_u64(out, FILE_MAGIC);
	encode_u64(out, PIPE_HEADER_SIZE);
	for (const struct written_event *event = events; event < events + count; event++) {
		size_t start = encode_record_begin(out, RECORD_ATTR, 0);
		put_attr(out, event, attr_size);
		put_ids(out, event);
		if (!encode_record_end(out, start) && !out->failed)
			return error_cure(error_new(STINT_ERROR_LIMIT,
						    "a pipe cannot hold an event with %zu descriptors",
						    event->id_count),
					  "Write to a file.");
	}
	return NULL;
}

static void send_tracing_data(struct text *out, const struct text *data)
{
	size_t start = encode_record_begin(out, RECORD_TRACING_DATA, 0), size = ALIGN_UP(data->count, 8);
	encode_u32(out, size);
	encode_record_end(out, start);
	text_bytes(out, data->items, data->count);
	text_repeat(out, '\0', (ptrdiff_t)(size - data->count));
}

static struct stint_error *begin_file(struct writer *writer, const struct written_event *events, size_t count,
				      size_t attr_size, const struct text *tracing_data)
{
	struct file_header *header = &writer->header;
	*header = (struct file_header){ FILE_MAGIC, sizeof(*header), attr_size + sizeof(struct file_section) };
	SCOPED(text) front = { 0 };
	text_repeat(&front, '\0', sizeof(*header));
	for (size_t i = 0; i < count; i++)
		put_ids(&front, &events[i]);
	header->attrs = (struct file_section){ front.count, count * header->attr_entry_size };
	struct file_section ids = { sizeof(*header) };
	for (size_t i = 0; i < count; i++) {
		ids = (struct file_section){ ids.offset + ids.size, events[i].id_count * sizeof(uint64_t) };
		put_attr(&front, &events[i], attr_size);
		text_bytes(&front, &ids, sizeof(ids));
	}
	if (tracing_data) {
		header->event_types = (struct file_section){ front.count, tracing_data->count };
		text_bytes(&front, tracing_data->items, tracing_data->count);
		text_repeat(&front, '\0', (ptrdiff_t)(-front.count % 8));
	}
	TRY_ALLOC(!front.failed);
	header->data.offset = front.count;
	memcpy(front.items, header, sizeof(*header));
	return write_at(writer, 0, front.items, front.count);
}

static struct stint_error *name_events(struct writer *writer, const struct written_event *events, size_t count,
				       size_t attr_size)
{
	SCOPED(text) body = { 0 };
	encode_u32(&body, count);
	encode_u32(&body, attr_size);
	size_t groups = 0;
	for (const struct written_event *event = events; event < events + count; event++) {
		put_attr(&body, event, attr_size);
		encode_u32(&body, event->id_count);
		encode_feature_string(&body, event->name);
		put_ids(&body, event);
		groups += event->group_size > 1;
	}
	TRY(writer_feature_text(writer, FEATURE_EVENT_DESC, &body));
	if (!groups)
		return NULL;
	encode_u32(&body, groups);
	for (size_t i = 0; i < count; i++) {
		if (events[i].group_size <= 1)
			continue;
		encode_feature_string(&body, events[i].group_name ? events[i].group_name : "{anon_group}");
		encode_u32(&body, i);
		encode_u32(&body, events[i].group_size);
	}
	return writer_feature_text(writer, FEATURE_GROUP_DESC, &body);
}

struct stint_error *writer_begin(struct writer *writer, const struct written_event *events, size_t count,
				 const struct text *tracing_data)
{
	TRY_ALLOC(!tracing_data || !tracing_data->failed);
	size_t attr_size = smallest_attr_size(events, count);
	TRY(writer->pipe ? begin_pipe(writer, events, count, attr_size)
			 : begin_file(writer, events, count, attr_size, tracing_data));
	if (count && events->name)
		TRY(name_events(writer, events, count, attr_size));
	if (!tracing_data)
		return NULL;
	if (writer->pipe)
		send_tracing_data(&writer->pending, tracing_data);
	return writer_feature(writer, FEATURE_TRACING_DATA, tracing_data->items, tracing_data->count);
}

struct stint_error *writer_publish(struct writer *writer)
{
	return destination_publish(&writer->destination);
}

struct stint_error *writer_seal(struct writer *writer)
{
	TRY(writer_flush(writer));
	if (writer->pipe)
		return NULL;
	TRY(withdraw_features(writer));
	size_t count = 0;
	for (size_t feature = 0; feature < FEATURE_BITS; feature++)
		count += writer->features[feature].set;
	SCOPED(text) tail = { 0 };
	struct file_section body = { data_end(writer) + count * sizeof(body) };
	for (size_t feature = 0; feature < FEATURE_BITS; feature++) {
		if (!writer->features[feature].set)
			continue;
		body = (struct file_section){ body.offset + body.size, writer->features[feature].body.count };
		text_bytes(&tail, &body, sizeof(body));
	}
	for (size_t feature = 0; feature < FEATURE_BITS; feature++)
		text_bytes(&tail, writer->features[feature].body.items, writer->features[feature].body.count);
	TRY_ALLOC(!tail.failed);
	OWNED(stint_error) failure = write_at(writer, data_end(writer), tail.items, tail.count);
	// Readers take what follows the data of an unfinished file for more records.
	if (failure && ftruncate(writer->destination.file.fd, (off_t)data_end(writer)))
		return error_within(TAKE(failure), "%s may end in part of its features", writer->destination.file.path);
	TRY(TAKE(failure));
	for (size_t feature = 0; feature < FEATURE_BITS; feature++)
		writer->header.features[feature / 64] |= (uint64_t)writer->features[feature].set << feature % 64;
	return write_header(writer);
}

struct stint_error *writer_finish(struct writer *writer)
{
	TRY(writer_seal(writer));
	// The early copies become padding, or perf would print those features twice.
	for (size_t feature = 0; feature < FEATURE_BITS; feature++)
		if (writer->features[feature].early_offset)
			TRY(write_at(writer, writer->features[feature].early_offset, &(uint32_t){ RECORD_EVENT_TYPE },
				     sizeof(uint32_t)));
	return writer_publish(writer);
}

struct destination *writer_destination(struct writer *writer)
{
	return &writer->destination;
}

struct stint_error *writer_add_part(struct writer *writer, struct writer_part *part)
{
	*part = (struct writer_part){ .fd = -1 };
	return destination_add_part(&writer->destination, writer->parts++, &part->fd);
}

struct stint_error *writer_part_append(struct writer_part *part, const void *records, size_t size)
{
	size_t written;
	struct stint_error *error = write_whole_records(part->fd, part->size, records, size, "the recording", &written);
	part->size += written;
	return error;
}
