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

struct tracer {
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

static void tracer_release(struct tracer *tracer)
{
	free(tracer->progresses);
	VECTOR_RELEASE(&tracer->levels);
}

/// Brings a thread to the stretch that holds the moment before now.
static struct progress *catch_up(struct tracer *tracer, uint32_t number)
{
	struct path_thread *thread = thread_numbered(tracer->threads, number);
	struct progress *progress = &tracer->progresses[number];
	while (progress->stretch.start >= tracer->now) {
		stretch_step_back(thread, tracer->thinning, &progress->stretch);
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
static uint64_t last_awake(struct tracer *tracer, uint32_t number)
{
	const struct path_thread *thread = thread_numbered(tracer->threads, number);
	if (tracer->now <= thread->start || tracer->progresses[number].is_entered)
		return 0;
	if (tracer->now > thread->end)
		return thread->end;
	const struct stretch *stretch = &catch_up(tracer, number)->stretch;
	return stretch_is_exact_wait(thread, stretch) && tracer->now < stretch->end ? stretch->start : tracer->now;
}

static struct stint_error *enter(struct tracer *tracer, uint32_t number, uint64_t floor)
{
	TRY_ALLOC(VECTOR_PUSH(&tracer->levels, (struct level){ number, floor }));
	tracer->progresses[number].is_entered = true;
	return NULL;
}

static struct level leave(struct tracer *tracer)
{
	struct level level = tracer->levels.items[--tracer->levels.count];
	tracer->progresses[level.thread].is_entered = false;
	return level;
}

static struct stint_error *move_to(struct tracer *tracer, uint32_t number)
{
	return enter(tracer, number, leave(tracer).floor);
}

/// Keeps the path where it is until TIME, which is in the thread's present stretch.
static struct stint_error *stay_until(struct tracer *tracer, uint64_t time)
{
	uint32_t number = VECTOR_LAST(&tracer->levels)->thread;
	struct progress *progress = &tracer->progresses[number];
	uint64_t end = tracer->now;
	tracer->now = time;
	progress->stayed_ns += end - time;
	return time < end ? portions_charge(tracer->portions, thread_numbered(tracer->threads, number),
					    &progress->stretch, time, end)
			  : NULL;
}

/// The path has come to the end of a wait. It cannot stay on its thread beyond LIMIT.
static struct stint_error *depart(struct tracer *tracer, struct departure departure, uint64_t limit)
{
	const struct level level = *VECTOR_LAST(&tracer->levels);
	struct progress *progress = &tracer->progresses[level.thread];
	uint32_t waker = departure.wait->waker;
	progress->passed -= !departure.is_pooled;
	progress->moves_left -= departure.is_pooled;
	progress->turn += departure.is_pooled;
	progress->resumed = NULL;
	uint64_t awake = last_awake(tracer, waker);
	bool follows = awake > MAX(departure.start, limit) || awake == tracer->now;
	if (follows || departure.is_pooled)
		TRY(stay_until(tracer, follows ? awake : MAX(departure.start, limit)));
	progress->stayed_ns = 0;
	if (!follows)
		return NULL;
	tracer->progresses[waker].came_from = level.thread;
	if (!tracer->is_anchored)
		return move_to(tracer, waker);
	if (departure.wait->count > 1 && departure.start < level.floor) {
		progress->resumed = departure.wait;
		progress->resumed_ns = level.floor - departure.start;
	}
	return enter(tracer, waker, MAX(departure.start, level.floor));
}

static bool can_take_over(const struct tracer *tracer, uint32_t number)
{
	return number && !tracer->progresses[number].is_entered &&
	       thread_numbered(tracer->threads, number)->start < tracer->now;
}

/// Where the record of a birth is lost, the path goes back to the wait from which it came.
static struct stint_error *pass_birth(struct tracer *tracer, uint32_t number)
{
	uint32_t parent = thread_numbered(tracer->threads, number)->parent;
	uint32_t next = parent || tracer->is_anchored ? parent : tracer->progresses[number].came_from;
	if (can_take_over(tracer, next))
		return move_to(tracer, next);
	leave(tracer);
	return NULL;
}

static struct stint_error *step(struct tracer *tracer)
{
	const struct level level = *VECTOR_LAST(&tracer->levels);
	const struct path_thread *thread = thread_numbered(tracer->threads, level.thread);
	if (tracer->now <= level.floor) {
		leave(tracer);
		return NULL;
	}
	if (tracer->now <= thread->start)
		return pass_birth(tracer, level.thread);
	struct progress *progress = catch_up(tracer, level.thread);
	bool is_anchor = tracer->is_anchored && tracer->levels.count == 1;
	uint64_t killed = is_anchor ? 0 : thread_killed_at(tracer->threads, thread);
	killed = killed < tracer->now ? killed : 0;
	uint64_t limit = MAX(MAX(level.floor, thread->start), MAX(progress->stretch.start, killed));
	struct departure known = next_known_end(thread, progress, tracer->now);
	struct departure pooled = next_pooled_end(thread, progress, tracer->now);
	struct departure departure = pooled.end > known.end ? pooled : known;
	TRY(stay_until(tracer, MAX(departure.end, limit)));
	if (departure.end > limit)
		return depart(tracer, departure, limit);
	return tracer->now == killed && can_take_over(tracer, thread->leader) ? move_to(tracer, thread->leader) : NULL;
}

static struct stint_error *walk_from(struct tracer *tracer, uint32_t number)
{
	const struct path_thread *thread = thread_numbered(tracer->threads, number);
	tracer->now = MIN(tracer->now, thread->end);
	TRY(enter(tracer, number, tracer->is_anchored ? thread->start : 0));
	while (tracer->levels.count)
		TRY(step(tracer));
	return NULL;
}

static struct stint_error *prepare(struct tracer *tracer)
{
	tracer->now = UINT64_MAX;
	tracer->thinning = tracer->threads->wait_count / MOST_POOLED_WAITS + 1;
	TRY_ALLOC(tracer->progresses = calloc(tracer->threads->count + 1, sizeof(*tracer->progresses)));
	FOR_EACH(thread, tracer->threads)
		tracer->progresses[thread_number(tracer->threads, thread)].stretch = stretch_at_end(thread);
	return NULL;
}

struct stint_error *path_walk_whole(struct path_threads *threads, uint32_t last, struct portions *portions)
{
	SCOPED(tracer) tracer = { threads, portions };
	TRY(prepare(&tracer));
	return walk_from(&tracer, last);
}

struct stint_error *path_walk_anchored(struct path_threads *threads, int32_t tid, struct portions *portions)
{
	SCOPED(tracer) tracer = { threads, portions, .is_anchored = true };
	TRY(prepare(&tracer));
	for (uint32_t number = threads->count; number; number--)
		if (thread_numbered(threads, number)->tid == tid && thread_numbered(threads, number)->is_followed)
			TRY(walk_from(&tracer, number));
	return NULL;
}
