#include "profile/compare/elapsed.h"

#include "perfdata/waits.h"
#include "profile/compare/stems.h"
#include "profile/frame_kinds.h"

#include <math.h>

/// Enough to start and to end.
#define MOST_IDLE_RUNNING_NS NS_PER_MS

struct life {
	int32_t key, pid;
	uint64_t shown_ns, running_ns, blocked_ns, preempted_ns;
	/// Those times are taken to be spread evenly over this span, of which only the part from `counts_from` counts.
	uint64_t start, end, counts_from;
};

struct elapsed_meter {
	const struct profile *profile;
	struct strings *strings;
	SET(struct life) lives;
	struct text name;
	VECTOR(struct life) counted;
	VECTOR(struct layer) layers;
};

static void elapsed_meter_release(struct elapsed_meter *meter)
{
	SET_RELEASE(&meter->lives);
	text_release(&meter->name);
	VECTOR_RELEASE(&meter->counted);
	VECTOR_RELEASE(&meter->layers);
}

static const struct frame *frame_at(const struct profile *profile, const struct pile *pile, size_t position)
{
	return &profile->frames.items[chain_frame(profile, pile, position)];
}

static bool is_shown(const struct profile *profile, const struct pile *pile, const struct filter *filter)
{
	const struct frame *leaf = &profile->frames.items[pile->key.leaf];
	if (filter_shows_place(filter, leaf->key.binary, leaf->symbol))
		return true;
	if (leaf->key.offset != WAITING_FRAME || chain_depth(profile, pile) < 2)
		return false;
	leaf = frame_at(profile, pile, 1);
	return filter_shows_place(filter, leaf->key.binary, leaf->symbol);
}

static const char *name_of(struct elapsed_meter *meter, const struct frame *frame)
{
	struct text *name = &meter->name;
	name->count = 0;
	if (frame && !frame->symbol)
		text_put(name, binary_short_name(frame->key.binary));
	else if (frame)
		text_stem(name, frame);
	const char *interned = strings_intern(meter->strings, text_string(name), name->count);
	return name->failed ? NULL : interned;
}

static struct stint_error *add_wait(struct elapsed_meter *meter, const struct pile *pile, struct elapsed *elapsed)
{
	const struct frame *call = NULL, *caller = NULL;
	size_t own = cause_depth(meter->profile, &meter->profile->stacks.items[pile->key.stack]);
	for (size_t i = own; i < chain_depth(meter->profile, pile) && !caller; i++) {
		const struct frame *frame = frame_at(meter->profile, pile, i);
		if (is_user_code(frame))
			*(is_in_c_library(frame) ? &call : &caller) = frame;
	}
	struct wait_site_key key = { name_of(meter, call), name_of(meter, caller) };
	struct wait_site *site = key.call && key.caller ? SET_ADD(&elapsed->sites, key) : NULL;
	TRY_ALLOC(site);
	site->ns += pile->sum.period;
	return NULL;
}

static bool is_idle(const struct life *life)
{
	return life->key != life->pid && life->running_ns <= MOST_IDLE_RUNNING_NS &&
	       life->blocked_ns > life->running_ns;
}

/// An idle thread counts where it outlives its main thread, or if a filter PICKS it and leaves no other.
static struct stint_error *choose_lives(struct elapsed_meter *meter, const struct thread_spans *spans, bool picks)
{
	bool any_busy = false;
	FOR_EACH(life, &meter->lives) {
		const struct thread_span *span = SET_FIND(spans, life->key);
		life->counts_from = life->start = span ? span->start : 0;
		life->end = MAX(span ? span->end : 0, life->start + 1);
		any_busy |= life->shown_ns && !is_idle(life);
	}
	FOR_EACH(life, &meter->lives) {
		if (is_idle(life) && (any_busy || !picks)) {
			const struct thread_span *main = SET_FIND(spans, life->pid);
			life->counts_from = MAX(life->start, main ? main->end : life->end);
		}
		if (life->shown_ns && life->counts_from < life->end)
			TRY_ALLOC(VECTOR_PUSH(&meter->counted, *life));
	}
	return NULL;
}

static double rate_of(const struct life *life, uint64_t ns)
{
	return (double)ns / (double)(life->end - life->start);
}

static int longest_first(const void *left, const void *right, void *unused)
{
	const struct life *a = left, *b = right;
	return COMPARE(is_idle(a), is_idle(b)) ?: COMPARE(b->shown_ns, a->shown_ns) ?: COMPARE(a->key, b->key);
}

static int most_preempted_first(const void *left, const void *right, void *unused)
{
	const struct life *a = left, *b = right;
	return COMPARE(rate_of(b, b->preempted_ns), rate_of(a, a->preempted_ns)) ?: COMPARE(a->key, b->key);
}

struct lives_sum {
	double shown_ns, preempted_ns;
};

/// Each moment counts once, for the thread that is first in this ORDER among those that were there.
static struct stint_error *sum_lives(struct elapsed_meter *meter, int (*order)(const void *, const void *, void *),
				     struct lives_sum *sum)
{
	VECTOR_SORT(&meter->counted, order, NULL);
	meter->layers.count = 0;
	FOR_EACH(life, &meter->counted)
		TRY_ALLOC(VECTOR_PUSH(&meter->layers, (struct layer){ life->counts_from, life->end }));
	TRY_ALLOC(layers_stack(meter->layers.items, meter->layers.count));
	for (size_t i = 0; i < meter->counted.count; i++) {
		const struct life *life = &meter->counted.items[i];
		sum->shown_ns += rate_of(life, life->shown_ns) * (double)meter->layers.items[i].bare;
		sum->preempted_ns += rate_of(life, life->preempted_ns) * (double)meter->layers.items[i].bare;
	}
	return NULL;
}

struct stint_error *elapsed_measure(const struct profile *profile, const struct thread_spans *spans,
				    const struct filter *filter, struct strings *strings, struct elapsed *elapsed)
{
	SCOPED(elapsed_meter) meter = { profile, strings };
	FOR_EACH(pile, &profile->piles) {
		const struct context_key *context = &profile->contexts.items[pile->key.context].key;
		if (!filter_shows_context(filter, context))
			continue;
		struct life *life = SET_ADD(&meter.lives, context->tid);
		TRY_ALLOC(life);
		life->pid = context->pid;
		life->running_ns += context->state == STATE_RUNNING ? pile->sum.period : 0;
		life->blocked_ns += context->state == STATE_BLOCKED ? pile->sum.period : 0;
		if (!is_shown(profile, pile, filter))
			continue;
		life->shown_ns += pile->sum.period;
		life->preempted_ns += context->state == STATE_PREEMPTED ? pile->sum.period : 0;
		if (context->state == STATE_BLOCKED)
			TRY(add_wait(&meter, pile, elapsed));
	}
	FOR_EACH(life, &meter.lives) {
		elapsed->idle_threads += is_idle(life);
		elapsed->most_preempted_ns = MAX(elapsed->most_preempted_ns, life->preempted_ns);
	}
	TRY(choose_lives(&meter, spans, filter_picks_tasks(filter) || filter_picks_places(filter)));
	struct lives_sum longest = { 0 }, most_preempted = { 0 };
	TRY(sum_lives(&meter, longest_first, &longest));
	TRY(sum_lives(&meter, most_preempted_first, &most_preempted));
	elapsed->ns = llround(longest.shown_ns);
	elapsed->own_preempted_ns = llround(longest.preempted_ns);
	elapsed->most_preempted_ns = MAX(elapsed->most_preempted_ns, (uint64_t)llround(most_preempted.preempted_ns));
	return NULL;
}

double elapsed_growth(const struct elapsed *old, const struct elapsed *new)
{
	// Any thread that lacked a CPU may have held the run up, but only the longest one certainly did.
	uint64_t old_delay = MIN(MAX(new->most_preempted_ns, old->own_preempted_ns), old->most_preempted_ns);
	return ((double)new->ns - (double)new->most_preempted_ns) - ((double)old->ns - (double)old_delay);
}

static int compare_sites(const struct wait_site *a, const struct wait_site *b)
{
	int order = strcmp(a->key.caller, b->key.caller);
	return order ? order : strcmp(a->key.call, b->key.call);
}

const struct wait_site *elapsed_culprit(const struct elapsed *old, const struct elapsed *new)
{
	const struct wait_site *best = NULL;
	double most = 0, whole = elapsed_growth(old, new);
	FOR_EACH(site, &new->sites) {
		const struct wait_site *before = SET_FIND(&old->sites, site->key);
		double growth = (double)site->ns - (before ? (double)before->ns : 0);
		if (growth <= 0 || !(*site->key.call || *site->key.caller))
			continue;
		// Whoever waits for the culprit grows by as much, but from more. A new idle thread grows by too much.
		double fit = fmin(growth, whole) / fmax(growth, whole) * growth / (double)site->ns;
		if (fit > most || (best && fit == most && compare_sites(site, best) < 0)) {
			most = fit;
			best = site;
		}
	}
	return best;
}

void elapsed_release(struct elapsed *elapsed)
{
	SET_RELEASE(&elapsed->sites);
}
