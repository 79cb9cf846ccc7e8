// Times every call of some functions, for `stint calls`. A uprobe is for one process, so each child gets its own as
// soon as a record tells of it.
#include "base/file.h"
#include "record/early_forks.h"
#include "record/instruments/calls/call_probes.h"
#include "record/instruments/instrument.h"

#include <inttypes.h>

enum {
	/// How long a new caller or a full ring may go unnoticed.
	PATIENCE_NS = 4 * NS_PER_MS,
	/// Fewer hits cost too little to be measured.
	LEAST_COSTLY_HITS = 1000,
	/// A function is hot once so many calls have come within this time.
	HOT_CALLS = 2000,
	HOT_NS = 500 * NS_PER_MS,
};

struct calls {
	const struct record_options *options;
	const struct target *target;
	struct call_plan plan;
	struct function_timer *timer;
	struct call_probes probes;
	struct early_forks forks;
	const struct event_layouts *layouts;
	struct backlog *backlog;
	struct timed_calls batch;
	/// By function: how many calls there were since some time.
	struct pace {
		uint64_t since, count;
	} paces[MOST_TIMED_FUNCTIONS];
	/// The processes that ran before they had their probes, and those that could get none.
	uint64_t latecomers, refused;
};

static struct stint_error *plan(struct record_options *options, struct instrument_needs *needs)
{
	needs->is_wanted = options->calls.count;
	// A sum of waits would not say which of them were inside a call.
	if (needs->is_wanted)
		options->sampling.waits.least_ns_apart = 1;
	return NULL;
}

static struct stint_error *open_calls(const struct instrument_setting *setting, void **state)
{
	struct calls *calls = *state = calloc(1, sizeof(*calls));
	TRY_ALLOC(calls);
	calls->options = setting->options;
	calls->target = setting->target;
	calls->layouts = setting->layouts;
	instrument_hear_tasks_at_once(setting);
	TRY(function_timer_new(&calls->timer));
	calls->probes = (struct call_probes){ &calls->plan, calls->timer };
	return call_plan_make(&calls->plan, setting->options, setting->target);
}

static void close_calls(void *state)
{
	struct calls *calls = state;
	call_probes_release(&calls->probes);
	function_timer_drop(&calls->timer);
	call_plan_release(&calls->plan);
	VECTOR_RELEASE(&calls->batch);
	free(calls);
}

static struct instrument_rings connect_backlog(void *state, struct backlog *backlog)
{
	((struct calls *)state)->backlog = backlog;
	return (struct instrument_rings){ 0 };
}

static struct stint_error *attach(void *state)
{
	struct calls *calls = state;
	bool has_user_code = false;
	FOR_EACH(function, &calls->plan.functions) {
		const struct timed_function *described = &function->described;
		has_user_code |= !described->is_kernel;
		if (described->is_kernel)
			TRY(function_timer_attach_kernel(calls->timer, described->name, described->number));
	}
	FOR_EACH(thread, &calls->target->threads) {
		if (SET_FIND(&calls->probes.processes, thread->pid))
			continue;
		TRY(function_timer_follow(calls->timer, thread->pid));
		TRY(call_probes_add_process(&calls->probes, thread->pid,
					    has_user_code && target_is_attached(calls->target)));
	}
	return NULL;
}

static struct stint_error *start(void *state, bool on)
{
	struct calls *calls = state;
	FOR_EACH(function, &calls->plan.functions)
		encode_timed_function(backlog_records(calls->backlog), &function->described);
	return function_timer_switch(calls->timer, on);
}

/// One process that can get no probes does not end the recording.
static void add_latecomer(struct calls *calls, pid_t pid)
{
	call_probes_forget_ended(&calls->probes);
	OWNED(stint_error) error = call_probes_add_process(&calls->probes, pid, true);
	if (error && !calls->refused++)
		note(calls->options->notes, NOTE_WARNING, "the calls of process %d are not timed: %s", pid,
		     stint_error_message(error));
	calls->latecomers += !error;
}

static bool has_probes(const struct calls *calls, const char *path)
{
	FOR_EACH(function, &calls->plan.functions)
		if (!strcmp(function->described.file, path + file_folder_length(path)))
			return true;
	return false;
}

/// Adds the descendants of a process whose forks since a time have passed already.
static void add_early_heirs(struct calls *calls, pid_t pid, uint64_t since)
{
	for (struct early_fork fork; early_forks_take(&calls->forks, pid, since, &fork);) {
		if (!SET_FIND(&calls->probes.processes, fork.pid))
			add_latecomer(calls, fork.pid);
		add_early_heirs(calls, fork.pid, fork.time);
	}
}

static void see_fork(struct calls *calls, struct early_fork fork)
{
	const struct probed_process *parent = SET_FIND(&calls->probes.processes, fork.parent_pid);
	if (parent && parent->has_code) {
		add_latecomer(calls, fork.pid);
		add_early_heirs(calls, fork.pid, fork.time);
	} else {
		early_forks_add(&calls->forks, fork);
	}
}

static struct stint_error *see(void *state, const uint8_t *record, bool *is_kept)
{
	struct calls *calls = state;
	struct task_record task;
	struct mmap_record mmap;
	if (record_type(record) == PERF_RECORD_FORK && decode_task(record, &task) && task.pid != task.parent_pid) {
		see_fork(calls,
			 (struct early_fork){ task.pid, task.parent_pid, side_band_time(calls->layouts, record) });
	} else if (record_type(record) == PERF_RECORD_MMAP2 && decode_mmap(record, &mmap) &&
		   has_probes(calls, mmap.path)) {
		struct probed_process *process = SET_FIND(&calls->probes.processes, mmap.pid);
		if (process)
			process->has_code = true;
		else
			add_latecomer(calls, mmap.pid);
		add_early_heirs(calls, mmap.pid, side_band_time(calls->layouts, record));
	}
	return NULL;
}

static struct stint_error *add_call(struct calls *calls, const struct function_message *message)
{
	struct pace *pace = &calls->paces[message->function];
	uint64_t end = message->start + message->nanoseconds;
	if (pace->count < HOT_CALLS && end > pace->since + HOT_NS)
		*pace = (struct pace){ end };
	pace->count++;
	TRY_ALLOC(VECTOR_PUSH(&calls->batch, (struct timed_call){ message->start, message->nanoseconds, message->task,
								  message->function, message->has_moved }));
	return NULL;
}

static struct stint_error *take_calls(struct calls *calls)
{
	const struct function_messages *messages;
	TRY(function_timer_take(calls->timer, &messages));
	calls->batch.count = 0;
	FOR_EACH(message, messages)
		if (message->function != TRIAL_FUNCTION)
			TRY(message->seen_at ? call_probes_hear(&calls->probes, message) : add_call(calls, message));
	encode_calls(backlog_records(calls->backlog), &calls->batch);
	return NULL;
}

static struct stint_error *end_pass(void *state)
{
	struct calls *calls = state;
	TRY(take_calls(calls));
	for (uint32_t number = 0; number < calls->plan.functions.count; number++)
		TRY(calls->paces[number].count >= HOT_CALLS ? call_probes_hasten(&calls->probes, number) : NULL);
	return NULL;
}

static uint64_t patience_ns(const void *state)
{
	return PATIENCE_NS;
}

/// HIT_NS keeps what a hit costs, by whether it is stepped, once that was measured.
static uint64_t cost_of(const struct calls *calls, const struct function_counts *counts, uint64_t hit_ns[static 2])
{
	uint64_t cost = counts->spent_ns;
	for (size_t is_stepped = 0; is_stepped < COUNT_OF(counts->hits); is_stepped++) {
		bool must_measure = counts->hits[is_stepped] >= LEAST_COSTLY_HITS && !hit_ns[is_stepped];
		OWNED(stint_error) error =
			must_measure ? function_timer_measure(calls->timer, is_stepped, &hit_ns[is_stepped]) : NULL;
		if (error)
			note(calls->options->notes, NOTE_WARNING, "what the timing cost is not known: %s",
			     stint_error_message(error));
		cost += counts->hits[is_stepped] * hit_ns[is_stepped];
	}
	return cost;
}

static struct stint_error *end_file(void *state)
{
	struct calls *calls = state;
	TRY(function_timer_switch(calls->timer, false));
	uint64_t hit_ns[2] = { 0 };
	for (uint32_t number = 0; number < calls->plan.functions.count; number++) {
		struct function_counts counts;
		TRY(function_timer_count(calls->timer, number, &counts));
		const struct call_totals totals = { counts.entered - MIN(counts.returned, counts.entered), counts.lost,
						    cost_of(calls, &counts, hit_ns),
						    calls->probes.functions[number].needs_callers };
		encode_call_totals(backlog_records(calls->backlog), number, &totals);
	}
	return take_calls(calls);
}

static void conclude(const void *state, uint64_t lost)
{
	const struct calls *calls = state;
	if (calls->latecomers)
		note(calls->options->notes, NOTE_WARNING,
		     "%" PRIu64 " child process%s got the probes a moment after starting; earlier calls there are not "
		     "counted",
		     calls->latecomers, calls->latecomers == 1 ? "" : "es");
}

const struct instrument calls_instrument = {
	.flag = "calls",
	.plan = plan,
	.open = open_calls,
	.connect = connect_backlog,
	.attach = attach,
	.start = start,
	.see = see,
	.end_pass = end_pass,
	.patience_ns = patience_ns,
	.end_file = end_file,
	.conclude = conclude,
	.close = close_calls,
};
