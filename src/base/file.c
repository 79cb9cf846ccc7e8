#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum {
	READ_STEP = 64 << 10,
	STOP_POLL_MS = 100,
	LAST_CHANCE_MS = 2000,
};

static struct stint_error *require_regular(const char *path, const struct stat *status)
{
	return S_ISREG(status->st_mode) ? NULL : error_new(STINT_ERROR_UNSUPPORTED, "%s is not a regular file", path);
}

struct stint_error *file_open_regular(const char *path, struct stat *status, int *fd)
{
	struct stat own_status;
	if (!status)
		status = &own_status;
	if (stat(path, status))
		return error_system(errno, "cannot open %s", path);
	TRY(require_regular(path, status));
	// The path may have changed since, so do not block, and look again.
	AUTO_CLOSE int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (opened < 0 || fstat(opened, status))
		return error_system(errno, "cannot open %s", path);
	TRY(require_regular(path, status));
	*fd = take_fd(&opened);
	return NULL;
}

struct stint_error *file_open_temporary(const char *purpose, int *fd)
{
	FILE *file = tmpfile();
	// A container may have no /tmp, or one that cannot be written to.
	*fd = file ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : memfd_create("stint", MFD_CLOEXEC);
	int number = errno;
	if (file)
		fclose(file);
	return *fd < 0 ? error_system(number, "cannot make a temporary file for %s", purpose) : NULL;
}

struct stint_error *file_read_all(const char *path, size_t limit, struct text *contents)
{
	struct stat status;
	AUTO_CLOSE int fd = -1;
	TRY(file_open_regular(path, &status, &fd));
	size_t total = 0, expected = status.st_size;
	while (MAX(total, expected) <= limit) {
		size_t step = total < expected ? expected - total : READ_STEP;
		char *room = text_room(contents, step);
		TRY_ALLOC(room);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, step));
		if (got <= 0)
			return got ? error_system(errno, "cannot read %s", path) : NULL;
		contents->count += got;
		total += got;
	}
	return error_new(STINT_ERROR_LIMIT, "%s is larger than the limit of %zu bytes", path, limit);
}

struct stint_error *file_read_at(int fd, uint64_t offset, void *bytes, size_t size, const char *name, size_t *got)
{
	for (*got = 0; *got < size;) {
		ssize_t step = TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + *got, size - *got, (off_t)(offset + *got)));
		if (step <= 0)
			return step ? error_system(errno, "cannot read %s", name) : NULL;
		*got += step;
	}
	return NULL;
}

struct stint_error *file_write(int fd, const void *bytes, size_t size, const char *name)
{
	for (size_t done = 0; done < size;) {
		ssize_t step = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (step < 0)
			return error_system(errno, "cannot write %s", name);
		done += step;
	}
	return NULL;
}

static bool await_room(int fd, stop_check *asked_to_stop)
{
	struct pollfd wanted = { fd, POLLOUT };
	while (!TEMP_FAILURE_RETRY(poll(&wanted, 1, STOP_POLL_MS)))
		if (asked_to_stop())
			return TEMP_FAILURE_RETRY(poll(&wanted, 1, LAST_CHANCE_MS)) != 0;
	return true;
}

struct stint_error *file_write_or_stop(int fd, const void *bytes, size_t size, const char *name,
				       stop_check *asked_to_stop)
{
	if (!asked_to_stop || lseek(fd, 0, SEEK_CUR) >= 0 || errno != ESPIPE)
		return file_write(fd, bytes, size, name);
	// O_NONBLOCK would change the descriptor for all who share it. Where RWF_NOWAIT is lacking, a pipe that has
	// room takes PIPE_BUF bytes without blocking.
	bool has_nowait = true;
	for (size_t done = 0; done < size;) {
		struct iovec rest = { (char *)bytes + done, size - done };
		ssize_t step = has_nowait ? pwritev2(fd, &rest, 1, -1, RWF_NOWAIT) : -1;
		if (step < 0) {
			has_nowait = has_nowait && errno == EAGAIN;
			if (!await_room(fd, asked_to_stop))
				return error_new(STINT_ERROR_CLOSED, "stopped while the reader of %s took nothing",
						 name);
			step = MIN(rest.iov_len, PIPE_BUF);
			TRY(file_write(fd, rest.iov_base, step, name));
		}
		done += step;
	}
	return NULL;
}

struct stint_error *file_write_at(int fd, uint64_t offset, const void *bytes, size_t size, const char *name)
{
	for (size_t done = 0; done < size;) {
		ssize_t step =
			TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done)));
		if (step < 0)
			return error_system(errno, "cannot write %s", name);
		done += step;
	}
	return NULL;
}

uint64_t file_birth_ns(int fd, const char *path)
{
	struct statx status;
	if (statx(fd, path, AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
		return 0;
	return status.stx_btime.tv_sec * NS_PER_SECOND + status.stx_btime.tv_nsec;
}

void file_enlarge_pipe(int fd)
{
	// The most that a plain user may ask for, unless the limit was changed.
	const int wanted = 1 << 20;
	int size = fcntl(fd, F_GETPIPE_SZ);
	if (size >= 0 && size < wanted)
		fcntl(fd, F_SETPIPE_SZ, wanted);
}
