// The user's python3, which runs a script while we read the recording.
//
// We write pickles to one socket, and stay well ahead of the script. A list is of calls, each (HANDLER, ORIGIN,
// ARGUMENTS). A string asks how many parameters that handler has. On the other socket the child says so, and asks what
// few scripts want, such as a sample's source line. Its questions carry the call's origin, so that we keep nothing for
// the calls that are under way. stint_script.py is the other end.
#pragma once

#include "base/set.h"
#include "render/script/place_code.h"
#include "render/script/python/pickle.h"
#include "render/script/python/python.h"

enum {
	NO_HANDLER = -1
};

struct python_child {
	pid_t pid;
	int feed, talk;
	struct pickler calls;
	const struct recording *recording;
	/// An origin has the position of its binary, plus one.
	SET(struct origin_binary { struct binary *key; }) binaries;
	struct place_code code;
};

/// CHILD must be zeroed. It needs python_child_end() only if this succeeds.
MUST_USE struct stint_error *python_child_start(struct python_child *child, const struct recording *recording,
						const struct python_script *script);

/// Sends what is left, waits for the script's end and releases all. It takes the outcome of the work so far.
MUST_USE struct stint_error *python_child_end(struct python_child *child, struct stint_error *error, int *status);

/// How many parameters a function of the script has, or NO_HANDLER. It waits for all earlier calls.
MUST_USE struct stint_error *python_child_count_parameters(struct python_child *child, const char *handler, int *count);

/// What a call is about, for the functions of perf_trace_context. A zeroed one is about nothing.
struct call_origin {
	struct binary *binary;
	uint64_t offset;
	uint8_t preempt_count, flags, lock_depth;
};

/// The arguments go to `calls` between these two. HANDLER is as for pickle_name().
void python_call_begin(struct python_child *child, const char *handler, struct call_origin origin);
MUST_USE struct stint_error *python_call_end(struct python_child *child);

/// Once the script has ended, this and the others fail with STINT_ERROR_CLOSED.
MUST_USE struct stint_error *python_child_flush(struct python_child *child);
