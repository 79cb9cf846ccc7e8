// Tells a wait for the next piece of work from a wait inside one. No program says which is which, so this goes by where
// a thread's waits are: it gets its work at the outermost, and does that work in the frames below.
//
// A wrong guess only moves a row from one part of the screen to the other. A wait is idle:
// - never, if it is for a lock, the disk or a page fault, on the critical path, or of one --tid over a --time;
// - in epoll_wait, accept, a condition, a join and the like, if it is the thread's outermost;
// - in a read of a socket or pipe, if it is the outermost and the thread has other waits too;
// - in a sleep, if the thread does nothing else and wakes nobody, unless the path stays in waits of unknown wakers;
// - if it lasts the whole recording, and the thread hardly ran.
#include "profile/overview/survey.h"

enum {
	/// A thread that ran for less of its life did next to nothing.
	LEAST_RUNNING_PERCENT = 1,
	/// A single wait that is a smaller part of its thread's was one of starting or ending.
	LEAST_SINGLE_PERCENT = 5,
	LEAST_PERCENT = 1,
	LEAST_UNEXPLAINED_PERCENT = 10,
	/// An idle thread's other waits are this many times shorter.
	IDLE_PER_OTHER = 1000,
};

#define NO_DEPTH UINT32_MAX

struct habits {
	/// The least depth of each style of wait, and the greatest.
	uint32_t least[CALL_OF_LOCK + 1], most[CALL_OF_LOCK + 1];
	uint64_t idle_ns;
	bool may_wake_others;
};

/// A wait for the disk is as much inside a piece of work as one for a lock.
static enum call_style style_of(const struct activity_key *key)
{
	bool is_on_disk = key->object_kind == OBJECT_FILE && !starts_with(key->object ?: "", "/dev/");
	if (is_on_disk || key->object_kind == OBJECT_PAGE_FAULT)
		return CALL_OF_LOCK;
	// Libraries wait for a reply with poll, to have a timeout.
	bool is_on_peer = key->object_kind == OBJECT_SOCKET && !strstr(key->object ?: "", " listening ");
	if (key->style == CALL_OF_LOOP && is_on_peer && !compare_names(key->path.frames[0], "poll"))
		return CALL_OF_DATA;
	return key->style;
}

static bool is_quiet(const struct surveyed_thread *thread)
{
	return !reaches_percent(thread->state_ns[STATE_RUNNING], thread->state_ns[STATE_BLOCKED],
				LEAST_RUNNING_PERCENT);
}

static void learn(struct habits *habits, const struct surveyed_thread *thread, const struct activity *wait)
{
	enum call_style style = style_of(&wait->key);
	unsigned least = wait->count <= 1 ? LEAST_SINGLE_PERCENT : style == CALL_OF_LOOP ? 0 : LEAST_PERCENT;
	if (!wait->key.path.frames[0] || !reaches_percent(wait->nanoseconds, thread->state_ns[STATE_BLOCKED], least))
		return;
	habits->least[style] = MIN(habits->least[style], wait->key.depth);
	if (reaches_percent(wait->nanoseconds, thread->state_ns[STATE_BLOCKED], LEAST_PERCENT))
		habits->most[style] = MAX(habits->most[style], wait->key.depth);
}

static bool is_outermost_read(const struct habits *habits, uint32_t depth)
{
	if (depth > habits->least[CALL_OF_DATA] || depth > habits->least[CALL_OF_LOOP])
		return false;
	// A client does nothing but read replies.
	return habits->most[CALL_OF_DATA] > depth || habits->most[CALL_OF_LOOP] > depth ||
	       MAX(habits->most[CALL_OF_SLEEP], habits->most[CALL_OF_LOCK]) >= MAX(depth, 1);
}

static bool is_for_work(const struct habits *habits, const struct surveyed_thread *thread, const struct activity *wait)
{
	enum call_style style = style_of(&wait->key);
	if (style == CALL_OF_LOCK)
		return false;
	bool is_all_it_did = is_quiet(thread) &&
			     reaches_percent(wait->nanoseconds, thread->state_ns[STATE_BLOCKED], 100 - LEAST_PERCENT);
	if (is_all_it_did && (wait->count <= 1 || (style == CALL_OF_SLEEP && !habits->may_wake_others)))
		return true;
	if (!wait->key.path.frames[0])
		return false;
	if (style == CALL_OF_DATA)
		return is_outermost_read(habits, wait->key.depth);
	bool has_outer_read = habits->least[CALL_OF_DATA] < wait->key.depth && wait->key.depth;
	return style == CALL_OF_LOOP && wait->key.depth <= habits->least[CALL_OF_LOOP] && !has_outer_read;
}

/// A wait that the command's end had to wait for is part of its work, whatever it looks like.
static bool is_critical(const struct survey *critical, uint64_t critical_ns, const struct activity *wait)
{
	const struct activity *same = SET_FIND(&critical->activities, wait->key);
	return same && reaches_percent(same->nanoseconds, critical_ns, LEAST_PERCENT) &&
	       same->nanoseconds > wait->nanoseconds / 2;
}

struct stint_error *find_idleness(struct survey *wall, const struct survey *critical)
{
	AUTO_FREE struct habits *all = calloc(wall->threads.count + 1, sizeof(*all));
	TRY_ALLOC(all);
	for (size_t i = 0; i < wall->threads.count; i++)
		for (size_t style = 0; style <= CALL_OF_LOCK; style++)
			all[i].least[style] = NO_DEPTH;
	FOR_EACH(pile, &wall->piles) {
		const struct surveyed_thread *waker = SET_FIND(&wall->threads, pile->waker.tid);
		if (waker)
			all[waker - wall->threads.items].may_wake_others = true;
	}
	uint64_t critical_ns = 0, unexplained_ns = 0;
	FOR_EACH(activity, &critical->activities) {
		critical_ns += activity->nanoseconds;
		unexplained_ns += activity->unexplained_ns;
	}
	// Whoever held up the path is then among those that seem to wake nobody.
	for (size_t i = 0; i < wall->threads.count; i++)
		all[i].may_wake_others |= reaches_percent(unexplained_ns, critical_ns, LEAST_UNEXPLAINED_PERCENT);
	FOR_EACH(wait, &wall->activities) {
		const struct surveyed_thread *thread = SET_FIND(&wall->threads, wait->key.thread.tid);
		if (wait->key.state == STATE_BLOCKED)
			learn(&all[thread - wall->threads.items], thread, wait);
	}
	FOR_EACH(wait, &wall->activities) {
		const struct surveyed_thread *thread = SET_FIND(&wall->threads, wait->key.thread.tid);
		struct habits *habits = &all[thread - wall->threads.items];
		// The critical path tells what a child did meanwhile.
		bool is_told = critical_ns && wait->key.object_kind == OBJECT_CHILD;
		// The path of a single thread explains its waits, so those are what was asked about.
		bool is_asked_about = critical_ns && wall->threads.count == 1;
		wait->is_idle = wait->key.state == STATE_BLOCKED && !is_asked_about &&
				(is_told || is_for_work(habits, thread, wait)) &&
				!is_critical(critical, critical_ns, wait);
		habits->idle_ns += wait->is_idle ? wait->nanoseconds : 0;
	}
	FOR_EACH(thread, &wall->threads) {
		uint64_t idle_ns = all[thread - wall->threads.items].idle_ns;
		thread->is_idle = idle_ns && is_quiet(thread) &&
				  thread->state_ns[STATE_BLOCKED] - idle_ns <= MAX(idle_ns / IDLE_PER_OTHER, NS_PER_MS);
	}
	return NULL;
}
