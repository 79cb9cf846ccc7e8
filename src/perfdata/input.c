#include "perfdata/input.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/words.h"
#include "perfdata/archive.h"
#include "perfdata/aside.h"
#include "perfdata/ownership.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>

/// Little enough that the records are still in the processor's cache when their headers are walked.
enum {
	READ_STEP = 128 << 10
};

static struct stint_error *read_plainly(struct input *input, size_t *got)
{
	size_t room;
	TRY(lane_make_room(&input->lane, input->blocks, &room));
	if (input->seekable) {
		TRY(file_read_at(input->fd, input->base + input->position, input->lane.end,
				 MIN(MIN(room, READ_STEP), input->extent.end - input->position), input->path, got));
	} else {
		ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, input->lane.end, room));
		if (count < 0)
			return error_system(errno, "cannot read %s", input->path);
		*got = count;
	}
	input->lane.end += *got;
	return NULL;
}

static struct stint_error *read_more(struct input *input, size_t *got)
{
	if (!(*got = prereads_take(&input->prereads, &input->lane)))
		TRY(read_plainly(input, got));
	input->position += *got;
	input->bytes_read += *got;
	return NULL;
}

void input_plan_reads(struct input *input)
{
	const uint64_t start = input->base + input->position;
	if (input->seekable)
		prereads_plan(&input->prereads, input->fd, start, start + (input->bytes_read - input->read_at_plan),
			      input->base + input->extent.end);
	input->read_at_plan = input->bytes_read;
}

struct stint_error *input_fill(struct input *input, size_t size)
{
	for (size_t got = 1; got && lane_ready(&input->lane) < size && input->position < input->extent.end;)
		TRY(read_more(input, &got));
	return NULL;
}

struct stint_error *input_consume(struct input *input, uint64_t size, struct text *kept, bool *whole)
{
	for (*whole = false; size;) {
		TRY(input_fill(input, 1));
		size_t step = MIN(size, lane_ready(&input->lane));
		if (!step)
			return NULL;
		if (kept) {
			text_bytes(kept, input->lane.at, step);
			TRY_ALLOC(!kept->failed);
		}
		input->lane.at += step;
		size -= step;
	}
	*whole = true;
	return NULL;
}

uint64_t input_abandon(struct input *input)
{
	uint64_t end = input->seekable ? input->extent.end : input->position, left = end - input_offset(input);
	prereads_drop(&input->prereads);
	input->lane.at = input->lane.end;
	input->position = input->extent.end = end;
	return left;
}

bool input_is_drained(const struct input *input)
{
	return !input->seekable && !lane_ready(&input->lane) && !poll(&(struct pollfd){ input->fd, POLLIN }, 1, 0);
}

static void begin_file(struct input *input, int fd, struct data_extent extent)
{
	prereads_drop(&input->prereads);
	if (input->fd >= 0 && input->fd != fd)
		close(input->fd);
	input->fd = fd;
	input->seekable = true;
	input->extent = extent;
	input->position = extent.start;
	input->lane.at = input->lane.end;
}

/// The file format cannot be read from start to end, so a stream of it is copied to a temporary file first.
static struct stint_error *spool(struct input *input, struct stat *status)
{
	AUTO_CLOSE int fd = -1;
	TRY(file_open_temporary(input->path, &fd));
	while (lane_ready(&input->lane)) {
		TRY(file_write(fd, input->lane.at, lane_ready(&input->lane), "a temporary file"));
		input->lane.at = input->lane.end;
		blocks_release_before(input->blocks, UINT32_MAX);
		TRY(input_fill(input, 1));
	}
	status->st_size = (off_t)input->position;
	input->bytes_read = 0;
	begin_file(input, take_fd(&fd), (struct data_extent){ 0 });
	return NULL;
}

static void mind_owner(struct recording *recording, const struct stat *status)
{
	recording->stranger = recording->stranger ?: stranger_who_owns(status);
}

static int is_part(const struct dirent *entry)
{
	return starts_with(entry->d_name, "data.");
}

static struct stint_error *list_parts(struct input *input, struct recording *recording, const char *folder)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, is_part, versionsort);
	if (count < 0)
		return error_system(errno, "cannot list %s", folder);
	bool stored = true;
	for (int i = 0; i < count; i++) {
		const char *path = arena_format(&recording->arena, "%s/%s", folder, entries[i]->d_name);
		struct stat status;
		stored &= path != NULL;
		if (path && !stat(path, &status) && S_ISREG(status.st_mode)) {
			stored &= VECTOR_PUSH(&recording->files, path);
			input->bytes_total += status.st_size;
			mind_owner(recording, &status);
		}
		free(entries[i]);
	}
	free(entries);
	return stored ? NULL : error_no_memory();
}

static struct stint_error *open_path(struct input *input, struct recording *recording, struct stat *status)
{
	bool is_named = strcmp(recording->path, "-") != 0;
	if (is_named) {
		input->fd = open(recording->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	} else {
		input->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
		recording->path = "standard input";
	}
	input->path = recording->path;
	if (input->fd < 0 || fstat(input->fd, status)) {
		int number = errno;
		struct stint_error *error = error_system(number, "cannot open %s", input->path);
		if (number == ENOENT)
			return error_cure(error, "Make a recording with `stint record`, or name one with -i.");
		return number == EACCES ? error_cure(error, "Read it as the user who recorded it.") : error;
	}
	if (isatty(input->fd))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a terminal", input->path),
				  "Pipe a recording in, or name one with -i.");
	TRY_ALLOC(VECTOR_PUSH(&recording->files, input->path));
	if (is_named)
		mind_owner(recording, status);
	if (!S_ISDIR(status->st_mode))
		return NULL;

	close(take_fd(&input->fd));
	TRY_ALLOC(input->path = recording->files.items[0] =
			  arena_format(&recording->arena, "%s/data", recording->path));
	struct stint_error *error = file_open_regular(input->path, status, &input->fd);
	if (error)
		return error_within(error, "%s is a folder, but not a recording", recording->path);
	mind_owner(recording, status);
	return list_parts(input, recording, recording->path);
}

/// If the file is an archive, goes on with the recording in it, whose size replaces that in STATUS.
static struct stint_error *enter_archive(struct input *input, struct recording *recording, struct stat *status)
{
	const struct tar_member *first;
	TRY(archive_open(recording, input->fd, &first));
	if (!first)
		return NULL;
	struct file_part whole;
	TRY(tar_open_member(recording->archive, first, &whole));
	begin_file(input, whole.fd, (struct data_extent){ 0 });
	input->base = whole.offset;
	status->st_size = (off_t)whole.size;
	recording->modified_ns = first->modified_seconds * NS_PER_SECOND;
	recording->born_ns = 0;
	FOR_EACH(member, recording->archive) {
		if (starts_with(member->name, ARCHIVE_RECORDING ".")) {
			TRY_ALLOC(VECTOR_PUSH(&recording->files, member->name));
			SCOPED(file_part) part = NO_PART;
			TRY(tar_open_member(recording->archive, member, &part));
			input->bytes_total += part.size;
		}
	}
	return NULL;
}

/// An archive cannot be read from start to end either.
static struct stint_error *spool_if_archive(struct input *input, struct stat *status)
{
	TRY(input_fill(input, PIPE_HEADER_SIZE));
	if (lane_ready(&input->lane) < PIPE_HEADER_SIZE || load_u64(input->lane.at) == FILE_MAGIC)
		return NULL;
	TRY(input_fill(input, TAR_BLOCK));
	return tar_begins(input->lane.at, lane_ready(&input->lane)) ? spool(input, status) : NULL;
}

struct stint_error *input_open(struct input *input, struct recording *recording, struct blocks *blocks)
{
	*input = (struct input){ .blocks = blocks, .fd = -1, .extent.end = UINT64_MAX, .recording = recording };
	prereads_init(&input->prereads, blocks);
	struct stat status;
	TRY(open_path(input, recording, &status));
	if (S_ISREG(status.st_mode)) {
		recording->modified_ns = nanoseconds(status.st_mtim);
		recording->born_ns = file_birth_ns(input->fd, "");
		aside_protect(input->fd);
	} else {
		file_enlarge_pipe(input->fd);
		TRY(spool_if_archive(input, &status));
	}
	if (S_ISREG(status.st_mode) || input->seekable) {
		if (recording->files.count == 1)
			TRY(enter_archive(input, recording, &status));
		begin_file(input, input->fd, (struct data_extent){ .end = MIN(PIPE_HEADER_SIZE, status.st_size) });
	}
	TRY(input_fill(input, PIPE_HEADER_SIZE));
	TRY(header_identify(recording, input->lane.at, MIN(lane_ready(&input->lane), PIPE_HEADER_SIZE)));
	if (recording->piped && !input->seekable) {
		input->lane.at += PIPE_HEADER_SIZE;
		return NULL;
	}
	if (!input->seekable)
		TRY(spool(input, &status));
	struct data_extent extent = { PIPE_HEADER_SIZE, MAX(status.st_size, PIPE_HEADER_SIZE) };
	if (!recording->piped)
		TRY(header_read(recording, &(struct file_part){ input->fd, input->base, status.st_size }, &extent));
	begin_file(input, input->fd, extent);
	input->bytes_total += extent.end - extent.start;
	return NULL;
}

struct stint_error *input_next_part(struct input *input, bool *found)
{
	const struct recording *recording = input->recording;
	*found = input->parts_begun + 1 < recording->files.count;
	if (!*found)
		return NULL;
	input->path = recording->files.items[++input->parts_begun];
	if (recording->archive) {
		struct file_part part;
		TRY(tar_open_member(recording->archive, tar_find(recording->archive, input->path), &part));
		input->base = part.offset;
		begin_file(input, part.fd, (struct data_extent){ .end = part.size });
		return NULL;
	}
	struct stat status;
	int fd;
	TRY(file_open_regular(input->path, &status, &fd));
	begin_file(input, fd, (struct data_extent){ .end = status.st_size });
	return NULL;
}

void input_release(struct input *input)
{
	auto_close(&input->fd);
}
