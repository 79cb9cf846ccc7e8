// `sched timehist`: a line for each run of a thread, with the wait and the delay before it.
#include "analysis/sched/summary.h"
#include "analysis/sched/timehist_lines.h"

enum {
	USUAL_FRAMES = 5,
	/// As in perf, __schedule() and schedule() are not shown, and do not count against --max-stack.
	SCHEDULER_FRAMES = 2
};

struct timehist {
	struct scheduler scheduler;
	struct timehist_lines lines;
	struct summary summary;
	struct ranges prios;
	bool only_summary, with_summary, only_idle, shows_migrations;
	enum choice chains;
	/// Plus one, so that 0 can mean the usual.
	unsigned most_frames;
	struct range window;
	uint64_t first_switch, last_switch;
};

static bool is_chosen(const struct filter *filter, struct actor actor)
{
	return ranges_allow(&filter->tids, (uint32_t)actor.thread->tid) &&
	       ranges_allow(&filter->pids, (uint32_t)actor.name->pid);
}

static uint64_t length_within(struct range window, uint64_t start, uint64_t end)
{
	start = MAX(start, window.first);
	return MAX(MIN(end, window.last), start) - start;
}

static struct stint_error *without_scheduler(struct analysis_run *run, const struct call_stack *stack,
					     const struct call_stack **out)
{
	static const char *const hidden[] = { "__schedule", "schedule", "preempt_schedule" };
	size_t first = 0;
	*out = NULL;
	if (!stack)
		return NULL;
	while (first < stack->count && index_of_word(stack->frames[first].function, hidden, COUNT_OF(hidden)) >= 0)
		first++;
	return call_stacks_add(&run->stacks, stack->frames + first, stack->count - first, out);
}

static struct stint_error *blame_idling(struct summary *summary, const struct sched_step *step, uint64_t length)
{
	const struct history *idle = history_of(step->current.thread);
	run_sums_add(&history_of(idle->predecessor)->sums, length);
	if (!idle->predecessor_stack)
		return NULL;
	struct idle_cause *cause = SET_ADD(&summary->idle_causes, { step->cpu, idle->predecessor_stack });
	TRY_ALLOC(cause);
	cause->first_at = cause->count++ ? cause->first_at : step->time;
	cause->time += length;
	return NULL;
}

static struct stint_error *end_run(struct timehist *timehist, struct analysis_run *run, const struct sched_step *step,
				   const struct call_stack *stack)
{
	struct history *history = history_of(step->current.thread);
	bool is_known = step->began != TABLE_UNKNOWN, is_idle = !step->current.thread->tid;
	struct range window = timehist->window;
	if (is_idle && (is_known || step->is_first))
		history->idle_time +=
			length_within(window, is_known ? step->began : timehist->first_switch, step->time);
	const struct switch_in unknown = { TABLE_UNKNOWN, TABLE_UNKNOWN, TABLE_UNKNOWN, step->prio };
	const struct switch_in *arrival = is_known ? &history->arrival : &unknown;
	if (step->time < window.first || (is_known ? step->began : step->time) > window.last ||
	    !ranges_allow(&run->filter->cpus, step->cpu) || !is_chosen(run->filter, step->current) ||
	    !ranges_allow(&timehist->prios, (uint64_t)arrival->prio))
		return NULL;
	uint64_t length = is_known ? length_within(window, step->began, step->time) : TABLE_UNKNOWN;
	timehist->summary.switches += !timehist->only_idle || is_idle || !step->other.thread->tid;
	if (timehist->only_idle) {
		if (!is_idle || !is_known)
			return NULL;
		TRY(blame_idling(&timehist->summary, step, length));
	} else if (timehist->with_summary) {
		run_sums_add(&history->sums, length);
		run_sums_add_wait(&history->sums, arrival);
	}
	if (!timehist->only_summary)
		timehist_give_switch(&timehist->lines, run->tables, step, arrival, MIN(step->time, window.last), length,
				     stack);
	return NULL;
}

static struct stint_error *take_switch(struct timehist *timehist, struct analysis_run *run,
				       const struct sched_step *step)
{
	timehist->first_switch = timehist->first_switch ?: step->time;
	timehist->last_switch = step->time;
	const struct call_stack *stack;
	TRY(without_scheduler(run, step->stack, &stack));
	TRY(end_run(timehist, run, step, stack));
	struct history *next = history_of(step->other.thread);
	next->arrival = step->arrival;
	next->predecessor = step->current.thread;
	next->predecessor_stack = stack;
	return NULL;
}

static struct stint_error *take_step(void *state, struct analysis_run *run, const struct sched_step *step)
{
	struct timehist *timehist = state;
	if (step->kind == STEP_SWITCH)
		return take_switch(timehist, run, step);
	if (step->time < timehist->window.first || step->time > timehist->window.last)
		return NULL;
	if (step->kind == STEP_MIGRATE)
		history_of(step->other.thread)->sums.migrations++;
	bool is_shown = step->kind == STEP_LOSS ||
			((step->kind == STEP_WAKE || timehist->shows_migrations) && !timehist->only_idle &&
			 (is_chosen(run->filter, step->current) || is_chosen(run->filter, step->other)));
	if (is_shown && !timehist->only_summary)
		timehist_give_other(&timehist->lines, run->tables, step);
	return NULL;
}

static struct stint_error *check(void *state)
{
	const struct timehist *timehist = state;
	if (timehist->only_summary && !timehist->with_summary &&
	    (timehist->lines.shows_next || timehist->lines.shows_wakeups))
		return error_cure(error_new(STINT_ERROR_USAGE, "-s prints no lines for -n or -w to add to"),
				  "Use -S for both the lines and the summary.");
	return NULL;
}

static struct stint_error *begin(void *state, struct analysis_run *run)
{
	struct timehist *timehist = state;
	const struct filter *filter = run->filter;
	if (filter->times.count > 1)
		return error_new(STINT_ERROR_USAGE, "--time: sched timehist takes only one span");
	timehist->window = filter->times.count ? *filter->times.items : (struct range){ 0, UINT64_MAX };
	timehist->only_summary &= !timehist->with_summary;
	timehist->with_summary |= timehist->only_summary;
	timehist->summary.kind = timehist->only_idle	       ? SUMMARY_OF_IDLING
				 : timehist->lines.shows_state ? SUMMARY_OF_WAITS
							       : SUMMARY_OF_RUNS;
	timehist->summary.is_partial = filter->pids.count || filter->tids.count || timehist->prios.count;

	struct scheduler *scheduler = &timehist->scheduler;
	scheduler->take = take_step;
	scheduler->kinds = BIT(STEP_LOSS) | timehist->lines.shows_wakeups * BIT(STEP_WAKE) |
			   (timehist->shows_migrations || timehist->with_summary) * BIT(STEP_MIGRATE);
	scheduler->wants_next_comm = timehist->lines.shows_next;
	scheduler->threads.tally_size = sizeof(struct history);
	size_t frames = timehist->most_frames ? timehist->most_frames - 1 : USUAL_FRAMES;
	bool shows_chains = timehist->chains != CHOICE_NO && (timehist->only_idle || !timehist->only_summary);
	if (frames && shows_chains && recording_has_chains(run->recording))
		scheduler->most_frames = frames + SCHEDULER_FRAMES;
	return timehist->only_summary ? NULL : timehist_lines_begin(&timehist->lines, run);
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	struct timehist *timehist = state;
	TRY(scheduler_finish(&timehist->scheduler, run));
	if (!timehist->with_summary)
		return NULL;
	FOR_EACH(cpu, &timehist->scheduler.cpus)
		if (cpu->running == cpu->idle)
			history_of(cpu->idle)->idle_time +=
				length_within(timehist->window, cpu->switched_at, timehist->last_switch);
	timehist->summary.span = length_within(timehist->window, timehist->first_switch, timehist->last_switch);
	TRY(summary_give(&timehist->summary, &timehist->scheduler, run));
	scheduler_state_losses(run);
	return NULL;
}

static void release(void *state)
{
	struct timehist *timehist = state;
	scheduler_release(&timehist->scheduler);
	timehist_lines_release(&timehist->lines);
	SET_RELEASE(&timehist->summary.idle_causes);
	VECTOR_RELEASE(&timehist->prios);
}

static struct stint_error *parse_frames(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, field));
	++*(unsigned *)field;
	return NULL;
}

#define FIELD(name) offsetof(struct timehist, name)
static const struct flag flags[] = {
	{ 's', "summary", VALUE_NONE, parse_switch, FIELD(only_summary), "Print only a summary by thread and CPU" },
	{ 'S', "with-summary", VALUE_NONE, parse_switch, FIELD(with_summary), "Print the summary after the lines" },
	{ 'w', "wakeups", VALUE_NONE, parse_switch, FIELD(lines.shows_wakeups), "Show wakeups" },
	{ 'M', "migrations", VALUE_NONE, parse_switch, FIELD(shows_migrations), "Show migrations" },
	{ 'n', "next", VALUE_NONE, parse_switch, FIELD(lines.shows_next), "Show the thread that ran next" },
	{ 'V', "cpu-visual", VALUE_NONE, parse_switch, FIELD(lines.cpu_visual), "Mark the CPU in a column of its own" },
	{ 'P', "pre-migrations", VALUE_NONE, parse_switch, FIELD(lines.shows_before_migration),
	  "Show the part of a delay before a migration" },
	{ 0, "state", VALUE_NONE, parse_switch, FIELD(lines.shows_state),
	  "Show the state in which it left; -s then sums up waits" },
	{ 0, "show-prio", VALUE_NONE, parse_switch, FIELD(lines.shows_prio), "Show its priority" },
	{ 0, "prio", VALUE_REQUIRED, sched_parse_list, FIELD(prios), "Only runs at these priorities", "LIST" },
	{ 'I', "idle-hist", VALUE_NONE, parse_switch, FIELD(only_idle), "Only idle times, and what came before them" },
	{ 'g', "call-graph", VALUE_NONE, parse_choice, FIELD(chains), "Show call chains, if they were recorded (on)" },
	{ 0, "max-stack", VALUE_REQUIRED, parse_frames, FIELD(most_frames), "Show about so many frames (5)", "N" },
	{ 0 },
};

const struct analysis_report sched_timehist = {
	"timehist",
	.summary = "List each run of a thread, with the wait before it",
	.examples = "stint sched timehist -w --state    # with wakeups, and why each left\n"
		    "stint sched timehist -s            # each thread's runs, summed up\n",
	.everyday = "-i -s -S -w -M -n --state -C -p -t --time --json",
	.details =
		"The wait time is from a thread's last switch out to its switch in, and the delay is the part of "
		"that in which it was runnable. A time that is not known is printed as 0.000, and is null in JSON.\n",
	.flags = flags,
	.shared_flags = (const struct flag_loan[]){ { "cpu", 'C' },
						    { "pid", 'p' },
						    { "tid", 't' },
						    { "time" },
						    { "vmlinux", 'k' },
						    { "kallsyms" },
						    { "symfs" },
						    { 0 } },
	.filters_itself = true,
	.other_records = SCHEDULER_RECORDS,
	.state_size = sizeof(struct timehist),
	.check = check,
	.begin = begin,
	.take = scheduler_take,
	.take_record = scheduler_take_record,
	.end = end,
	.release = release,
};
