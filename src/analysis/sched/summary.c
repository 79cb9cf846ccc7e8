#include "analysis/sched/summary.h"

#include <inttypes.h>
#include <math.h>

void run_sums_add(struct run_sums *sums, uint64_t length)
{
	sums->count++;
	if (length == TABLE_UNKNOWN)
		return;
	sums->shortest = sums->measured++ ? MIN(sums->shortest, length) : length;
	sums->longest = MAX(sums->longest, length);
	sums->total += length;
	double distance = (double)length - sums->mean;
	sums->mean += distance / (double)sums->measured;
	sums->squares += distance * ((double)length - sums->mean);
}

void run_sums_add_wait(struct run_sums *sums, const struct switch_in *arrival)
{
	if (arrival->delay != TABLE_UNKNOWN)
		sums->delay += arrival->delay;
	if (arrival->wait != TABLE_UNKNOWN)
		*(arrival->left_as == 'R'   ? &sums->preempted
		  : arrival->left_as == 'D' ? &sums->iowait
					    : &sums->sleep) += arrival->wait;
}

/// As in perf, it is the standard error of the mean, as a part of the mean.
static double spread_of(const struct run_sums *sums)
{
	double count = (double)sums->measured;
	return count > 1 && sums->mean ? 100 * sqrt(sums->squares / (count - 1) / count) / sums->mean : 0;
}

#define THREAD_COLUMNS(total)                                                                               \
	{ NULL, CELL_TEXT, 30, .before = "" }, { "comm", CELL_TEXT, .only_in_json = true },                 \
		{ "tid", CELL_SIGNED, .only_in_json = true }, { "pid", CELL_SIGNED, .only_in_json = true }, \
		{ "parent", CELL_SIGNED, 5, .before = "   " }, { "count", CELL_NUMBER, 9 }, LENGTH(total, 12, " ")
#define THREAD_CELLS(thread, sums)                                                              \
	{ .text = (thread)->name->label }, { .text = (thread)->name->comm }, { (thread)->tid }, \
		{ (thread)->name->pid }, { (thread)->parent }, { (sums)->count },               \
	{                                                                                       \
		(sums)->total                                                                   \
	}
#define LENGTH(key, width, gap)                                                    \
	{                                                                          \
		key, CELL_MILLISECONDS, width, .before = (gap), .unknown = "0.000" \
	}
#define RUN_COLUMNS(total)                                                                                        \
	THREAD_COLUMNS(total), LENGTH("min_ns", 10, " "), LENGTH("avg_ns", 10, "  "), LENGTH("max_ns", 10, "  "), \
		{ "stddev_percent", CELL_PERCENT, 5, .before = "   " },                                           \
	{                                                                                                         \
		"migrations", CELL_NUMBER, 5, .before = "   "                                                     \
	}

static const struct table_column run_columns[] = { RUN_COLUMNS("run_ns"), { 0 } };
static const struct table_column idling_columns[] = { RUN_COLUMNS("idle_ns"), { 0 } };
static const struct table_column wait_columns[] = { THREAD_COLUMNS("run_ns"),	   LENGTH("sleep_ns", 10, " "),
						    LENGTH("iowait_ns", 10, "  "), LENGTH("preempt_ns", 10, "  "),
						    LENGTH("delay_ns", 10, "  "),  { 0 } };

#define RUN_UNITS "     (msec)      (msec)      (msec)       %"
static const struct {
	const char *name, *titles, *units;
	struct table_shape shape;
} kinds[] = {
	[SUMMARY_OF_RUNS] = { "Runtime",
			      " sched-in     run-time    min-run     avg-run     max-run  stddev  migrations",
			      RUN_UNITS,
			      { "runs", run_columns } },
	[SUMMARY_OF_WAITS] = { "Wait-time",
			       " sched-in     run-time      sleep      iowait     preempt       delay",
			       "     (msec)      (msec)      (msec)       (msec)",
			       { "waits", wait_columns, " " } },
	[SUMMARY_OF_IDLING] = { "Idle-time",
				"sched-out    idle-time   min-idle    avg-idle    max-idle  stddev  migrations",
				RUN_UNITS,
				{ "idling", idling_columns } },
};

static void give_thread(struct table_sink *tables, enum summary_kind kind, struct sched_thread *thread)
{
	const struct run_sums *sums = &history_of(thread)->sums;
	uint64_t unknown = sums->measured ? 0 : TABLE_UNKNOWN;
	if (kind == SUMMARY_OF_WAITS)
		TABLE_ROW(tables, &kinds[kind].shape, THREAD_CELLS(thread, sums), { sums->sleep }, { sums->iowait },
			  { sums->preempted }, { sums->delay });
	else
		TABLE_ROW(tables, &kinds[kind].shape, THREAD_CELLS(thread, sums), { sums->shortest | unknown },
			  { sums->total / MAX(sums->measured, 1) | unknown }, { sums->longest | unknown },
			  { .percent = spread_of(sums) }, { sums->migrations });
}

static void give_idle_times(const struct summary *summary, const struct scheduler *scheduler, struct analysis_run *run)
{
	static const struct table_column columns[] = {
		{ "cpu", CELL_NUMBER, 2, .before = "    CPU " },
		{ "idle_ns", CELL_MILLISECONDS, 10, .before = " idle for " },
		{ "idle_percent", CELL_PERCENT, 6, .before = "  msec  (" },
		{ 0 },
	};
	static const struct table_shape shape = { "cpu", columns, "%)" };
	table_say(run->tables, "\nIdle stats:\n");
	for (size_t i = 0; i < MAX(scheduler->cpus.count, scheduler_stated_cpus(run)); i++) {
		const struct sched_cpu *cpu = i < scheduler->cpus.count ? &scheduler->cpus.items[i] : NULL;
		bool was_seen = cpu && (cpu->switched_at || cpu->was_busy || cpu->gap_end);
		uint64_t idle = was_seen ? history_of(cpu->idle)->idle_time : summary->span;
		if (!ranges_allow(&run->filter->cpus, i))
			continue;
		if (!was_seen && run->tables->text)
			table_say(run->tables, "    CPU %2zu idle entire time window\n", i);
		else
			TABLE_ROW(run->tables, &shape, { i }, { idle },
				  { .percent = 100.0 * (double)idle / (double)MAX(summary->span, 1) });
	}
}

static int compare_causes(const void *first, const void *second, void *unused)
{
	const struct idle_cause *a = first, *b = second;
	return COMPARE(a->key.cpu, b->key.cpu) ?: COMPARE(b->time, a->time) ?: COMPARE(a->first_at, b->first_at);
}

static void give_idle_causes(struct summary *summary, const struct scheduler *scheduler, struct table_sink *tables)
{
	static const struct table_column columns[] = { { "cpu", CELL_NUMBER, .only_in_json = true },
						       { "idle_ns", CELL_MILLISECONDS, 16 },
						       { "count", CELL_NUMBER, 8 },
						       { "stack", CELL_STACK },
						       { 0 } };
	static const struct table_shape shape = { "idle_stack", columns };
	VECTOR_SORT(&summary->idle_causes, compare_causes, NULL);
	FOR_EACH(cause, &summary->idle_causes) {
		if (cause == summary->idle_causes.items)
			table_say(tables, "\nIdle stats by callchain:\n");
		if (cause == summary->idle_causes.items || cause->key.cpu != cause[-1].key.cpu) {
			uint64_t idle = history_of(scheduler->cpus.items[cause->key.cpu].idle)->idle_time / NS_PER_US;
			table_say(tables,
				  "  CPU %2" PRIu64 ":%10.3f  msec\n  Idle time (msec)     Count  Callchains\n"
				  "  ----------------  --------  --------------------------------------------------\n",
				  cause->key.cpu, (double)idle / NS_PER_US);
		}
		TABLE_ROW(tables, &shape, { cause->key.cpu }, { cause->time }, { cause->count },
			  { .stack = cause->key.stack });
		if (cause == VECTOR_LAST(&summary->idle_causes) || cause->key.cpu != cause[1].key.cpu)
			table_say(tables, "\n");
	}
}

static const struct table_shape total_shape = {
	"total",
	(const struct table_column[]){
		{ "tasks", CELL_NUMBER, .before = "\n    Total number of unique tasks: " },
		{ "switches", CELL_NUMBER, .before = "\nTotal number of context switches: " },
		{ "run_ns", CELL_MILLISECONDS, 6, .before = "\n           Total run time (msec): " },
		{ "span_ns", CELL_MILLISECONDS, 6, .before = " \n    Total scheduling time (msec): " },
		{ "cpus", CELL_NUMBER, .before = "  (x " },
		{ 0 },
	},
	")",
};

struct stint_error *summary_give(struct summary *summary, const struct scheduler *scheduler, struct analysis_run *run)
{
	enum {
		RULE = 117
	};
	struct table_sink *tables = run->tables;
	// By tid, and then in the order of their lives.
	AUTO_VECTOR VECTOR(struct word_pair) order = { 0 }, spare = { 0 };
	for (size_t i = 0; i < scheduler->threads.count; i++)
		if (history_of(scheduler->threads.items[i])->sums.count)
			TRY_ALLOC(VECTOR_PUSH(&order,
					      (struct word_pair){ (uint32_t)scheduler->threads.items[i]->tid, i }));
	TRY_ALLOC(VECTOR_RESERVE(&spare, order.count));
	sort_by_word(&order.items, &spare.items, order.count);

	table_say(tables, "\n%s summary\n%30s  parent  %s\n%49s       (msec)%s\n", kinds[summary->kind].name, "comm",
		  kinds[summary->kind].titles, "(count)", kinds[summary->kind].units);
	table_rule(tables, 0, RULE);
	uint64_t total = 0;
	FOR_EACH(place, &order) {
		give_thread(tables, summary->kind, scheduler->threads.items[place->value]);
		total += history_of(scheduler->threads.items[place->value])->sums.total;
	}
	if (!order.count)
		table_say(tables, "<no still running tasks>\n");
	if (summary->is_partial)
		return NULL;
	give_idle_times(summary, scheduler, run);
	give_idle_causes(summary, scheduler, tables);
	TABLE_ROW(tables, &total_shape, { order.count }, { summary->switches }, { total }, { summary->span },
		  { MAX(scheduler->cpus.count, scheduler_stated_cpus(run)) });
	return NULL;
}
