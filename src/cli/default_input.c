#include "cli/default_input.h"

#include "base/file.h"
#include "base/tar.h"
#include "kernel/tasks.h"
#include "perfdata/recognise.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
	/// A pipe that no command has as its output gets this long to bring something.
	IDLE_MS = 500,
	/// After so many times that, the user is told what we wait for.
	SILENT_WAITS = 6,
	MOST_STAT_BYTES = 4096,
};

/// A process whose descriptors are hidden, as sudo's are, counts if our shell started it in our job.
static bool feeds_us(pid_t pid, const struct stat *input)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/fd/1", pid);
	struct stat output;
	bool is_hidden = stat(path, &output);
	if (is_hidden ? errno != EACCES || getpgid(pid) != getpgrp()
		      : output.st_dev != input->st_dev || output.st_ino != input->st_ino)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	SCOPED(text) contents = { 0 };
	stint_error_free(file_read_all(path, MOST_STAT_BYTES, &contents));
	const char *line = text_string(&contents), *after_name = strrchr(line, ')');
	// `sleep infinity |` and `tail -f /dev/null |` are how people keep a pipe open with nothing in it.
	if (!after_name || strlen(after_name) < strlen(") S 1") || strstr(line, " (sleep) S ") ||
	    strstr(line, " (tail) S "))
		return false;
	return !is_hidden || strtol(after_name + strlen(") S "), NULL, 10) == getppid();
}

static bool has_feeder(const struct stat *input)
{
	SCOPED(pid_list) pids = { 0 };
	stint_error_free(tasks_list_processes(&pids));
	FOR_EACH(pid, &pids)
		if (*pid != getpid() && feeds_us(*pid, input))
			return true;
	return false;
}

static bool is_ready(int timeout_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, timeout_ms)) > 0;
}

/// Time alone cannot tell a slow command in a pipeline from ssh's or a CI runner's idle pipe, but who holds it can.
static bool await_input(const struct stat *input, const struct notes *notes)
{
	for (unsigned waits = 1; !is_ready(IDLE_MS); waits++) {
		if (!has_feeder(input))
			return is_ready(0);
		if (waits == SILENT_WAITS)
			note(notes, NOTE_INFO,
			     "waiting for a recording on standard input; -i " DEFAULT_RECORDING " reads that file");
	}
	return true;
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
	size_t size = await_input(input, notes) ? peek(input, head) : 0;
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
