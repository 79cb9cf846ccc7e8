// The recorder's end of the channel, and what makes a command load the preload. The command can write anything to that
// memory, so each message is checked as it is copied.
#pragma once

#include "kernel/environment.h"
#include "record/instruments/heap/channel.h"

/// A message that is due.
struct heap_arrival {
	struct heap_message message;
	/// What follows it: for an allocation a stack, and for Python its own message. So many bytes were copied.
	const struct message_stack *stack;
	const void *python;
	uint32_t copied;
};

struct arrivals {
	VECTOR_OF(struct heap_arrival);
};

static inline bool has_stack(const struct heap_message *message)
{
	return message->kind >= MESSAGE_ALLOCATED && message->kind <= MESSAGE_REMAPPED;
}

/// False if it cannot be a message, of which at most ROOM bytes were written.
MUST_USE bool read_message(const uint8_t *bytes, size_t room, struct heap_arrival *out);

struct heap_lanes {
	struct channel *channel;
	int fd;
	/// Where each lane is read next, and the first number that is left for the next pass.
	uint64_t positions[LANES], cut;
	uint64_t damaged;
};

/// The owner then fills in the channel's settings.
MUST_USE struct stint_error *heap_lanes_new(struct environment *environment, struct heap_lanes **out);
/// The processes that go on then send nothing more.
void heap_lanes_free(struct heap_lanes *lanes);
DEFINE_OWNED(heap_lanes)

/// Settles which messages are due. Whatever caused one of them was sent before it was numbered, and so is due too.
void heap_lanes_cut(struct heap_lanes *lanes);

/// Adds those, in no order. They last until heap_lanes_make_room().
MUST_USE struct stint_error *heap_lanes_read(struct heap_lanes *lanes, struct arrivals *arrivals);
void heap_lanes_make_room(struct heap_lanes *lanes);

/// The thread may have been killed in the middle of a message.
void heap_lanes_see_exit(struct heap_lanes *lanes, int32_t tid);
