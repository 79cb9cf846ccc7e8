#include "record/round_unwinder.h"

#include "base/bisect.h"
#include "perfdata/own_time.h"
#include "perfdata/stack_copy.h"
#include "record/runtimes/runtimes.h"

#include <sys/utsname.h>

/// The type that a runtime's note gets once it is taken.
#define TAKEN_NOTE UINT32_MAX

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
	struct unwinder unwinder;
	struct runtimes *runtimes;
};

static int open_mapped_file(void *mapped, const struct binary_identity *identity)
{
	return mapped_files_open(mapped, identity);
}

struct stint_error *round_unwinder_new(const struct event_layouts *layouts, struct mapped_files *mapped,
				       bool keep_registers, struct round_unwinder **out)
{
	OWNED(round_unwinder) unwinder = calloc(1, sizeof(*unwinder));
	TRY_ALLOC(unwinder);
	unwinder->layouts = layouts;
	unwinder->keep_registers = keep_registers;
	struct utsname system = { 0 };
	uname(&system);
	unwinder_set_machine(&unwinder->unwinder, system.machine);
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
	runtimes_drop(&unwinder->runtimes);
	timeline_release(&unwinder->timeline);
	binaries_free(unwinder->binaries);
	unwinder_release(&unwinder->unwinder);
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
			((struct perf_event_header *)record)->type = TAKEN_NOTE;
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

static struct stint_error *unwind_record(struct round_unwinder *unwinder, struct round *round, const uint8_t *record)
{
	const struct recorded_event *event =
		record_type(record) == PERF_RECORD_SAMPLE ? event_of_record(unwinder->layouts, record) : NULL;
	if (!event || !is_unwound_now(unwinder->layouts, event)) {
		if (record_type(record) != TAKEN_NOTE)
			text_bytes(&round->unwound, record, record_size(record));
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
	struct words chain = sample.chain;
	enum stack_end cut = round->is_hurried && extras.user_stack_is_full ? STACK_HURRIED : STACK_WHOLE;
	const struct stack_ends before = unwinder->unwinder.ends;
	TRY(runtimes_unwind(unwinder->runtimes, &unwinder->unwinder, &setting, &extras, cut, &chain, &round->unwound));
	// The stack of a wait may stand for many, or for none.
	if (event->is_wait)
		unwinder->unwinder.ends = before;
	if (event->is_wait && unwinder->observer.observe)
		unwinder->observer.observe(unwinder->observer.context, &setting, chain);
	size_t start = round->unwound.count;
	encode_with_chain(&sample, &extras, chain, unwinder->keep_registers, &round->unwound);
	// Generated code that a runtime has named is known by that name alone.
	if (sample.mode == PERF_RECORD_MISC_USER && chain.count > 1 && is_runtime_frame(word_at(chain, 1)) &&
	    event->layout.ip && !round->unwound.failed)
		store_u64(round->unwound.items + start + event->layout.ip, word_at(chain, 1));
	return NULL;
}

struct stint_error *round_unwind(struct round_unwinder *unwinder, struct round *round, struct round *next)
{
	TRY(list_changes(unwinder, round));
	TRY(list_changes(unwinder, next));
	// No change that points into this round is left waiting, since none is later than its latest record.
	uint64_t latest = 0;
	FOR_EACH_RECORD(record, &round->records) {
		uint64_t time = time_of(unwinder, record);
		latest = MAX(latest, time);
	}
	TRY(advance(unwinder, latest));
	if (round->is_written)
		return NULL;
	runtimes_begin_round(unwinder->runtimes, round->time);
	FOR_EACH_RECORD(record, &round->records)
		TRY(unwind_record(unwinder, round, record));
	return round->unwound.failed ? error_no_memory() : NULL;
}

bool round_unwinder_wants_short_rounds(const struct round_unwinder *unwinder)
{
	return runtimes_want_short_rounds(unwinder->runtimes);
}

const struct stack_ends *round_unwinder_ends(const struct round_unwinder *unwinder)
{
	return &unwinder->unwinder.ends;
}

void round_unwinder_conclude(const struct round_unwinder *unwinder, const struct notes *notes)
{
	runtimes_conclude(unwinder->runtimes, notes);
}
