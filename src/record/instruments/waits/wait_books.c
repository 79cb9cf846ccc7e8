#include "record/instruments/waits/wait_books.h"

#include "record/instruments/waits/wait_wakers.h"

enum {
	/// Untold waits are written once they are this share of the running time.
	UNTOLD_PARTS = 100
};

void account_release(struct account *account)
{
	text_release(&account->stack);
	VECTOR_RELEASE(&account->running);
	VECTOR_RELEASE(&account->history.ended);
	text_release(&account->history.stacks);
	text_release(&account->history.causes);
	text_release(&account->cause);
}

void books_learn_cause(struct books *books, struct account *account, struct cause more)
{
	const struct cause known = account_cause(account);
	cause_complete(&more, &known);
	struct text packed = { 0 };
	cause_pack(&packed, &more);
	books->out.failed |= packed.failed;
	packed.count = packed.failed ? 0 : packed.count;
	text_release(&account->cause);
	account->cause = packed;
	account->cause_time = books->now;
}

void account_open(struct account *account, int32_t pid, int32_t cpu, uint64_t opened)
{
	account_release(account);
	*account = (struct account){ account->key,	 pid, cpu, STATE_RUNNING, opened, .opened = opened,
				     .busy_from = opened };
}

static bool is_counted(const struct books *books, const struct account *account)
{
	return books->is_on && !account->is_kernel && !account->has_ended;
}

static uint64_t difference(uint64_t more, uint64_t less)
{
	return more - MIN(more, less);
}

/// The part of its life that is neither written as running nor known to be a wait that has ended.
static uint64_t unaccounted(const struct books *books, const struct account *account)
{
	return difference(books->now, account->opened + account->waited_ns + account->told_ns);
}

struct absence books_open_absence(const struct books *books, const struct account *account)
{
	uint64_t since = account->state == STATE_RUNNING ? books->now : MIN(account->since, books->now);
	uint64_t woken = account->state == STATE_PREEMPTED ? since : account->woken ? account->woken : books->now;
	woken = MIN(MAX(woken, since), books->now);
	return (struct absence){ since, books->now,   woken - since,	      books->now - woken,    account->cgroup,
				 1,	account->cpu, account_stack(account), account_cause(account) };
}

static void add_running_span(struct books *books, struct account *account, uint64_t end, uint64_t waited_ns)
{
	if (end <= account->busy_from)
		return;
	struct time_span span = { account->busy_from, end, difference(end - account->busy_from, waited_ns) };
	books->out.failed |= !books->rules.is_partial && !spans_add(&account->running, span, false);
	account->busy_from = end;
}

static void end_epoch(struct books *books, struct account *account, uint64_t time)
{
	bool ran_on = account->busy_waited_ns && account->busy_until + EXACT_WAIT_NS < time;
	add_running_span(books, account, ran_on ? account->busy_until : time, account->busy_waited_ns);
	add_running_span(books, account, time, 0);
	account->busy_waited_ns = 0;
	account->epoch++;
}

void books_take_out(struct books *books, struct account *account, struct absence *absence)
{
	uint64_t length = absence->blocked_ns + absence->runnable_ns;
	absence->is_exact = absence->count <= 1 && length >= exact_wait_ns(books->rules.least_ns_apart);
	if (absence->is_exact)
		absence->until = absence->since + length;
	uint64_t room = MIN(difference(absence->until, account->opened), unaccounted(books, account));
	uint64_t kept = is_counted(books, account) ? MIN(length, room) : 0;
	absence->runnable_ns = MIN(absence->runnable_ns, kept);
	absence->blocked_ns = kept - absence->runnable_ns;
	absence->since = absence->is_exact ? absence->until - kept : MAX(absence->since, account->opened);
	if (!kept)
		return;
	account->waited_ns += kept;
	books->out.failed |= absence->stack.count && !SET_ADD(&books->unwritten, account->pid);
	if (absence->is_exact || absence->since >= account->busy_from + EPOCH_NS)
		end_epoch(books, account, absence->since);
	absence->epoch = account->epoch;
	if (absence->is_exact) {
		account->busy_from = MAX(account->busy_from, absence->until);
		account->epoch++;
	} else {
		account->busy_until = absence->until;
		account->busy_waited_ns += kept;
	}
}

static void add_to_totals(struct books *books, const struct wait *wait, uint64_t start)
{
	struct wait_totals *totals = &books->totals;
	totals->round_start = totals->round_start ? MIN(totals->round_start, start) : start;
	*(wait->state == STATE_BLOCKED ? &totals->blocked_ns : &totals->preempted_ns) += wait->nanoseconds;
	if (wait->state == STATE_BLOCKED && !wait->stack.count)
		totals->unsampled_ns += wait->nanoseconds;
	else if (wait->state == STATE_BLOCKED && word_at(wait->stack, wait->stack.count - 1) == TRUNCATED_FRAME)
		totals->truncated_ns += wait->nanoseconds;
}

static void enter_part(struct books *books, struct account *account, const struct absence *absence,
		       enum thread_state state, struct time_span span)
{
	struct wait wait = { account->pid,    account->key,	absence->cpu,		state,
			     absence->cgroup, span.nanoseconds, MAX(absence->count, 1), absence->stack };
	if (!span.nanoseconds)
		return;
	wait.lengths = state == STATE_BLOCKED ? absence->blocked_lengths : absence->runnable_lengths;
	for (size_t i = 0; i < wait.lengths.count; i++)
		wait.count = (i ? wait.count : 0) + wait.lengths.items[i].count;
	if (state == STATE_BLOCKED)
		wait.cause = absence->cause;
	uint64_t deadline = wakers_admit(books, &wait);
	add_to_totals(books, &wait, span.start);
	if (deadline) {
		span.end = MIN(span.end, deadline);
		span.start = MIN(span.start, span.end - 1);
	} else if (!absence->is_exact || span.nanoseconds < books->rules.least_ns_apart) {
		books->out.failed |= !wait_sums_add(&books->sums, &wait, span, absence->epoch, &account->latest_sum);
		return;
	}
	uint64_t time = MAX(span.end, books->earliest);
	if (time > span.end || deadline)
		encode_spans(&books->out, time, account->key, &(struct time_spans){ &span, 1 });
	encode_wait(&books->sums, &wait, time, &books->out);
}

void books_enter(struct books *books, struct account *account, const struct absence *absence)
{
	uint64_t count = MAX(absence->count, 1);
	struct time_span blocked = { absence->since, absence->until, absence->blocked_ns, count };
	struct time_span runnable = { absence->since, absence->until, absence->runnable_ns, count };
	if (absence->is_exact) {
		runnable.start = blocked.end = blocked.start + blocked.nanoseconds;
		runnable.end = runnable.start + runnable.nanoseconds;
	} else if (blocked.end > blocked.start + runnable.nanoseconds / count) {
		// It ends with the last wake-up, where the critical path moves to the waker.
		blocked.end -= runnable.nanoseconds / count;
	}
	enter_part(books, account, absence, STATE_BLOCKED, blocked);
	enter_part(books, account, absence, STATE_PREEMPTED, runnable);
}

void books_write_sums(struct books *books, struct account *account, uint64_t time)
{
	wait_sums_write(&books->sums, &account->latest_sum, time, &books->out);
}

/// Such waits lie somewhere among what passes for running. Returns what is left of that.
static uint64_t write_untold(struct books *books, struct account *account, uint64_t ran, bool is_last)
{
	for (enum thread_state state = STATE_BLOCKED; state <= STATE_PREEMPTED; state++) {
		const struct wait wait = {
			account->pid,
			account->key,
			account->cpu,
			state,
			account->cgroup,
			MIN(account->untold_ns[state], ran),
			.lengths = no_whole_wait,
		};
		if (!wait.nanoseconds || (!is_last && wait.nanoseconds < ran / UNTOLD_PARTS))
			continue;
		add_to_totals(books, &wait, books->now);
		encode_spans(&books->out, books->now, account->key, &account->running);
		encode_wait(&books->sums, &wait, books->now, &books->out);
		account->untold_ns[state] -= wait.nanoseconds;
		account->waited_ns += wait.nanoseconds;
		ran -= wait.nanoseconds;
	}
	return ran;
}

static void write_running_time(struct books *books, struct account *account, bool is_last)
{
	uint64_t waiting_since = is_last ? books->now : MAX(books_open_absence(books, account).since, account->opened);
	end_epoch(books, account, waiting_since);
	uint64_t ran = difference(unaccounted(books, account), difference(books->now, waiting_since));
	ran = write_untold(books, account, ran, is_last);
	account->told_ns += ran;
	if (ran)
		encode_spans(&books->out, books->now, account->key, &account->running);
	if (ran || (is_last && account->told_ns))
		encode_running_time(&books->out, &(struct running_time){ books->now, ran, account->pid, account->key,
									 is_last, true });
	if (ran && account->running.count)
		add_to_totals(books, &(struct wait){ 0 }, account->running.items->start);
}

void books_write_progress(struct books *books, struct account *account, bool is_last)
{
	books_write_sums(books, account, books->now);
	if (is_counted(books, account) && !books->rules.is_partial)
		write_running_time(books, account, is_last);
	account->running.count = 0;
	if (!is_last)
		return;
	account->opened = account->busy_from = books->now;
	account->waited_ns = account->told_ns = account->busy_waited_ns = 0;
	memset(account->untold_ns, 0, sizeof(account->untold_ns));
}
