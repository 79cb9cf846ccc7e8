#include "profile/compare/elapsed.h"

#include "perfdata/waits.h"
#include "profile/compare/stems.h"
#include "profile/frame_kinds.h"

#include <math.h>

/// Enough to start and to end.
#define MOST_IDLE_RUNNING_NS NS_PER_MS

struct life {
	int32_t key;
	bool is_main;
	uint64_t shown_ns, running_ns, blocked_ns, preempted_ns;
};

struct elapsed_meter {
	const struct profile *profile;
	struct strings *strings;
	SET(struct life) lives;
	struct text name;
};

static void elapsed_meter_release(struct elapsed_meter *meter)
{
	SET_RELEASE(&meter->lives);
	text_release(&meter->name);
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
	for (size_t i = 0; i < chain_depth(meter->profile, pile) && !caller; i++) {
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
	return !life->is_main && life->running_ns <= MOST_IDLE_RUNNING_NS && life->blocked_ns > life->running_ns;
}

/// A filter may hide the main thread. An idle one then counts only if no other is left.
static bool outlasts(const struct life *life, const struct life *other)
{
	if (is_idle(life) != is_idle(other))
		return is_idle(other);
	return life->shown_ns != other->shown_ns ? life->shown_ns > other->shown_ns : life->key < other->key;
}

struct stint_error *elapsed_measure(const struct profile *profile, const struct filter *filter, struct strings *strings,
				    struct elapsed *elapsed)
{
	SCOPED(elapsed_meter) meter = { profile, strings };
	FOR_EACH(pile, &profile->piles) {
		const struct context_key *context = &profile->contexts.items[pile->key.context].key;
		if (!filter_shows_context(filter, context))
			continue;
		struct life *life = SET_ADD(&meter.lives, context->tid);
		TRY_ALLOC(life);
		life->is_main = context->tid == context->pid;
		life->running_ns += context->state == STATE_RUNNING ? pile->sum.period : 0;
		life->blocked_ns += context->state == STATE_BLOCKED ? pile->sum.period : 0;
		if (!is_shown(profile, pile, filter))
			continue;
		life->shown_ns += pile->sum.period;
		life->preempted_ns += context->state == STATE_PREEMPTED ? pile->sum.period : 0;
		if (context->state == STATE_BLOCKED)
			TRY(add_wait(&meter, pile, elapsed));
	}
	const struct life *longest = NULL;
	bool picks = filter_picks_tasks(filter) || filter_picks_places(filter);
	FOR_EACH(life, &meter.lives) {
		elapsed->idle_threads += is_idle(life);
		elapsed->most_preempted_ns = MAX(elapsed->most_preempted_ns, life->preempted_ns);
		if (life->shown_ns && (picks || !is_idle(life)) && (!longest || outlasts(life, longest)))
			longest = life;
	}
	elapsed->ns = longest ? longest->shown_ns : 0;
	elapsed->own_preempted_ns = longest ? longest->preempted_ns : 0;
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
