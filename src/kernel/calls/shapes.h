// Where a system call's arguments name what it waits on. The BPF program includes this too.
#pragma once

enum call_shape {
	/// Only its name tells.
	SHAPE_PLAIN,
	/// The first is a descriptor, and it reads from that.
	SHAPE_READ,
	SHAPE_DESCRIPTOR,
	/// It moves data between the first and the second, or the first and the third.
	SHAPE_COPY,
	SHAPE_SPLICE,
	SHAPE_CONNECT,
	SHAPE_POLL,
	SHAPE_SELECT,
	SHAPE_EPOLL,
	SHAPE_FUTEX,
	SHAPE_WAIT4,
	SHAPE_WAITID,
	SHAPE_VFORK,
	SHAPE_CLONE,
	SHAPE_CLONE3,
	SHAPE_SLEEP,
	SHAPE_CLOCK_SLEEP,
	SHAPE_SIGNAL,
};

enum {
	/// No call with a shape has a higher number.
	CALL_NUMBERS = 512,
	/// A wait on more descriptors than this is known only by its call.
	MOST_NAMED_DESCRIPTORS = 3,
	/// Longer lists are not searched for those that are in use.
	MOST_POLLED = 8,
	MOST_SELECTED = 1024,
};

/// What a socket's address is.
enum socket_role {
	SOCKET_UNNAMED,
	SOCKET_PEER,
	SOCKET_LISTENS,
	/// Its own, since its peer has none.
	SOCKET_BOUND,
};

/// A thread whose stack and code both lie this low may be a 32-bit one, whose calls have other numbers.
static inline int may_be_32_bit(unsigned long long stack_pointer, unsigned long long pc)
{
	return !((stack_pointer | pc) >> 32);
}

/// The kernel wakes a thread's joiners through a shared futex that holds its tid. A shared mutex is waited on at 2.
static inline int may_be_join(unsigned operation, unsigned value)
{
	enum {
		WAIT = 0,
		WAIT_BITSET = 9,
		REALTIME = 256,
		MOST_TID = 1 << 22
	};
	operation &= ~REALTIME;
	return (operation == WAIT || operation == WAIT_BITSET) && value > 2 && value <= MOST_TID;
}

/// Takes poll's milliseconds, where -1 is for ever, or ppoll's pointer.
static inline int polls_for_a_time(unsigned long long timeout)
{
	return timeout && (int)timeout != -1;
}
