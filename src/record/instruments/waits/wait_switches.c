#include "record/instruments/waits/wait_switches.h"

enum {
	WORD = sizeof(uint64_t),
	/// The records and the kernel's counts may differ by this much for no reason worth booking.
	NOISE_NS = 100 * NS_PER_US,
	MOST_SWITCHES_BEFORE_EXEC = 32,
	/// A thread can be woken while it is on its way off the CPU, which takes no longer than this.
	LEAVING_NS = 50 * NS_PER_US,
};

static void begin_state(const struct books *books, struct account *account, enum thread_state state)
{
	bool was_woken_early = account->state == STATE_RUNNING && state == STATE_BLOCKED &&
			       account->cause_time + LEAVING_NS > books->now;
	account->state = state;
	account->since = books->now;
	if (state == STATE_RUNNING || !account->stack_is_ahead)
		account->stack.count = 0;
	if (!was_woken_early)
		account->cause.count = 0;
	account->is_guessed = account->stack_is_ahead = false;
	account->history.deadline = 0;
}

static void end_wait(struct books *books, struct account *account)
{
	struct switch_history *history = &account->history;
	struct absence absence = books_open_absence(books, account);
	history->runnable_ns += absence.runnable_ns;
	history->arrivals++;
	books_take_out(books, account, &absence);
	if (!absence.blocked_ns && !absence.runnable_ns)
		return;
	if (!books->rules.has_counts) {
		books_enter(books, account, &absence);
		return;
	}
	absence.slept_ns = history->deadline - MIN(absence.since, history->deadline);
	text_bytes(&history->stacks, absence.stack.bytes, absence.stack.count * WORD);
	text_bytes(&history->causes, account->cause.items, absence.cause_bytes = account->cause.count);
	books->out.failed |= history->stacks.failed || history->causes.failed || !VECTOR_PUSH(&history->ended, absence);
}

void switches_take_leaving(struct books *books, struct account *account, const struct wait_note *note)
{
	const struct ledger_rules *rules = &books->rules;
	if (account->state == STATE_RUNNING) {
		account->history.running_ns += books->now - account->since;
	} else if (!account->is_guessed && !rules->is_partial) {
		// Its return was lost, and perhaps much more. Any stack is of the wait that begins now.
		size_t stack_bytes = account->stack.count;
		account->stack.count = account->cause.count = 0;
		end_wait(books, account);
		account->stack.count = stack_bytes;
		account->history.arrivals--;
	}
	bool counts = (!rules->cpus || cpu_list_has(rules->cpus, note->cpu)) &&
		      (!rules->needs_samples || account->stack_is_ahead);
	begin_state(books, account, counts ? note->state : STATE_RUNNING);
	account->cpu = note->cpu;
}

void switches_take_return(struct books *books, struct account *account)
{
	// /proc calls a thread running while it waits for a CPU. Otherwise, the record of its leaving was lost.
	if (account->state == STATE_RUNNING && (account->is_guessed || !books->rules.is_partial))
		account->state = account->is_guessed ? STATE_PREEMPTED : STATE_BLOCKED;
	if (account->state != STATE_RUNNING)
		end_wait(books, account);
	begin_state(books, account, STATE_RUNNING);
}

void switches_give_up(struct books *books, struct account *account)
{
	struct switch_history *history = &account->history;
	const uint8_t *stack = (const uint8_t *)history->stacks.items;
	const char *cause = history->causes.items;
	FOR_EACH(absence, &history->ended) {
		if (books->out.failed)
			break;
		size_t depth = absence->stack.count;
		absence->stack = (struct words){ stack, absence->count ? depth : 0 };
		absence->cause = cause_unpack(cause, absence->count ? absence->cause_bytes : 0);
		if (!absence->count)
			absence->blocked_lengths = absence->runnable_lengths = no_whole_wait;
		books_enter(books, account, absence);
		stack += depth * WORD;
		cause += absence->cause_bytes;
	}
	history->ended.count = history->stacks.count = history->causes.count = 0;
}

void switches_set_base(struct account *account, const struct wait_note *note)
{
	struct switch_history *history = &account->history;
	uint64_t running_now = account->state == STATE_RUNNING ? note->time - MIN(account->since, note->time) : 0;
	history->running_ns = note->running_ns - MIN(running_now, note->running_ns);
	history->runnable_ns = note->runnable_ns;
	history->arrivals = history->arrivals_counted = note->count;
	history->has_base = true;
}

/// Takes time in which the thread really ran out of its waits, from each by its length. Returns how much that was.
static uint64_t shorten_waits(struct account *account, uint64_t excess, bool has_lost_switches)
{
	uint64_t taken = 0;
	for (enum thread_state state = STATE_BLOCKED; state <= STATE_PREEMPTED; state++) {
		uint64_t whole = 0;
		FOR_EACH(absence, &account->history.ended)
			whole += state == STATE_BLOCKED ? absence->blocked_ns : absence->runnable_ns;
		double share = whole ? MIN((double)(excess - taken) / (double)whole, 1) : 0;
		FOR_EACH(absence, &account->history.ended) {
			uint64_t *part = state == STATE_BLOCKED ? &absence->blocked_ns : &absence->runnable_ns;
			uint64_t less = MIN(MIN((uint64_t)((double)*part * share), *part), excess - taken);
			less = MIN(less, account->waited_ns);
			*part -= less;
			taken += less;
			account->waited_ns -= less;
			account->history.runnable_ns -= state == STATE_PREEMPTED ? less : 0;
			// It is really many waits, of which its stack fits only the first.
			if (has_lost_switches && less > NOISE_NS)
				absence->count = 0;
		}
	}
	return taken;
}

/// How much of what passes for blocked may have been a wait for a CPU.
static uint64_t doubtful_ns(const struct absence *absence)
{
	return absence->blocked_ns - MIN(absence->slept_ns, absence->blocked_ns);
}

static size_t count_doubtful(const struct switch_history *history)
{
	size_t count = 0;
	FOR_EACH(absence, &history->ended)
		count += doubtful_ns(absence) > 0;
	return count;
}

static size_t count_blocked(const struct switch_history *history)
{
	size_t count = 0;
	FOR_EACH(absence, &history->ended)
		count += absence->blocked_ns > 0;
	return count;
}

/// The wait for a CPU after a wake-up does not depend on how long the sleep was, so each gets the same if it can.
static uint64_t share_runnable_time(struct switch_history *history, uint64_t owed)
{
	uint64_t given = 0;
	for (;;) {
		size_t takers = count_doubtful(history);
		uint64_t each = takers ? (owed - given) / takers : 0;
		if (!each)
			return given;
		FOR_EACH(absence, &history->ended) {
			uint64_t part = MIN(each, doubtful_ns(absence));
			absence->blocked_ns -= part;
			absence->runnable_ns += part;
			given += part;
		}
	}
}

void switches_estimate(struct books *books, struct account *account)
{
	struct switch_history *history = &account->history;
	struct wake_ups model = history->latest.count ? history->latest : books->recent;
	if (model.count)
		books->totals.estimated_ns +=
			share_runnable_time(history, model.runnable_ns / model.count * count_blocked(history));
}

/// Makes the running time the kernel's. Returns how much of what passed for running was not.
static uint64_t correct_running_time(struct books *books, struct account *account, const struct wait_note *note,
				     bool has_lost_switches)
{
	struct switch_history *history = &account->history;
	bool is_steady = account->since < note->since;
	if (is_steady && account->state == STATE_RUNNING && note->state == STATE_BLOCKED) {
		history->running_ns += books->now - account->since;
		begin_state(books, account, STATE_BLOCKED);
		account->is_guessed = true;
	}
	uint64_t running_now = account->state == STATE_RUNNING ? books->now - account->since : 0;
	if (note->running_ns > history->running_ns + running_now) {
		uint64_t excess = note->running_ns - history->running_ns - running_now;
		uint64_t taken = shorten_waits(account, excess, has_lost_switches);
		if (has_lost_switches && is_steady && account->state != STATE_RUNNING && excess - taken > NOISE_NS) {
			// The wait that seems to be under way is many too.
			account->stack.count = account->cause.count = 0;
			end_wait(books, account);
			account->since = books->now;
			taken += shorten_waits(account, excess - taken, true);
		}
		history->running_ns += taken;
		return 0;
	}
	// The kernel brings its count up to date when a thread leaves the CPU, and only now and then while it runs.
	uint64_t missing = is_steady ? history->running_ns - MIN(note->running_ns, history->running_ns) : 0;
	missing = missing > NOISE_NS ? missing : 0;
	history->running_ns -= missing;
	return missing;
}

/// Whether it is unknown if the counts hold some wait that matters.
static bool is_ambiguous(const struct switch_history *history, const struct wait_note *note)
{
	uint64_t doubtful = 0;
	for (size_t i = history->ended.count; i-- && history->ended.items[i].until > note->since;)
		doubtful += history->ended.items[i].until - history->ended.items[i].since;
	return doubtful > NOISE_NS;
}

void switches_take_counts(struct books *books, struct account *account, const struct wait_note *note)
{
	struct switch_history *history = &account->history;
	if (is_ambiguous(history, note))
		return;
	if (!history->has_base) {
		switches_set_base(account, note);
		switches_give_up(books, account);
		return;
	}
	uint32_t seen = history->arrivals - history->arrivals_counted, unseen = note->count - history->arrivals;
	// The kernel counts an arrival just before it writes the record, which then brings another reading.
	history->awaits_arrival = unseen == 1 && account->state != STATE_RUNNING && !books->rules.is_partial &&
				  !history->has_early_base && !history->awaits_arrival;
	if (history->awaits_arrival)
		return;
	// Before an exec and after an exit, there are switches without records.
	bool is_in_life = note->running_ns && (!history->has_early_base || (int32_t)unseen > MOST_SWITCHES_BEFORE_EXEC);
	bool has_lost_switches = (int32_t)unseen > 0 && is_in_life;
	bool was_running = account->state == STATE_RUNNING;
	uint64_t missing = books->rules.is_partial || !note->running_ns
				   ? 0
				   : correct_running_time(books, account, note, has_lost_switches);
	books->totals.has_lost_switches |= !books->rules.is_partial && has_lost_switches && unseen > 1;
	has_lost_switches |= was_running && account->state != STATE_RUNNING;

	uint64_t owed = note->runnable_ns - MIN(history->runnable_ns, note->runnable_ns);
	// Waits that do not count, or that were taken for running, have their shares too.
	uint64_t owed_to_others = has_lost_switches && (books->rules.is_partial || missing)
					  ? (uint64_t)((double)owed * unseen / MAX((double)seen + unseen, 1))
					  : 0;
	size_t woken = count_blocked(history);
	uint64_t given = share_runnable_time(history, owed - MIN(owed_to_others, owed));
	if (woken)
		history->latest = (struct wake_ups){ woken, given };
	books->recent = (struct wake_ups){ books->recent.count + woken, books->recent.runnable_ns + given };
	// Without a loss, the time was taken from the whole CPU, as by a hypervisor.
	uint64_t runnable = has_lost_switches ? MIN(missing, owed - given) : missing;
	account->untold_ns[STATE_PREEMPTED] += runnable;
	account->untold_ns[STATE_BLOCKED] += missing - runnable;
	// A thread that is moved to another CPU's queue has a part of its present wait counted already.
	bool may_be_ahead = account->state != STATE_RUNNING && !has_lost_switches && is_in_life;
	history->runnable_ns = may_be_ahead ? history->runnable_ns + given : note->runnable_ns;
	history->arrivals = history->arrivals_counted = (int32_t)unseen > 0 ? note->count : history->arrivals;
	history->has_early_base = false;
	switches_give_up(books, account);
}
