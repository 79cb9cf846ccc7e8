#include "record/instruments/waits/wait_ledger.h"

#include "record/instruments/waits/wait_kin.h"
#include "record/instruments/waits/wait_switches.h"
#include "record/instruments/waits/wait_wakers.h"

/// A CPU's records go on about a thread that has ended, until it leaves for good.
#define ACCOUNT_GRACE_NS (10 * NS_PER_SECOND)
/// BPF's times are moved to the recording's clock, which may put one this much after that of its own stack.
#define CLOCK_SLACK_NS (100 * NS_PER_US)

struct wait_ledger {
	struct books books;
	struct wait_queue queue;
	SET(struct account) accounts;
	struct wait_kin kin;
	/// The command's counts from before its exec, if `kind` is set.
	struct wait_note first_counts;
	/// When all accounts were last settled. No earlier time counts.
	uint64_t settled;
};

struct stint_error *wait_ledger_new(const struct event_layouts *layouts, const struct ledger_rules *rules,
				    struct wait_ledger **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct wait_ledger){ { *rules, { rules->sample_type, rules->id } },
				      { layouts, .reads_switches = !rules->is_traced, rules->keeps_switches } };
	return NULL;
}

void wait_ledger_free(struct wait_ledger *ledger)
{
	FOR_EACH(account, &ledger->accounts)
		account_release(account);
	SET_RELEASE(&ledger->accounts);
	wait_kin_release(&ledger->kin);
	wait_queue_release(&ledger->queue);
	wait_sums_release(&ledger->books.sums);
	SET_RELEASE(&ledger->books.unwritten);
	SET_RELEASE(&ledger->books.wakers);
	VECTOR_RELEASE(&ledger->books.changes);
	VECTOR_RELEASE(&ledger->books.groups);
	text_release(&ledger->books.waker_chain);
	text_release(&ledger->books.out);
	free(ledger);
}

const struct wait_totals *wait_ledger_totals(const struct wait_ledger *ledger)
{
	return &ledger->books.totals;
}

/// Writes all that is left of the thread's time, and starts afresh.
static void settle(struct books *books, struct account *account)
{
	switches_estimate(books, account);
	switches_give_up(books, account);
	struct absence absence = books_open_absence(books, account);
	books_take_out(books, account, &absence);
	books_enter(books, account, &absence);
	books_write_progress(books, account, true);
}

static void end_thread(struct books *books, struct account *account)
{
	if (books->rules.is_traced && !account->is_guessed)
		account->state = STATE_RUNNING;
	if (!account->has_ended)
		settle(books, account);
	account->has_ended = true;
	account_release(account);
}

static void take_general_note(struct wait_ledger *ledger, enum wait_note_kind kind)
{
	struct books *books = &ledger->books;
	if (kind == WAIT_NOTE_ON && books->is_on)
		return;
	SET_CLEAR(&books->unwritten);
	books->recent = (struct wake_ups){ books->recent.count / 2, books->recent.runnable_ns / 2 };
	for (size_t i = ledger->accounts.count; i--;) {
		struct account *account = &ledger->accounts.items[i];
		if (books->rules.is_traced && !account->is_guessed && account->seen_waiting != books->now)
			account->state = STATE_RUNNING;
		if (account->has_ended && books->now - account->opened > ACCOUNT_GRACE_NS) {
			account_release(account);
			SET_REMOVE(&ledger->accounts, account);
		} else if (kind == WAIT_NOTE_TICK) {
			books_write_progress(books, account, false);
			books->out.failed |= account->history.ended.count && !SET_ADD(&books->unwritten, account->pid);
		} else if (!account->has_ended) {
			settle(books, account);
		}
	}
	wait_sums_clear(&books->sums);
	wakers_start_afresh(books);
	wait_kin_forget(&ledger->kin, books->now);
	ledger->settled = kind == WAIT_NOTE_TICK ? ledger->settled : books->now;
	if (kind == WAIT_NOTE_ON || kind == WAIT_NOTE_OFF)
		books->is_on = kind == WAIT_NOTE_ON;
}

/// The waits so far belong to the old name and the old mappings.
static void write_before_change(struct books *books, struct account *account)
{
	switches_give_up(books, account);
	books_write_sums(books, account, books->now - 1);
}

static void write_before_waker_changes(struct wait_ledger *ledger, int32_t pid, uint64_t address, uint64_t length)
{
	struct books *books = &ledger->books;
	const struct remapping change = { books->now, address, length, pid };
	if (!wakers_see_change(books, &change))
		return;
	FOR_EACH(account, &ledger->accounts)
		if (wait_sums_have_waker_in(&books->sums, account->latest_sum, &change))
			books_write_sums(books, account, books->now - 1);
}

static void take_mapping(struct wait_ledger *ledger, const struct wait_note *note)
{
	struct books *books = &ledger->books;
	write_before_waker_changes(ledger, note->pid, note->address, note->length);
	if (!SET_FIND(&books->unwritten, note->pid))
		return;
	FOR_EACH(account, &ledger->accounts) {
		const struct text *kept = &account->history.stacks;
		struct words frames = text_words(kept);
		if (account->pid == note->pid &&
		    (has_frame_in(frames, note->address, note->length) ||
		     wait_sums_have_frame_in(&books->sums, account->latest_sum, note->address, note->length)))
			write_before_change(books, account);
	}
}

static void keep_stack(struct books *books, struct account *account, const struct wait_note *note, struct words chain)
{
	account->stack.count = 0;
	text_bytes(&account->stack, chain.bytes, chain.count * sizeof(uint64_t));
	account->stack.count = account->stack.failed ? 0 : account->stack.count;
	books->out.failed |= account->stack.failed;
	account->stack_time = books->now;
	account->cgroup = note->cgroup;
}

/// /proc calls a thread running while it waits for a CPU.
static bool was_runnable_all_along(const struct account *account, const struct wait_note *note)
{
	return !note->count && account->is_guessed && account->state == STATE_RUNNING;
}

static void take_waiting(struct books *books, struct account *account, const struct wait_note *note,
			 const struct wait_details *details)
{
	if (account->cause_time < note->since)
		account->cause.count = 0;
	books_learn_cause(books, account, details->cause);
	if (details->chain.count)
		keep_stack(books, account, note, details->chain);
	else if (account->stack_time + CLOCK_SLACK_NS < note->since)
		account->stack.count = 0;
	account->state = was_runnable_all_along(account, note) ? STATE_PREEMPTED : note->state;
	account->since = note->since;
	account->woken = note->since + note->blocked_ns;
	account->seen_waiting = books->now;
	account->cpu = note->cpu;
	account->cgroup = note->cgroup;
	account->is_guessed = false;
}

/// The last of these waits is counted with the part in which its system call ends.
static void leave_out_last_length(struct books *books, struct absence *absence, uint64_t length)
{
	books->groups.count = 0;
	books->out.failed |=
		!VECTOR_APPEND(&books->groups, absence->blocked_lengths.items, absence->blocked_lengths.count);
	length_groups_take_back(&books->groups, length);
	absence->blocked_lengths =
		absence->count > 1 ? (struct lengths){ books->groups.items, books->groups.count } : no_whole_wait;
}

static void take_waited(struct books *books, struct account *account, const struct wait_note *note,
			const struct wait_details *details)
{
	const struct words chain = details->chain;
	bool has_own_stack = note->count <= 1 && account->stack_time + CLOCK_SLACK_NS >= note->since;
	struct absence absence = {
		note->since,	   note->time,
		note->blocked_ns,  note->runnable_ns,
		note->cgroup,	   note->count,
		note->cpu,	   chain.count || !has_own_stack ? chain : account_stack(account),
		details->cause,	   details->blocked,
		details->runnable,
	};
	const struct cause learned = account_cause(account);
	if (note->count <= 1 && account->cause_time >= note->since)
		cause_complete(&absence.cause, &learned);
	if (note->state == STATE_BLOCKED && account->goes_on_time + CLOCK_SLACK_NS >= note->time)
		leave_out_last_length(books, &absence, account->goes_on_ns);
	account->goes_on_time = 0;
	if (was_runnable_all_along(account, note)) {
		absence.runnable_ns += absence.blocked_ns;
		absence.blocked_ns = 0;
	}
	books_take_out(books, account, &absence);
	books_enter(books, account, &absence);
	account->state = STATE_RUNNING;
	account->stack.count = account->cause.count = 0;
	account->is_guessed = false;
}

static void take_cause(struct books *books, struct account *account, const struct wait_note *note, struct cause cause)
{
	// BPF tells of a wait only later, and its times then show whether this belongs to it.
	if (books->rules.is_traced && account->state == STATE_RUNNING)
		account->cause.count = 0;
	if (books->rules.is_traced || (account->state == STATE_BLOCKED && account->since <= note->since))
		books_learn_cause(books, account, cause);
}

static void take_woken(struct wait_ledger *ledger, struct account *account, struct cause cause)
{
	const struct account *waker = SET_FIND(&ledger->accounts, cause.waker.tid);
	if (!waker || waker->is_kernel)
		cause.waker.chain.count = 0;
	if (account->state != STATE_PREEMPTED)
		books_learn_cause(&ledger->books, account, cause);
}

static void take_untold(struct account *account, const struct wait_note *note)
{
	const uint64_t in_life[] = { [STATE_BLOCKED] = note->blocked_ns, [STATE_PREEMPTED] = note->runnable_ns };
	for (enum thread_state state = STATE_BLOCKED; state <= STATE_PREEMPTED; state++) {
		uint64_t more = in_life[state] - MIN(account->untold_in_life[state], in_life[state]);
		account->untold_ns[state] += more;
		account->untold_in_life[state] += more;
	}
}

static void take_birth(struct wait_ledger *ledger, struct account *account, const struct wait_note *note)
{
	struct books *books = &ledger->books;
	const struct account *parent = SET_FIND(&ledger->accounts, note->parent_tid);
	end_thread(books, account);
	account_open(account, note->pid, note->cpu, books->now);
	account->is_kernel = parent && parent->is_kernel;
	account->cgroup = parent ? parent->cgroup : 0;
	account->history.has_base = true;
	if (!books->rules.is_traced && !books->rules.is_partial)
		account->state = STATE_PREEMPTED;
}

static void take_exec(struct wait_ledger *ledger, struct account *account, const struct wait_note *note)
{
	// Another thread has taken the leader's number, and no record tells that its own is gone.
	if (account->has_ended)
		FOR_EACH(other, &ledger->accounts)
			if (other->pid == note->pid && !other->has_ended)
				end_thread(&ledger->books, other);
	if (account->has_ended || account->is_kernel)
		account_open(account, note->pid, note->cpu, ledger->books.now);
	if (ledger->first_counts.kind && ledger->first_counts.tid == note->tid) {
		switches_set_base(account, &ledger->first_counts);
		account->history.has_early_base = true;
	}
	ledger->first_counts = (struct wait_note){ 0 };
}

/// Nothing is known of the time since it was last heard of.
static void take_disappearance(struct books *books, struct account *account)
{
	uint64_t known = account->opened + account->waited_ns + account->told_ns;
	account->opened += books->now - MIN(MAX(account->since, known), books->now);
	account->state = STATE_RUNNING;
	account->busy_from = books->now;
	end_thread(books, account);
}

static void take_thread_note(struct wait_ledger *ledger, struct account *account, bool is_new,
			     const struct wait_note *note, const struct wait_details *details)
{
	struct books *books = &ledger->books;
	const struct words chain = details->chain;
	switch (note->kind) {
	case WAIT_NOTE_FOUND:
		if (is_new) {
			account->state = note->state;
			account->cgroup = note->cgroup;
			account->is_guessed = true;
		}
		break;
	case WAIT_NOTE_FOUND_IN_KERNEL:
		account->is_kernel = true;
		break;
	case WAIT_NOTE_WAITING:
		take_waiting(books, account, note, details);
		break;
	case WAIT_NOTE_WAITED:
		take_waited(books, account, note, details);
		break;
	case WAIT_NOTE_CAUSE:
		take_cause(books, account, note, details->cause);
		break;
	case WAIT_NOTE_WOKEN:
		take_woken(ledger, account, details->cause);
		break;
	case WAIT_NOTE_GOES_ON:
		// It may have come too late.
		account->goes_on_time = note->time == books->now ? note->time : 0;
		account->goes_on_ns = note->blocked_ns;
		break;
	case WAIT_NOTE_UNTOLD:
		take_untold(account, note);
		break;
	case WAIT_NOTE_COUNTED:
		switches_take_counts(books, account, note);
		break;
	case WAIT_NOTE_GONE:
		take_disappearance(books, account);
		break;
	case WAIT_NOTE_STACK:
		keep_stack(books, account, note, chain);
		account->stack_is_ahead = true;
		break;
	case WAIT_NOTE_LEFT:
		switches_take_leaving(books, account, note);
		break;
	case WAIT_NOTE_RETURNED:
		switches_take_return(books, account);
		break;
	case WAIT_NOTE_POLLED:
		if (account->state == STATE_BLOCKED && account->since <= note->since && !account->stack.count)
			keep_stack(books, account, note, chain);
		break;
	case WAIT_NOTE_OUTPUT:
	case WAIT_NOTE_CALLED:
		break;
	case WAIT_NOTE_BORN:
		take_birth(ledger, account, note);
		break;
	case WAIT_NOTE_EXECUTED:
		write_before_change(books, account);
		take_exec(ledger, account, note);
		break;
	case WAIT_NOTE_RENAMED:
		write_before_change(books, account);
		break;
	default:
		// Readers forget a thread at its EXIT record, so its last samples come just before.
		books->now -= books->now > account->opened;
		end_thread(books, account);
		break;
	}
}

static bool opens_account(enum wait_note_kind kind)
{
	// A thread can name another, which we may not be watching.
	return kind != WAIT_NOTE_RENAMED && kind != WAIT_NOTE_COUNTED && kind != WAIT_NOTE_GONE &&
	       kind != WAIT_NOTE_UNTOLD && kind != WAIT_NOTE_DIED && kind != WAIT_NOTE_CAUSE &&
	       kind != WAIT_NOTE_GOES_ON && kind != WAIT_NOTE_OUTPUT && kind != WAIT_NOTE_WOKEN &&
	       kind != WAIT_NOTE_CALLED;
}

static struct stint_error *take_note(struct wait_ledger *ledger, const struct wait_note *note,
				     const struct wait_details *details)
{
	struct books *books = &ledger->books;
	uint64_t now = books->now = MAX(books->now, note->time);
	if (note->kind < WAIT_NOTE_FOUND) {
		note->kind == WAIT_NOTE_MAPPED ? take_mapping(ledger, note) : take_general_note(ledger, note->kind);
		return NULL;
	}
	if (note->kind == WAIT_NOTE_EXECUTED || (note->kind == WAIT_NOTE_BORN && note->pid == note->tid))
		write_before_waker_changes(ledger, note->pid, 0, ALL_USER_CODE);
	books->rules.awaits_exec &= note->kind != WAIT_NOTE_EXECUTED;
	if (books->rules.awaits_exec && note->kind == WAIT_NOTE_COUNTED)
		ledger->first_counts = *note;
	// 0 is the idle task, or one outside our namespace.
	if (books->rules.awaits_exec || note->tid <= 0 ||
	    (note->kind == WAIT_NOTE_BORN && !books->rules.follows_births))
		return NULL;
	struct account *account = SET_FIND(&ledger->accounts, note->tid);
	bool is_new = !account;
	if (is_new ? !opens_account(note->kind)
		   : account->has_ended && note->kind != WAIT_NOTE_BORN && note->kind != WAIT_NOTE_EXECUTED)
		return NULL;
	if (is_new) {
		// The record of its birth may have been lost.
		bool is_timed = note->kind == WAIT_NOTE_WAITING || note->kind == WAIT_NOTE_WAITED;
		TRY_ALLOC(account = SET_ADD(&ledger->accounts, note->tid));
		account_open(account, note->pid, note->cpu,
			     is_timed && note->count ? MIN(MAX(note->since, ledger->settled), now) : now);
	}
	if (!books->rules.is_traced)
		wait_kin_hear(&ledger->kin, books, account, note, &ledger->queue);
	take_thread_note(ledger, account, is_new, note, details);
	books->now = now;
	return NULL;
}

struct stint_error *wait_ledger_take_round(struct wait_ledger *ledger, const struct text **records)
{
	struct books *books = &ledger->books;
	books->out.count = books->totals.round_start = 0;
	books->earliest = MAX(books->now, ledger->queue.horizon);
	TRY(wait_queue_add_round(&ledger->queue, *records, &books->out));
	struct wait_details details;
	for (const struct wait_note *note; (note = wait_queue_next(&ledger->queue, &details));)
		TRY(take_note(ledger, note, &details));
	*records = &books->out;
	return books->out.failed ? error_no_memory() : NULL;
}
