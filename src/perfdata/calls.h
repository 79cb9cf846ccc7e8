// How a recording holds the calls that `stint calls` timed.
//
// Three records travel as RECORD_EVENT_TYPE, with LEB128 numbers after their magic number:
//
//   function   its number, whether it is the kernel's, and then its name and its file's, each with a NUL
//   calls      their count; for each, twice its function's number plus `has_moved`, its tid, how long after the end of
//              the one before it ended (zigzag), and its length
//   totals     a function's number, and the members of struct call_totals
#pragma once

#include "base/text.h"
#include "perfdata/records.h"

/// "stintfn1", "stintca1" and "stintct1"
#define TIMED_FUNCTION_MAGIC 0x316e66746e697473ULL
#define CALLS_MAGIC 0x316163746e697473ULL
#define CALL_TOTALS_MAGIC 0x317463746e697473ULL

struct timed_function {
	uint32_t number;
	bool is_kernel;
	const char *name, *file;
};

struct timed_call {
	uint64_t start, nanoseconds;
	/// Where it returned.
	int32_t tid;
	uint16_t function;
	/// It began on another thread, as a goroutine's or a fibre's may.
	bool has_moved;
};

struct timed_calls {
	VECTOR_OF(struct timed_call);
};

/// Of the calls that have no time, and of the timing itself.
struct call_totals {
	/// They were not seen to return.
	uint64_t unfinished;
	/// There was no room to report them.
	uint64_t lost;
	/// What the probes took in all, or 0 if they fired too seldom to matter.
	uint64_t cost_ns;
	/// Some probes were put in callers once those were known, so an unfinished call may only have come too early.
	bool needed_callers;
};

void encode_timed_function(struct text *out, const struct timed_function *function);
/// In as many records as they need.
void encode_calls(struct text *out, const struct timed_calls *calls);
void encode_call_totals(struct text *out, uint32_t function, const struct call_totals *totals);

/// Each is also false for a RECORD_EVENT_TYPE of another kind.
MUST_USE bool decode_timed_function(const uint8_t *record, struct timed_function *out);
MUST_USE bool decode_call_totals(const uint8_t *record, uint64_t *function, struct call_totals *out);

struct call_cursor {
	struct cursor rest;
	uint64_t left, last_end;
};

/// It has no calls if the record is of another kind.
struct call_cursor calls_of_record(const uint8_t *record);

/// False after the last call that is whole.
MUST_USE bool call_cursor_next(struct call_cursor *cursor, struct timed_call *call);
