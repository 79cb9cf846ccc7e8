// The --control protocol, by which another program turns measuring on and off.
#pragma once

#include "base/error.h"

enum {
	CONTROL_LINE_BYTES = 256
};

enum control_verb {
	/// No whole command is waiting.
	CONTROL_NONE,
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_EVLIST,
	CONTROL_SNAPSHOT,
	CONTROL_STOP,
	CONTROL_PING,
	/// It is not acknowledged.
	CONTROL_UNKNOWN,
};

struct control_command {
	enum control_verb verb;
	/// What follows the verb, such as an event's name, or "". For CONTROL_UNKNOWN, the whole line.
	char argument[CONTROL_LINE_BYTES];
};

struct control {
	/// Poll this for input. It becomes -1 when the other side has gone.
	int fd;
	int ack_fd;
	char line[CONTROL_LINE_BYTES];
	size_t length;
};

/// SPECIFICATION is fd:CONTROL[,ACK] or fifo:CONTROL[,ACK].
MUST_USE struct stint_error *control_open(const char *specification, struct control **out);
void control_free(struct control *control);
DEFINE_OWNED(control)

/// Takes the next command, without blocking.
struct control_command control_next(struct control *control);

/// Call it after acting on a command.
void control_acknowledge(struct control *control);

/// Whether a number that the user named is a descriptor that we inherited, open for O_RDONLY or O_WRONLY as ACCESS
/// says.
bool descriptor_was_given(int fd, int access);
