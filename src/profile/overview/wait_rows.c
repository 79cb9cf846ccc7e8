// The rows of waits: by threads' name and call path, and within that by what they were on, where one thing stands out.
#include "profile/overview/survey.h"
#include "profile/spread.h"

enum {
	/// So few objects of one call have a row each. Of more, only those that have this much and twice their share.
	MOST_OBJECTS_APART = 3,
	LEAST_PERCENT_APART = 10,
	/// In a convoy, most waits are ended by the one before in the queue. Whoever held them all up counts for more.
	QUEUE_DISCOUNT = 16,
};

enum row_list {
	LIST_OF_WAITS,
	LIST_OF_IDLE_WAITS,
	LIST_OF_IDLE_THREADS,
};

struct site_key {
	const char *name;
	struct short_path path;
	/// Of enum row_list.
	uint64_t list;
};

struct wait_row_key {
	struct site_key site;
	const char *object;
};

struct wait_row_sum {
	struct wait_row_key key;
	uint64_t nanoseconds, site_ns, ran_ns;
	size_t objects, threads;
	/// While there is one object.
	const char *object;
	struct troupe troupe;
	struct spread_sum spread;
	bool is_of_lock;
	uint64_t timeouts_ns, passed_on_ns;
	/// The most telling of its wakers, + 1.
	size_t waker;
};

struct waker_sum {
	struct waker_key {
		uint32_t row, kind;
		const char *name;
		struct short_path path;
	} key;
	uint64_t nanoseconds, weight;
	bool is_in_queue;
	struct troupe troupe;
};

struct wait_tally {
	struct survey *wall;
	struct path_room room;
	SET(struct site_sum {
		struct site_key key;
		uint64_t nanoseconds;
		size_t objects;
	}) sites;
	SET(struct object_sum {
		struct wait_row_key key;
		uint64_t nanoseconds;
		bool is_counted;
	}) objects;
	SET(struct wait_row_sum) rows;
	SET(struct waker_sum) wakers;
	SET(struct row_member {
		struct {
			uint32_t row;
			int32_t tid;
		} key;
	}) members;
	/// For each activity that is a wait.
	uint32_t *row_of;
	struct arena arena;
};

static void wait_tally_release(struct wait_tally *sums)
{
	FOR_EACH(row, &sums->rows)
		spread_sum_release(&row->spread);
	SET_RELEASE(&sums->sites);
	SET_RELEASE(&sums->objects);
	SET_RELEASE(&sums->rows);
	SET_RELEASE(&sums->wakers);
	SET_RELEASE(&sums->members);
	free(sums->row_of);
	arena_release(&sums->arena);
}

static const struct surveyed_thread *thread_of(const struct survey *wall, const struct activity *wait)
{
	return SET_FIND(&wall->threads, wait->key.thread.tid);
}

static struct wait_row_key key_of(const struct wait_tally *sums, const struct activity *wait)
{
	const struct survey *wall = sums->wall;
	enum row_list list = !wait->is_idle		      ? LIST_OF_WAITS
			     : thread_of(wall, wait)->is_idle ? LIST_OF_IDLE_THREADS
							      : LIST_OF_IDLE_WAITS;
	return (struct wait_row_key){ { cast_folded_name(wall->cast, &wait->key.thread),
					wait->is_idle ? cut_path(wait->key.path, sums->room.running) : wait->key.path,
					list },
				      wait->key.object };
}

static struct stint_error *add_to_site(struct wait_tally *sums, const struct activity *wait)
{
	struct wait_row_key key = key_of(sums, wait);
	size_t known = sums->objects.count;
	struct site_sum *site = SET_ADD(&sums->sites, key.site);
	struct object_sum *object = SET_ADD(&sums->objects, key);
	TRY_ALLOC(site && object);
	site->nanoseconds += wait->nanoseconds;
	site->objects += key.object && sums->objects.count > known;
	object->nanoseconds += wait->nanoseconds;
	return NULL;
}

static bool stands_apart(const struct site_sum *site, const struct object_sum *object)
{
	if (site->objects < 2 || site->key.list != LIST_OF_WAITS)
		return false;
	return site->objects <= MOST_OBJECTS_APART ||
	       (reaches_percent(object->nanoseconds, site->nanoseconds, LEAST_PERCENT_APART) &&
		object->nanoseconds / 2 > site->nanoseconds / site->objects);
}

static struct stint_error *add_to_row(struct wait_tally *sums, const struct activity *wait)
{
	struct wait_row_key key = key_of(sums, wait);
	const struct site_sum *site = SET_FIND(&sums->sites, key.site);
	struct object_sum *object = SET_FIND(&sums->objects, key);
	key.object = stands_apart(site, object) ? key.object : NULL;
	struct wait_row_sum *row = SET_ADD(&sums->rows, key);
	TRY_ALLOC(row);
	uint32_t index = sums->row_of[wait - sums->wall->activities.items] = row - sums->rows.items;
	row->nanoseconds += wait->nanoseconds;
	row->site_ns = site->nanoseconds;
	row->is_of_lock |= wait->key.style == CALL_OF_LOCK;
	if (wait->key.object && !object->is_counted)
		row->object = row->objects++ ? NULL : wait->key.object;
	object->is_counted = true;
	troupe_add(&row->troupe, &wait->key.thread);
	size_t known = sums->members.count;
	TRY_ALLOC(SET_ADD(&sums->members, { index, wait->key.thread.tid }));
	if (sums->members.count > known) {
		row->threads++;
		row->ran_ns += thread_of(sums->wall, wait)->state_ns[STATE_RUNNING];
	}
	return NULL;
}

static struct stint_error *add_pile(struct wait_tally *sums, const struct surveyed_pile *surveyed)
{
	struct survey *wall = sums->wall;
	uint32_t row = sums->row_of[surveyed->activity];
	TRY_ALLOC(spread_sum_add_pile(&sums->rows.items[row].spread, wall->teller.profile, surveyed->pile));
	if (surveyed->waker_kind == WAKER_UNKNOWN)
		return NULL;
	struct told_stack stack = { 0 };
	// An interrupt's user frames are those of whoever was running.
	if (surveyed->waker_kind == WAKER_THREAD)
		TRY(tell_waker_stack(&wall->teller, surveyed->pile, sums->room.waiting, &stack));
	struct waker_sum *waker =
		SET_ADD(&sums->wakers,
			{ row, surveyed->waker_kind, cast_folded_name(wall->cast, &surveyed->waker), stack.path });
	TRY_ALLOC(waker);
	waker->nanoseconds += surveyed->pile->sum.period;
	troupe_add(&waker->troupe, &surveyed->waker);
	return NULL;
}

/// A wait for a lock that times out, as PostgreSQL's do to look for deadlocks, only begins again.
static void weigh_waker(struct wait_row_sum *row, struct waker_sum *waker)
{
	const struct site_key *site = &row->key.site;
	bool is_in_queue = waker->key.name == site->name && waker->key.path.frames[1] == site->path.frames[1];
	bool is_timeout = row->is_of_lock && waker->key.kind == WAKER_TIMER;
	row->passed_on_ns += row->is_of_lock && is_in_queue ? waker->nanoseconds : 0;
	waker->is_in_queue = is_in_queue;
	row->timeouts_ns += is_timeout ? waker->nanoseconds : 0;
	waker->weight = is_timeout ? 0 : 1 + waker->nanoseconds / (row->is_of_lock && is_in_queue ? QUEUE_DISCOUNT : 1);
}

static int compare_wakers(const struct waker_sum *a, const struct waker_sum *b)
{
	int order = COMPARE(b->weight, a->weight) ?: compare_names(a->key.name, b->key.name);
	return order ?: compare_short_paths(&a->key.path, &b->key.path);
}

static int compare_rows(const void *a, const void *b, void *unused)
{
	const struct wait_row_sum *first = a, *second = b;
	const struct site_key *site = &first->key.site, *other = &second->key.site;
	int order = COMPARE(site->list, other->list);
	if (!order && site->list != LIST_OF_WAITS)
		order = COMPARE(second->ran_ns, first->ran_ns);
	order = order ?: COMPARE(second->site_ns, first->site_ns);
	order = order ?: compare_names(site->name, other->name);
	order = order ?: compare_short_paths(&site->path, &other->path);
	order = order ?: COMPARE(!first->key.object, !second->key.object);
	order = order ?: COMPARE(second->nanoseconds, first->nanoseconds);
	return order ?: compare_names(first->key.object, second->key.object);
}

static struct stint_error *give_row(struct wait_tally *sums, struct wait_row_sum *sum, struct wait_rows *rows)
{
	struct wait_row row = {
		sum->nanoseconds, { .threads = sum->threads }, sum->key.site.path, sum->object, sum->objects,
	};
	TRY(cast_describe(sums->wall->cast, &sum->troupe, &row.actor));
	const struct spread *spread;
	TRY(spread_sum_settle(&sum->spread, &sums->arena, &spread));
	if (spread) {
		row.count = spread->count;
		row.longest_ns = spread->longest_ns;
		row.p99_ns = spread->p99_ns;
	}
	if (sum->waker) {
		const struct waker_sum *waker = &sums->wakers.items[sum->waker - 1];
		TRY(cast_describe(sums->wall->cast, &waker->troupe, &row.waker));
		if (waker->troupe.first.pid && troupe_pid(&waker->troupe) != troupe_pid(&sum->troupe)) {
			row.actor.pid = troupe_pid(&sum->troupe);
			row.waker.pid = troupe_pid(&waker->troupe);
		}
		row.waker_kind = waker->key.kind;
		row.waker_path = waker->key.path;
		row.woken_ns = waker->nanoseconds;
		row.passed_on_ns = waker->is_in_queue ? 0 : sum->passed_on_ns;
		if (waker->weight && sum->timeouts_ns)
			row.woken_ns = (uint64_t)((double)row.woken_ns * (double)sum->nanoseconds /
						  (double)MAX(sum->nanoseconds - sum->timeouts_ns, 1));
	}
	TRY_ALLOC(VECTOR_PUSH(rows, row));
	return NULL;
}

static int compare_actors(const void *a, const void *b, void *unused)
{
	const struct thread_group *first = a, *second = b;
	return COMPARE(second->threads, first->threads) ?: compare_names(first->name, second->name);
}

/// A thread counts under the name that it waited longest with.
static struct stint_error *list_idle_threads(const struct survey *wall, struct overview *overview)
{
	AUTO_FREE const struct activity **longest = calloc(wall->threads.count + 1, sizeof(*longest));
	TRY_ALLOC(longest);
	FOR_EACH(wait, &wall->activities) {
		const struct surveyed_thread *thread = thread_of(wall, wait);
		const struct activity **known = &longest[thread - wall->threads.items];
		overview->idle_ns += wait->is_idle ? wait->nanoseconds : 0;
		if (!thread->is_idle || !wait->is_idle)
			continue;
		overview->idle_threads_ns += wait->nanoseconds;
		*known = !*known || (*known)->nanoseconds < wait->nanoseconds ? wait : *known;
	}
	for (size_t i = 0; i < wall->threads.count; i++) {
		if (!longest[i])
			continue;
		const char *name = cast_folded_name(wall->cast, &longest[i]->key.thread);
		size_t at = 0;
		while (at < overview->idle_actors.count && overview->idle_actors.items[at].name != name)
			at++;
		TRY_ALLOC(at < overview->idle_actors.count ||
			  VECTOR_PUSH(&overview->idle_actors, (struct thread_group){ name }));
		overview->idle_actors.items[at].threads++;
		overview->idle_threads++;
	}
	VECTOR_SORT(&overview->idle_actors, compare_actors, NULL);
	return NULL;
}

struct stint_error *list_waits(struct survey *wall, struct path_room room, struct overview *overview)
{
	TRY(list_idle_threads(wall, overview));
	SCOPED(wait_tally) sums = { wall, room };
	TRY_ALLOC(sums.row_of = calloc(wall->activities.count + 1, sizeof(*sums.row_of)));
	FOR_EACH(wait, &wall->activities)
		if (wait->key.state == STATE_BLOCKED)
			TRY(add_to_site(&sums, wait));
	FOR_EACH(wait, &wall->activities)
		if (wait->key.state == STATE_BLOCKED)
			TRY(add_to_row(&sums, wait));
	FOR_EACH(pile, &wall->piles)
		if (wall->activities.items[pile->activity].key.state == STATE_BLOCKED)
			TRY(add_pile(&sums, pile));
	FOR_EACH(waker, &sums.wakers) {
		struct wait_row_sum *row = &sums.rows.items[waker->key.row];
		weigh_waker(row, waker);
		if (!row->waker || compare_wakers(waker, &sums.wakers.items[row->waker - 1]) < 0)
			row->waker = waker - sums.wakers.items + 1;
	}
	VECTOR_SORT(&sums.rows, compare_rows, NULL);
	bool nobody_works = overview->idle_threads == wall->threads.count;
	FOR_EACH(sum, &sums.rows) {
		struct wait_rows *rows = sum->key.site.list == LIST_OF_WAITS ? &overview->waits : &overview->idle_waits;
		if (rows->count < MOST_OVERVIEW_ROWS && (sum->key.site.list != LIST_OF_IDLE_THREADS || nobody_works))
			TRY(give_row(&sums, sum, rows));
	}
	return NULL;
}
