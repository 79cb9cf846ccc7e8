#include "stream/shortfall.h"

#include "machine/timeline.h"

#include <inttypes.h>

enum {
	TOLERATED_PERCENT = 1,
	MOST_FILES_LISTED = 5
};

struct stint_error *shortfall_meet(struct shortfall *shortfall, struct use_key key)
{
	const struct binary_use *use = SET_ADD(&shortfall->uses, key);
	TRY_ALLOC(use);
	shortfall->latest = use - shortfall->uses.items + 1;
	return NULL;
}

struct stint_error *shortfall_merge(struct shortfall *into, const struct shortfall *from)
{
	into->damaged += from->damaged;
	stack_ends_add(&into->stacks, &from->stacks);
	FOR_EACH(theirs, &from->uses) {
		struct binary_use *use = SET_ADD(&into->uses, theirs->key);
		TRY_ALLOC(use);
		use->weight += theirs->weight;
		use->unnamed += theirs->unnamed;
		use->gave_names |= theirs->gave_names;
	}
	return NULL;
}

static int compare_events(const struct binary_use *a, const struct binary_use *b)
{
	return strcmp(a->key.event ? a->key.event : "", b->key.event ? b->key.event : "");
}

static int compare_uses(const void *a, const void *b, void *unused)
{
	const struct binary_use *first = a, *second = b;
	int order = compare_events(first, second);
	order = order ? order : COMPARE(second->key.kind, first->key.kind);
	order = order ? order : COMPARE(second->unnamed, first->unnamed);
	return order ? order : strcmp(path_or_unknown(first->key.binary), path_or_unknown(second->key.binary));
}

static void note_file(const struct binary_use *use, double percent, const struct notes *notes)
{
	struct binary_trouble trouble = { "no mapping in the recording covers these addresses",
					  "Start recording before the program starts, or without -C." };
	if (use->key.binary)
		trouble = binary_trouble(use->key.binary);
	note(notes, NOTE_GAP, "%6.2f%% in %s: %s.%s%s", percent, path_or_unknown(use->key.binary),
	     trouble.cause ? trouble.cause : "no symbol covers these addresses", trouble.cure ? " " : "",
	     trouble.cure ? trouble.cure : "");
}

/// The uses from FIRST up to END are those of one table, in order.
static void note_table(const struct binary_use *first, const struct binary_use *end, const struct notes *notes)
{
	double whole = 0, shown = 0, unnamed = 0;
	for (const struct binary_use *use = first; use < end; use++) {
		whole += (double)use->weight;
		shown += use->key.kind == USE_HIDDEN ? 0 : (double)use->weight;
		unnamed += (double)use->unnamed;
	}
	if (100 * unnamed <= TOLERATED_PERCENT * shown)
		return;
	const char *event = first->key.event;
	note(notes, NOTE_GAP, "%.2f%% of the samples%s%s have no function name:", 100 * unnamed / whole,
	     event ? " of " : "", event ? event : "");
	size_t files = 0;
	for (const struct binary_use *use = first; use < end; use++) {
		double percent = 100 * (double)use->unnamed / whole;
		if (use->unnamed && use->key.kind == USE_IN_GUEST)
			note(notes, NOTE_GAP,
			     "%6.2f%% in virtual machines, at addresses that no mapping covers. Record inside them all "
			     "the while, and merge that with `stint inject --guest-data`.",
			     percent);
		else if (use->unnamed && files++ < MOST_FILES_LISTED)
			note_file(use, percent, notes);
	}
	if (files > MOST_FILES_LISTED)
		note(notes, NOTE_GAP, "and less in %zu more file%s, which `stint report --sort dso,symbol` shows",
		     files - MOST_FILES_LISTED, plural(files - MOST_FILES_LISTED));
}

struct doubted_binaries {
	SET_OF(struct { struct binary *key; });
};

static void doubted_binaries_release(struct doubted_binaries *doubted)
{
	SET_RELEASE(doubted);
}

/// Says which files lack names, for each table in which over 1% has none.
static struct stint_error *note_names(const struct shortfall *shortfall, const struct notes *notes)
{
	AUTO_VECTOR VECTOR(struct binary_use) uses = { 0 };
	FOR_EACH(use, &shortfall->uses)
		TRY_ALLOC(VECTOR_PUSH(&uses, *use));
	VECTOR_SORT(&uses, compare_uses, NULL);
	SCOPED(doubted_binaries) doubted = { 0 };
	FOR_EACH(use, &uses) {
		const char *doubt = use->gave_names && use->key.binary ? binary_trouble(use->key.binary).doubt : NULL;
		if (!doubt || SET_FIND(&doubted, use->key.binary))
			continue;
		TRY_ALLOC(SET_ADD(&doubted, use->key.binary));
		note(notes, NOTE_WARNING, "%s: %s", path_or_unknown(use->key.binary), doubt);
	}
	for (size_t first = 0, end = 0; first < uses.count; first = end) {
		while (end < uses.count && !compare_events(&uses.items[first], &uses.items[end]))
			end++;
		note_table(uses.items + first, uses.items + end, notes);
	}
	return NULL;
}

static size_t events_with_losses(const struct census *census)
{
	size_t count = 0;
	FOR_EACH(event, &census->events)
		count += event->samples && event->lost_samples;
	return count;
}

/// Whether KIND is asked for and has not been told, which it then counts as.
static bool is_news(struct shortfall *shortfall, unsigned kinds, enum missing kind)
{
	bool is_due = kinds & kind & ~shortfall->told;
	shortfall->told |= kinds & kind;
	return is_due;
}

struct stint_error *shortfall_note(struct shortfall *shortfall, const struct census *census, unsigned kinds,
				   const struct notes *notes)
{
	uint64_t lost = MAX(census->lost_samples, census->lost_records);
	if (lost && is_news(shortfall, kinds, MISSING_LOST))
		note(notes, NOTE_WARNING,
		     "the kernel dropped %" PRIu64 " %s%s while recording (%.2f%%%s), so counts are too low. "
		     "Record with larger rings (-m) or a lower frequency (-F).",
		     lost, lost == census->lost_samples ? "sample" : "record", plural(lost),
		     100 * census_lost_share(census),
		     events_with_losses(census) > 1 ? " of the event that lost most" : "");
	uint64_t throttled = census->by_type[PERF_RECORD_THROTTLE];
	if (throttled && is_news(shortfall, kinds, MISSING_THROTTLED))
		note(notes, NOTE_WARNING,
		     "the kernel throttled sampling %" PRIu64 " time%s, so busy stretches have too few samples. "
		     "Record with a lower frequency (-F) or a longer period (-c).",
		     throttled, plural(throttled));
	if (shortfall->damaged && is_news(shortfall, kinds, MISSING_DAMAGED))
		note(notes, NOTE_DAMAGE, "left out %" PRIu64 " sample%s whose fields run past the end of the record",
		     shortfall->damaged, plural(shortfall->damaged));
	if (is_news(shortfall, kinds, MISSING_CALLERS))
		stack_ends_note(&shortfall->stacks, notes);
	return is_news(shortfall, kinds, MISSING_NAMES) ? note_names(shortfall, notes) : NULL;
}

void shortfall_release(struct shortfall *shortfall)
{
	SET_RELEASE(&shortfall->uses);
	shortfall->latest = 0;
}
