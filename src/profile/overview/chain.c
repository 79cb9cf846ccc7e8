// The steps of the critical path: its larger parts by call path, and the rest by who it was.
#include "profile/overview/survey.h"

enum {
	/// A compiler spreads its time over thousands of paths, and the answer is which compiler.
	LEAST_PERCENT_APART = 10
};

struct step_sum {
	struct step_key {
		const char *name, *line, *object;
		struct short_path path;
		uint64_t state;
	} key;
	uint64_t nanoseconds, unexplained_ns;
	struct troupe troupe;
};

struct step_sums {
	SET_OF(struct step_sum);
};

static void step_sums_release(struct step_sums *sums)
{
	SET_RELEASE(sums);
}

static struct step_key key_of(const struct survey *critical, const struct activity_key *activity)
{
	return (struct step_key){ cast_folded_name(critical->cast, &activity->thread), activity->thread.line,
				  activity->object, activity->path, activity->state };
}

static struct stint_error *add_step(struct step_sums *sums, struct step_key key, const struct activity *activity)
{
	struct step_sum *sum = SET_ADD(sums, key);
	TRY_ALLOC(sum);
	sum->nanoseconds += activity->nanoseconds;
	sum->unexplained_ns += activity->unexplained_ns;
	troupe_add(&sum->troupe, &activity->key.thread);
	return NULL;
}

static int compare_sums(const void *a, const void *b, void *unused)
{
	const struct step_sum *first = a, *second = b;
	return COMPARE(second->nanoseconds, first->nanoseconds)	      ?:
	       compare_names(first->key.name, second->key.name)	      ?:
	       compare_names(first->key.line, second->key.line)	      ?:
	       compare_names(first->key.object, second->key.object)   ?:
	       compare_short_paths(&first->key.path, &second->key.path) ?:
								      COMPARE(first->key.state, second->key.state);
}

static struct step_key without_object(struct step_key key)
{
	key.object = NULL;
	return key;
}

static struct step_key without_path(struct step_key key)
{
	return (struct step_key){ key.name, key.line, .state = key.state };
}

/// A shell script runs a thousand short commands.
static struct step_key without_line(struct step_key key)
{
	return (struct step_key){ key.name, .state = key.state };
}

/// Each activity counts in the finest step that is large enough, or that is most of the next coarser one.
static struct stint_error *sum_steps(const struct survey *critical, uint64_t whole, struct step_sums *steps)
{
	SCOPED(step_sums) levels = { 0 };
	for (int pass = 0; pass < 2; pass++) {
		FOR_EACH(activity, &critical->activities) {
			struct step_key key = key_of(critical, &activity->key);
			struct step_key keys[] = { key, without_object(key), without_path(key), without_line(key) };
			size_t chosen = COUNT_OF(keys) - 1;
			uint64_t coarser_ns = 0;
			for (size_t level = COUNT_OF(keys); level--;) {
				key = keys[level];
				key.state |= (uint64_t)level << 32;
				if (!pass) {
					TRY(add_step(&levels, key, activity));
					continue;
				}
				uint64_t nanoseconds = SET_FIND(&levels, key)->nanoseconds;
				if (chosen == level + 1 && (nanoseconds > coarser_ns / 2 ||
							    reaches_percent(nanoseconds, whole, LEAST_PERCENT_APART)))
					chosen = level;
				coarser_ns = nanoseconds;
			}
			if (pass)
				TRY(add_step(steps, keys[chosen], activity));
		}
	}
	return NULL;
}

/// The path stays at a join only if a signal or an exit cut it short, as when Java's launcher gets Ctrl-C. It strays to
/// the JVM's clock if that was awake as the JVM told it to end.
static bool is_chance(const struct activity_key *activity)
{
	return (activity->object_kind == OBJECT_CHILD && starts_with(activity->object ?: "", "thread ")) ||
	       starts_with(activity->thread.name, "VM Periodic Tas");
}

struct stint_error *list_chain(struct survey *critical, struct overview *overview)
{
	uint64_t whole_ns = 0, chance_ns = 0;
	FOR_EACH(activity, &critical->activities) {
		whole_ns += activity->nanoseconds;
		chance_ns += is_chance(&activity->key) ? activity->nanoseconds : 0;
	}
	if (chance_ns > whole_ns / 2) {
		SET_CLEAR(&critical->activities);
		return NULL;
	}
	overview->chain_ns = whole_ns;
	SCOPED(step_sums) steps = { 0 };
	TRY(sum_steps(critical, overview->chain_ns, &steps));
	VECTOR_SORT(&steps, compare_sums, NULL);
	for (size_t i = 0; i < MIN(steps.count, MOST_OVERVIEW_ROWS); i++) {
		const struct step_sum *sum = &steps.items[i];
		struct chain_step step = { sum->nanoseconds, sum->key.state, .path = sum->key.path,
					   .object = sum->key.object, sum->unexplained_ns > sum->nanoseconds / 2 };
		TRY(cast_describe(critical->cast, &sum->troupe, &step.actor));
		TRY_ALLOC(VECTOR_PUSH(&overview->chain, step));
	}
	return NULL;
}
