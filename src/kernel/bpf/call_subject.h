// What the BPF program tells of the thing that a thread waits on. Both sides include this.
//
// It describes a file or a socket at the switch, so the descriptor may be closed or reused by the time that we look.
#pragma once

#include "kernel/calls/shapes.h"

#include <linux/types.h>

enum {
	PROBE_MOST_DESCRIPTIONS = 1 << 12,
	/// Of a longer path, only the end is kept.
	PROBE_PATH_BYTES = 384,
};

enum subject_kind {
	SUBJECT_UNKNOWN,
	SUBJECT_CALL,
	SUBJECT_PAGE_FAULT,
	SUBJECT_TIMER,
	SUBJECT_MANY,
	/// For these, the word is the inode, the key of a description, the descriptor, the address and the pid.
	SUBJECT_PIPE,
	SUBJECT_DESCRIBED,
	SUBJECT_EPOLL_SET,
	SUBJECT_FUTEX,
	SUBJECT_CHILD,
};

struct call_subject {
	__u16 kind, call;
	/// Of a futex that may be a join's: the tid that it would wait for.
	__u32 joined;
	__u64 word;
};

enum description_kind {
	/// Its text has the names in the path from the last, each with a NUL.
	DESCRIBES_PATH,
	/// Its text is the kernel's word for it.
	DESCRIBES_PATHLESS,
	DESCRIBES_PIPE,
	/// Its text is a unix socket's path, or the address of another.
	DESCRIBES_SOCKET,
	DESCRIBES_LIST,
};

struct description {
	__u8 kind, is_whole, is_deleted, role;
	/// Of the text, or of the list.
	__u16 length;
	/// In the order of the network.
	__u16 port;
	__u16 family, protocol;
	/// A pipe's inode, or the keys in a list.
	__u64 words[MOST_NAMED_DESCRIPTORS];
	char text[PROBE_PATH_BYTES];
};

/// The one entry of a map: an enum call_shape for each number.
struct call_shapes {
	__u8 of[CALL_NUMBERS];
};
