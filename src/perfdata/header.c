#include "perfdata/header.h"

#include "base/text.h"
#include "perfdata/features.h"
#include "perfdata/names_feature.h"

#include <inttypes.h>

struct header_file {
	struct recording *recording;
	const struct file_part *part;
	uint64_t size;
	/// Sections do not overlap, so together they cannot hold more than the file does.
	uint64_t unclaimed;
	/// Where the last section so far ends.
	uint64_t used;
};

static bool has_old_magic(const uint8_t *bytes, size_t size)
{
	return size >= strlen(OLD_FILE_MAGIC) && !memcmp(bytes, OLD_FILE_MAGIC, strlen(OLD_FILE_MAGIC));
}

bool header_has_magic(const uint8_t *bytes, size_t size)
{
	struct cursor head = cursor_over(bytes, size);
	uint64_t magic = cursor_u64(&head);
	return magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC) || has_old_magic(bytes, size);
}

struct stint_error *header_identify(struct recording *recording, const uint8_t *bytes, size_t size)
{
	if (!size)
		return error_cure(error_new(STINT_ERROR_DAMAGED, "%s is empty", recording->path),
				  "Make a recording with `stint record`.");
	struct cursor head = cursor_over(bytes, size);
	uint64_t magic = cursor_u64(&head), header_size = cursor_u64(&head);
	if (!header_has_magic(bytes, size))
		return error_cure(error_new(STINT_ERROR_DAMAGED, "%s is not a perf.data file", recording->path),
				  "Give -i a file that `stint record` or `perf record` wrote. If it is compressed, "
				  "unpack it, or pipe it to -i -.");
	if (head.overrun)
		return error_new(STINT_ERROR_DAMAGED, "%s is cut off inside its header", recording->path);
	// The old magic reads the same both ways, but a header's size is small.
	recording->swapped = has_old_magic(bytes, size) ? header_size > UINT32_MAX : magic != FILE_MAGIC;
	recording->piped = (recording->swapped ? __builtin_bswap64(header_size) : header_size) == PIPE_HEADER_SIZE;
	return NULL;
}

static struct file_section cursor_section(struct cursor *cursor)
{
	struct file_section section = { .offset = cursor_u64(cursor) };
	section.size = cursor_u64(cursor);
	return section;
}

/// Reads a section into BUFFER. One that the file does not hold gives a cursor that has overrun.
static struct stint_error *read_section(struct header_file *file, struct file_section section, struct text *buffer,
					struct cursor *out)
{
	*out = cursor_over(NULL, 0);
	if (section.size && (section.offset > file->size || section.size > file->size - section.offset ||
			     section.size > file->unclaimed)) {
		out->overrun = true;
		return NULL;
	}
	file->unclaimed -= section.size;
	file->used = MAX(file->used, section.size ? section.offset + section.size : 0);
	char *room = text_room(buffer, section.size);
	TRY_ALLOC(room);
	size_t got;
	TRY(file_part_read(file->part, section.offset, room, section.size, file->recording->path, &got));
	*out = cursor_over(room, got);
	out->overrun = got < section.size;
	out->swapped = file->recording->swapped;
	return NULL;
}

/// The bitmap is made of the writer's `long`s, whose size only shows in which reading gives it a host name.
static void read_feature_bits(struct cursor bits, struct file_header *header)
{
	struct cursor narrow = bits;
	for (size_t i = 0; i < COUNT_OF(header->features); i++)
		header->features[i] = cursor_u64(&bits);
	const uint64_t telltales = BIT(FEATURE_HOSTNAME) | BIT(FEATURE_BUILD_ID);
	if (!bits.swapped || header->features[0] & telltales)
		return;
	for (size_t i = 0; i < COUNT_OF(header->features); i++) {
		header->features[i] = cursor_u32(&narrow);
		header->features[i] |= (uint64_t)cursor_u32(&narrow) << 32;
	}
}

static struct stint_error *read_fixed_part(struct header_file *file, struct file_header *header)
{
	SCOPED(text) buffer = { 0 };
	struct cursor bytes;
	TRY(read_section(file, (struct file_section){ 0, MIN(file->size, sizeof(*header)) }, &buffer, &bytes));
	header->magic = cursor_u64(&bytes);
	header->size = cursor_u64(&bytes);
	header->attr_entry_size = cursor_u64(&bytes);
	header->attrs = cursor_section(&bytes);
	header->data = cursor_section(&bytes);
	header->event_types = cursor_section(&bytes);
	// The oldest headers end before the bitmap, and what was read in its place belongs to another section.
	file->unclaimed = file->size;
	if (header->size >= sizeof(*header))
		read_feature_bits(cursor_part(&bytes, sizeof(header->features)), header);
	if (bytes.overrun)
		return error_new(STINT_ERROR_DAMAGED, "%s is cut off inside its header", file->recording->path);
	return NULL;
}

static struct stint_error *read_events(struct header_file *file, const struct file_header *header)
{
	SCOPED(text) table_buffer = { 0 };
	SCOPED(text) id_buffer = { 0 };
	struct cursor table;
	TRY(read_section(file, header->attrs, &table_buffer, &table));
	const char *path = file->recording->path;
	if (table.overrun)
		return error_new(STINT_ERROR_DAMAGED, "%s ends at byte %" PRIu64 ", before its table of events does",
				 path, file->size);
	if (header->attr_entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    header->attr_entry_size > cursor_left(&table))
		return error_new(STINT_ERROR_DAMAGED, "%s has a damaged header, which describes no events", path);
	while (cursor_left(&table) >= header->attr_entry_size) {
		struct cursor attr = cursor_part(&table, header->attr_entry_size - sizeof(struct file_section)), ids;
		TRY(read_section(file, cursor_section(&table), &id_buffer, &ids));
		if (ids.overrun)
			return error_new(STINT_ERROR_DAMAGED, "%s does not hold the ids of its events", path);
		TRY(recording_add_event(file->recording, attr, ids));
	}
	return NULL;
}

static struct stint_error *read_features(struct header_file *file, const struct file_header *header)
{
	SCOPED(text) buffer = { 0 };
	struct file_section entry = { header->data.offset + header->data.size, sizeof(struct file_section) };
	unsigned lost = 0;
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!(header->features[feature / 64] & BIT(feature % 64)))
			continue;
		struct cursor place, body = { .overrun = true };
		TRY(read_section(file, entry, &buffer, &place));
		entry.offset += entry.size;
		if (!place.overrun)
			TRY(read_section(file, cursor_section(&place), &buffer, &body));
		if (body.overrun)
			lost++;
		else
			TRY(features_add(file->recording, feature, body.at, cursor_left(&body)));
	}
	if (lost)
		note(file->recording->notes, NOTE_DAMAGE,
		     "%s is cut off or damaged after byte %" PRIu64 ": every record is there, but %u feature section%s "
		     "(such as event names and build ids) had to be left out",
		     file->recording->path, header->data.offset + header->data.size, lost, plural(lost));
	uint64_t used = MAX(MAX(file->used, entry.offset), header->event_types.offset + header->event_types.size);
	struct cursor names = feature_body(file->recording, FEATURE_NAMES);
	bool awaits_names = has_feature(file->recording, FEATURE_NAMES) && !cursor_left(&names);
	// Some writers pad the file to a whole word.
	if (!lost && !awaits_names && ALIGN_UP(used, sizeof(uint64_t)) < file->size)
		note(file->recording->notes, NOTE_DAMAGE,
		     "%s has something that is no part of the recording at byte %" PRIu64 "; %" PRIu64
		     " more byte%s had to be left out. Every record before that was read.",
		     file->recording->path, used, file->size - used, plural(file->size - used));
	return NULL;
}

/// Where stint's recorder leaves the tracepoints' formats. Old versions of perf kept the names of events there.
static struct stint_error *read_early_tracing_data(struct header_file *file, const struct file_header *header)
{
	static const char magic[] = TRACING_DATA_MAGIC;
	SCOPED(text) buffer = { 0 };
	struct cursor body;
	if (header->event_types.size < sizeof(magic))
		return NULL;
	TRY(read_section(file, header->event_types, &buffer, &body));
	if (cursor_left(&body) < sizeof(magic) || memcmp(body.at, magic, strlen(magic)) != 0)
		return NULL;
	return features_add(file->recording, FEATURE_TRACING_DATA, body.at, cursor_left(&body));
}

static bool lists_features(const struct file_header *header)
{
	return header->features[0] | header->features[1] | header->features[2] | header->features[3];
}

/// A finished file with no records has its feature table where they would start, and that begins with an offset.
static struct stint_error *is_finished_and_empty(struct header_file *file, const struct file_header *header, bool *out)
{
	SCOPED(text) buffer = { 0 };
	struct cursor first;
	TRY(read_section(file, (struct file_section){ header->data.offset, sizeof(uint64_t) }, &buffer, &first));
	uint64_t offset = cursor_u64(&first);
	*out = offset && offset <= file->size;
	file->unclaimed += first.overrun ? 0 : sizeof(uint64_t);
	return NULL;
}

struct stint_error *header_read(struct recording *recording, const struct file_part *part, struct data_extent *extent)
{
	uint64_t file_size = part->size;
	struct header_file file = { recording, part, file_size, file_size };
	struct file_header *header = &recording->header;
	TRY(read_fixed_part(&file, header));
	TRY(read_events(&file, header));
	if (!lists_features(header))
		TRY(read_early_tracing_data(&file, header));

	uint64_t end;
	if (header->data.offset < PIPE_HEADER_SIZE ||
	    __builtin_add_overflow(header->data.offset, header->data.size, &end))
		return error_new(STINT_ERROR_DAMAGED,
				 "%s has a damaged header, which does not say where its records are", recording->path);
	*extent = (struct data_extent){ MIN(header->data.offset, file_size), MIN(end, file_size), end };
	// perf sets the bitmap first and the size last. We raise the size as we go, and set the bitmap last.
	bool finished = header->data.size;
	if (!lists_features(header))
		finished = end >= file_size || header->attrs.offset >= end;
	else if (!finished)
		TRY(is_finished_and_empty(&file, header, &finished));
	if (!finished) {
		*extent = (struct data_extent){ extent->start, file_size, file_size, .unfinished = true };
		return NULL;
	}
	return end <= file_size ? read_features(&file, header) : NULL;
}
