// What a process says of its heap, through the preload or through uprobes. It is compiled as BPF too.
#pragma once

enum message_kind {
	/// Only its first two members are there. It fills a lane up to its end.
	MESSAGE_PADDING,
	MESSAGE_HELLO,
	/// `bytes` is the most that the process had resident.
	MESSAGE_GOODBYE,
	/// A struct message_stack follows these three.
	MESSAGE_ALLOCATED,
	MESSAGE_MAPPED,
	/// It counts only if what the thread is moving is ours.
	MESSAGE_REMAPPED,
	/// This one and the next are of a range if `bytes` is not 0, and else of a block. Both are sent beforehand,
	/// while no other thread can be given the address.
	MESSAGE_FREED,
	/// By realloc or mremap, which then ends with one of the next two.
	MESSAGE_MOVING,
	MESSAGE_MOVED,
	MESSAGE_STAYED,
	/// A message of kernel/bpf/python_probe.h follows, for the thread's next allocation.
	MESSAGE_PYTHON,
};

enum {
	/// HELLO: the program has a malloc of its own, which comes before ours.
	MESSAGE_OWN_MALLOC = 1 << 0,
	/// ALLOCATED: the caller is operator new, and the site is the caller of that.
	MESSAGE_THROUGH_NEW = 1 << 0,
	/// The stack goes on past the copy.
	MESSAGE_STACK_IS_CUT = 1 << 1,
};

// Without a fixed interval, each sample runs up a debt of time, and the interval doubles with each step of that.
enum {
	LEAST_HEAP_INTERVAL = 4 << 10,
	MOST_HEAP_DOUBLINGS = 8,
	HEAP_DEBT_STEP_NS = 500 * 1000 * 1000,
};
