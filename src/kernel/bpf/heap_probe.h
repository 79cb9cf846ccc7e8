// What the BPF program on an allocator's functions shares with its owner.
#pragma once

#include "kernel/heap_messages.h"

#include <linux/types.h>

/// The cookie of a probe at a function's entry: what its arguments mean.
enum heap_call {
	HEAP_CALL_MALLOC,
	HEAP_CALL_CALLOC,
	HEAP_CALL_MEMALIGN,
	HEAP_CALL_POSIX_MEMALIGN,
	HEAP_CALL_REALLOC,
	HEAP_CALL_MMAP,
	HEAP_CALL_MREMAP,
	/// A return probe would break its exceptions.
	HEAP_CALL_NEW,
	/// The rest need no probe where they return.
	HEAP_CALL_FREE,
	HEAP_CALL_MUNMAP,
};

struct heap_probe_message {
	/// Of enum message_kind.
	__u64 kind;
	__u64 address, bytes, weight, caller;
};

/// The one entry of a map.
struct heap_probe_shared {
	/// As in struct channel.
	__u32 interval, is_sampling;
	__u64 paid_at, lost_allocations, lost_frees;
	/// How often a probe fired. CPUs may overwrite each other's counts.
	__u64 hits;
};
