#include "profile/compare/gate.h"

#include "event/event.h"
#include "profile/compare/changes.h"
#include "stream/passes/view.h"

#include <math.h>

/// A recording that lacks more than this, of what it holds, is not judged whatever the limit.
#define MOST_MISSING 0.1
/// Timers and the start of a process vary by about this much.
#define ELAPSED_NOISE_NS (10 * NS_PER_MS)
/// The running time that it takes to start a thread and to end it.
#define IDLE_THREAD_NS (0.25 * NS_PER_MS)

#define NEARLY 0.9

enum {
	/// A row that is this many times larger in one run has as good as come or gone.
	NEW_ROW_FACTOR = 20
};

void gate_begin(struct gate *gate, const struct comparison *table)
{
	gate->work = (struct comparison){ .name_cell = table->name_cell,
					  .children = table->children,
					  .steady = true,
					  .profile_count = table->profile_count };
	for (size_t i = 0; i < table->keys.count; i++) {
		const struct column *key = table->keys.items[i];
		if (key == &file_key || key == &cgroup_key)
			columns_add(&gate->work.keys, key);
		else if (key->of_frame)
			columns_add(&gate->work.keys, &symbol_key);
		else if (key == &comm_key || key == &pid_key || key == &tid_key || key == &process_key)
			columns_add(&gate->work.keys, &comm_key);
	}
}

unsigned gate_details(const struct gate *gate, const struct recording *recording)
{
	return columns_details(&gate->work.keys) | (recording_wait_event(recording) != NO_EVENT ? DETAIL_STATE : 0);
}

static double throttled_share(const struct census *census, const struct recording *recording)
{
	uint64_t begun = census->by_type[PERF_RECORD_THROTTLE];
	if (!begun)
		return 0;
	uint32_t event = recording_cpu_event(recording);
	if (begun != census->by_type[PERF_RECORD_UNTHROTTLE] || event >= census->events.count)
		return INFINITY;
	const struct perf_event_attr *attr = &recording->events.items[event].attr;
	double each_ns = attr->freq	       ? (double)NS_PER_SECOND / (double)attr->sample_freq
			 : attr_is_clock(attr) ? (double)attr->sample_period
					       : 0;
	double sampled_ns = each_ns * (double)census->events.items[event].samples;
	return sampled_ns > 0 ? (double)census->throttled_ns / sampled_ns : INFINITY;
}

struct stint_error *gate_add(struct gate *gate, struct gate_run run, const struct profile *profile,
			     const struct recording *recording, const struct census *census,
			     const struct filter *filter)
{
	// A repaired copy reads without a warning, but holds no more of the run than its source did.
	run.is_partial |= census->bookends.open > 0 || census->bookends.is_full || heap_has_losses(&recording->heap);
	// A flight recorder keeps as many samples of a slow run as of a quick one.
	FOR_EACH(event, &recording->events)
		run.is_partial |= event->attr.write_backward;
	run.command_ended = census_command_ended(census);
	double lost = census_lost_share(census);
	run.dropped = lost < 1 ? lost / (1 - lost) : INFINITY;
	run.throttled = throttled_share(census, recording);
	TRY_ALLOC(VECTOR_PUSH(&gate->runs, run));
	return comparison_add(&gate->work, profile, recording, filter);
}

struct stint_error *gate_add_elapsed(struct gate *gate, const struct profile *profile, const struct thread_spans *spans,
				     const struct filter *filter)
{
	struct gate_run *run = VECTOR_LAST(&gate->runs);
	run->has_elapsed = true;
	return elapsed_measure(profile, spans, filter, &gate->strings, &run->elapsed);
}

/// One event of one later recording, beside the baseline's.
struct trial {
	const struct compared_table *table;
	size_t profile;
	/// Added to every sum of the baseline, and to every sum of the other.
	double old_extra, new_extra;
};

struct rise {
	struct trial trial;
	/// NULL for the total.
	const struct compared_row *row;
	double percent;
};

static double growth_of(const struct trial *trial, const struct sum *sums)
{
	return (double)sums[trial->profile].period + trial->new_extra - ((double)sums[0].period + trial->old_extra);
}

static double evidence_of(const struct trial *trial, const struct sum *sums)
{
	double old = (double)sums[0].period + trial->old_extra, growth = growth_of(trial, sums);
	return growth > 0 ? period_evidence(trial->table, trial->profile, old, old + growth) : 0;
}

static double percent_of_baseline(const struct trial *trial, double growth)
{
	return 100 * growth / fmax((double)trial->table->shown[0].period + trial->old_extra, 1);
}

/// Whether its time may have had another name in the other run.
static bool may_have_moved(const struct trial *trial, const struct compared_row *row)
{
	uint64_t old = row->sums[0].period, new = row->sums[trial->profile].period;
	return row->is_fleeting || MIN(old, new) <= MAX(old, new) / NEW_ROW_FACTOR;
}

static void consider(struct rise *worst, const struct trial *trial, const struct compared_row *row, double growth)
{
	double percent = percent_of_baseline(trial, growth);
	if (percent > worst->percent &&
	    evidence_is_enough(trial->table, evidence_of(trial, row ? row->sums : trial->table->shown)))
		*worst = (struct rise){ *trial, row, percent };
}

/// What the rows that may have moved lost together.
static double moved_period(const struct trial *trial)
{
	double moved = 0;
	FOR_EACH(row, trial->table)
		if (may_have_moved(trial, row))
			moved += (double)row->sums[0].period - (double)row->sums[trial->profile].period;
	return moved;
}

/// Time that only changed its name is no growth. So a row that may have moved counts for no more than MOST, and what
/// such rows lost is taken off each of the others, where it may have gone.
static double own_growth(const struct trial *trial, const struct compared_row *row, double moved, double most)
{
	double growth = growth_of(trial, row->sums);
	return may_have_moved(trial, row) ? fmin(growth, most) : growth - fmax(moved, 0);
}

static void try_rows(const struct trial *trial, struct rise *worst)
{
	double total = growth_of(trial, trial->table->shown), moved = moved_period(trial);
	consider(worst, trial, NULL, total);
	FOR_EACH(row, trial->table)
		consider(worst, trial, row, own_growth(trial, row, moved, total));
}

/// What is assumed of the samples that the kernel did not deliver.
enum leaning {
	AS_RECORDED,
	ALL_AGAINST_THE_NEW,
	ALL_FOR_THE_NEW,
};

static double missing_period(const struct gate *gate, const struct compared_table *table, size_t profile)
{
	const struct gate_run *run = &gate->runs.items[profile];
	return (run->dropped + run->throttled) * (double)table->totals[profile].period;
}

static struct rise worst_rise(const struct gate *gate, enum leaning leaning)
{
	struct rise worst = { 0 };
	const struct gate_run *runs = gate->runs.items;
	FOR_EACH(table, &gate->work.tables) {
		for (size_t profile = 1; profile < gate->runs.count; profile++) {
			struct trial trial = { table, profile };
			if (leaning == ALL_FOR_THE_NEW)
				trial.old_extra = missing_period(gate, table, 0);
			if (leaning == ALL_AGAINST_THE_NEW)
				trial.new_extra = missing_period(gate, table, profile);
			double more_idle =
				(double)runs[profile].elapsed.idle_threads - (double)runs->elapsed.idle_threads;
			if (table->is_time && runs->has_elapsed && more_idle > 0)
				trial.new_extra -= more_idle * IDLE_THREAD_NS;
			try_rows(&trial, &worst);
		}
	}
	return worst;
}

static int compare_suspects(const struct trial *trial, const struct compared_row *a, const struct compared_row *b)
{
	int order = COMPARE(a->height, b->height);
	order = order ? order : COMPARE(growth_of(trial, b->sums), growth_of(trial, a->sums));
	order = order ? order : strcmp(a->key.frame_cells, b->key.frame_cells);
	return order ? order : strcmp(a->key.context_cells, b->key.context_cells);
}

/// Where the time that changed its name is likely to have gone, or to have come from.
struct moves {
	double moved;
	/// Of the other rows: the one that grew by about as much, and what those that really shrank lost.
	const struct compared_row *heir;
	double shrunk;
};

static struct moves trace_moves(const struct trial *trial)
{
	struct moves moves = { moved_period(trial) };
	double nearest = moves.moved / 2;
	FOR_EACH(row, trial->table) {
		if (may_have_moved(trial, row))
			continue;
		double growth = growth_of(trial, row->sums), old = (double)row->sums[0].period;
		if (growth < 0 &&
		    evidence_is_enough(trial->table, period_evidence(trial->table, trial->profile, old, old + growth)))
			moves.shrunk -= growth;
		if (fabs(growth - moves.moved) < nearest) {
			nearest = fabs(growth - moves.moved);
			moves.heir = row;
		}
	}
	return moves;
}

/// How much of a row's growth is real, and is not likely to be a move.
static double blame(const struct trial *trial, const struct moves *moves, const struct compared_row *row)
{
	if (!evidence_is_enough(trial->table, evidence_of(trial, row->sums)))
		return 0;
	return own_growth(trial, row, row == moves->heir ? moves->moved : 0, -moves->moved - moves->shrunk);
}

/// Of the rows that grew much, the one that grew most. But all that call the culprit grow by as much as it does. So
/// with callers it is the innermost of those in which the growth is about the greatest part of their time.
static const struct compared_row *culprit_of(const struct gate *gate, const struct trial *trial)
{
	const struct moves moves = trace_moves(trial);
	double most = 0, strongest = 0;
	FOR_EACH(row, trial->table)
		most = fmax(most, blame(trial, &moves, row));
	FOR_EACH(row, trial->table)
		if (gate->work.children && blame(trial, &moves, row) > most / 2)
			strongest = fmax(strongest, evidence_of(trial, row->sums));
	const struct compared_row *best = NULL;
	FOR_EACH(row, trial->table)
		if (blame(trial, &moves, row) > most / 2 && evidence_of(trial, row->sums) >= NEARLY * strongest &&
		    (!best || compare_suspects(trial, row, best) < 0))
			best = row;
	return best;
}

static void text_row(struct text *out, const struct gate *gate, const struct compared_row *row)
{
	const struct compared_row shown = { { row->thread_cells, row->key.frame_cells } };
	for (size_t i = 0; i < gate->work.keys.count; i++) {
		const char *cell = compared_cell(&gate->work, &shown, i);
		text_format(out, "%s%.*s", i ? " " : "", (int)strcspn(cell, "\n"), cell);
	}
}

static void text_rise(struct text *out, const struct gate *gate, const struct rise *rise)
{
	const struct trial *trial = &rise->trial;
	const struct compared_row *culprit = gate->work.keys.count ? culprit_of(gate, trial) : NULL;
	double own = culprit ? percent_of_baseline(trial, growth_of(trial, culprit->sums)) : 0;
	bool is_alone = own > gate->limit;
	const struct compared_row *subject = is_alone ? culprit : gate->work.keys.count ? rise->row : NULL;
	text_format(out, "in %s, ", gate->runs.items[trial->profile].path);
	if (subject)
		text_row(out, gate, subject);
	else
		text_put(out, "the total");
	text_format(out, " grew by %.1f%% of the baseline's %s, which is above --fail-above %g",
		    is_alone ? own : rise->percent,
		    strcmp(trial->table->event, WALL_EVENT_NAME) != 0 ? trial->table->event : "running time",
		    gate->limit);
	if (culprit && culprit != subject) {
		text_put(out, "; most of all in ");
		text_row(out, gate, culprit);
	}
}

static bool took_longer(const struct gate *gate, const struct gate_run *run, struct text *reason)
{
	const struct gate_run *baseline = gate->runs.items;
	if (!gate->judges_elapsed || !baseline->has_elapsed || !run->has_elapsed)
		return false;
	double growth = elapsed_growth(&baseline->elapsed, &run->elapsed);
	double percent = 100 * growth / (double)MAX(baseline->elapsed.ns, 1);
	if (growth <= ELAPSED_NOISE_NS || percent <= gate->limit)
		return false;
	text_format(reason, "in %s, the elapsed time grew by %.1f%% of the baseline's, which is above --fail-above %g",
		    run->path, percent, gate->limit);
	const struct wait_site *site = elapsed_culprit(&baseline->elapsed, &run->elapsed);
	if (site && *site->key.call && *site->key.caller)
		text_format(reason, "; %s waits longer in %s", site->key.caller, site->key.call);
	else if (site)
		text_format(reason, "; the waits in %s%s are longer", site->key.caller, site->key.call);
	return true;
}

#define CANNOT_JUDGE "--fail-above cannot judge %s, because "

static enum gate_verdict blame_the_kernel(const struct gate_run *run, struct text *reason)
{
	if (run->throttled > run->dropped)
		text_format(reason, CANNOT_JUDGE "its sampling was throttled. Record with a lower frequency (-F).",
			    run->path);
	else
		text_format(reason, CANNOT_JUDGE "it lost too many samples. Record with larger rings (-m).", run->path);
	return VERDICT_UNKNOWN;
}

static bool is_unfit(const struct gate *gate, size_t profile, struct text *reason)
{
	const struct gate_run *run = &gate->runs.items[profile];
	// A server is stopped in every run, but a command that ended in one has been cut short in the other, or
	// that lacks its start, as the later files of --switch-output do.
	bool was_stopped = false;
	FOR_EACH(other, &gate->runs)
		was_stopped |= other->command_ended && !run->command_ended;
	if (run->is_partial || was_stopped)
		text_format(reason, CANNOT_JUDGE "it holds only a part of its run. Record the whole run again.",
			    run->path);
	else if (run->dropped + run->throttled > MOST_MISSING)
		blame_the_kernel(run, reason);
	FOR_EACH(table, &gate->work.tables)
		if (!reason->count && table->is_sampled && profile && table->unmatched_in == profile)
			text_format(reason,
				    CANNOT_JUDGE
				    "it does not count the baseline's %s. Record both with the same flags, as "
				    "the same user.",
				    run->path, table->event);
	return reason->count;
}

static bool is_too_much(const struct gate *gate, struct rise rise)
{
	return rise.trial.table && rise.percent > gate->limit;
}

enum gate_verdict gate_judge(const struct gate *gate, struct text *reason)
{
	for (size_t profile = 0; profile < gate->runs.count; profile++)
		if (is_unfit(gate, profile, reason))
			return VERDICT_UNKNOWN;
	struct rise rise = worst_rise(gate, AS_RECORDED);
	if (is_too_much(gate, rise) && is_too_much(gate, worst_rise(gate, ALL_FOR_THE_NEW))) {
		text_rise(reason, gate, &rise);
		return VERDICT_SLOWER;
	}
	if (is_too_much(gate, rise))
		return blame_the_kernel(gate->runs.items, reason);
	for (size_t profile = 1; profile < gate->runs.count; profile++)
		if (took_longer(gate, &gate->runs.items[profile], reason))
			return VERDICT_SLOWER;
	rise = worst_rise(gate, ALL_AGAINST_THE_NEW);
	return is_too_much(gate, rise) ? blame_the_kernel(&gate->runs.items[rise.trial.profile], reason)
				       : VERDICT_PASSES;
}

void gate_release(struct gate *gate)
{
	comparison_release(&gate->work);
	FOR_EACH(run, &gate->runs)
		elapsed_release(&run->elapsed);
	VECTOR_RELEASE(&gate->runs);
	strings_release(&gate->strings);
}
