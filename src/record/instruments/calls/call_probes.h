// The probes of the timed functions in each process.
//
// A return probe would change the return address, which kills Go, fibres and C++ exceptions, and cuts every stack that
// is sampled meanwhile. So a call's end is seen at the instructions that return. It is seen in the caller instead:
//
//   - after a tail call that leads out of sight, and
//   - once the function is hot, if all its callers allow it. The kernel must single-step a return, but a caller mostly
//     goes on to a jump or a call, which it emulates in a fraction of the time.
//
// A call from a new place is then missed if it returns before we have heard of that place.
#pragma once

#include "kernel/bpf/function_timer.h"
#include "record/instruments/calls/call_plan.h"

/// Those of one function in one process.
struct function_probes {
	enum {
		ENDS_AT_RETURNS,
		ENDS_IN_CALLERS,
		ENDS_AT_RETURNS_FOR_GOOD,
	} ends;
	struct probe_links lasting, at_returns, in_callers;
	/// Those that are known. The first `probed` of them have a probe in `in_callers`.
	VECTOR(uint64_t) return_addresses;
	size_t probed;
};

struct probed_process {
	pid_t key;
	/// It is known to have mapped a file with probes, so its children have too.
	bool has_code;
	VECTOR(struct function_probes) functions;
};

/// The owner fills in the first two members of a zeroed one.
struct call_probes {
	const struct call_plan *plan;
	struct function_timer *timer;
	SET(struct probed_process) processes;
	struct probed_function {
		/// It has had to rely on probes in its callers.
		bool needs_callers;
		/// As of the last look.
		uint64_t calls, hits;
	} functions[MOST_TIMED_FUNCTIONS];
};

MUST_USE struct stint_error *call_probes_add_process(struct call_probes *probes, pid_t pid, bool has_code);
void call_probes_forget_ended(struct call_probes *probes);

/// Takes a message that tells of a return address.
MUST_USE struct stint_error *call_probes_hear(struct call_probes *probes, const struct function_message *message);

/// For a hot function, after each batch of messages.
MUST_USE struct stint_error *call_probes_hasten(struct call_probes *probes, uint32_t number);

void call_probes_release(struct call_probes *probes);
