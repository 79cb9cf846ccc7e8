// What the BPF program that times functions shares with function_timer.c.
#pragma once

#include <linux/types.h>

enum {
	MOST_TIMED_FUNCTIONS = 64,
	/// The number of the function on which the cost of the probes is measured.
	TRIAL_FUNCTION = MOST_TIMED_FUNCTIONS,
	/// Beyond these, the one that began longest ago is forgotten, and counts as unfinished.
	MOST_OPEN_CALLS = 1 << 16,
	/// For each function and CPU. More would push out calls that are still open.
	MOST_KEPT_CALLS = 64,
	MOST_RETURN_ADDRESSES = 1 << 16,
	MOST_TIMED_PROCESSES = 1 << 15,
	FUNCTION_RING_BYTES = 16 << 20,
};

/// What the program does at a place. Several may hold, and then in this order.
enum site_action {
	SITE_ENTERS = 1 << 0,
	/// The entry that comes next is the same call.
	SITE_RESTARTS = 1 << 1,
	/// A tail call. With the second, nothing is known of where it leads, so the return address needs a probe.
	SITE_JUMPS = 1 << 2,
	SITE_STRAYS = 1 << 3,
	SITE_RETURNS = 1 << 4,
	/// The place is in other code, where only a call that has jumped can be.
	SITE_IS_SHARED = 1 << 5,
	/// The kernel single-steps the instruction, which takes several times as long as the rest of a hit.
	SITE_IS_STEPPED = 1 << 6,
	SITE_IS_GO = 1 << 7,
};

union site_cookie {
	__u64 word;
	struct {
		__u16 function, actions;
		/// How far the stack pointer is below the return address. After the return it is above.
		__s32 depth;
	};
};

/// Fixed when the program is loaded.
struct function_settings {
	__u32 namespace;
	/// Each of the kernel's functions has its own copy of the program.
	__u32 kernel_function;
};

/// Each CPU has one for each function.
struct function_counts {
	__u64 entered, returned, lost;
	/// To the map of open calls.
	__u64 added;
	/// In user code, how often a probe fired, by whether it is stepped. In the kernel, the time that the program
	/// took.
	__u64 hits[2], spent_ns;
};

struct function_message {
	union {
		__u64 start;
		__u64 return_address;
	};
	__u64 nanoseconds;
	/// The tid, or the pid of a return address.
	__s32 task;
	__u16 function;
	__u8 has_moved;
	/// 0 for a call. SITE_ENTERS or SITE_STRAYS tells of a return address, the first time that such a site sees it.
	__u8 seen_at;
};
