// Follows each thread and CPU through the scheduler's events, and gives the reports steps whose lengths are settled.
//
// No length is measured across missing events. The kernel tells of a loss only when it is over, and by then another CPU
// may have pulled a thread from the queue of the one that was losing. So such a thread's switch, and the steps after
// it, are held until the CPU that it came from is heard of again.
//
// If it stays silent for 65,536 steps, the delay is left out. So is that of a thread which was woken before it had left
// its CPU, and any across a switch that does not follow from the one before.
#pragma once

#include "analysis/sched/sched.h"
#include "analysis/sched/threads.h"

enum step_kind {
	STEP_SWITCH,
	STEP_WAKE,
	STEP_MIGRATE,
	/// It is never held, so it may come before earlier ones of the other kinds.
	STEP_RUNTIME,
	STEP_LOSS,
};

struct actor {
	struct sched_thread *thread;
	const struct sched_name *name;
};

/// How a thread came to a CPU. Lengths that are not known are TABLE_UNKNOWN.
struct switch_in {
	/// Since it last left one, since it became runnable, and the part of that before its last migration.
	uint64_t wait, delay, before_migration;
	int16_t prio;
	/// The letter of the state in which it had left, or 0.
	char left_as;
	/// Nothing had been seen of it, and nothing lost.
	bool is_first;
};

struct sched_step {
	enum step_kind kind;
	int32_t cpu;
	uint64_t time;
	/// What had the CPU, and what the step is about: the thread that comes in, is woken, is moved or has run.
	struct actor current, other;
	union {
		struct {
			/// When the current thread came in, or TABLE_UNKNOWN.
			uint64_t began;
			struct switch_in arrival;
			const struct call_stack *stack;
			/// As the event has it, if that was asked for.
			const char *next_comm;
			int16_t prio;
			char state;
			/// It is the CPU's first, and nothing has been lost.
			bool is_first;
			struct silent_cpus doubt;
		};
		struct {
			int32_t origin, destination;
		};
		/// Nanoseconds run, or events lost.
		uint64_t amount;
	};
};

struct sched_cpu {
	/// NULL if it is not known.
	struct sched_thread *running;
	struct sched_thread *idle;
	/// Times: its last switch, and the last at which events of it proved to be missing.
	uint64_t switched_at, gap_end;
	/// The number of its last event.
	uint64_t heard_in;
	/// One of its events came from a thread, and not from the idle task.
	bool was_busy;
};

typedef struct stint_error *step_taker(void *state, struct analysis_run *run, const struct sched_step *step);

/// The first member of each report's state, so that scheduler_take() can be the report's `take`.
struct scheduler {
	/// The report sets these, and `threads.tally_size`, when it begins.
	step_taker *take;
	/// A bit for each kind of step that it wants besides switches.
	unsigned kinds;
	bool wants_next_comm;
	size_t most_frames;

	struct sched_threads threads;
	VECTOR(struct sched_cpu) cpus;
	VECTOR(struct sched_step) held;
	size_t first_held;
	VECTOR(struct word_pair) state_letters;
	uint64_t events, lost_at, unexplained_switches, dropped_delays;
};

#define SCHEDULER_RECORDS (BIT(PERF_RECORD_LOST) | BIT(PERF_RECORD_FORK))

/// How many CPUs the recording says that its machine had, or 0.
size_t scheduler_stated_cpus(const struct analysis_run *run);

MUST_USE struct stint_error *scheduler_take(void *state, struct analysis_run *run, const struct occurrence *occurrence);
MUST_USE struct stint_error *scheduler_take_record(void *state, struct analysis_run *run,
						   const struct observation *seen);

/// Gives the steps that are still held, and notes what could not be measured.
MUST_USE struct stint_error *scheduler_finish(struct scheduler *scheduler, struct analysis_run *run);

/// Puts a line among the tables if events were lost.
void scheduler_state_losses(struct analysis_run *run);

void scheduler_release(struct scheduler *scheduler);
