#include "count/switch_watch.h"

#include "kernel/rings.h"

#include <errno.h>
#include <sys/epoll.h>
#include <time.h>

enum {
	/// Half of what any user may lock, which leaves room for a recording at the same time.
	RING_BYTES = 256 << 10,
	LEAST_RING_BYTES = 16 << 10,
	WAKES_AT_ONCE = 64,
};

struct switch_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t time, id;
};

/// A task leaves a CPU, or comes onto one.
struct counter_move {
	uint64_t time;
	pid_t tid, root;
	int cpu;
	bool leaves;
};

struct switch_watch {
	struct event_list events;
	struct counters *counters;
	struct rings rings;
	int wake_fd;
	/// By the id of each descriptor: its thread, and its lost records that have been accounted for.
	SET(struct source {
		uint64_t key;
		uint64_t lost;
		pid_t root;
	}) sources;
	/// The CPU that each task left, while it is on none.
	SET(struct time_away {
		pid_t key;
		int cpu;
	}) absences;
	/// Taken from the rings, and not yet followed.
	VECTOR(struct counter_move) moves;
	uint64_t latest;
	struct text taken;
	bool may_have_lost;
	/// What is being gathered, and what was last given out.
	struct switch_news gathered, given;
};

void switch_watch_free(struct switch_watch *watch)
{
	auto_close(&watch->wake_fd);
	rings_release(&watch->rings);
	counters_drop(&watch->counters);
	event_list_release(&watch->events);
	SET_RELEASE(&watch->sources);
	SET_RELEASE(&watch->absences);
	VECTOR_RELEASE(&watch->moves);
	text_release(&watch->taken);
	SET_RELEASE(&watch->gathered);
	SET_RELEASE(&watch->given);
	free(watch);
}

static struct stint_error *map_rings(struct switch_watch *watch)
{
	for (size_t bytes = RING_BYTES;; bytes /= 2) {
		OWNED(stint_error) error = rings_map(watch->counters, bytes, NULL, &watch->rings);
		if (!error)
			return NULL;
		if (bytes == LEAST_RING_BYTES)
			return error_cure(error_new(STINT_ERROR_LIMIT, "this user may lock no more memory"),
					  "Raise `ulimit -l`, or end other recordings.");
		rings_release(&watch->rings);
	}
}

struct stint_error *switch_watch_open(struct target *target, bool inherit, bool on_exec, struct switch_watch **out)
{
	OWNED(switch_watch) watch = calloc(1, sizeof(*watch));
	TRY_ALLOC(watch);
	if ((watch->wake_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
		return error_system(errno, "cannot make a descriptor to wait on");
	TRY(event_list_parse(&watch->events, "dummy:u"));
	struct perf_event_attr *attr = &watch->events.items->attr;
	attr->sample_period = attr->disabled = attr->context_switch = attr->sample_id_all = attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER;
	attr->read_format = PERF_FORMAT_LOST;
	attr->inherit = inherit;
	attr->enable_on_exec = on_exec;
	TRY(counters_open(&watch->events, target, &(struct counters_options){ .on_each_cpu = true }, &watch->counters));
	FOR_EACH(descriptor, &watch->counters->items->descriptors) {
		struct source *source = SET_ADD(&watch->sources, descriptor->id);
		TRY_ALLOC(source);
		source->root = descriptor->tid;
	}
	TRY(map_rings(watch));
	// By the edge, since the descriptor of a thread that has ended is always ready.
	FOR_EACH(ring, &watch->rings)
		if (epoll_ctl(watch->wake_fd, EPOLL_CTL_ADD, ring_fd(ring), &(struct epoll_event){ EPOLLIN | EPOLLET }))
			return error_system(errno, "cannot wait for a ring");
	*out = TAKE(watch);
	return NULL;
}

struct stint_error *switch_watch_start(struct switch_watch *watch)
{
	return counters_start(watch->counters);
}

struct stint_error *switch_watch_switch(struct switch_watch *watch, bool on)
{
	return counters_switch(watch->counters, on);
}

int switch_watch_fd(const struct switch_watch *watch)
{
	return watch->wake_fd;
}

static struct stint_error *take_ring(struct switch_watch *watch, struct ring *ring)
{
	struct switch_record record;
	watch->taken.count = 0;
	ring_take(ring, ring->size, &watch->taken);
	TRY_ALLOC(!watch->taken.failed);
	watch->may_have_lost |= watch->taken.count + 4 * sizeof(record) >= ring->size;
	// The only other record, that of a loss, is longer.
	for (size_t at = 0; at + sizeof(record) <= watch->taken.count; at += MAX(record.header.size, sizeof(record))) {
		memcpy(&record, watch->taken.items + at, sizeof(record));
		watch->may_have_lost |= record.header.type == PERF_RECORD_LOST;
		const struct source *source = SET_FIND(&watch->sources, record.id);
		if (record.header.type != PERF_RECORD_SWITCH || !source)
			continue;
		watch->latest = MAX(watch->latest, record.time);
		TRY_ALLOC(VECTOR_PUSH(&watch->moves,
				      (struct counter_move){ record.time, record.tid, source->root, ring->key.cpu,
							     record.header.misc & PERF_RECORD_MISC_SWITCH_OUT }));
	}
	return NULL;
}

static struct stint_error *follow(struct switch_watch *watch, const struct counter_move *move)
{
	struct switch_sums *sums = SET_ADD(&watch->gathered, move->root);
	struct time_away *absence =
		move->leaves ? SET_ADD(&watch->absences, move->tid) : SET_FIND(&watch->absences, move->tid);
	TRY_ALLOC(sums && (absence || !move->leaves));
	if (move->leaves) {
		sums->switches++;
		absence->cpu = move->cpu;
	} else if (absence) {
		sums->migrations += absence->cpu != move->cpu;
		SET_REMOVE(&watch->absences, absence);
	}
	return NULL;
}

static int compare_moves(const void *left, const void *right, void *context)
{
	const struct counter_move *a = left, *b = right;
	return COMPARE(a->time, b->time) ?: COMPARE(b->leaves, a->leaves);
}

struct stint_error *switch_watch_drain(struct switch_watch *watch)
{
	struct epoll_event wakes[WAKES_AT_ONCE];
	while (epoll_wait(watch->wake_fd, wakes, WAKES_AT_ONCE, 0) == WAKES_AT_ONCE)
		continue;
	// A task may leave a CPU whose ring we have just emptied. A second pass has all that came before the first.
	uint64_t whole_until = 0;
	for (int pass = 0; pass < 2; pass++) {
		whole_until = watch->latest;
		FOR_EACH(ring, &watch->rings)
			TRY(take_ring(watch, ring));
	}
	VECTOR_SORT(&watch->moves, compare_moves, NULL);
	size_t kept = 0;
	FOR_EACH(move, &watch->moves) {
		if (move->time <= whole_until)
			TRY(follow(watch, move));
		else
			watch->moves.items[kept++] = *move;
	}
	watch->moves.count = kept;
	return NULL;
}

/// On one CPU, leaving and coming take turns, so every second record that was lost is a switch.
static struct stint_error *account_for_losses(struct switch_watch *watch)
{
	const struct counter *counter = watch->counters->items;
	struct switch_news *news = &watch->gathered;
	if (!(counter->event->attr.read_format & PERF_FORMAT_LOST)) {
		news->lacks_switches = news->lacks_migrations = true;
		return NULL;
	}
	FOR_EACH(descriptor, &counter->descriptors) {
		struct counter_reading reading;
		TRY(counter_read(counter, descriptor, &reading));
		struct source *source = SET_FIND(&watch->sources, descriptor->id);
		struct switch_sums *sums = SET_ADD(news, source->root);
		TRY_ALLOC(sums);
		sums->switches += reading.lost / 2 - source->lost / 2;
		source->lost = reading.lost;
		news->lacks_migrations |= reading.lost > 0;
	}
	return NULL;
}

struct stint_error *switch_watch_news(struct switch_watch *watch, const struct switch_news **news)
{
	TRY(switch_watch_drain(watch));
	if (watch->may_have_lost)
		TRY(account_for_losses(watch));
	watch->may_have_lost = false;
	SET_RELEASE(&watch->given);
	watch->given = watch->gathered;
	watch->gathered = (struct switch_news){ .lacks_switches = watch->given.lacks_switches,
						.lacks_migrations = watch->given.lacks_migrations };
	*news = &watch->given;
	return NULL;
}
