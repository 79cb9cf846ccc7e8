#include "record/round_unwinder.h"

#include "base/bisect.h"
#include "base/workers.h"
#include "perfdata/own_time.h"
#include "perfdata/stack_copy.h"
#include "record/runtimes/runtimes.h"

#include <sys/utsname.h>

enum {
	SLICE_SAMPLES = 64,
	/// Fewer are unwound in about the time that it takes to wake a worker.
	FEWEST_SHARED_SLICES = 4,
};

/// Neighbouring records of a round, for one worker.
struct round_slice {
	struct cursor records;
	bool is_hurried;
	struct text unwound;
	/// The samples that the worker left, and where in `unwound` each belongs.
	VECTOR(struct gap {
		const uint8_t *sample;
		size_t offset;
	}) gaps;
};

struct change {
	uint64_t time, sequence;
	const uint8_t *record;
};

struct round_unwinder {
	const struct event_layouts *layouts;
	bool keep_registers;
	/// An empty one, for the timeline to consult.
	struct recording recording;
	struct binaries *binaries;
	struct timeline timeline;
	/// Side-band records that are listed, and not yet applied. They are in the present round or the next.
	VECTOR(struct change) waiting;
	uint64_t changes_listed;
	/// When each of the latest moments began, in order. The last `fresh` began in the present round.
	VECTOR(uint64_t) times;
	size_t fresh;
	struct chain_observer observer;
	pthread_mutex_t observer_lock;
	struct runtimes *runtimes;
	struct workers *workers;
	/// One for each worker.
	VECTOR(struct unwinder) unwinders;
	/// The first `slice_count` are of the present round, and the others keep their memory.
	VECTOR(struct round_slice) slices;
	size_t slice_count;
};

static int open_mapped_file(void *mapped, const struct binary_identity *identity)
{
	return mapped_files_open(mapped, identity);
}

struct stint_error *round_unwinder_new(const struct event_layouts *layouts, struct mapped_files *mapped,
				       bool keep_registers, unsigned workers, struct round_unwinder **out)
{
	OWNED(round_unwinder) unwinder = calloc(1, sizeof(*unwinder));
	TRY_ALLOC(unwinder);
	unwinder->layouts = layouts;
	unwinder->keep_registers = keep_registers;
	struct utsname system = { 0 };
	uname(&system);
	pthread_mutex_init(&unwinder->observer_lock, NULL);
	TRY(workers_new(workers, &unwinder->workers));
	while (unwinder->unwinders.count < workers_count(unwinder->workers)) {
		TRY_ALLOC(VECTOR_PUSH(&unwinder->unwinders, (struct unwinder){ 0 }));
		unwinder_set_machine(VECTOR_LAST(&unwinder->unwinders), system.machine);
	}
	const struct binary_search search = { .hostname = system.nodename,
					      .kernel_release = system.release,
					      .architecture = system.machine,
					      .open_held = open_mapped_file,
					      .holder = mapped };
	TRY(binaries_new(&search, &unwinder->binaries));
	TRY(timeline_init(&unwinder->timeline, &unwinder->recording, unwinder->binaries));
	unwinder->timeline.catalogue.jits.is_live = true;
	unwinder->timeline.catalogue.jits.attr = &layouts->events.items->attr;
	TRY(runtimes_new(&unwinder->runtimes));
	*out = TAKE(unwinder);
	return NULL;
}

void round_unwinder_free(struct round_unwinder *unwinder)
{
	workers_free(unwinder->workers);
	runtimes_drop(&unwinder->runtimes);
	timeline_release(&unwinder->timeline);
	binaries_free(unwinder->binaries);
	FOR_EACH(own, &unwinder->unwinders)
		unwinder_release(own);
	FOR_EACH(slice, &unwinder->slices) {
		text_release(&slice->unwound);
		VECTOR_RELEASE(&slice->gaps);
	}
	VECTOR_RELEASE(&unwinder->unwinders);
	VECTOR_RELEASE(&unwinder->slices);
	VECTOR_RELEASE(&unwinder->waiting);
	VECTOR_RELEASE(&unwinder->times);
	free(unwinder);
}

void round_unwinder_observe_waits(struct round_unwinder *unwinder, struct chain_observer observer)
{
	unwinder->observer = observer;
}

static uint64_t time_of(const struct round_unwinder *unwinder, const uint8_t *record)
{
	uint64_t time;
	if (record_type(record) >= RECORD_FIRST_TOOL_TYPE)
		return own_record_time(record, &time) ? time : 0;
	const struct recorded_event *event = event_of_record(unwinder->layouts, record);
	if (record_type(record) != PERF_RECORD_SAMPLE)
		return record_trailer(event, record).time;
	return event->layout.time ? load_u64(record + event->layout.time) : 0;
}

static bool changes_user_space(const uint8_t *record)
{
	uint32_t type = record_type(record);
	if (type == PERF_RECORD_MMAP2)
		return record_mode(record) == PERF_RECORD_MISC_USER;
	return type == PERF_RECORD_FORK || type == PERF_RECORD_COMM || type == PERF_RECORD_EXIT ||
	       own_record_time(record, &(uint64_t){ 0 });
}

static struct stint_error *list_changes(struct round_unwinder *unwinder, struct round *round)
{
	if (!round || round->is_listed)
		return NULL;
	round->is_listed = true;
	FOR_EACH_RECORD(record, &round->records) {
		bool is_a_note = false;
		if (changes_user_space(record))
			TRY_ALLOC(
				VECTOR_PUSH(&unwinder->waiting, (struct change){ time_of(unwinder, record),
										 unwinder->changes_listed++, record }));
		else if (record_type(record) == RECORD_EVENT_TYPE)
			TRY(runtimes_take_note(unwinder->runtimes, record, &is_a_note));
		if (is_a_note)
			((struct perf_event_header *)record)->type = DROPPED_RECORD;
	}
	return NULL;
}

static int compare_changes(const void *a, const void *b, void *unused)
{
	const struct change *first = a, *second = b;
	return first->time != second->time ? COMPARE(first->time, second->time)
					   : COMPARE(first->sequence, second->sequence);
}

/// Says that a moment has begun, or is about to.
static struct stint_error *add_time(struct round_unwinder *unwinder, uint64_t time)
{
	time = MAX(time, unwinder->times.count ? *VECTOR_LAST(&unwinder->times) : 0);
	TRY_ALLOC(VECTOR_PUSH(&unwinder->times, time));
	unwinder->fresh++;
	return NULL;
}

/// Applies the functions that jitdumps have up to a time, for their tables and their code.
static struct stint_error *apply_code(struct round_unwinder *unwinder, uint64_t latest)
{
	for (uint64_t time; timeline_has_code_due(&unwinder->timeline, latest);) {
		TRY(timeline_apply_code(&unwinder->timeline, &time));
		TRY(add_time(unwinder, time));
	}
	return NULL;
}

/// Applies the changes up to a time. A round can reach back into the one before it, but no further.
static struct stint_error *advance(struct round_unwinder *unwinder, uint64_t latest)
{
	if (unwinder->times.count > unwinder->fresh)
		memmove(unwinder->times.items, unwinder->times.items + unwinder->times.count - unwinder->fresh,
			unwinder->fresh * sizeof(uint64_t));
	unwinder->times.count = unwinder->fresh;
	unwinder->fresh = 0;
	TRY(timeline_follow_code(&unwinder->timeline));
	timeline_advance_horizon(&unwinder->timeline, latest - MIN(latest, EXIT_GRACE_NS));
	runtimes_forget(unwinder->runtimes);

	VECTOR_SORT(&unwinder->waiting, compare_changes, NULL);
	size_t later = 0;
	FOR_EACH(change, &unwinder->waiting) {
		if (change->time > latest) {
			unwinder->waiting.items[later++] = *change;
			continue;
		}
		TRY(apply_code(unwinder, change->time));
		TRY(add_time(unwinder, change->time));
		TRY(timeline_apply(&unwinder->timeline, change->record, change->time));
		TRY(runtimes_see_change(unwinder->runtimes, &unwinder->timeline, change->record));
	}
	unwinder->waiting.count = later;
	return apply_code(unwinder, latest);
}

static moment_t moment_at(const struct round_unwinder *unwinder, uint64_t time)
{
	size_t begun = BISECT(unwinder->times.count, at, unwinder->times.items[at] <= time);
	return unwinder->timeline.now - (unwinder->times.count - begun);
}

static void observe_wait(struct round_unwinder *unwinder, const struct sample_setting *setting, struct words chain)
{
	pthread_mutex_lock(&unwinder->observer_lock);
	unwinder->observer.observe(unwinder->observer.context, setting, chain);
	pthread_mutex_unlock(&unwinder->observer_lock);
}

/// RECORD is one of the slice's. If OUT is the slice's own, other workers may be running.
static struct stint_error *unwind_record(struct round_unwinder *unwinder, unsigned worker, struct round_slice *slice,
					 const uint8_t *record, struct text *out)
{
	const struct recorded_event *event =
		record_type(record) == PERF_RECORD_SAMPLE ? event_of_record(unwinder->layouts, record) : NULL;
	if (!event || !is_unwound_now(unwinder->layouts, event)) {
		if (record_type(record) != DROPPED_RECORD)
			text_bytes(out, record, record_size(record));
		return NULL;
	}
	struct sample sample;
	struct sample_extras extras;
	TRY(decode_whole_sample(event, record, &sample, &extras));
	struct sample_setting setting = { &unwinder->recording, event, &sample,
					  .moment = moment_at(unwinder, sample.time) };
	// A thread's past is forgotten sooner than that of its address space, which is all that we need.
	const struct tasks *tasks = &unwinder->timeline.tasks;
	setting.space = tasks_find(tasks, sample.pid, sample.tid, MAX(setting.moment, tasks->horizon)).space;
	if (out == &slice->unwound && runtimes_are_in(unwinder->runtimes, &setting)) {
		TRY_ALLOC(VECTOR_PUSH(&slice->gaps, (struct gap){ record, out->count }));
		return NULL;
	}
	struct words chain = sample.chain;
	enum stack_end cut = slice->is_hurried && extras.user_stack_is_full ? STACK_HURRIED : STACK_WHOLE;
	struct unwinder *own = &unwinder->unwinders.items[worker];
	const struct stack_ends before = own->ends;
	TRY(runtimes_unwind(unwinder->runtimes, own, &setting, &extras, cut, &chain, out));
	// The stack of a wait may stand for many, or for none.
	if (event->is_wait)
		own->ends = before;
	if (event->is_wait && unwinder->observer.observe)
		observe_wait(unwinder, &setting, chain);
	size_t start = out->count;
	encode_with_chain(&sample, &extras, chain, unwinder->keep_registers, out);
	// Generated code that a runtime has named is known by that name alone.
	if (sample.mode == PERF_RECORD_MISC_USER && chain.count > 1 && is_runtime_frame(word_at(chain, 1)) &&
	    event->layout.ip && !out->failed)
		store_u64(out->items + start + event->layout.ip, word_at(chain, 1));
	return NULL;
}

static struct stint_error *unwind_slice(struct round_unwinder *unwinder, unsigned worker, struct round_slice *slice,
					struct text *out)
{
	for (const uint8_t *record = slice->records.at; record < slice->records.end; record += record_size(record))
		TRY(unwind_record(unwinder, worker, slice, record, out));
	return out->failed ? error_no_memory() : NULL;
}

static struct stint_error *unwind_shared_slice(void *context, size_t task, unsigned worker)
{
	struct round_unwinder *unwinder = context;
	struct round_slice *slice = &unwinder->slices.items[task];
	slice->unwound.count = slice->gaps.count = 0;
	return unwind_slice(unwinder, worker, slice, &slice->unwound);
}

/// Appends what a worker made of the slice, and unwinds what it left.
static struct stint_error *complete_slice(struct round_unwinder *unwinder, struct round_slice *slice, struct text *out)
{
	size_t done = 0;
	FOR_EACH(gap, &slice->gaps) {
		if (gap->offset > done)
			text_bytes(out, slice->unwound.items + done, gap->offset - done);
		done = gap->offset;
		TRY(unwind_record(unwinder, 0, slice, gap->sample, out));
	}
	if (slice->unwound.count > done)
		text_bytes(out, slice->unwound.items + done, slice->unwound.count - done);
	return out->failed ? error_no_memory() : NULL;
}

/// Adds slices for the records, counts their SAMPLES, and raises LATEST to their times.
static struct stint_error *cut_into_slices(struct round_unwinder *unwinder, const struct text *records, bool is_hurried,
					   size_t *samples, uint64_t *latest)
{
	struct round_slice *slice = NULL;
	size_t first = 0;
	FOR_EACH_RECORD(record, records) {
		if (!slice || *samples - first == SLICE_SAMPLES) {
			TRY_ALLOC(unwinder->slice_count < unwinder->slices.count || VECTOR_ADD(&unwinder->slices));
			slice = &unwinder->slices.items[unwinder->slice_count++];
			slice->records.at = record;
			slice->is_hurried = is_hurried;
			first = *samples;
		}
		slice->records.end = record + record_size(record);
		*samples += record_type(record) == PERF_RECORD_SAMPLE;
		uint64_t time = time_of(unwinder, record);
		*latest = MAX(*latest, time);
	}
	return NULL;
}

struct stint_error *round_unwind(struct round_unwinder *unwinder, struct round *round, struct round *next)
{
	TRY(list_changes(unwinder, round));
	TRY(list_changes(unwinder, next));
	// No change that points into this round is left waiting, since none is later than its latest record.
	uint64_t latest = 0;
	size_t samples = unwinder->slice_count = 0;
	for (size_t i = 0; i < round->parcel_count; i++) {
		const struct parcel *parcel = &round->parcels.items[i];
		TRY(cut_into_slices(unwinder, &parcel->records, parcel->is_hurried, &samples, &latest));
	}
	TRY(cut_into_slices(unwinder, &round->records, round->is_hurried, &samples, &latest));
	TRY(advance(unwinder, latest));
	if (round->is_written)
		return NULL;
	runtimes_begin_round(unwinder->runtimes, round->time);
	bool is_shared = unwinder->unwinders.count > 1 && samples >= (size_t)FEWEST_SHARED_SLICES * SLICE_SAMPLES;
	TRY(is_shared ? workers_run(unwinder->workers, unwinder->slice_count, unwind_shared_slice, unwinder) : NULL);
	for (size_t i = 0; i < unwinder->slice_count; i++) {
		struct round_slice *slice = &unwinder->slices.items[i];
		TRY(is_shared ? complete_slice(unwinder, slice, &round->unwound)
			      : unwind_slice(unwinder, 0, slice, &round->unwound));
	}
	return NULL;
}

bool round_unwinder_wants_short_rounds(const struct round_unwinder *unwinder)
{
	return runtimes_want_short_rounds(unwinder->runtimes);
}

struct stack_ends round_unwinder_ends(const struct round_unwinder *unwinder)
{
	struct stack_ends sum = { 0 };
	FOR_EACH(own, &unwinder->unwinders)
		stack_ends_add(&sum, &own->ends);
	return sum;
}

void round_unwinder_conclude(const struct round_unwinder *unwinder, const struct notes *notes)
{
	runtimes_conclude(unwinder->runtimes, notes);
}
