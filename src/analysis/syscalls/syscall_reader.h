// System calls from samples: those that `stint trace` stored whole, or pairs of the raw_syscalls tracepoints.
#pragma once

#include "perfdata/trace/format.h"
#include "perfdata/traced_syscalls.h"
#include "stream/window.h"

struct traced_syscall {
	/// Its size means nothing, and the arguments that it lacks are 0.
	struct stored_syscall stored;
	/// 0 if it is not known.
	uint64_t start;
	int32_t tid, cpu;
	const char *comm;
	/// Each struct stored_detail with its bytes. They lie in the sample.
	struct cursor details;
};

enum syscall_source {
	SOURCE_OF_NO_CALLS,
	SOURCE_OF_CALLS,
	SOURCE_OF_NOTES,
	SOURCE_OF_ENTRIES,
	SOURCE_OF_EXITS,
};

struct syscall_binding {
	enum syscall_source source;
	const struct trace_field *number, *values;
};

/// A zeroed one is ready.
struct syscall_reader {
	/// One for each of the recording's events.
	VECTOR(struct syscall_binding) bindings;
	/// The calls whose entry has been seen, by tid.
	SET(struct open_syscall {
		int32_t key;
		bool is_open;
		struct traced_syscall call;
	}) open;
};

/// Takes in the events that the recording has by now.
MUST_USE struct stint_error *syscall_reader_bind(struct syscall_reader *reader, const struct recording *recording);

enum syscall_reading {
	/// The sample is not of a system call.
	READ_OTHER_EVENT,
	READ_NOTHING,
	READ_DAMAGE,
	/// An entry, whose exit will give the call again.
	READ_ENTRY,
	READ_CALL,
	/// The call's `details` are a struct stored_syscall_sum and its classes.
	READ_SUM,
	READ_NO_MEMORY,
};

enum syscall_reading syscall_reader_take(struct syscall_reader *reader, const struct observation *seen,
					 struct traced_syscall *call);

/// After a loss an exit may be that of a later entry.
static inline void syscall_reader_forget(struct syscall_reader *reader)
{
	SET_CLEAR(&reader->open);
}

void syscall_reader_release(struct syscall_reader *reader);
