#include "analysis/sched/scheduler.h"

#include "machine/losses.h"
#include "perfdata/features.h"

#include <inttypes.h>

enum {
	/// The most that a kernel can be built for.
	MOST_SCHEDULED_CPUS = 8192,
	/// A delay that is still in doubt after so many more steps is left out.
	MOST_HELD_STEPS = 1 << 16,
	MOST_KEPT_STATES = 32
};

size_t scheduler_stated_cpus(const struct analysis_run *run)
{
	struct cursor body = feature_body(run->recording, FEATURE_NRCPUS);
	uint32_t count = cursor_u32(&body);
	return MIN(count, MOST_SCHEDULED_CPUS);
}

static bool is_cpu(int64_t number)
{
	return number >= 0 && number < MOST_SCHEDULED_CPUS;
}

static inline struct stint_error *meet_cpu(struct scheduler *scheduler, int32_t number)
{
	while (UNLIKELY(scheduler->cpus.count <= (size_t)number)) {
		struct sched_thread *idle = sched_threads_add_idle(&scheduler->threads);
		TRY_ALLOC(idle && VECTOR_PUSH(&scheduler->cpus, (struct sched_cpu){ .idle = idle }));
	}
	return NULL;
}

/// Whether one of its CPUs is still unheard of: the given one, or any for NO_CPU.
static inline bool awaits(const struct scheduler *scheduler, const struct silent_cpus *doubt, int32_t cpu)
{
	for (int i = 0; i < doubt->count; i++)
		if ((cpu == NO_CPU || cpu == doubt->cpus[i]) &&
		    scheduler->cpus.items[doubt->cpus[i]].heard_in < doubt->since)
			return true;
	return false;
}

static inline bool is_in_doubt(const struct scheduler *scheduler, const struct sched_step *step)
{
	return step->kind == STEP_SWITCH && awaits(scheduler, &step->doubt, NO_CPU);
}

static void drop_delay(struct scheduler *scheduler, struct sched_step *step)
{
	scheduler->dropped_delays += step->arrival.delay != TABLE_UNKNOWN;
	step->arrival.wait = step->arrival.delay = step->arrival.before_migration = TABLE_UNKNOWN;
	step->doubt.count = 0;
}

static struct stint_error *give_settled(struct scheduler *scheduler, struct analysis_run *run)
{
	for (; scheduler->first_held < scheduler->held.count; scheduler->first_held++) {
		struct sched_step *step = &scheduler->held.items[scheduler->first_held];
		if (is_in_doubt(scheduler, step)) {
			if (scheduler->held.count - scheduler->first_held < MOST_HELD_STEPS)
				break;
			drop_delay(scheduler, step);
		}
		TRY(scheduler->take(scheduler, run, step));
	}
	size_t left = scheduler->held.count - scheduler->first_held;
	if (scheduler->first_held > left) {
		memmove(scheduler->held.items, scheduler->held.items + scheduler->first_held,
			left * sizeof(struct sched_step));
		scheduler->held.count = left;
		scheduler->first_held = 0;
	}
	return NULL;
}

static inline struct stint_error *give(struct scheduler *scheduler, struct analysis_run *run,
				       const struct sched_step *step)
{
	if (LIKELY(!scheduler->held.count && !is_in_doubt(scheduler, step)))
		return scheduler->take(scheduler, run, step);
	TRY_ALLOC(VECTOR_PUSH(&scheduler->held, *step));
	return give_settled(scheduler, run);
}

/// Events of the CPU are missing, since the last that was heard of it.
static void end_gap(struct scheduler *scheduler, int32_t number, uint64_t time)
{
	for (size_t i = scheduler->first_held; i < scheduler->held.count; i++) {
		struct sched_step *step = &scheduler->held.items[i];
		if (step->kind == STEP_SWITCH && awaits(scheduler, &step->doubt, number))
			drop_delay(scheduler, step);
	}
	struct sched_cpu *cpu = &scheduler->cpus.items[number];
	cpu->running = NULL;
	cpu->gap_end = time;
}

ALWAYS_INLINE struct stint_error *find_actor(struct scheduler *scheduler, struct analysis_run *run,
					     const struct occurrence *occurrence, int32_t tid, unsigned comm_field,
					     struct actor *actor)
{
	struct sched_thread *thread = tid ? sched_threads_get(&scheduler->threads, tid)
					  : scheduler->cpus.items[occurrence->seen->sample.cpu].idle;
	TRY_ALLOC(thread);
	TRY(sched_thread_name(&scheduler->threads, thread, run, occurrence, comm_field));
	*actor = (struct actor){ thread, thread->name };
	return NULL;
}

/// The bits have changed from kernel to kernel, so the event's own format says what they mean.
static struct stint_error *find_state(struct scheduler *scheduler, const struct occurrence *occurrence, char *letter)
{
	uint64_t bits = occurrence_number(occurrence, PREV_STATE);
	FOR_EACH(known, &scheduler->state_letters) {
		*letter = (char)known->value;
		if (known->word == bits)
			return NULL;
	}
	SCOPED(text) word = { 0 };
	trace_field_text(occurrence->seen->format->trace, occurrence->fields[PREV_STATE], occurrence->raw,
			 (struct kernel_functions){ 0 }, &word);
	*letter = *text_string(&word);
	if (*letter < 'A')
		*letter = bits & UINT8_MAX ? 'S' : 'R';
	if (scheduler->state_letters.count < MOST_KEPT_STATES)
		TRY_ALLOC(VECTOR_PUSH(&scheduler->state_letters, (struct word_pair){ bits, (uint8_t)*letter }));
	return NULL;
}

/// The last time before which a thread's doings may be missing.
static inline uint64_t horizon_of(const struct scheduler *scheduler, int32_t cpu)
{
	return MAX(scheduler->lost_at, cpu == NO_CPU ? 0 : scheduler->cpus.items[cpu].gap_end);
}

/// The thread is taken from a CPU's queue, and may have run there unseen.
static void pull(struct scheduler *scheduler, struct sched_thread *thread, int32_t origin)
{
	struct silent_cpus doubt = { scheduler->events, 1, { (int16_t)origin } };
	bool is_lost = thread->ready_at < horizon_of(scheduler, origin);
	for (int i = 0; i < thread->doubt.count; i++) {
		int16_t cpu = thread->doubt.cpus[i];
		if (cpu == origin || !awaits(scheduler, &thread->doubt, cpu))
			continue;
		is_lost |= doubt.count == MOST_DOUBTED_CPUS;
		if (!is_lost)
			doubt.cpus[doubt.count++] = cpu;
	}
	thread->doubt = doubt;
	if (is_lost) {
		scheduler->dropped_delays++;
		thread->left_at = thread->ready_at = 0;
	}
}

static inline void leave(struct sched_thread *thread, const struct sched_step *step)
{
	thread->was_seen = true;
	thread->is_running = false;
	thread->has_exited |= step->state == 'X' || step->state == 'Z' || step->state == 'x';
	thread->cpu = step->cpu;
	thread->left_as = step->state;
	thread->left_at = step->time;
	thread->ready_at = step->state == 'R' ? step->time : 0;
	thread->moved_at = 0;
	thread->doubt.count = 0;
}

static inline void arrive(struct scheduler *scheduler, const struct analysis_run *run, struct sched_thread *thread,
			  struct sched_step *step)
{
	if (UNLIKELY(thread->cpu != step->cpu) && thread->ready_at && run->events_present & BIT(ON_MIGRATE))
		pull(scheduler, thread, thread->cpu);
	uint64_t horizon = MAX(horizon_of(scheduler, step->cpu), 1), ready_at = thread->ready_at;
	bool knows_delay = ready_at >= horizon;
	scheduler->dropped_delays += ready_at && !knows_delay && thread->tid;
	step->arrival = (struct switch_in){
		.wait = thread->left_at >= horizon ? step->time - thread->left_at : TABLE_UNKNOWN,
		.delay = knows_delay ? step->time - ready_at : TABLE_UNKNOWN,
		.before_migration = knows_delay ? MAX(thread->moved_at, ready_at) - ready_at : TABLE_UNKNOWN,
		.left_as = thread->left_as,
		.is_first = !thread->was_seen && horizon == 1,
	};
	step->doubt = thread->doubt;
	thread->was_seen = thread->is_running = true;
	thread->cpu = step->cpu;
	thread->left_at = thread->ready_at = 0;
	thread->doubt.count = 0;
}

static struct stint_error *take_switch(struct scheduler *scheduler, struct analysis_run *run,
				       const struct occurrence *occurrence, struct sched_step *step)
{
	int32_t tid = (int32_t)occurrence_number(occurrence, PREV_PID), own = occurrence->seen->sample.tid;
	// A thread that has exited has no number of its own any more.
	scheduler->threads.has_foreign_ids |= own != tid && own != -1;
	step->kind = STEP_SWITCH;
	TRY(find_actor(scheduler, run, occurrence, tid, PREV_COMM, &step->current));
	TRY(find_actor(scheduler, run, occurrence, (int32_t)occurrence_number(occurrence, NEXT_PID), NEXT_COMM,
		       &step->other));
	TRY(find_state(scheduler, occurrence, &step->state));
	struct sched_cpu *cpu = &scheduler->cpus.items[step->cpu];
	if (UNLIKELY(cpu->running && cpu->running != step->current.thread)) {
		scheduler->unexplained_switches++;
		end_gap(scheduler, step->cpu, step->time);
	}
	step->began = cpu->running ? cpu->switched_at : TABLE_UNKNOWN;
	step->is_first = !cpu->switched_at && !cpu->gap_end;
	leave(step->current.thread, step);
	arrive(scheduler, run, step->other.thread, step);
	step->prio = (int16_t)occurrence_number(occurrence, PREV_PRIO);
	step->arrival.prio = (int16_t)occurrence_number(occurrence, NEXT_PRIO);
	step->stack = NULL;
	step->next_comm = NULL;
	if (scheduler->most_frames && tid)
		TRY(occurrence_stack(run, occurrence, scheduler->most_frames, &step->stack));
	if (scheduler->wants_next_comm)
		TRY_ALLOC(step->next_comm = occurrence_string(run, occurrence, NEXT_COMM));
	cpu->running = step->other.thread;
	cpu->switched_at = step->time;
	return NULL;
}

static void wake(struct scheduler *scheduler, struct sched_thread *thread, int32_t target, struct sched_step *step)
{
	step->kind = STEP_WAKE;
	if (thread->ready_at && thread->ready_at >= horizon_of(scheduler, thread->cpu))
		return;
	// If it is still running, its switch out will undo this.
	thread->woken_in = scheduler->events;
	thread->was_seen = true;
	thread->ready_at = step->time;
	thread->moved_at = 0;
	thread->cpu = target;
	thread->doubt.count = 0;
}

static void migrate(struct scheduler *scheduler, struct sched_thread *thread, struct sched_step *step)
{
	step->kind = STEP_MIGRATE;
	// The waker's very next act is to choose a queue for it, before it is in any.
	bool is_placed = thread->woken_in == scheduler->cpus.items[step->cpu].heard_in &&
			 step->time - thread->ready_at < NS_PER_MS;
	if (thread->ready_at && !is_placed)
		pull(scheduler, thread, step->origin);
	thread->cpu = step->destination;
	thread->moved_at = step->time;
}

static struct stint_error *find_current(struct scheduler *scheduler, struct analysis_run *run,
					const struct occurrence *occurrence, struct sched_step *step)
{
	const struct sched_thread *running = scheduler->cpus.items[step->cpu].running;
	int32_t tid = occurrence->seen->sample.tid;
	if (scheduler->threads.has_foreign_ids || tid == -1)
		tid = running ? running->tid : -1;
	return find_actor(scheduler, run, occurrence, tid, NO_COMM_FIELD, &step->current);
}

/// Sets WHOLE unless the event names a CPU that cannot be.
static struct stint_error *take_other(struct scheduler *scheduler, struct analysis_run *run,
				      const struct occurrence *occurrence, struct sched_step *step, bool *whole)
{
	TRY(find_actor(scheduler, run, occurrence, (int32_t)occurrence_number(occurrence, ITS_PID), ITS_COMM,
		       &step->other));
	struct sched_thread *thread = step->other.thread;
	if (occurrence->event == ON_RUNTIME) {
		step->kind = STEP_RUNTIME;
		step->amount = occurrence_number(occurrence, ITS_RUNTIME);
		// One CPU may bring another's account up to date.
		step->cpu = thread->is_running ? thread->cpu : step->cpu;
		return NULL;
	}
	int64_t target = (int64_t)occurrence_number(occurrence, ITS_TARGET_CPU);
	int64_t origin = occurrence->event == ON_MIGRATE ? (int64_t)occurrence_number(occurrence, ITS_ORIGIN) : target;
	if (!(*whole = is_cpu(target) && is_cpu(origin)))
		return NULL;
	TRY(meet_cpu(scheduler, (int32_t)MAX(target, origin)));
	step->origin = (int32_t)origin;
	step->destination = (int32_t)target;
	if (occurrence->event == ON_MIGRATE)
		migrate(scheduler, thread, step);
	else
		wake(scheduler, thread, step->destination, step);
	return scheduler->kinds & BIT(step->kind) ? find_current(scheduler, run, occurrence, step) : NULL;
}

struct stint_error *scheduler_take(void *state, struct analysis_run *run, const struct occurrence *occurrence)
{
	struct scheduler *scheduler = state;
	const struct observation *seen = occurrence->seen;
	if (occurrence->event == ON_FORK || (occurrence->event == ON_WAKEUP && run->events_present & BIT(ON_WAKING)))
		return NULL;
	int32_t number = seen->sample.cpu;
	// Zeroing all of it would be a tenth of the work.
	struct sched_step step;
	step.cpu = number;
	step.time = seen->entry->time;
	bool whole = is_cpu(number);
	if (LIKELY(whole)) {
		TRY(meet_cpu(scheduler, number));
		scheduler->events++;
		TRY(occurrence->event == ON_SWITCH ? take_switch(scheduler, run, occurrence, &step)
						   : take_other(scheduler, run, occurrence, &step, &whole));
	}
	if (UNLIKELY(!whole)) {
		run->slice.walker->shortfall.damaged++;
		return NULL;
	}
	scheduler->cpus.items[number].heard_in = scheduler->events;
	scheduler->cpus.items[number].was_busy |= seen->sample.tid != 0;
	if (step.kind != STEP_SWITCH && !(scheduler->kinds & BIT(step.kind)))
		return NULL;
	return step.kind == STEP_RUNTIME ? scheduler->take(scheduler, run, &step) : give(scheduler, run, &step);
}

struct stint_error *scheduler_take_record(void *state, struct analysis_run *run, const struct observation *seen)
{
	struct scheduler *scheduler = state;
	const uint8_t *record = seen->entry->record;
	if (record_type(record) == PERF_RECORD_FORK)
		return sched_threads_fork(&scheduler->threads, record);
	if (record_misc(record) & MISC_LOST_SIDE_BAND)
		return NULL;
	const struct sched_step step = { STEP_LOSS, seen->sample.cpu, seen->entry->time,
					 .amount = record_lost_count(record) };
	if (is_cpu(step.cpu))
		TRY(meet_cpu(scheduler, step.cpu));
	for (int32_t cpu = 0; cpu < (int32_t)scheduler->cpus.count; cpu++)
		if (cpu == step.cpu || !is_cpu(step.cpu))
			end_gap(scheduler, cpu, step.time);
	// Any thread may have been taken to that CPU and back.
	scheduler->lost_at = step.time;
	return scheduler->kinds & BIT(STEP_LOSS) ? give(scheduler, run, &step) : NULL;
}

struct stint_error *scheduler_finish(struct scheduler *scheduler, struct analysis_run *run)
{
	// A ring that was still full at the end had no room to tell of that.
	const struct census *census = stream_census(run->stream);
	for (size_t i = scheduler->first_held; i < scheduler->held.count; i++)
		if (census->lost_samples > census->lost_records && is_in_doubt(scheduler, &scheduler->held.items[i]))
			drop_delay(scheduler, &scheduler->held.items[i]);
	FOR_EACH(cpu, &scheduler->cpus)
		cpu->heard_in = UINT64_MAX;
	TRY(give_settled(scheduler, run));
	const struct notes *notes = run->recording->notes;
	if (scheduler->unexplained_switches)
		note(notes, NOTE_WARNING,
		     "events are missing before %" PRIu64 " switch%s, so no time is measured across them. "
		     "`stint sched record` sees every thread.",
		     scheduler->unexplained_switches, scheduler->unexplained_switches == 1 ? "" : "es");
	if (scheduler->dropped_delays)
		note(notes, NOTE_WARNING, "left out %" PRIu64 " delay%s during which events may be missing",
		     scheduler->dropped_delays, plural(scheduler->dropped_delays));
	if (!(run->events_present & (BIT(ON_WAKING) | BIT(ON_WAKEUP))))
		note(notes, NOTE_WARNING,
		     "%s has no wakeups, so only the delays after preemption are known. Record with `stint sched "
		     "record`.",
		     run->recording->path);
	return NULL;
}

void scheduler_state_losses(struct analysis_run *run)
{
	static const struct table_column columns[] = {
		{ "lost", CELL_NUMBER }, { "events", CELL_NUMBER }, { "chunks", CELL_NUMBER }, { 0 }
	};
	static const struct table_shape shape = { "losses", columns, .only_in_json = true };
	const struct census *census = stream_census(run->stream);
	uint64_t lost = MAX(census->lost_records, census->lost_samples), chunks = census->by_type[PERF_RECORD_LOST];
	uint64_t all = lost + census->by_type[PERF_RECORD_SAMPLE];
	if (!lost)
		return;
	table_say(run->tables, "  INFO: %.3f%% lost events (%" PRIu64 " out of %" PRIu64 ", in %" PRIu64 " chunks)\n",
		  100.0 * (double)lost / (double)all, lost, all, chunks);
	TABLE_ROW(run->tables, &shape, { lost }, { all }, { chunks });
}

void scheduler_release(struct scheduler *scheduler)
{
	sched_threads_release(&scheduler->threads);
	VECTOR_RELEASE(&scheduler->cpus);
	VECTOR_RELEASE(&scheduler->held);
	VECTOR_RELEASE(&scheduler->state_letters);
}
