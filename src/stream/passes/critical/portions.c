#include "stream/passes/critical/portions.h"

#include "base/bisect.h"

enum {
	/// Visits to a stretch with more are taken together, which bounds their cost.
	MOST_WAITS_PER_VISIT = 64,
	/// Running time that is within so many standard deviations of its samples' is all theirs.
	MOST_DEVIATIONS = 4,
};

/// Where a thread ran for so much longer than its samples say.
struct shortage {
	uint64_t start, end;
	double nanoseconds;
};

/// What the path has spent on a thread.
struct tab {
	/// Visits to one stretch in one range that are yet to be shared out: `nanoseconds` from `start` to `end`.
	struct time_span visits;
	struct stretch stretch;
	size_t range;

	uint64_t running_ns;
	/// The periods of the samples that were taken on the path, and how much chance can have changed that sum.
	double sampled, variance;
	/// From the last.
	VECTOR(struct shortage) shortages;
};

/// Hands out a whole number by weights, so that the parts add up to it.
struct dealer {
	uint64_t amount;
	double whole, weighed;
	uint64_t dealt;
};

static uint64_t at_most(double value, uint64_t most)
{
	return value >= (double)most ? most : value > 0 ? (uint64_t)value : 0;
}

static uint64_t deal(struct dealer *dealer, double weight)
{
	uint64_t before = dealer->dealt;
	dealer->weighed += weight;
	if (weight > 0)
		dealer->dealt = MAX(before, at_most(dealer->weighed / dealer->whole * (double)dealer->amount + 0.5,
						    dealer->amount));
	return dealer->dealt - before;
}

struct stint_error *portions_begin(struct portions *portions, size_t record_count)
{
	TRY_ALLOC(portions->firsts = calloc(record_count + 1, sizeof(*portions->firsts)));
	portions->record_count = record_count;
	TRY_ALLOC(portions->tabs = calloc(portions->threads->count + 1, sizeof(*portions->tabs)));
	return NULL;
}

static struct stint_error *add_portion(struct portions *portions, uint32_t record, struct portion portion)
{
	if (!portion.nanoseconds)
		return NULL;
	portion.next = portions->firsts[record];
	TRY_ALLOC(portions->count < UINT32_MAX && VECTOR_PUSH(portions, portion));
	portions->firsts[record] = portions->count;
	return NULL;
}

/// It ran for RUN's nanoseconds on the path, of which each sample in that time stands for WEIGHT times its period.
static struct stint_error *share_running(struct portions *portions, const struct path_thread *thread, struct tab *tab,
					 struct time_span run, double weight)
{
	const struct path_samples *samples = &thread->samples;
	double sampled = 0, period = (double)portions->clock_period_ns;
	for (size_t i = BISECT(samples->count, at, samples->items[at].time < run.start);
	     i < samples->count && samples->items[i].time < run.end; i++) {
		const struct path_sample *sample = &samples->items[i];
		uint64_t share = at_most(sample->period * weight + 0.5, INT64_MAX);
		TRY(add_portion(portions, sample->record, (struct portion){ sample->time, sample->time, share }));
		sampled += (double)share;
	}
	tab->running_ns += run.nanoseconds;
	tab->sampled += sampled;
	tab->variance += MIN((double)run.nanoseconds, period * weight) * period * weight;
	double lacking = (double)run.nanoseconds - sampled;
	TRY_ALLOC(lacking <= 0 || VECTOR_PUSH(&tab->shortages, (struct shortage){ run.start, run.end, lacking }));
	return NULL;
}

static double time_within(const struct path_wait *wait, const struct time_span *span)
{
	uint64_t start = MAX(wait->start, span->start), end = MIN(wait->end, span->end);
	return start < end ? (double)(end - start) * ((double)wait->nanoseconds / (double)(wait->end - wait->start))
			   : 0;
}

/// The path is on a thread while that runs, or waits for anything but a waker. So those share the visits, and waits
/// that have a waker get only what is too much for them: the path could not follow it there.
static struct stint_error *share_visits(struct portions *portions, const struct path_thread *thread, struct tab *tab)
{
	const struct time_span visits = tab->visits;
	const struct stretch *stretch = &tab->stretch;
	const struct path_wait *waits = thread->waits.items;
	if (!visits.nanoseconds)
		return NULL;
	tab->visits.nanoseconds = 0;
	TRY_ALLOC(!portions->path ||
		  VECTOR_PUSH(portions->path, (struct path_visit){ thread->pid, thread->tid, visits }));
	struct dealer woken = { 0 }, staying = { 0 };
	for (uint32_t i = stretch->first; i < stretch->after; i++)
		(waits[i].waker ? &woken : &staying)->whole += time_within(&waits[i], &visits);
	double active = (double)(visits.end - visits.start) - woken.whole;
	// Among pooled waits, the walk has chosen times at which the thread was not waiting.
	double room = stretch->pooled ? (double)(stretch->end - stretch->start) - (double)stretch->woken_ns : active;
	uint64_t kept = woken.whole > 0 ? at_most(room + 0.5, visits.nanoseconds) : visits.nanoseconds;
	double weight = (double)kept / MAX(active, 1);
	woken.amount = visits.nanoseconds - kept;
	staying.amount = at_most(staying.whole * weight + 0.5, kept);
	for (uint32_t i = stretch->first; i < stretch->after; i++) {
		const struct path_wait *wait = &waits[i];
		uint64_t share = deal(wait->waker ? &woken : &staying, time_within(wait, &visits));
		struct portion portion = { MAX(wait->start, visits.start), MIN(wait->end, visits.end), share };
		double count = wait->count == 1 ? 1 : (double)share / (double)wait->nanoseconds * wait->count;
		portion.count = at_most(count + 0.5, INT32_MAX);
		TRY(add_portion(portions, wait->record, portion));
	}
	portions->total_ns += woken.dealt + staying.dealt;
	struct time_span run = { visits.start, visits.end, kept - staying.dealt };
	return run.nanoseconds ? share_running(portions, thread, tab, run, weight) : NULL;
}

struct stint_error *portions_charge(struct portions *portions, const struct path_thread *thread,
				    const struct stretch *stretch, uint64_t start, uint64_t end)
{
	struct tab *tab = &portions->tabs[thread - portions->threads->items];
	const struct range *ranges = portions->ranges->items;
	// The times of visits among pooled waits are made up, so only their sum counts.
	bool joins = stretch->pooled || stretch->after - stretch->first > MOST_WAITS_PER_VISIT;
	for (size_t i = BISECT(portions->ranges->count, at, ranges[at].first < end); i-- && ranges[i].last > start;) {
		uint64_t from = MAX(start, ranges[i].first), to = MIN(end, ranges[i].last);
		if (from >= to)
			continue;
		if (!joins || tab->range != i || tab->stretch.end != stretch->end)
			TRY(share_visits(portions, thread, tab));
		if (!tab->visits.nanoseconds) {
			tab->visits.end = to;
			tab->stretch = *stretch;
			tab->range = i;
		}
		tab->visits.start = from;
		tab->visits.nanoseconds += to - from;
	}
	return NULL;
}

/// How much of the running time goes to the samples. What they miss of it may be the kernel's part, or chance.
static uint64_t sampled_time(const struct portions *portions, const struct tab *tab)
{
	double lacking = (double)tab->running_ns - tab->sampled, period = (double)portions->clock_period_ns;
	bool is_chance = lacking <= period || (portions->samples_kernel &&
					       lacking * lacking <= MOST_DEVIATIONS * MOST_DEVIATIONS * tab->variance);
	return tab->sampled > 0 && (is_chance || !portions->clock_period_ns) ? tab->running_ns
									     : at_most(tab->sampled, tab->running_ns);
}

static struct stint_error *settle_running(struct portions *portions, const struct path_thread *thread, struct tab *tab)
{
	// The rest is time that was not recorded.
	if (portions->threads->has_running_times)
		tab->running_ns = MIN(tab->running_ns, thread->ran_ns);
	struct dealer sampled = { sampled_time(portions, tab), tab->sampled };
	FOR_EACH(sample, &thread->samples) {
		struct portion *portion = portions_first(portions, sample->record);
		if (portion)
			portion->nanoseconds = deal(&sampled, (double)portion->nanoseconds);
	}
	struct dealer rest = { tab->running_ns - sampled.dealt };
	FOR_EACH(shortage, &tab->shortages)
		rest.whole += shortage->nanoseconds;
	const struct path_samples *times = &thread->running_times;
	FOR_EACH(shortage, &tab->shortages) {
		size_t covering = BISECT(times->count, at, times->items[at].time < shortage->end);
		uint32_t record =
			times->count ? times->items[MIN(covering, times->count - 1)].record : thread->last_record;
		TRY(add_portion(portions, record,
				(struct portion){ shortage->start, shortage->end, deal(&rest, shortage->nanoseconds),
						  .is_unsampled = true }));
	}
	portions->total_ns += sampled.dealt + rest.dealt;
	return NULL;
}

static void release_tabs(struct portions *portions)
{
	for (size_t i = 0; portions->tabs && i < portions->threads->count; i++)
		VECTOR_RELEASE(&portions->tabs[i].shortages);
	free(TAKE(portions->tabs));
}

struct stint_error *portions_end(struct portions *portions)
{
	FOR_EACH(thread, portions->threads) {
		struct tab *tab = &portions->tabs[thread - portions->threads->items];
		TRY(share_visits(portions, thread, tab));
		TRY(settle_running(portions, thread, tab));
	}
	release_tabs(portions);
	return NULL;
}

void portions_release(struct portions *portions)
{
	release_tabs(portions);
	free(TAKE(portions->firsts));
	VECTOR_RELEASE(portions);
}
