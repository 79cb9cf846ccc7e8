#include "record/instruments/waits/wait_kin.h"

#include "kernel/calls/blocked_call.h"

/// An EXIT record comes before the process has given up its memory and files and woken anyone. As a rule that takes
/// less than the first of these. A large process on a crowded CPU may take the second.
#define USUAL_EXIT_NS (10 * NS_PER_MS)
#define LONGEST_EXIT_NS (10 * NS_PER_SECOND)
/// A thread starts its timer, or is done with a vfork, this little before it leaves the CPU.
#define LEAVING_NS (200 * NS_PER_US)

enum {
	MOST_ENDED_CHILDREN = 16,
	/// How many notes are searched for the exec that ends a vfork.
	MOST_NOTES_AHEAD = 64,
};

struct kin_thread {
	int32_t key;
	/// The last process or thread that it made, and when.
	int32_t child;
	uint64_t forked;
	/// What would end the wait in which it was last seen, and when it was seen. A deadline is its subject.
	struct wait_outlook outlook;
	uint64_t seen;
	/// When it last came to a CPU or left one, and when it ended.
	uint64_t switched, ended;
	bool is_running;
	/// What its registers told as it last left a CPU.
	struct wait_object called;
};

struct ended_child {
	int32_t pid;
	uint64_t time;
};

struct kin_process {
	int32_t key;
	/// How many are alive.
	int32_t threads;
	/// The pipe that is its standard output, or 0.
	uint64_t output;
	uint64_t executed, ended;
	/// In the order of time: those that have woken nobody yet.
	VECTOR(struct ended_child) children;
};

void wait_kin_release(struct wait_kin *kin)
{
	FOR_EACH(process, &kin->processes)
		VECTOR_RELEASE(&process->children);
	SET_RELEASE(&kin->processes);
	SET_RELEASE(&kin->threads);
}

void wait_kin_forget(struct wait_kin *kin, uint64_t now)
{
	for (size_t i = kin->threads.count; i--;)
		if (kin->threads.items[i].ended && kin->threads.items[i].ended + NS_PER_SECOND < now)
			SET_REMOVE(&kin->threads, &kin->threads.items[i]);
	for (size_t i = kin->processes.count; i--;) {
		struct kin_process *process = &kin->processes.items[i];
		if (process->ended && process->ended + NS_PER_SECOND < now) {
			VECTOR_RELEASE(&process->children);
			SET_REMOVE(&kin->processes, process);
		}
	}
}

/// A wait that has just ended.
struct ended_wait {
	struct wait_kin *kin;
	const struct kin_thread *thread;
	struct kin_process *process;
	uint64_t since, now;
};

static void drop_child(struct kin_process *process, size_t index)
{
	struct ended_child *child = &process->children.items[index];
	memmove(child, child + 1, (--process->children.count - index) * sizeof(*child));
}

/// The first that ended during the wait, or else one that was still ending when it began. 0 if none ended within
/// MOST_AGE_NS.
static int32_t claim_child(const struct ended_wait *wait, int32_t wanted, uint64_t most_age_ns)
{
	const struct ended_child *found = NULL;
	FOR_EACH(child, &wait->process->children) {
		bool is_early = child->time < wait->since;
		uint64_t most_ns = is_early && !wanted ? USUAL_EXIT_NS : most_age_ns;
		if ((wanted && child->pid != wanted) || wait->now - child->time > most_ns)
			continue;
		found = child;
		if (!is_early)
			break;
	}
	int32_t pid = found ? found->pid : 0;
	if (found)
		drop_child(wait->process, found - wait->process->children.items);
	return pid;
}

/// Of the processes with this pipe for their output: the only one, if that has run; or else the last to run, if all
/// others that ran lately had ended by then.
static int32_t find_writer(const struct ended_wait *wait, uint64_t pipe)
{
	const struct kin_process *last = NULL;
	uint64_t last_active = 0;
	size_t writers = 0, alive = 0;
	FOR_EACH(process, &wait->kin->processes) {
		const struct kin_thread *leader =
			process->output == pipe ? SET_FIND(&wait->kin->threads, process->key) : NULL;
		if (!leader || process == wait->process)
			continue;
		// Any of its threads may have written.
		if (process->threads > 1)
			return 0;
		writers++;
		uint64_t active = process->ended ?: leader->is_running ? wait->now : leader->switched;
		if (active + (process->ended ? USUAL_EXIT_NS : 0) < wait->since)
			continue;
		alive += !process->ended && wait->now - active <= USUAL_EXIT_NS;
		last = active > last_active ? process : last;
		last_active = MAX(last_active, active);
	}
	if (!last || (writers > 1 && alive > !last->ended))
		return 0;
	return writers == 1 || wait->now - last_active <= USUAL_EXIT_NS ? last->key : 0;
}

/// Whether the thread blocked straight after a fork, and came back as that child ran a new program. The kernel wakes
/// the parent of a vfork just before it records the exec.
static bool was_in_vfork(const struct ended_wait *wait, const struct wait_queue *queue)
{
	const struct kin_thread *thread = wait->thread, *own = SET_FIND(&wait->kin->threads, thread->child);
	const struct kin_process *child = SET_FIND(&wait->kin->processes, thread->child);
	if (!child || !own || !own->switched || wait->since - thread->forked > LEAVING_NS)
		return false;
	if (child->executed)
		return child->executed > wait->since && wait->now - child->executed < USUAL_EXIT_NS;
	const struct wait_note *note;
	for (size_t i = 0; i < MOST_NOTES_AHEAD && (note = wait_queue_peek(queue, i)); i++)
		if (note->tid == child->key && note->kind == WAIT_NOTE_EXECUTED)
			return !own->is_running || note->time - wait->now < LEAVING_NS;
	return false;
}

/// Of a wait whose call was not seen, only the times tell. A thread that was last seen waiting for something else
/// beside its child is not taken to wait for that.
static int32_t find_unseen_waker(const struct ended_wait *wait, const struct wait_queue *queue)
{
	const struct kin_thread *thread = wait->thread;
	enum wait_ending last = thread->seen > thread->forked ? thread->outlook.ending : ENDS_WITH_CHILD;
	if (!thread->child || thread->called.kind)
		return 0;
	if (was_in_vfork(wait, queue))
		return thread->child;
	return wait->process->threads == 1 && (last == ENDS_WITH_CHILD || last == ENDS_WITH_VFORK)
		       ? claim_child(wait, 0, USUAL_EXIT_NS)
		       : 0;
}

static struct waker process_as_waker(int32_t pid)
{
	return (struct waker){ pid ? WAKER_THREAD : WAKER_UNKNOWN, pid, pid };
}

static struct waker find_waker(const struct ended_wait *wait, const struct wait_queue *queue)
{
	const struct kin_thread *thread = wait->thread, *joined;
	uint64_t subject = thread->outlook.subject;
	if (thread->seen < wait->since)
		return process_as_waker(find_unseen_waker(wait, queue));
	switch (thread->outlook.ending) {
	case ENDS_WITH_CHILD:
		return process_as_waker(claim_child(wait, (int32_t)subject, LONGEST_EXIT_NS));
	case ENDS_WITH_THREAD:
		joined = SET_FIND(&wait->kin->threads, (int32_t)subject);
		return joined && joined->ended ? (struct waker){ WAKER_THREAD, wait->process->key, joined->key }
					       : (struct waker){ 0 };
	case ENDS_WITH_VFORK:
		return process_as_waker(thread->child);
	case ENDS_WITH_WRITER:
		return process_as_waker(find_writer(wait, subject));
	case ENDS_AFTER_LENGTH:
	case ENDS_AFTER_REST:
		return (struct waker){ wait->now + LEAVING_NS >= subject ? WAKER_TIMER : WAKER_UNKNOWN };
	default:
		return (struct waker){ 0 };
	}
}

static void complete_cause(const struct ended_wait *wait, struct books *books, struct account *account,
			   const struct wait_queue *queue)
{
	struct cause cause = { .object = wait->thread->called };
	if (!account_cause(account).waker.kind)
		cause.waker = find_waker(wait, queue);
	const struct wait_outlook *outlook = &wait->thread->outlook;
	bool has_deadline = outlook->ending == ENDS_AFTER_LENGTH || outlook->ending == ENDS_AFTER_REST;
	if (has_deadline && wait->thread->seen >= wait->since && wait->now + LEAVING_NS >= outlook->subject)
		account->history.deadline = outlook->subject;
	if (cause.waker.kind || cause.object.kind)
		books_learn_cause(books, account, cause);
}

static void hear_outlook(struct kin_thread *thread, const struct account *account, const struct wait_note *note)
{
	if (account->state != STATE_BLOCKED || account->since > note->since)
		return;
	thread->seen = note->time;
	thread->outlook = (struct wait_outlook){ note->count, note->subject };
	if (note->count == ENDS_AFTER_LENGTH || note->count == ENDS_AFTER_REST)
		thread->outlook.subject += note->count == ENDS_AFTER_LENGTH ? account->since : note->since;
}

static void hear_birth(struct wait_kin *kin, struct kin_thread *thread, struct kin_process *process,
		       const struct wait_note *note)
{
	*thread = (struct kin_thread){ note->tid };
	if (note->pid == note->tid) {
		VECTOR_RELEASE(&process->children);
		*process = (struct kin_process){ note->pid };
	}
	process->threads++;
	struct kin_thread *parent = SET_FIND(&kin->threads, note->parent_tid);
	if (parent) {
		parent->child = note->tid;
		parent->forked = note->time;
	}
}

/// The record of an exit names the parent process. False if there is no memory.
static bool hear_end(struct wait_kin *kin, struct kin_process *process, const struct wait_note *note, uint64_t now)
{
	if (--process->threads > 0)
		return true;
	process->ended = now;
	struct kin_process *parent = SET_FIND(&kin->processes, note->parent_tid);
	if (parent && parent->children.count == MOST_ENDED_CHILDREN)
		drop_child(parent, 0);
	return !parent || VECTOR_PUSH(&parent->children, (struct ended_child){ note->pid, now });
}

void wait_kin_hear(struct wait_kin *kin, struct books *books, struct account *account, const struct wait_note *note,
		   const struct wait_queue *queue)
{
	size_t known = kin->threads.count;
	struct kin_thread *thread = SET_ADD(&kin->threads, note->tid);
	struct kin_process *process = SET_ADD(&kin->processes, account->pid);
	if (note->kind == WAIT_NOTE_BORN)
		process = SET_ADD(&kin->processes, note->pid);
	books->out.failed |= !thread || !process;
	if (!thread || !process)
		return;
	process->threads += kin->threads.count > known && note->kind != WAIT_NOTE_BORN;
	switch (note->kind) {
	case WAIT_NOTE_BORN:
		hear_birth(kin, thread, process, note);
		break;
	case WAIT_NOTE_EXECUTED:
		*process =
			(struct kin_process){ process->key, 1, .executed = books->now, .children = process->children };
		thread->ended = 0;
		thread->is_running = true;
		break;
	case WAIT_NOTE_OUTPUT:
		process->output = note->subject;
		break;
	case WAIT_NOTE_CAUSE:
		hear_outlook(thread, account, note);
		break;
	case WAIT_NOTE_CALLED:
		thread->called = (struct wait_object){ note->count, note->subject };
		break;
	case WAIT_NOTE_RETURNED:
	case WAIT_NOTE_LEFT:
		if (note->kind == WAIT_NOTE_RETURNED && account->state == STATE_BLOCKED)
			complete_cause(&(struct ended_wait){ kin, thread, process, account->since, books->now }, books,
				       account, queue);
		// The record of its return may have been lost, and the next sample too.
		if (note->kind == WAIT_NOTE_RETURNED || !account->stack_is_ahead)
			thread->called.kind = OBJECT_UNKNOWN;
		thread->is_running = note->kind == WAIT_NOTE_RETURNED;
		thread->switched = books->now;
		break;
	case WAIT_NOTE_ENDED:
	case WAIT_NOTE_GONE:
		thread->ended = books->now;
		books->out.failed |= !hear_end(kin, process, note, books->now);
		break;
	default:
		break;
	}
}
