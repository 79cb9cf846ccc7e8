// --heap: samples allocations by bytes, and follows each sampled block until it is freed.
//
// A command gets a preload, which sends messages through shared memory, and a running process gets probes. Each pass
// takes those that were sent before it began, in their order. An allocation becomes a sample with a copy of its stack,
// which the backlog unwinds.
#include "base/clock.h"
#include "record/instruments/heap/heap_probes.h"
#include "record/instruments/heap/heap_samples.h"
#include "record/instruments/instrument.h"
#include "record/runtimes/python/python_notes.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

enum {
	BUSY_PASS_NS = 2 * NS_PER_MS,
	QUIET_PASS_NS = 20 * NS_PER_MS,
	/// A pass that takes more than this is followed by another at once.
	FLOOD_BYTES = LANE_BYTES,
	/// With a fixed interval the user has asked for every sample, at whatever cost.
	PATIENCE_MS = 250,
	FIXED_PATIENCE_MS = 2000,
	ARRIVALS_PER_PULSE = 64,
	/// Reading resident sizes takes at most this part of the time.
	RESIDENT_SHARE = 500,
};

struct heap {
	const struct record_options *options;
	const struct event *event;
	const struct target *target;
	/// Without these there are probes.
	struct heap_lanes *lanes;
	struct heap_probes probes;
	struct heap_tasks tasks;
	const struct event_layouts *layouts;
	uint64_t id;
	struct backlog *backlog;

	/// When this pass began. The rings have every record from before then.
	uint64_t horizon, resident_due;
	struct arrivals arrivals;
	size_t pass_bytes;
	bool is_last_pass;
	struct text round;
};

static struct stint_error *refuse(const char *what, const char *cure)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "--heap does not work with %s", what), "%s", cure);
}

static struct stint_error *plan_heap(struct record_options *options, struct instrument_needs *needs)
{
	struct sampling_options *sampling = &options->sampling;
	const struct target_options *target = &options->target;
	if (!sampling->heap.is_on)
		return NULL;
#if !defined(__x86_64__) && !defined(__aarch64__)
	return error_new(STINT_ERROR_UNSUPPORTED, "--heap is for x86-64 and arm64");
#endif
	if (sampling->heap.interval > MOST_INTERVAL)
		return error_new(STINT_ERROR_USAGE, "--heap: the interval is at most %dM", MOST_INTERVAL >> 20);
	if (target->all_cpus || target->cpus || target->cgroups || target->user || target->tids)
		return refuse("-a, -C, -G, -u or -t", "A heap is a process's: give a command, or -p.");
	if (!target->pids && !(options->command && *options->command))
		return refuse("the whole machine", "Give a command, or -p.");
	if (sampling->inherit == PREFER_NO || sampling->per_thread)
		return refuse("--no-inherit or --per-thread", "Any thread may free a block, so all must be followed.");
	if (switches_files(&options->switching))
		return refuse("--switch-output",
			      "A block must be in one file with its free. Choose a part with --time.");
	if (sampling->waits.means)
		return refuse("--off-cpu", "Make two recordings.");
	sampling->times = PREFER_YES;
	sampling->identifiers = true;
	if (!sampling->clock.chosen)
		sampling->clock = (struct event_clock){ true, CLOCK_MONOTONIC };
	needs->is_wanted = true;
	needs->default_event = "dummy:u";
	return NULL;
}

static struct stint_error *prepare_command(const struct record_options *options, struct environment *environment,
					   void **state)
{
	// With -p, the command only says how long to record.
	if (options->target.pids)
		return NULL;
	struct heap *heap = *state = calloc(1, sizeof(*heap));
	TRY_ALLOC(heap);
	TRY(heap_lanes_new(environment, &heap->lanes));
	const struct sampling_options *sampling = &options->sampling;
	struct channel *channel = heap->lanes->channel;
	channel->interval = sampling->heap.interval;
	channel->most_copied = sampling->call_graph.stack_bytes ?: MOST_COPIED_BYTES;
	channel->clock = sampling->clock.id;
	channel->patience_ms = sampling->heap.interval ? FIXED_PATIENCE_MS : PATIENCE_MS;
	heap->tasks.has_preload = true;
	return NULL;
}

static struct stint_error *add_event(struct event_list *events)
{
	TRY(event_list_parse(events, "dummy:u"));
	VECTOR_LAST(events)->name = HEAP_EVENT_NAME;
	return NULL;
}

static struct stint_error *open_heap(const struct instrument_setting *setting, void **state)
{
	struct heap *heap = *state ?: (*state = calloc(1, sizeof(*heap)));
	TRY_ALLOC(heap);
	heap->options = setting->options;
	heap->event = setting->own;
	heap->target = setting->target;
	return NULL;
}

static struct stint_error *describe(void *state, struct written_event *listed, size_t count,
				    struct event_layouts *layouts)
{
	static const uint64_t copy_id = HEAP_COPY_ID;
	struct heap *heap = state;
	heap->layouts = layouts;
	for (size_t i = 0; i < count; i++) {
		if (listed[i].name != heap->event->name)
			continue;
		struct perf_event_attr *attr = (struct perf_event_attr *)listed[i].attr;
		*attr = heap_stored_attr(attr);
		layouts->events.items[i] = (struct recorded_event){ *attr, .layout = sample_layout_of(attr) };
		heap->id = *listed[i].ids;
	}
	const struct perf_event_attr attr = heap_copy_attr(&heap->event->attr);
	TRY(event_layouts_add(layouts, &(struct written_event){ &attr, .ids = &copy_id, .id_count = 1 }));
	VECTOR_LAST(&layouts->events)->is_heap = true;
	if (heap->lanes)
		return NULL;
	const struct sampling_options *sampling = &heap->options->sampling;
	TRY(heap_probes_open(&heap->probes, heap->target, &attr, sampling->call_graph.stack_bytes, layouts));
	heap->probes.tracer->shared->interval = sampling->heap.interval;
	return NULL;
}

static struct instrument_rings connect_backlog(void *state, struct backlog *backlog)
{
	struct heap *heap = state;
	heap->backlog = backlog;
	const struct heap_tracer *tracer = heap->probes.tracer;
	return tracer ? (struct instrument_rings){ tracer->rings.items, tracer->rings.count }
		      : (struct instrument_rings){ 0 };
}

static struct stint_error *enable(void *state, bool on)
{
	struct heap *heap = state;
	if (heap->lanes)
		heap->lanes->channel->is_sampling = on;
	else
		heap->probes.tracer->shared->is_sampling = on;
	return NULL;
}

static struct stint_error *start(void *state, bool on)
{
	struct heap *heap = state;
	heap->tasks.books.out = backlog_records(heap->backlog);
	if (!heap->lanes) {
		note(heap->options->notes, NOTE_INFO, HEAP_PROBE_COST);
		TRY(heap_probes_attach(&heap->probes, heap->target, &heap->tasks));
	}
	return enable(state, on);
}

static uint64_t now(const struct heap *heap)
{
	return clock_ns(heap->options->sampling.clock.id);
}

static void begin_pass(void *state)
{
	struct heap *heap = state;
	heap->horizon = now(heap);
	if (heap->lanes)
		heap_lanes_cut(heap->lanes);
}

static struct stint_error *see(void *state, const uint8_t *record, bool *is_kept)
{
	struct heap *heap = state;
	TRY(heap->lanes ? NULL : heap_probes_see(&heap->probes, heap->layouts, record, is_kept));
	if (record_type(record) == PERF_RECORD_SAMPLE)
		return NULL;
	struct task_record task;
	if (heap->lanes && record_type(record) == PERF_RECORD_EXIT && decode_task(record, &task))
		heap_lanes_see_exit(heap->lanes, task.tid);
	return heap_tasks_see(&heap->tasks, record, side_band_time(heap->layouts, record));
}

static int compare_arrivals(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct heap_arrival *)a)->message.number,
		       ((const struct heap_arrival *)b)->message.number);
}

static struct stint_error *take_arrival(struct heap *heap, const struct heap_arrival *arrival)
{
	struct heap_books *books = &heap->tasks.books;
	const struct heap_message *message = &arrival->message;
	TRY(heap_tasks_apply_until(&heap->tasks, MIN(message->time, heap->horizon)));
	if (message->kind == MESSAGE_HELLO)
		return heap_tasks_greet(&heap->tasks, message);
	if (arrival->python)
		encode_python_note(books->out, message->pid, message->tid, message->time, arrival->python,
				   arrival->copied);
	if (message->kind == MESSAGE_GOODBYE)
		books->size.resident = MAX(books->size.resident, message->bytes);
	uint64_t weight = arrival->stack ? arrival->stack->weight : 0, time;
	TRY(heap_books_take(books, message, weight, &time));
	if (time)
		encode_heap_copy(books->out, arrival, weight, time);
	return NULL;
}

static void read_resident_size(struct heap *heap)
{
	struct heap_size *size = &heap->tasks.books.size;
	uint64_t start = now(heap);
	if (start < heap->resident_due)
		return;
	uint64_t bytes = heap_tasks_resident_bytes(&heap->tasks);
	size->resident = MAX(size->resident, bytes);
	heap->resident_due = start + MIN((now(heap) - start) * RESIDENT_SHARE, NS_PER_SECOND);
}

static void count_losses(struct heap *heap, struct text *out)
{
	const struct channel *channel = heap->lanes ? heap->lanes->channel : NULL;
	const struct heap_probe_shared *probe = channel ? NULL : heap->probes.tracer->shared;
	struct heap_programs *programs = &heap->tasks.programs;
	heap_programs_count_loss(programs, CAVEAT_LOST_ALLOCATIONS,
				 channel ? channel->lost_allocations + heap->lanes->damaged : probe->lost_allocations,
				 out);
	heap_programs_count_loss(programs, CAVEAT_LOST_FREES, channel ? channel->lost_frees : probe->lost_frees, out);
}

static struct stint_error *end_pass(void *state)
{
	struct heap *heap = state;
	struct heap_tasks *tasks = &heap->tasks;
	struct text *out = tasks->books.out = backlog_records(heap->backlog);
	size_t before = out->count;
	heap->arrivals.count = 0;
	TRY(heap->lanes ? heap_lanes_read(heap->lanes, &heap->arrivals)
			: heap_probes_read(&heap->probes, heap->horizon, &heap->arrivals));
	VECTOR_SORT(&heap->arrivals, compare_arrivals, NULL);
	heap_tasks_sort(tasks);
	uint64_t latest = now(heap);
	FOR_EACH(arrival, &heap->arrivals) {
		// A process may have a time namespace, or a clock that is faked.
		arrival->message.time = MIN(arrival->message.time, latest);
		TRY(take_arrival(heap, arrival));
		// A long pass is no stall.
		if (heap->lanes && (arrival - heap->arrivals.items) % ARRIVALS_PER_PULSE == 0)
			heap->lanes->channel->pulse++;
	}
	heap->pass_bytes = out->count - before;
	TRY(heap_tasks_apply_until(tasks, heap->horizon));
	TRY(heap->is_last_pass ? heap_tasks_finish(tasks) : NULL);
	read_resident_size(heap);
	if (tasks->books.processes.count || !tasks->books.size.time)
		heap_books_tell_size(&tasks->books, heap->horizon, heap->is_last_pass);
	count_losses(heap, out);
	// The command then waits for us, where the backlog would have cut its stacks.
	if (heap->lanes && !backlog_is_crowded(heap->backlog))
		heap_lanes_make_room(heap->lanes);
	return NULL;
}

static uint64_t patience_ns(const void *state)
{
	const struct heap *heap = state;
	if (heap->pass_bytes > FLOOD_BYTES && heap->options->sampling.heap.interval)
		return 0;
	return heap->pass_bytes > FLOOD_BYTES / 4 || backlog_is_crowded(heap->backlog) ? BUSY_PASS_NS : QUIET_PASS_NS;
}

static struct stint_error *end_round(void *state, const struct text **records, uint64_t *earliest)
{
	struct heap *heap = state;
	heap->round.count = 0;
	store_heap_samples(*records, heap->layouts, heap->id, &heap->round);
	*records = &heap->round;
	return heap->round.failed ? error_no_memory() : NULL;
}

static struct stint_error *end_file(void *state)
{
	((struct heap *)state)->is_last_pass = true;
	return NULL;
}

/// The recording ends with the command, as when a service puts itself in the background.
static void mind_survivors(const struct heap *heap)
{
	const struct heap_books *books = &heap->tasks.books;
	if (!heap->lanes || SET_FIND(&books->processes, heap->target->threads.items->pid))
		return;
	FOR_EACH(process, &books->processes) {
		if (kill(process->key, 0) && errno == ESRCH)
			continue;
		note(heap->options->notes, NOTE_WARNING,
		     "the command has ended, and the recording with it, but process %d still runs: what it holds "
		     "counts "
		     "as leaked, and its later allocations are missing. Keep a service in the foreground, or give -p "
		     "%d.",
		     process->key, process->key);
		return;
	}
}

static void conclude(const void *state, uint64_t lost)
{
	const struct heap *heap = state;
	mind_survivors(heap);
	note_heap_caveats(heap->tasks.programs.caveats, heap->options->notes);
	if (!heap->lanes)
		note(heap->options->notes, NOTE_WARNING,
		     "the probes fired %" PRIu64 " times, and each held up its thread for 1 to 5 microseconds.",
		     (uint64_t)heap->probes.tracer->shared->hits);
}

static void close_heap(void *state)
{
	struct heap *heap = state;
	heap_lanes_drop(&heap->lanes);
	heap_probes_release(&heap->probes);
	heap_tasks_release(&heap->tasks);
	VECTOR_RELEASE(&heap->arrivals);
	text_release(&heap->round);
	free(heap);
}

const struct instrument heap_instrument = {
	.flag = "--heap",
	.plan = plan_heap,
	.prepare_command = prepare_command,
	.add_events = add_event,
	.open = open_heap,
	.describe = describe,
	.connect = connect_backlog,
	.start = start,
	.enable = enable,
	.begin_pass = begin_pass,
	.see = see,
	.end_pass = end_pass,
	.patience_ns = patience_ns,
	.end_round = end_round,
	.end_file = end_file,
	.conclude = conclude,
	.close = close_heap,
};
