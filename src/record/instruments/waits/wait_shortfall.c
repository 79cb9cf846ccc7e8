#include "record/instruments/waits/wait_shortfall.h"

#include "machine/stack_ends.h"

#include <inttypes.h>

enum {
	NOTEWORTHY_PERCENT = 5,
	NOTEWORTHY_NS = 10 * NS_PER_MS,
};

static void note_denial(pid_t denied, const struct notes *notes)
{
	long scope = kernel_setting("yama/ptrace_scope", 0);
	if (scope > 0)
		note(notes, NOTE_WARNING,
		     "Yama forbids reading the stacks of process %d (kernel.yama.ptrace_scope is %ld), so waits are "
		     "timed but show as [unsampled wait]. %s as root, or after `sysctl kernel.yama.ptrace_scope=0`.",
		     denied, scope, scope == 1 ? "Let stint start the program, or run it" : "Run stint");
	else
		note(notes, NOTE_WARNING,
		     "process %d does not let this user read its stacks, so waits are timed but show as "
		     "[unsampled wait]. That takes root or CAP_SYS_PTRACE.",
		     denied);
}

static void note_probe_losses(const struct probe_shared *shared, const struct notes *notes)
{
	if (shared->unsummed)
		note(notes, NOTE_INFO,
		     "BPF's map of %d sums was full for %" PRIu64 " waits, which were sent one by one", PROBE_MOST_SUMS,
		     (uint64_t)shared->unsummed);
	if (shared->lost)
		note(notes, NOTE_WARNING,
		     "%" PRIu64 " waits found room in neither BPF's map nor its ring, and so lack their stacks. Record "
		     "fewer threads, or give stint priority with -r.",
		     (uint64_t)shared->lost);
	if (shared->unseen)
		note(notes, NOTE_INFO,
		     "the kernel did not report the start of %" PRIu64 " wait%s, whose stacks may be missing",
		     (uint64_t)shared->unseen, plural(shared->unseen));
	if (shared->untracked)
		note(notes, NOTE_WARNING,
		     "BPF's map of threads, which is made for %d, was full, so the waits of some are missing. Use "
		     "--off-cpu=switch.",
		     PROBE_MOST_THREADS);
}

/// PART's share of the blocked time in percent, or 0 if it is too small to mention.
static double share_worth_noting(const struct wait_totals *totals, uint64_t part)
{
	double percent = 100.0 * (double)part / (double)MAX(totals->blocked_ns, 1);
	return percent > NOTEWORTHY_PERCENT && part > NOTEWORTHY_NS ? percent : 0;
}

void note_wait_shortfall(const struct wait_outcome *outcome, const struct notes *notes)
{
	const struct wait_totals *totals = outcome->totals;
	bool polls = outcome->means == WAITS_BY_POLL;
	if (outcome->probe)
		note_probe_losses(outcome->probe, notes);
	else if (outcome->lost && (totals->has_lost_switches || !outcome->has_counts))
		note(notes, NOTE_WARNING, "the rings overflowed and switches were lost, so %s",
		     outcome->has_counts ? "some waits are known only by their sum, and lack their stacks"
					 : "some waits have the wrong length");
	if (!outcome->probe && !outcome->has_counts)
		note(notes, NOTE_WARNING,
		     "this kernel has no /proc/PID/schedstat, so the wait for a CPU after a wake-up counts as blocked");
	if (totals->estimated_ns > NOTEWORTHY_NS &&
	    totals->estimated_ns > totals->preempted_ns / 100 * NOTEWORTHY_PERCENT)
		note(notes, NOTE_INFO,
		     "%.0f%% of the wait for a CPU is estimated: those threads ended before /proc could be read. Root "
		     "sees every wake-up.",
		     100.0 * (double)totals->estimated_ns / (double)totals->preempted_ns);
	double unsampled = share_worth_noting(totals, totals->unsampled_ns);
	double truncated = share_worth_noting(totals, totals->truncated_ns);
	if (outcome->denied && unsampled)
		note_denial(outcome->denied, notes);
	else if (unsampled)
		note(notes, NOTE_INFO, "%.0f%% of the blocked time shows as [unsampled wait]: %s", unsampled,
		     polls ? "those waits ended before their stacks could be read. Root gets the stack of every wait."
			   : "stacks came faster than they could be copied. A smaller --call-graph auto,BYTES may "
			     "help.");
	double cut_wakers = share_worth_noting(totals, totals->cut_waker_ns);
	if (cut_wakers)
		note(notes, NOTE_INFO,
		     "%.0f%% of the blocked time has wakers whose stacks end in " TRUNCATED_NAME
		     ": they came faster than they could be copied, or could not be unwound to their end.",
		     cut_wakers);
	if (truncated)
		note(notes, NOTE_INFO, "%.0f%% of the blocked time has stacks that end in " TRUNCATED_NAME ": %s",
		     truncated,
		     polls ? "a blocked thread's frame pointer cannot be read, and generated code and frames of no "
			     "fixed size need it. Root gets every register."
			   : "they are deeper than the copy, have a page that was not in memory, or reach code with "
			     "neither unwind tables nor frame pointers.");
}
