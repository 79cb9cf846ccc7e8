// Feeds the copies of stacks of a --call-graph dwarf recording to the recorder's own drain, crew and backlog, through
// rings that a thread fills as the kernel would. That thread waits where the kernel would lose a sample, and counts it.
//
//   replay-rings SOURCE OUTPUT RINGS HZ SAMPLES_OF_A_RING [LAYOUT_OF_THREADS]
//
// It prints pairs of a name and a number. Times are in nanoseconds, and leave out the filling.
#include "base/clock.h"
#include "base/workers.h"
#include "perfdata/bookends.h"
#include "perfdata/reader.h"
#include "perfdata/stack_copy.h"
#include "record/crew.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

enum {
	/// What each of 128 CPUs gets.
	RING_BYTES = 2 << 20,
	PATIENCE_US = 200,
};

/// The kernel does not write the part of a copy that lies beyond the stack.
struct source_sample {
	const uint8_t *record;
	size_t unused_start, unused_end;
};

struct replay {
	uint64_t hz, ticks;
	struct reader *reader;
	VECTOR(struct source_sample) samples;
	struct text side_band;
	uint64_t last_time;

	struct event_layouts layouts;
	struct rings rings;
	struct drain drain;
	struct crew *crew;

	uint64_t late, stack_bytes, filling_ns;
	atomic_bool is_filled;
};

static void check(struct stint_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "replay-rings: %s\n", stint_error_message(error));
	_exit(1);
}

static struct stint_error *read_source(struct replay *replay, const char *path)
{
	TRY(reader_open(&(struct reader_options){ path }, &replay->reader));
	const struct recording *recording = reader_recording(replay->reader);
	const struct recorded_event *event = recording->events.items;
	for (struct record record;;) {
		TRY(reader_next(replay->reader, &record));
		if (!record.bytes)
			break;
		replay->last_time = MAX(replay->last_time, record.time);
		if (record.type == PERF_RECORD_MMAP2 || record.type == PERF_RECORD_COMM ||
		    record.type == PERF_RECORD_FORK)
			text_bytes(&replay->side_band, record.bytes, record_size(record.bytes));
		if (record.type != PERF_RECORD_SAMPLE || record.event || !has_stack_copies(&event->attr))
			continue;
		struct sample sample;
		struct sample_extras extras;
		TRY(decode_whole_sample(event, record.bytes, &sample, &extras));
		size_t start = extras.user_stack.at - record.bytes, used = cursor_left(&extras.user_stack);
		size_t size = load_u64(extras.user_stack.at - sizeof(uint64_t));
		TRY_ALLOC(VECTOR_PUSH(&replay->samples,
				      (struct source_sample){ record.bytes, start + used, start + size }));
	}
	return replay->samples.count ? NULL : error_new(STINT_ERROR_USAGE, "%s has no copies of stacks", path);
}

static struct stint_error *set_up(struct replay *replay, const char *path, int32_t cpus, const char *layout)
{
	struct drain *drain = &replay->drain;
	struct perf_event_attr attr = reader_recording(replay->reader)->events.items->attr;
	const struct written_event event = { &attr, sizeof(attr), "cpu-clock", &(uint64_t){ 1 }, 1 };
	TRY(event_layouts_add(&replay->layouts, &event));
	drain->layouts = &replay->layouts;
	TRY(mapped_files_new(&attr, NULL, 0, &drain->mapped));
	TRY(backlog_new(drain->layouts, drain->mapped, false, backlog_workers(cpus, layout), &drain->backlog));
	TRY(writer_open(path, layout ? WRITE_DIRECTORY : WRITE_AS_FITS, &drain->writer));
	attr_drop_stack_copies(&attr, false);
	TRY(writer_begin(drain->writer, &event, 1, NULL));
	for (int32_t cpu = 0; cpu < cpus; cpu++) {
		struct ring *ring = SET_ADD(&replay->rings, ((struct ring_key){ cpu, -1 }));
		TRY_ALLOC(ring && (ring->page = calloc(1, sizeof(*ring->page) + RING_BYTES)));
		ring->data = (const uint8_t *)(ring->page + 1);
		ring->size = RING_BYTES;
	}
	FOR_EACH(ring, &replay->rings)
		TRY_ALLOC(VECTOR_PUSH(&drain->rings, (struct drained_ring){ ring, { .fd = -1 } }));
	TRY(layout ? crew_new(layout, &replay->rings, drain, 0, &replay->crew) : NULL);
	SCOPED(text) opening = { 0 };
	encode_opening(&opening, layout);
	TRY(writer_append_text(drain->writer, &opening));
	TRY(drain_made_up(drain, &replay->side_band));
	return layout ? crew_start(replay->crew) : NULL;
}

static void put_bytes(struct ring *ring, uint64_t position, const void *bytes, size_t size)
{
	size_t start = position % ring->size, first = MIN(size, ring->size - start);
	memcpy((uint8_t *)ring->data + start, bytes, first);
	memcpy((uint8_t *)ring->data, (const uint8_t *)bytes + first, size - first);
}

static void put_sample(struct replay *replay, struct ring *ring, const struct source_sample *sample, uint64_t time)
{
	uint64_t head = ring->page->data_head, size = record_size(sample->record), waits = 0;
	while (head + size - __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE) > ring->size) {
		replay->late += !waits++;
		usleep(PATIENCE_US);
	}
	put_bytes(ring, head, sample->record, sample->unused_start);
	put_bytes(ring, head + sample->unused_end, sample->record + sample->unused_end, size - sample->unused_end);
	put_bytes(ring, head + replay->layouts.events.items->layout.time, &time, sizeof(time));
	replay->stack_bytes += sample->unused_start;
	__atomic_store_n(&ring->page->data_head, head + size, __ATOMIC_RELEASE);
}

/// Time that this thread loses is not made up for: a burst would fill the rings as no kernel does.
static void *fill_rings(void *context)
{
	struct replay *replay = context;
	uint64_t step = NS_PER_SECOND / replay->hz, due = monotonic_ns(), count = 0;
	for (uint64_t tick = 1; tick <= replay->ticks; tick++) {
		FOR_EACH(ring, &replay->rings)
			put_sample(replay, ring, &replay->samples.items[count++ % replay->samples.count],
				   replay->last_time + tick * step);
		uint64_t now = monotonic_ns();
		due = MAX(due + step, now - MIN(now, 4 * step));
		if (due > now)
			usleep((due - now) / NS_PER_US);
	}
	replay->filling_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	replay->is_filled = true;
	return NULL;
}

/// The recorder's loop. These rings have no descriptor to say that they are half full, so a timer stands in for that.
static struct stint_error *drain_until_filled(struct replay *replay)
{
	struct drain *drain = &replay->drain;
	uint64_t half_full_ms = 1000ULL * RING_BYTES / 2 / record_size(replay->samples.items->record) / replay->hz;
	while (!replay->is_filled) {
		uint64_t round_ms = backlog_round_ms(drain->backlog);
		TRY(drain_wait(drain, NULL, 0, (int)(replay->crew ? round_ms : MIN(round_ms, half_full_ms / 2))));
		TRY(drain_rings(drain, false));
		TRY(writer_flush(drain->writer));
	}
	TRY(replay->crew ? crew_stop(replay->crew, drain) : NULL);
	return drain_rings(drain, true);
}

static struct stint_error *finish(struct drain *drain)
{
	SCOPED(text) closing = { 0 };
	encode_closing(&closing, drain->part_bytes);
	TRY(writer_append_text(drain->writer, &closing));
	const uint64_t times[] = { drain->tally.first_time, drain->tally.last_time };
	TRY(writer_feature(drain->writer, FEATURE_SAMPLE_TIME, times, sizeof(times)));
	return writer_finish(drain->writer);
}

/// Of those that are left besides this one, which all unwind.
static void time_other_threads(uint64_t *sum, uint64_t *most)
{
	DIR *tasks = opendir("/proc/self/task");
	for (const struct dirent *task; tasks && (task = readdir(tasks));) {
		SCOPED(text) line = { 0 };
		long tid = strtol(task->d_name, NULL, 10);
		const char *times = tid != gettid() ? setting_text(&line, "/proc/self/task/%ld/schedstat", tid) : NULL;
		uint64_t ns = strtoull(times ?: "", NULL, 10);
		*sum += ns;
		*most = MAX(*most, ns);
	}
	if (tasks)
		closedir(tasks);
}

static void replay_release(struct replay *replay)
{
	crew_drop(&replay->crew);
	writer_drop(&replay->drain.writer);
	drain_release(&replay->drain);
	mapped_files_drop(&replay->drain.mapped);
	FOR_EACH(ring, &replay->rings)
		free(ring->page);
	SET_RELEASE(&replay->rings);
	event_layouts_release(&replay->layouts);
	text_release(&replay->side_band);
	VECTOR_RELEASE(&replay->samples);
	reader_free(replay->reader);
}

int main(int count, char **words)
{
	if (count < 6)
		check(error_new(STINT_ERROR_USAGE,
				"give SOURCE OUTPUT RINGS HZ SAMPLES_OF_A_RING [LAYOUT_OF_THREADS]"));
	SCOPED(replay) replay = { MAX(strtoull(words[4], NULL, 10), 1), strtoull(words[5], NULL, 10) };
	check(read_source(&replay, words[1]));
	uint64_t all = -clock_ns(CLOCK_PROCESS_CPUTIME_ID), draining = -clock_ns(CLOCK_THREAD_CPUTIME_ID);
	check(set_up(&replay, words[2], (int32_t)strtol(words[3], NULL, 10), words[6]));
	uint64_t elapsed = -monotonic_ns(), unwinding = 0, busiest = 0;
	pthread_t filler;
	if (thread_start(&filler, fill_rings, &replay))
		check(error_new(STINT_ERROR_SYSTEM, "cannot start a thread"));
	check(drain_until_filled(&replay));
	pthread_join(filler, NULL);
	check(finish(&replay.drain));
	elapsed += monotonic_ns();
	all += clock_ns(CLOCK_PROCESS_CPUTIME_ID) - replay.filling_ns;
	draining += clock_ns(CLOCK_THREAD_CPUTIME_ID);
	time_other_threads(&unwinding, &busiest);
	const struct stack_ends ends = backlog_conclude(replay.drain.backlog, NULL);
	printf("samples %" PRIu64 " bytes %" PRIu64 " late %" PRIu64 " whole %" PRIu64 " hurried %" PRIu64 "\n",
	       replay.drain.tally.samples, replay.stack_bytes, replay.late, ends.shown[STACK_WHOLE].stacks,
	       ends.shown[STACK_HURRIED].stacks);
	printf("elapsed %" PRIu64 " all %" PRIu64 " draining %" PRIu64 " unwinding %" PRIu64 " busiest %" PRIu64 "\n",
	       elapsed, all, draining, unwinding, busiest);
	return 0;
}
