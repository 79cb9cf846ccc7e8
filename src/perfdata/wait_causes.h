// Why a thread was blocked: who woke it, what it waited on, and how long the single waits of a sum were.
//
// A record of a cause comes just before the sample that it describes, like those of spans, and has its time and thread.
// All waits of one sample have the same waker and object. It travels as RECORD_EVENT_TYPE. After the magic number come
// the members of `struct wait_cause` in their order: numbers as LEB128, strings with a NUL, and the chain and the
// lengths each after its count. Readers skip what follows.
#pragma once

#include "perfdata/waits.h"

/// "stintwc1"
#define WAIT_CAUSE_MAGIC 0x316377746e697473ULL

/// These numbers are in files. A reader takes one that it does not know for the first.
enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_THREAD,
	WAKER_TIMER,
	WAKER_INTERRUPT,
	WAKER_KIND_COUNT,
};

/// Likewise.
enum object_kind {
	OBJECT_UNKNOWN,
	/// Its name is the path.
	OBJECT_FILE,
	/// Its name tells the protocol and the peer, or where it listens.
	OBJECT_SOCKET,
	/// Its number is the inode.
	OBJECT_PIPE,
	/// A futex. Its number is the address, which readers name.
	OBJECT_LOCK,
	/// Its number is the pid, or the tid of a thread that is joined, or 0 for any child.
	OBJECT_CHILD,
	OBJECT_TIMER,
	/// Its number is the address.
	OBJECT_PAGE_FAULT,
	/// Any other system call, which its name tells.
	OBJECT_CALL,
	/// Python's global interpreter lock. The waker is the thread that held it.
	OBJECT_GIL,
	OBJECT_KIND_COUNT,
};

struct waker {
	enum waker_kind kind;
	/// Of a thread. They are 0 for one in another pid namespace.
	int32_t pid, tid;
	/// That of the thread or the interrupt. It may be empty.
	const char *name;
	/// As a sample's, with markers. Its addresses are those of `pid` when the last of the waits ended. A thread
	/// that was not recorded has no user frames.
	struct words chain;
};

struct wait_object {
	enum object_kind kind;
	uint64_t number;
	/// It may be empty.
	const char *name;
};

/// So many waits lasted up to this long, and longer than those of the group before.
struct length_group {
	uint64_t count, longest_ns;
};

struct wait_cause {
	uint64_t time;
	int32_t tid;
	struct waker waker;
	struct wait_object object;
	/// Groups of lengths, from the shortest; see wait_cause_next_group(). A single wait needs none. A system call
	/// that is known to have blocked several times is one wait here, of the sample in which it ends.
	uint64_t group_count;
	struct cursor groups;
};

/// The cause's own `groups` are not used. A chain that is too long for a record is cut, and marked.
void encode_wait_cause(struct text *out, const struct wait_cause *cause, const struct length_group *groups);

/// What it points to lies in the record. Also false for a RECORD_EVENT_TYPE of another kind.
MUST_USE bool decode_wait_cause(const uint8_t *record, struct wait_cause *out);

/// Takes the next group off a decoded cause. False after the last.
MUST_USE bool wait_cause_next_group(struct wait_cause *cause, struct length_group *out);
