// It keeps the set of those that run, where a count of switches would stay wrong for good after one lost record, and
// would miss the threads that were running when the recording began.
#include "stream/passes/parallelism.h"

#include "stream/passes/pass.h"

struct running_thread {
	/// A tid, or a CPU.
	int32_t key, pid;
};

struct parallelism {
	SET(struct running_thread) running;
	/// Whole CPUs were recorded. A thread's last switch then no longer has its tid, so the busy CPUs are counted.
	bool by_cpu;
	VECTOR(uint32_t) levels;
	VECTOR(struct sample_terms) terms;
};

static bool has_switches(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->attr.context_switch)
			return true;
	return false;
}

bool recording_tells_parallelism(const struct recording *recording)
{
	return has_switches(recording) && recording_wait_event(recording) == NO_EVENT;
}

struct stint_error *require_parallelism(const struct recording *recording)
{
	if (recording_wait_event(recording) != NO_EVENT)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s holds waits, which have no latency or parallelism",
					    recording->path),
				  "Use --view critical, or record with --latency in place of --off-cpu.");
	if (has_switches(recording))
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_USAGE, "%s does not tell how many threads ran at once", recording->path),
		"Record with --latency.");
}

static struct stint_error *mark(struct parallelism *state, struct record_trailer who, bool runs)
{
	int32_t key = state->by_cpu ? who.cpu : who.tid;
	// Thread 0 is idleness.
	struct running_thread *runner =
		runs && who.tid ? SET_ADD(&state->running, key) : SET_FIND(&state->running, key);
	if (runs && who.tid) {
		TRY_ALLOC(runner);
		runner->pid = who.pid;
	} else if (runner) {
		SET_REMOVE(&state->running, runner);
	}
	return NULL;
}

/// A thread that runs a program is left alone in its process, and takes its pid for a tid.
static void forget_process(struct parallelism *state, int32_t pid)
{
	for (size_t i = state->running.count; i--;)
		if (state->running.items[i].pid == pid)
			SET_REMOVE(&state->running, &state->running.items[i]);
}

static struct stint_error *take_record(struct parallelism *state, const uint8_t *record, struct record_trailer who)
{
	const uint32_t type = record_type(record);
	if (type == PERF_RECORD_LOST || (type == PERF_RECORD_SWITCH_CPU_WIDE && !state->by_cpu)) {
		// Those that still run are back with their next samples.
		SET_CLEAR(&state->running);
		state->by_cpu |= type == PERF_RECORD_SWITCH_CPU_WIDE;
	}
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
		return mark(state, who, !(record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT));
	// A record without a time only describes a thread that was there before.
	if (state->by_cpu || !who.time)
		return NULL;
	const bool is_exec = type == PERF_RECORD_COMM && record_misc(record) & PERF_RECORD_MISC_COMM_EXEC;
	if (is_exec)
		forget_process(state, who.pid);
	return is_exec || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT
		       ? mark(state, who, type != PERF_RECORD_EXIT)
		       : NULL;
}

static struct stint_error *run(void *context, const struct pass_setting *setting, struct window *window)
{
	struct parallelism *state = context;
	state->levels.count = state->terms.count = 0;
	for (size_t i = 0; i < window->entries.count; i++) {
		const struct entry entry = window->entries.items[i];
		const struct recorded_event *event = &setting->recording->events.items[entry.event];
		if (record_type(entry.record) != PERF_RECORD_SAMPLE) {
			TRY(take_record(state, entry.record, record_trailer(event, entry.record)));
			continue;
		}
		struct sample sample;
		if (sample_decode(window->terms ? window->terms[i].format : event, entry.record, &sample))
			TRY(mark(state, (struct record_trailer){ sample.pid, sample.tid, .cpu = sample.cpu }, true));
		window->entries.items[state->levels.count] = entry;
		TRY_ALLOC(VECTOR_PUSH(&state->levels, MAX(state->running.count, 1)) &&
			  (!window->terms || VECTOR_PUSH(&state->terms, window->terms[i])));
	}
	window->entries.count = state->levels.count;
	window->terms = window->terms ? state->terms.items : NULL;
	window->parallelism = state->levels.items;
	return NULL;
}

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	return setting->tells_parallelism ? PASS_RUNS | PASS_NEEDS_TIME_ORDER : 0;
}

static void release(void *context)
{
	struct parallelism *state = context;
	SET_RELEASE(&state->running);
	VECTOR_RELEASE(&state->levels);
	VECTOR_RELEASE(&state->terms);
}

const struct pass parallelism_pass = { sizeof(struct parallelism), .needs = needs, .run = run, .release = release };
