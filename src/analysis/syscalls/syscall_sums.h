// The sums of system calls by thread and number, of single calls and of the sums that the kernel made.
#pragma once

#include "analysis/syscalls/syscall_reader.h"

struct counted_value {
	uint64_t value, count;
};

struct counted_values {
	VECTOR_OF(struct counted_value);
};

struct syscall_row {
	struct {
		int32_t tid;
		uint32_t number;
	} key;
	uint64_t count, errors, total_ns, least_ns, most_ns;
	double squares;
	/// Both in rising order. A class is one of DURATION_CLASSES.
	struct counted_values classes, errnos;
};

struct syscall_thread_sum {
	int32_t key;
	/// The last that it had.
	const char *comm;
	/// A call counts twice among the events, as in perf.
	uint64_t events, major_faults, minor_faults;
};

/// A zeroed one is empty.
struct syscall_sums {
	/// All threads are one, whose tid is 0.
	bool is_total;
	SET(struct syscall_row) rows;
	SET(struct syscall_thread_sum) threads;
};

/// NULL if there is no memory.
struct syscall_thread_sum *syscall_sums_thread(struct syscall_sums *sums, int32_t tid, const char *comm);

MUST_USE struct stint_error *syscall_sums_add_call(struct syscall_sums *sums, const struct traced_syscall *call);

/// Takes a READ_SUM. IS_WHOLE is false, and nothing is added, if that is damaged.
MUST_USE struct stint_error *syscall_sums_add_stored(struct syscall_sums *sums, const struct traced_syscall *sum,
						     bool *is_whole);

/// The duration that PERCENT of the calls did not exceed, to within a 32nd or 4 ns.
uint64_t syscall_row_percentile(const struct syscall_row *row, unsigned percent);

void syscall_sums_release(struct syscall_sums *sums);
