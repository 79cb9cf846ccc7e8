#include "kernel/control.h"

#include "base/words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>

static struct stint_error *open_fifo(const char *path, int access, int *fd)
{
	struct stat status;
	if (stat(path, &status))
		return error_cure(error_system(errno, "cannot open %s", path), "Make it with mkfifo.");
	if (!S_ISFIFO(status.st_mode))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not a FIFO", path), "Make one with mkfifo.");
	// For reading and writing, so that it neither waits for the other side nor ends when that closes.
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return *fd < 0 ? error_system(errno, "cannot open %s", path) : NULL;
}

bool descriptor_was_given(int fd, int access)
{
	// Every descriptor of our own closes on exec, so none that came through one does.
	int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
	return !fcntl(fd, F_GETFD) && (mode == access || mode == O_RDWR);
}

static struct stint_error *copy_descriptor(const char *text, int access, int *fd)
{
	uint64_t number;
	if (!string_to_u64(text, &number) || number > INT_MAX)
		return error_new(STINT_ERROR_USAGE, "'%s' is not a descriptor's number", text);
	if (!descriptor_was_given((int)number, access))
		return error_cure(error_new(STINT_ERROR_USAGE, "descriptor %s is not open for %s", text,
					    access == O_RDONLY ? "reading" : "writing"),
				  "Open it in the shell, as with %s<>FIFO.", text);
	*fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_system(errno, "cannot use descriptor %s", text) : NULL;
}

struct stint_error *control_open(const char *specification, struct control **out)
{
	bool by_name = starts_with(specification, "fifo:");
	if (!by_name && !starts_with(specification, "fd:"))
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' names no control channel", specification),
				  "Give fifo:CONTROL[,ACK] or fd:CONTROL[,ACK].");
	AUTO_FREE char *copy = strdup(strchr(specification, ':') + 1);
	TRY_ALLOC(copy);
	OWNED(control) control = malloc(sizeof(*control));
	TRY_ALLOC(control);
	*control = (struct control){ .fd = -1, .ack_fd = -1 };
	char *ack = copy;
	const char *commands = strsep(&ack, ",");
	TRY((by_name ? open_fifo : copy_descriptor)(commands, O_RDONLY, &control->fd));
	if (ack && *ack)
		TRY((by_name ? open_fifo : copy_descriptor)(ack, O_WRONLY, &control->ack_fd));
	*out = TAKE(control);
	return NULL;
}

void control_free(struct control *control)
{
	auto_close(&control->fd);
	auto_close(&control->ack_fd);
	free(control);
}

static struct control_command understand(char *line)
{
	static const char *const verbs[] = {
		[CONTROL_ENABLE] = "enable",	 [CONTROL_DISABLE] = "disable", [CONTROL_EVLIST] = "evlist",
		[CONTROL_SNAPSHOT] = "snapshot", [CONTROL_STOP] = "stop",	[CONTROL_PING] = "ping",
	};
	struct control_command command = { *line ? CONTROL_UNKNOWN : CONTROL_NONE };
	size_t length = strcspn(line, " \t");
	for (size_t verb = CONTROL_ENABLE; verb < COUNT_OF(verbs); verb++)
		if (length == strlen(verbs[verb]) && !strncasecmp(line, verbs[verb], length))
			command.verb = verb;
	const char *argument = command.verb == CONTROL_UNKNOWN ? line : trim(line + length);
	memcpy(command.argument, argument, strlen(argument) + 1);
	return command;
}

struct control_command control_next(struct control *control)
{
	// A byte at a time, so that a command which is not taken yet still shows in poll().
	while (control->fd >= 0 && poll(&(struct pollfd){ control->fd, POLLIN }, 1, 0) > 0) {
		char letter = '\0';
		ssize_t got = read(control->fd, &letter, 1);
		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (got <= 0)
			close(take_fd(&control->fd));
		if (letter && letter != '\n') {
			if (control->length < sizeof(control->line) - 1)
				control->line[control->length++] = letter;
			continue;
		}
		control->line[control->length] = '\0';
		control->length = 0;
		struct control_command command = understand(trim(control->line));
		if (command.verb != CONTROL_NONE)
			return command;
	}
	return (struct control_command){ CONTROL_NONE };
}

void control_acknowledge(struct control *control)
{
	// Clients expect the NUL too. One that has gone, or does not read, must not stop the measurement.
	static const char reply[] = "ack\n";
	struct pollfd room = { control->ack_fd, POLLOUT };
	if (poll(&room, 1, 0) > 0 && write(control->ack_fd, reply, sizeof(reply)) < 0 && errno == EPIPE)
		close(take_fd(&control->ack_fd));
}
