#include "stream/passes/running_shares.h"

enum {
	/// A thread has a timer on each CPU, and the kernel swaps those of threads that follow each other. So its
	/// samples can come this many periods late.
	MOST_PERIODS_LATE = 2
};

void running_shares_begin_window(struct running_shares *shares)
{
	shares->samples.count = 0;
	shares->tick++;
	shares->tick_time = 0;
}

static struct thread_share *thread_at(struct running_shares *shares, int32_t tid, uint64_t time)
{
	if (shares->tick_time && time > shares->tick_time)
		running_shares_begin_window(shares);
	struct thread_share *thread = SET_ADD(&shares->threads, tid);
	if (thread && thread->tick != shares->tick) {
		thread->tick = shares->tick;
		thread->latest = 0;
	}
	return thread;
}

static uint64_t scaled(uint64_t value, uint64_t by, uint64_t over)
{
	return over ? (uint64_t)MIN((long double)value * by / over, (long double)INT64_MAX) : 0;
}

static void add_credit(struct thread_share *thread, uint64_t more, uint64_t less)
{
	thread->credit_ns = (int64_t)((uint64_t)thread->credit_ns + more - less);
}

struct stint_error *running_shares_add_sample(struct running_shares *shares, struct completed *done,
					      const struct sample *sample)
{
	struct thread_share *thread = thread_at(shares, sample->tid, VECTOR_LAST(&done->entries)->time);
	TRY_ALLOC(thread &&
		  VECTOR_PUSH(&shares->samples, (struct shared_sample){ sample->time, sample->period,
									done->terms.count - 1, thread->latest }));
	thread->latest = shares->samples.count;
	thread->last_cpu = sample->cpu;
	uint64_t *period = &VECTOR_LAST(&done->terms)->period;
	*period = shares->clock_period_ns ? sample->period : scaled(sample->period, shares->cycles_ns, shares->cycles);
	add_credit(thread, 0, *period);
	return NULL;
}

#define FOR_EACH_SAMPLE(sample, shares, thread)                                                                       \
	for (struct shared_sample *sample = (thread)->latest ? &(shares)->samples.items[(thread)->latest - 1] : NULL; \
	     sample; sample = sample->earlier ? &(shares)->samples.items[sample->earlier - 1] : NULL)

/// Cycles take all the time. A clock's samples keep their periods, unless those are more than the thread has run.
static void settle_periods(struct running_shares *shares, struct completed *done, struct thread_share *thread)
{
	uint64_t whole = 0, given = 0, before = 0;
	FOR_EACH_SAMPLE(sample, shares, thread)
	{
		whole += sample->period;
		add_credit(thread, done->terms.items[sample->index].period, 0);
	}
	uint64_t time = MAX(thread->credit_ns, 0);
	if (shares->clock_period_ns) {
		time = MIN(time, whole);
	} else if (whole) {
		shares->cycles += whole;
		shares->cycles_ns += time;
	}
	FOR_EACH_SAMPLE(sample, shares, thread)
	{
		before += sample->period;
		uint64_t until = time == whole ? before : scaled(time, before, whole);
		sample->period = done->terms.items[sample->index].period = until - given;
		given = until;
	}
	add_credit(thread, 0, given);
}

/// Leaves each span with what its samples do not account for, and with enough to be chosen if all are accounted for.
static void subtract_samples(const struct running_shares *shares, const struct thread_share *thread,
			     struct time_spans *spans)
{
	size_t place = spans->count;
	FOR_EACH_SAMPLE(sample, shares, thread)
	{
		while (place > 1 && spans->items[place - 1].start >= sample->time)
			place--;
		if (place)
			spans->items[place - 1].nanoseconds -=
				MIN(sample->period, spans->items[place - 1].nanoseconds - 1);
	}
}

struct stint_error *running_shares_add_time(struct running_shares *shares, struct completed *done,
					    const struct running_time *running, struct time_spans *spans,
					    struct unsampled_running *rest)
{
	struct thread_share *thread = thread_at(shares, running->tid, running->time);
	TRY_ALLOC(thread);
	shares->has_times = true;
	add_credit(thread, running->nanoseconds, 0);
	if (running->is_counted || !shares->clock_period_ns)
		settle_periods(shares, done, thread);
	subtract_samples(shares, thread, spans);
	thread->latest = 0;

	uint64_t credit = MAX(thread->credit_ns, 0);
	uint64_t periods_late = running->is_last ? 0 : running->is_counted ? MOST_PERIODS_LATE : 1;
	uint64_t kept = MIN(periods_late * shares->clock_period_ns, credit);
	*rest = (struct unsampled_running){ credit - kept, thread->last_cpu };
	add_credit(thread, 0, rest->nanoseconds);
	if (running->is_last)
		SET_REMOVE(&shares->threads, thread);
	else
		shares->tick_time = running->time;
	return NULL;
}

void running_shares_release(struct running_shares *shares)
{
	SET_RELEASE(&shares->threads);
	VECTOR_RELEASE(&shares->samples);
}
