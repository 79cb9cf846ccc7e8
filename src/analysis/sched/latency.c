// `sched latency`: how long each task was runnable before it got a CPU.
#include "analysis/sched/scheduler.h"

#include <inttypes.h>

enum latency_key {
	BY_AVERAGE,
	BY_LONGEST,
	BY_COUNT,
	BY_RUNTIME,
	BY_TID,
	LATENCY_KEYS
};

struct latency_order {
	enum latency_key keys[LATENCY_KEYS];
	size_t count;
};

struct delays {
	/// A thread that was runnable before the recording began counts once, with no delay measured.
	uint64_t runtime, count, measured, total, longest, longest_end;
};

/// One thread, or all those of one name.
struct task_delays {
	const void *key;
	const struct sched_thread *thread;
	uint64_t threads;
	struct delays delays;
};

struct latency {
	struct scheduler scheduler;
	struct ranges cpus;
	struct latency_order order;
	bool by_thread;
	SET(struct task_delays) tasks;
};

static struct stint_error *take_step(void *state, struct analysis_run *run, const struct sched_step *step)
{
	const struct latency *latency = state;
	struct delays *delays = (struct delays *)step->other.thread->tally;
	if (!ranges_allow(&latency->cpus, step->cpu))
		return NULL;
	if (step->kind == STEP_RUNTIME) {
		delays->runtime += step->amount;
	} else if (step->arrival.delay != TABLE_UNKNOWN) {
		delays->count++;
		delays->measured++;
		delays->total += step->arrival.delay;
		if (step->arrival.delay > delays->longest) {
			delays->longest = step->arrival.delay;
			delays->longest_end = step->time;
		}
	} else {
		delays->count += step->arrival.is_first;
	}
	return NULL;
}

static struct stint_error *begin(void *state, struct analysis_run *run)
{
	struct latency *latency = state;
	latency->scheduler.take = take_step;
	latency->scheduler.kinds = BIT(STEP_RUNTIME);
	latency->scheduler.threads.tally_size = sizeof(struct delays);
	if (!latency->order.count)
		latency->order = (struct latency_order){ { BY_AVERAGE, BY_LONGEST, BY_COUNT, BY_RUNTIME }, BY_TID };
	return NULL;
}

static void add_delays(struct delays *sum, const struct delays *more)
{
	sum->runtime += more->runtime;
	sum->count += more->count;
	sum->measured += more->measured;
	sum->total += more->total;
	if (more->longest > sum->longest) {
		sum->longest = more->longest;
		sum->longest_end = more->longest_end;
	}
}

static uint64_t value_of(const struct task_delays *task, enum latency_key key)
{
	const struct delays *delays = &task->delays;
	const uint64_t values[] = { delays->total / MAX(delays->measured, 1), delays->longest, delays->count,
				    delays->runtime, task->thread->tid };
	return values[key];
}

static int compare_tasks(const void *a, const void *b, void *context)
{
	const struct latency_order *order = context;
	for (size_t i = 0; i <= order->count; i++) {
		enum latency_key key = i < order->count ? order->keys[i] : BY_TID;
		if (value_of(a, key) != value_of(b, key))
			return COMPARE(value_of(b, key), value_of(a, key));
	}
	return COMPARE(((const struct task_delays *)a)->delays.longest_end,
		       ((const struct task_delays *)b)->delays.longest_end);
}

static const struct table_shape task_shape = {
	"task",
	(const struct table_column[]){
		{ NULL, CELL_TEXT, -21 },
		{ "comm", CELL_TEXT, .only_in_json = true },
		{ "tid", CELL_NUMBER, .only_in_json = true },
		{ "threads", CELL_NUMBER, .only_in_json = true },
		{ "runtime_ns", CELL_ROUNDED_MILLISECONDS, 11, .before = " |", .unknown = "0.000" },
		{ "count", CELL_NUMBER, 9, .before = " ms |" },
		{ "avg_delay_ns", CELL_ROUNDED_MILLISECONDS, 8, .before = " | avg:", .unknown = "0.000" },
		{ "max_delay_ns", CELL_ROUNDED_MILLISECONDS, 8, .before = " ms | max:", .unknown = "0.000" },
		{ "max_start_ns", CELL_SECONDS, 12, .before = " ms | max start: ", .unknown = "0.000000" },
		{ "max_end_ns", CELL_SECONDS, 12, .before = " s | max end: ", .unknown = "0.000000" },
		{ 0 },
	},
	" s",
};

static const struct table_shape total_shape = {
	"total",
	(const struct table_column[]){
		{ "runtime_ns", CELL_ROUNDED_MILLISECONDS, 11, .before = "  TOTAL:                |",
		  .unknown = "0.000" },
		{ "count", CELL_NUMBER, 9, .before = " ms |" },
		{ 0 },
	},
	" |",
};

static uint64_t runtime_cell(const struct analysis_run *run, const struct delays *delays)
{
	return run->events_present & BIT(ON_RUNTIME) ? delays->runtime : TABLE_UNKNOWN;
}

static struct stint_error *give_task(struct analysis_run *run, const struct task_delays *task)
{
	const struct delays *delays = &task->delays;
	const char *comm = task->thread->name->comm;
	SCOPED(text) label = { 0 };
	if (task->threads > 1)
		text_format(&label, "%s:(%" PRIu64 ")", comm, task->threads);
	else
		text_format(&label, "%s:%" PRId32, comm, task->thread->tid);
	TRY_ALLOC(!label.failed);
	TABLE_ROW(run->tables, &task_shape, { .text = text_string(&label) }, { .text = comm },
		  { task->threads > 1 ? TABLE_UNKNOWN : (uint32_t)task->thread->tid }, { task->threads },
		  { runtime_cell(run, delays) }, { delays->count },
		  { delays->measured ? value_of(task, BY_AVERAGE) : TABLE_UNKNOWN },
		  { delays->measured ? delays->longest : TABLE_UNKNOWN },
		  { delays->longest ? delays->longest_end - delays->longest : TABLE_UNKNOWN },
		  { delays->longest ? delays->longest_end : TABLE_UNKNOWN });
	return NULL;
}

static struct stint_error *gather_tasks(struct latency *latency)
{
	FOR_EACH(at, &latency->scheduler.threads) {
		const struct sched_thread *thread = *at;
		if (!thread->name)
			continue;
		struct task_delays *task =
			SET_ADD(&latency->tasks, latency->by_thread ? (const void *)thread : thread->name->comm);
		TRY_ALLOC(task);
		task->thread = task->thread ?: thread;
		task->threads++;
		add_delays(&task->delays, (const struct delays *)thread->tally);
	}
	VECTOR_SORT(&latency->tasks, compare_tasks, &latency->order);
	return NULL;
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	enum {
		HEAD_RULE = 139,
		BODY_RULE = 113,
		TOTAL_RULE = 51
	};
	struct latency *latency = state;
	struct table_sink *tables = run->tables;
	TRY(scheduler_finish(&latency->scheduler, run));
	if (!(run->events_present & BIT(ON_RUNTIME)))
		note(run->recording->notes, NOTE_WARNING,
		     "%s has no sched:sched_stat_runtime events, so runtimes are not known. `stint sched timehist -s` "
		     "tells them from the switches.",
		     run->recording->path);
	TRY(gather_tasks(latency));
	table_say(tables, "\n");
	table_rule(tables, 1, HEAD_RULE);
	table_say(tables, "  Task                  |   Runtime ms  |  Count   | Avg delay ms    | Max delay ms    | "
			  "Max delay start           | Max delay end          |\n");
	table_rule(tables, 1, HEAD_RULE);
	struct delays all = { 0 };
	FOR_EACH(task, &latency->tasks) {
		if (!task->delays.count)
			continue;
		TRY(give_task(run, task));
		add_delays(&all, &task->delays);
	}
	table_rule(tables, 1, BODY_RULE);
	TABLE_ROW(tables, &total_shape, { runtime_cell(run, &all) }, { all.count });
	table_rule(tables, 1, TOTAL_RULE);
	scheduler_state_losses(run);
	table_say(tables, "\n");
	return NULL;
}

static void release(void *state)
{
	struct latency *latency = state;
	scheduler_release(&latency->scheduler);
	VECTOR_RELEASE(&latency->cpus);
	SET_RELEASE(&latency->tasks);
}

static struct stint_error *parse_order(const struct flag_use *use, void *field)
{
	static const char *const names[LATENCY_KEYS] = { "avg", "max", "switch", "runtime", "pid" };
	struct latency_order *order = field;
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	if (!words.count || words.count > LATENCY_KEYS)
		return error_new(STINT_ERROR_USAGE, "give from 1 to %d keys", LATENCY_KEYS);
	order->count = 0;
	FOR_EACH(word, &words) {
		int key = index_of_word(*word, names, LATENCY_KEYS);
		if (key < 0)
			return error_cure(error_new(STINT_ERROR_USAGE, "there is no key '%s'", *word),
					  "Use avg, max, switch, runtime or pid.");
		order->keys[order->count++] = key;
	}
	return NULL;
}

#define FIELD(name) offsetof(struct latency, name)
const struct analysis_report sched_latency = {
	"latency",
	.summary = "Sum up how long each task waited for a CPU",
	.examples = "stint sched latency              # by name, the worst average first\n"
		    "stint sched latency -p -s max    # by thread, the longest delay first\n",
	.flags =
		(const struct flag[]){
			{ 'p', "pids", VALUE_NONE, parse_switch, FIELD(by_thread),
			  "A row for each thread, not each name" },
			{ 's', "sort", VALUE_REQUIRED, parse_order, FIELD(order),
			  "Sort by these (avg,max,switch,runtime), or pid", "KEYS" },
			{ 'C', "CPU", VALUE_REQUIRED, sched_parse_list, FIELD(cpus), "Only what ran on these CPUs",
			  "LIST" },
			{ 0 },
		},
	.other_records = SCHEDULER_RECORDS,
	.state_size = sizeof(struct latency),
	.begin = begin,
	.take = scheduler_take,
	.take_record = scheduler_take_record,
	.end = end,
	.release = release,
};
