// The kinds of kernel lock that the flags of lock:contention_begin stand for.
#pragma once

#include "base/flag.h"

enum {
	LOCK_SPINS = 1 << 0,
	LOCK_READ = 1 << 1,
	LOCK_WRITE = 1 << 2,
	LOCK_REAL_TIME = 1 << 3,
	LOCK_PER_CPU = 1 << 4,
	LOCK_MUTEX = 1 << 5,
	LOCK_FLAGS = (1 << 6) - 1
};

/// Equal names have equal addresses.
struct lock_type {
	/// With the way in which it was asked for, as in rwsem:W, and without.
	const char *name, *lock_name;
};

struct lock_type lock_type_of(uint64_t flags);

/// uint64_t: adds a bit for each value of the flags that a list of either kind of name stands for.
flag_parser parse_lock_types;
