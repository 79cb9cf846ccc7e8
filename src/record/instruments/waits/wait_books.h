// The ledger's accounts of threads, and the entries that can be made in them. They keep one rule: what is written of a
// thread adds up to its life.
#pragma once

#include "record/instruments/waits/wait_ledger.h"
#include "record/instruments/waits/wait_sums.h"

/// A time off the CPU, or several short ones that are alike. A thread is blocked first, and then waits for a CPU.
struct absence {
	uint64_t since, until, blocked_ns, runnable_ns, cgroup;
	uint32_t count;
	int32_t cpu;
	struct words stack;
	/// Of the blocked part.
	struct cause cause;
	struct lengths blocked_lengths, runnable_lengths;
	/// books_take_out() fills in these. Absences of one epoch share a span.
	uint32_t epoch;
	bool is_exact;
	/// While it is in a history: the size of its packed cause.
	uint32_t cause_bytes;
	/// Likewise: the length of a sleep that ran out. None of that was a wait for a CPU.
	uint64_t slept_ns;
};

/// How long some wake-ups waited for a CPU.
struct wake_ups {
	uint64_t count, runnable_ns;
};

/// What is known of a thread from its SWITCH records, since the kernel's counts were last compared with that.
struct switch_history {
	/// They wait to be told how long they were runnable. Their stacks follow one another in `stacks`, and their
	/// packed causes in `causes`.
	VECTOR(struct absence) ended;
	struct text stacks, causes;
	/// As the kernel should give them: all but `runnable_ns` run on, while that leaves out the waits after a
	/// wake-up.
	uint64_t running_ns, runnable_ns;
	uint32_t arrivals, arrivals_counted;
	/// Those of its latest counts that had any.
	struct wake_ups latest;
	/// When the timer ran out that ended the wait under way, or 0.
	uint64_t deadline;
	/// The counts that it started from; and those are from before its exec.
	bool has_base, has_early_base;
	/// The latest reading was put off, as it had one arrival more than the records.
	bool awaits_arrival;
};

struct account {
	/// The tid.
	int32_t key;
	int32_t pid, cpu;
	enum thread_state state;
	/// When the state began. A blocked thread was `woken` at that time, if it is known.
	uint64_t since, woken;
	/// When the time began that `waited_ns` and `told_ns` are part of.
	uint64_t opened;
	/// Of the waits that have ended, and of the running time that was written.
	uint64_t waited_ns, told_ns;
	/// Time that passes for running, but is known to have been waiting. By enum thread_state.
	uint64_t untold_ns[STATE_PREEMPTED + 1];
	/// From BPF: the sums of its latest WAIT_NOTE_UNTOLD, and the time of its latest WAIT_NOTE_WAITING.
	uint64_t untold_in_life[STATE_PREEMPTED + 1], seen_waiting;
	uint64_t cgroup;
	/// Of its wait, or if `stack_is_ahead`, of the one that it is about to begin.
	struct text stack;
	uint64_t stack_time;
	/// What has been learned of the cause of its wait, packed, and when that last grew.
	struct text cause;
	uint64_t cause_time;
	/// Its latest WAIT_NOTE_GOES_ON, until that is used.
	uint64_t goes_on_time, goes_on_ns;
	uint32_t latest_sum;

	/// When it ran, since that was last written. The next span is from `busy_from`, and holds short waits of
	/// `busy_waited_ns` up to `busy_until`.
	struct time_spans running;
	uint64_t busy_from, busy_until, busy_waited_ns;
	uint32_t epoch;

	struct switch_history history;
	bool stack_is_ahead;
	/// No switch has borne the state out yet.
	bool is_guessed;
	/// Neither of these has waits.
	bool is_kernel, has_ended;
};

struct books {
	struct ledger_rules rules;
	struct wait_sums sums;
	bool is_on;
	/// Of the latest note. One that comes too late is taken as of this time.
	uint64_t now;
	/// A record that is written now may be no older than this.
	uint64_t earliest;
	/// The processes that may have stacks which are not written yet.
	SET(struct { int32_t key; }) unwritten;
	/// Of all threads. It is halved at each tick.
	struct wake_ups recent;
	/// The processes whose frames may be in wakers' chains that are not written yet.
	SET(struct { int32_t key; }) wakers;
	/// Those of the last WAKER_MEMORY_NS, in order.
	VECTOR(struct remapping) changes;
	struct text waker_chain;
	struct length_groups groups;
	struct wait_totals totals;
	struct text out;
};

static inline struct words account_stack(const struct account *account)
{
	return text_words(&account->stack);
}

static inline struct cause account_cause(const struct account *account)
{
	return cause_unpack(account->cause.items, account->cause.count);
}

/// Adds to what is known of the wait that is under way. What MORE knows replaces what was known.
void books_learn_cause(struct books *books, struct account *account, struct cause more);

/// Starts the account afresh, as that of a thread which runs from the time OPENED.
void account_open(struct account *account, int32_t pid, int32_t cpu, uint64_t opened);
void account_release(struct account *account);

/// The wait that is under way, as far as it has come. It has no length if the thread runs.
struct absence books_open_absence(const struct books *books, const struct account *account);

/// Takes an absence out of the thread's running time, and trims it to what counts. They come in order.
void books_take_out(struct books *books, struct account *account, struct absence *absence);

/// Makes samples of one that was taken out.
void books_enter(struct books *books, struct account *account, const struct absence *absence);

/// Writes the thread's sums, as of TIME.
void books_write_sums(struct books *books, struct account *account, uint64_t time);

/// Writes its sums and its running time. With IS_LAST, its open wait must have been entered, and the account then
/// starts from nothing.
void books_write_progress(struct books *books, struct account *account, bool is_last);
