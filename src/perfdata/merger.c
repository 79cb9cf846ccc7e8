#include "perfdata/merger.h"

#include "base/file.h"
#include "perfdata/own_time.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <zstd.h>

enum {
	PIECE_BYTES = 32 << 10,
	ROUND_BYTES = 512 << 10,
	FILL_BYTES = 128 << 10,
	/// So much of what was packed again needs no temporary file.
	MOST_HELD_BYTES = 8 << 20,
	PACKING_LEVEL = -1,
};

struct piece {
	uint64_t first_time, last_time;
	/// Its place in the order of the files.
	uint64_t number;
	/// In the open file with that index, unless it is packed.
	uint64_t offset;
	uint32_t file, size, packed_size;
};

struct loaded_piece {
	const struct piece *piece;
	uint8_t *bytes;
	/// How many have gone into rounds.
	size_t used;
};

struct merger {
	const struct recording *recording;
	VECTOR(struct open_file {
		int fd;
		size_t part;
	}) files;
	/// Any further files are treated as if compressed, so that descriptors are left for binaries.
	size_t most_files;
	/// In the order of the files, and from merger_start() on in that of their first times.
	VECTOR(struct piece) pieces;
	/// The piece that is growing, and its records if it is to be packed.
	struct piece growing;
	struct text unpacked;
	struct {
		ZSTD_CCtx *packer;
		ZSTD_DCtx *unpacker;
		/// The first `written` bytes are in the temporary file, and the rest is held.
		int fd;
		uint64_t written;
		struct text held, read;
	} packed;

	size_t next_piece;
	/// In the order of the files.
	VECTOR(struct loaded_piece) loaded;
	/// The present round has all up to this time. It has come to that piece, of which these bytes are due.
	uint64_t horizon;
	size_t next_loaded;
	struct cursor due;
	bool is_in_round;
};

static const char temporary[] = "a temporary file";

struct stint_error *merger_new(const struct recording *recording, struct merger **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	**out = (struct merger){ recording, .most_files = limit.rlim_cur / 4, .packed.fd = -1 };
	return NULL;
}

void merger_free(struct merger *merger)
{
	FOR_EACH(file, &merger->files)
		close(file->fd);
	FOR_EACH(loaded, &merger->loaded)
		free(loaded->bytes);
	VECTOR_RELEASE(&merger->files);
	VECTOR_RELEASE(&merger->pieces);
	VECTOR_RELEASE(&merger->loaded);
	text_release(&merger->unpacked);
	ZSTD_freeCCtx(merger->packed.packer);
	ZSTD_freeDCtx(merger->packed.unpacker);
	auto_close(&merger->packed.fd);
	text_release(&merger->packed.held);
	text_release(&merger->packed.read);
	free(merger);
}

/// One without a time comes before all others.
static inline uint64_t time_in_order(const uint8_t *record, uint64_t kernel_time)
{
	uint64_t time = kernel_time;
	if (UNLIKELY(record_type(record) >= RECORD_FIRST_TOOL_TYPE) && !own_record_time(record, &time))
		return 0;
	return time == UINT64_MAX ? 0 : time;
}

static struct stint_error *pack(struct merger *merger, struct piece *piece)
{
	__auto_type packed = &merger->packed;
	if (packed->held.count >= MOST_HELD_BYTES) {
		TRY(packed->fd < 0 ? file_open_temporary(merger->recording->path, &packed->fd) : NULL);
		TRY(file_write(packed->fd, packed->held.items, packed->held.count, temporary));
		packed->written += packed->held.count;
		packed->held.count = 0;
	}
	size_t most = ZSTD_compressBound(piece->size);
	char *room = text_room(&packed->held, most);
	packed->packer = packed->packer ?: ZSTD_createCCtx();
	TRY_ALLOC(room && packed->packer && !merger->unpacked.failed);
	size_t size = ZSTD_compressCCtx(packed->packer, room, most, merger->unpacked.items, piece->size, PACKING_LEVEL);
	TRY_ALLOC(!ZSTD_isError(size));
	piece->offset = packed->written + packed->held.count;
	piece->packed_size = size;
	packed->held.count += size;
	merger->unpacked.count = 0;
	return NULL;
}

static struct stint_error *end_piece(struct merger *merger)
{
	struct piece *piece = &merger->growing;
	if (!piece->size)
		return NULL;
	TRY(merger->unpacked.count ? pack(merger, piece) : NULL);
	TRY_ALLOC(VECTOR_PUSH(&merger->pieces, *piece));
	piece->size = 0;
	return NULL;
}

/// Keeps the source's file open as the last of `files`, since a new recording may take its name. False if it cannot.
static inline bool hold_file(struct merger *merger, const struct input *source)
{
	if (LIKELY(merger->files.count && VECTOR_LAST(&merger->files)->part == source->parts_begun))
		return true;
	if (merger->files.count >= merger->most_files || !VECTOR_RESERVE(&merger->files, 1))
		return false;
	int fd = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
	return fd >= 0 && VECTOR_PUSH(&merger->files, (struct open_file){ fd, source->parts_begun });
}

struct stint_error *merger_add(struct merger *merger, const struct record *record, const struct input *source)
{
	if (record->type == RECORD_FINISHED_ROUND || record->type == RECORD_COMPRESSED ||
	    record->type == RECORD_COMPRESSED2)
		return NULL;
	struct piece *piece = &merger->growing;
	size_t size = record_size(record->bytes);
	bool is_in_place = source && hold_file(merger, source);
	uint64_t time = time_in_order(record->bytes, record->time);
	uint64_t offset = is_in_place ? source->base + record->offset : 0;
	bool is_next = is_in_place ? !merger->unpacked.count && piece->file == merger->files.count - 1 &&
					     piece->offset + piece->size == offset
				   : merger->unpacked.count;
	if (UNLIKELY(!piece->size || !is_next || time < piece->last_time || piece->size + size > PIECE_BYTES)) {
		TRY(end_piece(merger));
		*piece = (struct piece){ time, .number = merger->pieces.count, offset, merger->files.count - 1 };
	}
	piece->last_time = time;
	piece->size += size;
	if (!is_in_place)
		text_bytes(&merger->unpacked, record->bytes, size);
	return merger->unpacked.failed ? error_no_memory() : NULL;
}

static int compare_first_times(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct piece *)a)->first_time, ((const struct piece *)b)->first_time);
}

struct stint_error *merger_start(struct merger *merger)
{
	TRY(end_piece(merger));
	VECTOR_SORT(&merger->pieces, compare_first_times, NULL);
	return NULL;
}

static struct stint_error *unpack(struct merger *merger, const struct piece *piece, uint8_t *bytes, size_t *got)
{
	__auto_type packed = &merger->packed;
	bool is_held = piece->offset >= packed->written;
	char *frame = is_held ? packed->held.items + (piece->offset - packed->written)
			      : text_room(&packed->read, piece->packed_size);
	packed->unpacker = packed->unpacker ?: ZSTD_createDCtx();
	TRY_ALLOC(frame && packed->unpacker);
	size_t size = piece->packed_size;
	TRY(is_held ? NULL : file_read_at(packed->fd, piece->offset, frame, size, temporary, &size));
	*got = ZSTD_decompressDCtx(packed->unpacker, bytes, piece->size, frame, size);
	return NULL;
}

static struct stint_error *load(struct merger *merger, const struct piece *piece)
{
	const char *path = merger->recording->path;
	struct loaded_piece *loaded = VECTOR_ADD(&merger->loaded);
	TRY_ALLOC(loaded && (loaded->bytes = malloc(piece->size)));
	loaded->piece = piece;
	size_t got = 0;
	TRY(piece->packed_size ? unpack(merger, piece, loaded->bytes, &got)
			       : file_read_at(merger->files.items[piece->file].fd, piece->offset, loaded->bytes,
					      piece->size, path, &got));
	return got == piece->size ? NULL : error_new(STINT_ERROR_DAMAGED, "%s changed while it was read", path);
}

static int compare_numbers(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct loaded_piece *)a)->piece->number,
		       ((const struct loaded_piece *)b)->piece->number);
}

/// The round ends just before the first piece that is not loaded.
static struct stint_error *begin_round(struct merger *merger)
{
	size_t kept = 0;
	FOR_EACH(loaded, &merger->loaded) {
		if (loaded->used < loaded->piece->size)
			merger->loaded.items[kept++] = *loaded;
		else
			free(loaded->bytes);
	}
	merger->loaded.count = kept;
	const struct piece *next = merger->pieces.items + merger->next_piece;
	const struct piece *const end = merger->pieces.items + merger->pieces.count;
	for (size_t bytes = 0; next < end && (bytes < ROUND_BYTES || next->first_time == next[-1].first_time); next++) {
		TRY(load(merger, next));
		bytes += next->size;
	}
	merger->next_piece = next - merger->pieces.items;
	merger->horizon = next < end ? next->first_time - 1 : UINT64_MAX;
	VECTOR_SORT(&merger->loaded, compare_numbers, NULL);
	merger->next_loaded = 0;
	merger->is_in_round = true;
	return NULL;
}

/// The size of the record at the start of REST if that is due, or else 0. The file may have changed since it was
/// listed, and what is no record is all due, for the reader to complain of.
static inline size_t size_if_due(const struct merger *merger, const uint8_t *record, size_t rest)
{
	size_t size = rest < sizeof(struct perf_event_header) ? 0 : record_size(record);
	if (size < sizeof(struct perf_event_header) || size > rest)
		return rest;
	uint64_t time = 0;
	bool is_sample = record_type(record) == PERF_RECORD_SAMPLE;
	uint32_t index = record_type(record) < RECORD_FIRST_TOOL_TYPE
				 ? event_index_of(merger->recording, record, is_sample)
				 : NO_EVENT;
	const struct recorded_event *event = index == NO_EVENT ? NULL : &merger->recording->events.items[index];
	if (event && !is_sample)
		time = record_trailer(event, record).time;
	else if (event && event->layout.time && size >= event->layout.head_size)
		time = load_u64(record + event->layout.time);
	return time_in_order(record, time) <= merger->horizon ? size : 0;
}

static struct cursor take_due(const struct merger *merger, struct loaded_piece *loaded)
{
	size_t start = loaded->used, size = loaded->piece->size;
	size_t end = loaded->piece->last_time <= merger->horizon ? size : start;
	for (size_t step; end < size && (step = size_if_due(merger, loaded->bytes + end, size - end));)
		end += step;
	loaded->used = end;
	return cursor_over(loaded->bytes + start, end - start);
}

/// Leaves nothing due only at the end.
static struct stint_error *find_due(struct merger *merger)
{
	static const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };
	while (!cursor_left(&merger->due)) {
		if (!merger->is_in_round && merger->next_piece == merger->pieces.count)
			return NULL;
		TRY(merger->is_in_round ? NULL : begin_round(merger));
		merger->is_in_round = merger->next_loaded < merger->loaded.count;
		merger->due = merger->is_in_round ? take_due(merger, &merger->loaded.items[merger->next_loaded++])
						  : cursor_over(&round, sizeof(round));
	}
	return NULL;
}

struct stint_error *merger_fill(struct merger *merger, struct input *input, size_t size)
{
	struct lane *lane = &input->lane;
	while (lane_ready(lane) < size) {
		size_t room;
		TRY(lane_make_room(lane, input->blocks, &room));
		for (room = MIN(room, FILL_BYTES); room;) {
			TRY(find_due(merger));
			size_t step = MIN(room, cursor_left(&merger->due));
			if (!step)
				return NULL;
			lane->end = mempcpy(lane->end, merger->due.at, step);
			merger->due.at += step;
			room -= step;
		}
		input->bytes_read = (uint64_t)((double)input->bytes_total * (double)merger->next_piece /
					       (double)merger->pieces.count);
	}
	return NULL;
}
