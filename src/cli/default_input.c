#include "cli/default_input.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/tar.h"
#include "kernel/tasks.h"
#include "perfdata/recognise.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/vfs.h>

enum {
	/// A pipe that no command has as its output gets this long to bring something.
	IDLE_MS = 500,
	FIRST_LOOK_MS = 2,
	/// After so long, the user is told what we wait for.
	SILENT_MS = 3000,
	MOST_STAT_BYTES = 4096,
	/// Where a shell keeps its output while it runs a command with another.
	SAVED_OUTPUT_FD = 10,
};

/// Who writes to our input. The later wins.
enum writer_kind {
	/// A relay such as ssh's, a program that started us, or nobody.
	WRITER_UNKNOWN,
	/// `sleep infinity |` and `tail -f /dev/null |` are how people keep a pipe open with nothing in it.
	WRITER_IDLER,
	WRITER_COMMAND,
};

/// If not, errno is EACCES where that is hidden from us.
static bool holds(pid_t pid, int fd, const struct stat *input)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
	struct stat held;
	errno = 0;
	if (stat(path, &held) || held.st_dev != input->st_dev || held.st_ino != input->st_ino)
		return false;
	// The link's mode is that of the opening, and so tells the ends of a pipe apart.
	return fd != SAVED_OUTPUT_FD || (!lstat(path, &held) && (held.st_mode & S_IRWXU) == (S_IWUSR | S_IXUSR));
}

/// A process whose descriptors are hidden, as sudo's are, counts if our shell started it in our job.
static enum writer_kind kind_of_writer(pid_t pid, const struct stat *input)
{
	bool writes = holds(pid, STDOUT_FILENO, input), is_hidden = !writes && errno == EACCES;
	if (is_hidden ? getpgid(pid) != getpgrp() : !writes && !holds(pid, SAVED_OUTPUT_FD, input))
		return WRITER_UNKNOWN;
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	SCOPED(text) contents = { 0 };
	stint_error_free(file_read_all(path, MOST_STAT_BYTES, &contents));
	const char *line = text_string(&contents), *after_name = strrchr(line, ')');
	if (!after_name || strlen(after_name) < strlen(") S 1") ||
	    (is_hidden && strtol(after_name + strlen(") S "), NULL, 10) != getppid()))
		return WRITER_UNKNOWN;
	if (strstr(line, " (sleep) S ") || strstr(line, " (tail) S "))
		return is_hidden ? WRITER_UNKNOWN : WRITER_IDLER;
	return WRITER_COMMAND;
}

static enum writer_kind find_writer(const struct stat *input)
{
	SCOPED(pid_list) pids = { 0 };
	stint_error_free(tasks_list_processes(&pids));
	enum writer_kind found = WRITER_UNKNOWN;
	FOR_EACH(pid, &pids) {
		enum writer_kind kind = *pid == getpid() ? WRITER_UNKNOWN : kind_of_writer(*pid, input);
		found = MAX(found, kind);
	}
	return found;
}

static bool is_ready(int timeout_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, timeout_ms)) > 0;
}

static bool is_nameless_pipe(void)
{
	struct statfs system;
	return !fstatfs(STDIN_FILENO, &system) && system.f_type == PIPEFS_MAGIC;
}

/// A pipe's time of change is that of its making or its last use, so one that a whole job inherits is waited for once.
static uint64_t idle_ms_so_far(const struct stat *input)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), since = nanoseconds(input->st_ctim);
	return is_nameless_pipe() && since && since < now ? (now - since) / NS_PER_MS : 0;
}

/// Time alone cannot tell a slow command in a pipeline from ssh's or a CI runner's idle pipe, but who holds it can.
/// False if the pipe is still open and has brought nothing.
static bool await_input(const struct stat *input, const struct notes *notes)
{
	uint64_t idle_ms = idle_ms_so_far(input);
	for (int waited = 0, step = FIRST_LOOK_MS; !is_ready(step); step = MIN(2 * step, IDLE_MS / 4)) {
		waited += step;
		enum writer_kind writer = find_writer(input);
		if (writer == WRITER_IDLER || (writer == WRITER_UNKNOWN && idle_ms + waited >= IDLE_MS))
			return is_ready(0);
		if (waited >= SILENT_MS && waited - step < SILENT_MS)
			note(notes, NOTE_INFO,
			     "waiting for a recording on standard input; -i " DEFAULT_RECORDING " reads that file");
	}
	return true;
}

/// Whether a shell made the pipe for this very command. A program that starts us may make one out of habit, and one
/// that the shell itself reads is a loop's or a whole job's.
static bool is_in_pipeline(const struct stat *input)
{
	static const char *const shells[] = { "bash", "busybox", "dash", "fish", "ksh", "ksh93", "mksh", "sh", "zsh" };
	char path[64], program[PATH_MAX] = "";
	snprintf(path, sizeof(path), "/proc/%d/exe", getppid());
	if (!is_nameless_pipe() || readlink(path, program, sizeof(program) - 1) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(shells); i++)
		if (!strcmp(basename(program), shells[i]))
			return !holds(getppid(), STDIN_FILENO, input);
	return false;
}

/// Gives the first bytes, and leaves them there.
static size_t peek(const struct stat *input, uint8_t head[TAR_BLOCK])
{
	ssize_t size = 0;
	int copy[2];
	if (S_ISREG(input->st_mode)) {
		size = pread(STDIN_FILENO, head, TAR_BLOCK, 0);
	} else if (S_ISSOCK(input->st_mode)) {
		size = recv(STDIN_FILENO, head, TAR_BLOCK, MSG_PEEK | MSG_DONTWAIT);
	} else if (!pipe2(copy, O_CLOEXEC | O_NONBLOCK)) {
		tee(STDIN_FILENO, copy[1], TAR_BLOCK, SPLICE_F_NONBLOCK);
		size = read(copy[0], head, TAR_BLOCK);
		close(copy[0]);
		close(copy[1]);
	}
	return MAX(size, 0);
}

/// A list of names, one a line or ended by NULs, is not.
static bool is_binary(const uint8_t *head, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (head[i] && head[i] < '\a')
			return true;
	return false;
}

static bool brings_recording(const struct stat *input, const struct notes *notes)
{
	uint8_t head[TAR_BLOCK];
	if (S_ISREG(input->st_mode))
		return begins_as_recording(head, peek(input, head));
	bool has_answered = await_input(input, notes);
	size_t size = has_answered ? peek(input, head) : 0;
	// The command before us has failed, and an old file is no answer to that.
	if (has_answered && !size && is_in_pipeline(input))
		return true;
	// What is not text was meant as a recording, as a compressed one is, and gets the reader's error.
	if (begins_as_recording(head, size) || is_binary(head, size))
		return true;
	note(notes, NOTE_INFO, "standard input brings no recording, so this is " DEFAULT_RECORDING);
	return false;
}

static bool is_fed(const struct notes *notes)
{
	struct stat input;
	if (fstat(STDIN_FILENO, &input))
		return false;
	bool is_stream = S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
	if (S_ISFIFO(input.st_mode) && access(DEFAULT_RECORDING, F_OK))
		return true;
	return (is_stream || S_ISREG(input.st_mode)) && brings_recording(&input, notes);
}

const char *default_input(const struct notes *notes)
{
	static const char *chosen;
	if (!chosen)
		chosen = is_fed(notes) ? "-" : DEFAULT_RECORDING;
	return chosen;
}
