#include "render/calls/histogram.h"

/// The step that holds a length.
static struct length_step step_around(uint64_t nanoseconds)
{
	struct length_step step = { 0, 1 };
	for (size_t i = 0; step.below_ns <= nanoseconds && step.below_ns < UINT64_MAX; i++) {
		step.least_ns = step.below_ns;
		step.below_ns = step.least_ns > UINT64_MAX / 5 ? UINT64_MAX
				: i % 3 == 1		       ? step.least_ns * 5 / 2
							       : step.least_ns * 2;
	}
	return step;
}

bool histogram_next(const struct logged_function *function, struct length_step *step)
{
	size_t done = calls_shorter_than(function, step->below_ns);
	if (done == function->calls.count || step->below_ns == UINT64_MAX)
		return false;
	const struct length_step next = step_around(function->calls.items[done].nanoseconds);
	bool is_after_gap = step->below_ns && next.least_ns > step->below_ns;
	*step = is_after_gap ? (struct length_step){ step->below_ns, next.least_ns } : next;
	step->count = calls_shorter_than(function, step->below_ns) - done;
	return true;
}
