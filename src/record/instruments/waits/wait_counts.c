#include "record/instruments/waits/wait_counts.h"

#include "kernel/sleepers.h"

#include <errno.h>
#include <signal.h>

enum {
	PARTS_OF_TIME = 8,
	MOST_WORK_NS = 50 * NS_PER_MS,
};

void wait_counts_release(struct wait_counts *counts)
{
	SET_RELEASE(&counts->threads);
	VECTOR_RELEASE(&counts->queue);
}

bool wait_counts_exist(void)
{
	struct thread_counts own;
	return thread_read_counts(getpid(), gettid(), &own) && own.arrivals;
}

static bool make_due(struct wait_counts *counts, struct counted_thread *thread)
{
	return thread->is_due || (thread->is_due = VECTOR_PUSH(&counts->queue, thread->key));
}

static bool read_into(struct wait_note *note)
{
	struct thread_counts read;
	if (!thread_read_counts(note->pid, note->tid, &read))
		return false;
	note->running_ns = read.running_ns;
	note->runnable_ns = read.runnable_ns;
	note->count = read.arrivals;
	return true;
}

/// A process can be read until its parent has heard of its end. By then it has run for more than its life.
static void read_last(const struct wait_note *end, struct text *notes)
{
	struct wait_note note = { end->time - 1, WAIT_NOTE_COUNTED, .pid = end->pid, end->tid, .since = end->time };
	if (!read_into(&note))
		return;
	note.running_ns = 0;
	encode_wait_note(notes, &note, (struct words){ 0 });
}

bool wait_counts_hear(struct wait_counts *counts, const struct wait_note *note, struct text *notes)
{
	if (note->tid <= 0)
		return true;
	bool is_ours = note->kind == WAIT_NOTE_FOUND || note->kind == WAIT_NOTE_STACK ||
		       (!counts->needs_samples && (note->kind == WAIT_NOTE_RETURNED || note->kind == WAIT_NOTE_LEFT));
	struct counted_thread *thread =
		is_ours ? SET_ADD(&counts->threads, note->tid) : SET_FIND(&counts->threads, note->tid);
	if (note->kind == WAIT_NOTE_ENDED && (thread || !counts->needs_samples))
		read_last(note, notes);
	if (!thread)
		return !is_ours;
	if (note->kind == WAIT_NOTE_ENDED) {
		SET_REMOVE(&counts->threads, thread);
		return true;
	}
	thread->pid = note->pid;
	bool returns = note->kind == WAIT_NOTE_RETURNED;
	if (note->time >= thread->heard && (returns || note->kind == WAIT_NOTE_LEFT)) {
		thread->heard = note->time;
		thread->seems_running = returns;
	}
	return (!returns && note->kind != WAIT_NOTE_FOUND) || make_due(counts, thread);
}

bool wait_counts_doubt(struct wait_counts *counts, bool all)
{
	FOR_EACH(thread, &counts->threads) {
		thread->is_in_doubt |= thread->seems_running;
		if ((all || thread->seems_running) && !make_due(counts, thread))
			return false;
	}
	return true;
}

static void read_thread(struct wait_counts *counts, struct counted_thread *thread, uint64_t *now, struct text *notes)
{
	struct wait_note note = { .kind = WAIT_NOTE_COUNTED, .pid = thread->pid, thread->key, .since = *now };
	struct thread_activity activity = { .is_runnable = true };
	bool is_alive = !thread->is_in_doubt || thread_read_activity(thread->pid, thread->key, &activity);
	bool is_read = read_into(&note);
	note.state = activity.is_runnable ? STATE_RUNNING : STATE_BLOCKED;
	thread->seems_running &= activity.is_runnable;
	thread->is_due = thread->is_in_doubt = false;
	// /proc may also hide a thread that lives, as when it has become another user's.
	if (is_read ? !is_alive : kill(thread->key, 0) && errno == ESRCH) {
		note.kind = WAIT_NOTE_GONE;
		SET_REMOVE(&counts->threads, thread);
	}
	note.time = *now = counts->clock(counts->context);
	if (is_read || note.kind == WAIT_NOTE_GONE)
		encode_wait_note(notes, &note, (struct words){ 0 });
}

void wait_counts_read(struct wait_counts *counts, bool all, struct text *notes)
{
	uint64_t now = counts->clock(counts->context);
	uint64_t end = now + MIN((now - counts->last_read) / PARTS_OF_TIME, MOST_WORK_NS);
	while (wait_counts_are_due(counts) && (all || now <= end)) {
		struct counted_thread *thread = SET_FIND(&counts->threads, counts->queue.items[counts->next++]);
		if (thread && thread->is_due)
			read_thread(counts, thread, &now, notes);
	}
	counts->last_read = now;
	if (counts->next * 2 < counts->queue.count || !counts->next)
		return;
	counts->queue.count -= counts->next;
	memmove(counts->queue.items, counts->queue.items + counts->next, counts->queue.count * sizeof(int32_t));
	counts->next = 0;
}
