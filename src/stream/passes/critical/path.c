#include "stream/passes/critical/path.h"

#include "base/bisect.h"

enum {
	/// Beyond this, each move of the path stands for several.
	MOST_POOLED_WAITS = 4 << 20,
	/// A stretch lets the path leave by its pool this often for each wait, and a few times more.
	MOVES_PER_POOLED_WAIT = 2,
	SPARE_MOVES = 64,
};

/// 2^32 over the golden ratio. Its multiples spread evenly, however few there are.
#define GOLDEN_STEP 2654435769U

/// How far back the walk has come in a thread.
struct progress {
	struct stretch stretch;
	/// The ends of the waits from this one on have been passed.
	uint32_t passed;
	uint32_t turn;
	uint64_t moves_left;
	/// How long the path has been on it since it last left among pooled waits.
	uint64_t stayed_ns;
	/// A pooled wait that was cut short when the path returned from this thread, and what is left of that.
	const struct path_wait *resumed;
	uint64_t resumed_ns;
	uint32_t came_from;
	/// It has a level.
	bool is_entered;
};

/// The path is on the thread of the last level, and drops that at its `floor`.
struct level {
	uint32_t thread;
	uint64_t floor;
};

struct path_walker {
	struct path_threads *threads;
	struct portions *portions;
	bool is_anchored;
	uint64_t now, thinning;
	struct progress *progresses;
	VECTOR(struct level) levels;
};

/// The end of a wait, at which the path may move to the waker. `wait` is NULL if there is none.
struct departure {
	const struct path_wait *wait;
	uint64_t start, end;
	bool is_pooled;
};

static void path_walker_release(struct path_walker *walker)
{
	free(walker->progresses);
	VECTOR_RELEASE(&walker->levels);
}

/// Brings a thread to the stretch that holds the moment before now.
static struct progress *catch_up(struct path_walker *walker, uint32_t number)
{
	struct path_thread *thread = thread_numbered(walker->threads, number);
	struct progress *progress = &walker->progresses[number];
	while (progress->stretch.start >= walker->now) {
		stretch_step_back(thread, walker->thinning, &progress->stretch);
		progress->passed = progress->stretch.after;
		progress->moves_left = (uint64_t)progress->stretch.pooled * MOVES_PER_POOLED_WAIT + SPARE_MOVES;
		progress->stayed_ns = 0;
		progress->resumed = NULL;
	}
	return progress;
}

static struct departure next_known_end(const struct path_thread *thread, struct progress *progress, uint64_t now)
{
	for (; progress->passed > progress->stretch.first; progress->passed--) {
		const struct path_wait *wait = &thread->waits.items[progress->passed - 1];
		uint64_t end = MIN(wait->end, progress->stretch.end);
		if (wait->waker && end <= now)
			return (struct departure){ wait, end - MIN(wait->nanoseconds / wait->count, end), end };
	}
	return (struct departure){ 0 };
}

/// The path stays for the mean time between two waits. Each waker then gets it as often as it woke the thread.
static struct departure next_pooled_end(const struct path_thread *thread, const struct progress *progress, uint64_t now)
{
	const struct stretch *stretch = &progress->stretch;
	if (!stretch->pooled || !progress->moves_left || now > stretch->pool_end || now <= stretch->pool_start)
		return (struct departure){ 0 };
	if (progress->resumed)
		return (struct departure){ progress->resumed, now - MIN(progress->resumed_ns, now), now, true };
	const struct path_wait *waits = thread->waits.items + stretch->first;
	uint32_t lot = (uint64_t)(uint32_t)(progress->turn * GOLDEN_STEP) * stretch->pooled >> 32;
	const struct path_wait *wait =
		&waits[BISECT(stretch->after - stretch->first, at, waits[at].pooled_from_here > lot) - 1];
	uint64_t length = wait->nanoseconds / wait->count;
	uint64_t stay = stretch->pool_gap_ns - MIN(progress->stayed_ns, stretch->pool_gap_ns);
	// The first wait began with the pool, so the path cannot pass it.
	uint64_t first_end = stretch->pool_start + MIN(length, (now - stretch->pool_start) / 2);
	uint64_t end = MAX(now - MIN(stay, now), first_end);
	return (struct departure){ wait, end - MIN(length, end - stretch->pool_start), end, true };
}

/// The last time until now at which the thread can have woken another, or 0. A process wakes its parent only after its
/// last record, and the times of short waits are not exact.
static uint64_t last_awake(struct path_walker *walker, uint32_t number)
{
	const struct path_thread *thread = thread_numbered(walker->threads, number);
	if (walker->now <= thread->start || walker->progresses[number].is_entered)
		return 0;
	if (walker->now > thread->end)
		return thread->end;
	const struct stretch *stretch = &catch_up(walker, number)->stretch;
	return stretch_is_exact_wait(thread, stretch) && walker->now < stretch->end ? stretch->start : walker->now;
}

static struct stint_error *enter(struct path_walker *walker, uint32_t number, uint64_t floor)
{
	TRY_ALLOC(VECTOR_PUSH(&walker->levels, (struct level){ number, floor }));
	walker->progresses[number].is_entered = true;
	return NULL;
}

static struct level leave(struct path_walker *walker)
{
	struct level level = walker->levels.items[--walker->levels.count];
	walker->progresses[level.thread].is_entered = false;
	return level;
}

static struct stint_error *move_to(struct path_walker *walker, uint32_t number)
{
	return enter(walker, number, leave(walker).floor);
}

/// Keeps the path where it is until TIME, which is in the thread's present stretch.
static struct stint_error *stay_until(struct path_walker *walker, uint64_t time)
{
	uint32_t number = VECTOR_LAST(&walker->levels)->thread;
	struct progress *progress = &walker->progresses[number];
	uint64_t end = walker->now;
	walker->now = time;
	progress->stayed_ns += end - time;
	return time < end ? portions_charge(walker->portions, thread_numbered(walker->threads, number),
					    &progress->stretch, time, end)
			  : NULL;
}

/// The path has come to the end of a wait. It cannot stay on its thread beyond LIMIT.
static struct stint_error *depart(struct path_walker *walker, struct departure departure, uint64_t limit)
{
	const struct level level = *VECTOR_LAST(&walker->levels);
	struct progress *progress = &walker->progresses[level.thread];
	uint32_t waker = departure.wait->waker;
	progress->passed -= !departure.is_pooled;
	progress->moves_left -= departure.is_pooled;
	progress->turn += departure.is_pooled;
	progress->resumed = NULL;
	uint64_t awake = last_awake(walker, waker);
	bool follows = awake > MAX(departure.start, limit) || awake == walker->now;
	if (follows || departure.is_pooled)
		TRY(stay_until(walker, follows ? awake : MAX(departure.start, limit)));
	progress->stayed_ns = 0;
	if (!follows)
		return NULL;
	walker->progresses[waker].came_from = level.thread;
	if (!walker->is_anchored)
		return move_to(walker, waker);
	if (departure.wait->count > 1 && departure.start < level.floor) {
		progress->resumed = departure.wait;
		progress->resumed_ns = level.floor - departure.start;
	}
	return enter(walker, waker, MAX(departure.start, level.floor));
}

static bool can_take_over(const struct path_walker *walker, uint32_t number)
{
	return number && !walker->progresses[number].is_entered &&
	       thread_numbered(walker->threads, number)->start < walker->now;
}

/// Where the record of a birth is lost, the path goes back to the wait from which it came.
static struct stint_error *pass_birth(struct path_walker *walker, uint32_t number)
{
	uint32_t parent = thread_numbered(walker->threads, number)->parent;
	uint32_t next = parent || walker->is_anchored ? parent : walker->progresses[number].came_from;
	if (can_take_over(walker, next))
		return move_to(walker, next);
	leave(walker);
	return NULL;
}

static struct stint_error *step(struct path_walker *walker)
{
	const struct level level = *VECTOR_LAST(&walker->levels);
	const struct path_thread *thread = thread_numbered(walker->threads, level.thread);
	if (walker->now <= level.floor) {
		leave(walker);
		return NULL;
	}
	if (walker->now <= thread->start)
		return pass_birth(walker, level.thread);
	struct progress *progress = catch_up(walker, level.thread);
	bool is_anchor = walker->is_anchored && walker->levels.count == 1;
	uint64_t killed = is_anchor ? 0 : thread_killed_at(walker->threads, thread);
	killed = killed < walker->now ? killed : 0;
	uint64_t limit = MAX(MAX(level.floor, thread->start), MAX(progress->stretch.start, killed));
	struct departure known = next_known_end(thread, progress, walker->now);
	struct departure pooled = next_pooled_end(thread, progress, walker->now);
	struct departure departure = pooled.end > known.end ? pooled : known;
	TRY(stay_until(walker, MAX(departure.end, limit)));
	if (departure.end > limit)
		return depart(walker, departure, limit);
	return walker->now == killed && can_take_over(walker, thread->leader) ? move_to(walker, thread->leader) : NULL;
}

static struct stint_error *walk_from(struct path_walker *walker, uint32_t number)
{
	const struct path_thread *thread = thread_numbered(walker->threads, number);
	walker->now = MIN(walker->now, thread->end);
	TRY(enter(walker, number, walker->is_anchored ? thread->start : 0));
	while (walker->levels.count)
		TRY(step(walker));
	return NULL;
}

static struct stint_error *prepare(struct path_walker *walker)
{
	walker->now = UINT64_MAX;
	walker->thinning = walker->threads->wait_count / MOST_POOLED_WAITS + 1;
	TRY_ALLOC(walker->progresses = calloc(walker->threads->count + 1, sizeof(*walker->progresses)));
	FOR_EACH(thread, walker->threads)
		walker->progresses[thread_number(walker->threads, thread)].stretch = stretch_at_end(thread);
	return NULL;
}

struct stint_error *path_walk_whole(struct path_threads *threads, uint32_t last, struct portions *portions)
{
	SCOPED(path_walker) walker = { threads, portions };
	TRY(prepare(&walker));
	return walk_from(&walker, last);
}

struct stint_error *path_walk_anchored(struct path_threads *threads, int32_t tid, struct portions *portions)
{
	SCOPED(path_walker) walker = { threads, portions, .is_anchored = true };
	TRY(prepare(&walker));
	for (uint32_t number = threads->count; number; number--)
		if (thread_numbered(threads, number)->tid == tid && thread_numbered(threads, number)->is_followed)
			TRY(walk_from(&walker, number));
	return NULL;
}
