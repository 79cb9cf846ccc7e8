#include "record/wait_ledger.h"

#include "record/wait_queue.h"
#include "record/wait_sums.h"

/// A CPU's records go on about a thread that has ended, until it leaves for good.
#define ACCOUNT_GRACE_NS (10 * NS_PER_SECOND)

struct account {
	/// The tid.
	int32_t key;
	int32_t pid, cpu;
	enum thread_state state;
	/// When the state began, and when the time began that `waited_ns` and `told_ns` are part of.
	uint64_t since, opened;
	/// Of the waits that have ended, and of the running time that was written.
	uint64_t waited_ns, told_ns;
	uint64_t cgroup;
	/// Of its wait, or if `stack_is_ahead`, of the one that it is about to begin.
	struct text stack;
	uint32_t latest_sum;
	bool stack_is_ahead;
	/// No switch has borne the state out yet.
	bool is_guessed;
	/// Neither of these has waits.
	bool is_kernel, has_ended;
};

struct wait_ledger {
	struct ledger_rules rules;
	struct wait_queue queue;
	struct wait_sums sums;
	SET(struct account) accounts;
	bool is_on;
	/// Of the latest note. One that comes too late is taken as of this time.
	uint64_t now;
	struct wait_totals totals;
	struct text out;
};

struct stint_error *wait_ledger_new(const struct event_layouts *layouts, const struct ledger_rules *rules,
				    struct wait_ledger **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct wait_ledger){ *rules,
				      { layouts, .reads_switches = !rules->is_traced, rules->keeps_switches },
				      { rules->sample_type, rules->id } };
	return NULL;
}

void wait_ledger_free(struct wait_ledger *ledger)
{
	FOR_EACH(account, &ledger->accounts)
		text_release(&account->stack);
	SET_RELEASE(&ledger->accounts);
	wait_queue_release(&ledger->queue);
	wait_sums_release(&ledger->sums);
	text_release(&ledger->out);
	free(ledger);
}

const struct wait_totals *wait_ledger_totals(const struct wait_ledger *ledger)
{
	return &ledger->totals;
}

static bool is_counted(const struct wait_ledger *ledger, const struct account *account)
{
	return ledger->is_on && !account->is_kernel && !account->has_ended;
}

static void book(struct wait_ledger *ledger, struct account *account, const struct wait *wait)
{
	if (!is_counted(ledger, account) || !wait->nanoseconds)
		return;
	account->waited_ns += wait->nanoseconds;
	*(wait->state == STATE_BLOCKED ? &ledger->totals.blocked_ns : &ledger->totals.preempted_ns) +=
		wait->nanoseconds;
	if (wait->state == STATE_BLOCKED && !wait->stack.count)
		ledger->totals.unsampled_ns += wait->nanoseconds;
	else if (wait->state == STATE_BLOCKED && word_at(wait->stack, wait->stack.count - 1) == TRUNCATED_FRAME)
		ledger->totals.truncated_ns += wait->nanoseconds;
	if (wait->count == 1 && wait->nanoseconds >= ledger->rules.least_ns_apart)
		encode_wait(&ledger->sums, wait, ledger->now, &ledger->out);
	else
		ledger->out.failed |= !wait_sums_add(&ledger->sums, wait, &account->latest_sum);
}

static uint64_t open_wait_ns(const struct wait_ledger *ledger, const struct account *account)
{
	uint64_t start = MAX(account->since, account->opened);
	return account->state == STATE_RUNNING || start > ledger->now ? 0 : ledger->now - start;
}

/// Books the thread's present wait as far as it has come.
static void book_open_wait(struct wait_ledger *ledger, struct account *account)
{
	const struct words stack = { (const uint8_t *)account->stack.items, account->stack.count / sizeof(uint64_t) };
	book(ledger, account,
	     &(struct wait){ account->pid, account->key, account->cpu, account->state, account->cgroup,
			     open_wait_ns(ledger, account), 1, stack });
	account->since = ledger->now;
}

static void write_progress(struct wait_ledger *ledger, struct account *account, bool is_last)
{
	wait_sums_write(&ledger->sums, &account->latest_sum, ledger->now, &ledger->out);
	if (!is_counted(ledger, account) || ledger->rules.is_partial)
		return;
	uint64_t known = account->waited_ns + open_wait_ns(ledger, account) + account->told_ns;
	uint64_t lived = ledger->now - account->opened, ran = lived - MIN(known, lived);
	account->told_ns += ran;
	if (ran || (is_last && account->told_ns))
		encode_running_time(&ledger->out,
				    &(struct running_time){ ledger->now, ran, account->pid, account->key, is_last });
}

/// Writes all that is left of the thread's time, and starts afresh.
static void settle(struct wait_ledger *ledger, struct account *account)
{
	book_open_wait(ledger, account);
	write_progress(ledger, account, true);
	account->opened = ledger->now;
	account->waited_ns = account->told_ns = 0;
}

static void end_thread(struct wait_ledger *ledger, struct account *account)
{
	settle(ledger, account);
	account->has_ended = true;
}

static void take_general_note(struct wait_ledger *ledger, enum wait_note_kind kind)
{
	if (kind == WAIT_NOTE_ON && ledger->is_on)
		return;
	for (size_t i = ledger->accounts.count; i--;) {
		struct account *account = &ledger->accounts.items[i];
		if (account->has_ended && ledger->now - account->opened > ACCOUNT_GRACE_NS) {
			text_release(&account->stack);
			SET_REMOVE(&ledger->accounts, account);
		} else if (kind == WAIT_NOTE_TICK) {
			write_progress(ledger, account, false);
		} else if (!account->has_ended) {
			settle(ledger, account);
		}
	}
	wait_sums_clear(&ledger->sums);
	if (kind == WAIT_NOTE_ON || kind == WAIT_NOTE_OFF)
		ledger->is_on = kind == WAIT_NOTE_ON;
}

static void keep_stack(struct wait_ledger *ledger, struct account *account, const struct wait_note *note,
		       struct words chain)
{
	account->stack.count = 0;
	text_bytes(&account->stack, chain.bytes, chain.count * sizeof(uint64_t));
	account->stack.count = account->stack.failed ? 0 : account->stack.count;
	ledger->out.failed |= account->stack.failed;
	account->cgroup = note->cgroup;
}

static void begin_state(struct wait_ledger *ledger, struct account *account, enum thread_state state)
{
	account->state = state;
	account->since = ledger->now;
	if (state == STATE_RUNNING || !account->stack_is_ahead)
		account->stack.count = 0;
	account->is_guessed = account->stack_is_ahead = false;
}

static void take_leaving(struct wait_ledger *ledger, struct account *account, const struct wait_note *note)
{
	const struct ledger_rules *rules = &ledger->rules;
	// Its return was lost, so nothing is known of the time between.
	if (account->state != STATE_RUNNING && !account->is_guessed && !rules->is_partial)
		book(ledger, account,
		     &(struct wait){ account->pid, account->key, account->cpu, account->state, account->cgroup,
				     open_wait_ns(ledger, account), 1 });
	bool counts = (!rules->cpus || cpu_list_has(rules->cpus, note->cpu)) &&
		      (!rules->needs_samples || account->stack_is_ahead);
	begin_state(ledger, account, counts ? note->state : STATE_RUNNING);
	account->cpu = note->cpu;
}

static void take_return(struct wait_ledger *ledger, struct account *account)
{
	// /proc calls a thread running while it waits for a CPU. Otherwise, the record of its leaving was lost.
	if (account->state == STATE_RUNNING && (account->is_guessed || !ledger->rules.is_partial)) {
		account->state = account->is_guessed ? STATE_PREEMPTED : STATE_BLOCKED;
		// What a tick has written as running time cannot be taken back.
		account->since = MAX(account->since, account->opened + account->waited_ns + account->told_ns);
	}
	book_open_wait(ledger, account);
	begin_state(ledger, account, STATE_RUNNING);
}

static void open_account(struct wait_ledger *ledger, struct account *account, const struct wait_note *note)
{
	*account =
		(struct account){ account->key,		  note->pid, note->cpu, STATE_RUNNING, ledger->now, ledger->now,
				  .stack = account->stack };
	account->stack.count = 0;
}

static void take_birth(struct wait_ledger *ledger, struct account *account, const struct wait_note *note)
{
	const struct account *parent = SET_FIND(&ledger->accounts, note->parent_tid);
	end_thread(ledger, account);
	open_account(ledger, account, note);
	account->is_kernel = parent && parent->is_kernel;
	account->cgroup = parent ? parent->cgroup : 0;
	if (!ledger->rules.is_traced && !ledger->rules.is_partial)
		account->state = STATE_PREEMPTED;
}

static void take_exec(struct wait_ledger *ledger, struct account *account, const struct wait_note *note)
{
	// Another thread has taken the leader's number, and no record tells that its own is gone.
	if (account->has_ended)
		FOR_EACH(other, &ledger->accounts)
			if (other->pid == note->pid && !other->has_ended)
				end_thread(ledger, other);
	if (account->has_ended || account->is_kernel)
		open_account(ledger, account, note);
}

static void take_thread_note(struct wait_ledger *ledger, struct account *account, bool is_new,
			     const struct wait_note *note, struct words chain)
{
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
		if (chain.count)
			keep_stack(ledger, account, note, chain);
		account->state = note->state;
		account->since = note->since;
		account->cpu = note->cpu;
		account->cgroup = note->cgroup;
		account->is_guessed = false;
		break;
	case WAIT_NOTE_RETURNED:
		take_return(ledger, account);
		break;
	case WAIT_NOTE_SUMMED:
		book(ledger, account,
		     &(struct wait){ note->pid, note->tid, note->cpu, note->state, note->cgroup, note->nanoseconds,
				     note->count, chain });
		begin_state(ledger, account, STATE_RUNNING);
		break;
	case WAIT_NOTE_STACK:
		keep_stack(ledger, account, note, chain);
		account->stack_is_ahead = true;
		break;
	case WAIT_NOTE_LEFT:
		take_leaving(ledger, account, note);
		break;
	case WAIT_NOTE_POLLED:
		if (account->state == STATE_BLOCKED && account->since <= note->since && !account->stack.count)
			keep_stack(ledger, account, note, chain);
		break;
	case WAIT_NOTE_BORN:
		take_birth(ledger, account, note);
		break;
	case WAIT_NOTE_EXECUTED:
	case WAIT_NOTE_RENAMED:
		// The sums so far belong to the old name and the old mappings.
		wait_sums_write(&ledger->sums, &account->latest_sum, ledger->now - 1, &ledger->out);
		if (note->kind == WAIT_NOTE_EXECUTED)
			take_exec(ledger, account, note);
		break;
	default:
		// Readers forget a thread at its EXIT record, so its last samples come just before.
		ledger->now -= ledger->now > account->opened;
		end_thread(ledger, account);
		break;
	}
}

static struct stint_error *take_note(struct wait_ledger *ledger, const struct wait_note *note, struct words chain)
{
	ledger->now = MAX(ledger->now, note->time);
	if (note->kind < WAIT_NOTE_FOUND) {
		take_general_note(ledger, note->kind);
		return NULL;
	}
	ledger->rules.awaits_exec &= note->kind != WAIT_NOTE_EXECUTED;
	// 0 is the idle task, or one outside our namespace.
	if (ledger->rules.awaits_exec || note->tid <= 0 ||
	    (note->kind == WAIT_NOTE_BORN && !ledger->rules.follows_births))
		return NULL;
	struct account *account = SET_FIND(&ledger->accounts, note->tid);
	bool is_new = !account;
	// A thread can name another, which we may not be watching.
	if (is_new && note->kind == WAIT_NOTE_RENAMED)
		return NULL;
	if (is_new) {
		TRY_ALLOC(account = SET_ADD(&ledger->accounts, note->tid));
		open_account(ledger, account, note);
	}
	uint64_t now = ledger->now;
	take_thread_note(ledger, account, is_new, note, chain);
	ledger->now = now;
	return NULL;
}

struct stint_error *wait_ledger_take_round(struct wait_ledger *ledger, const struct text **records)
{
	ledger->out.count = 0;
	TRY(wait_queue_add_round(&ledger->queue, *records, &ledger->out));
	struct words chain;
	for (const struct wait_note *note; (note = wait_queue_next(&ledger->queue, &chain));)
		TRY(take_note(ledger, note, chain));
	*records = &ledger->out;
	return ledger->out.failed ? error_no_memory() : NULL;
}
