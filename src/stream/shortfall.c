#include "stream/shortfall.h"

#include "machine/timeline.h"

#include <inttypes.h>

enum {
	TOLERATED_PERCENT = 1,
	MOST_FILES_LISTED = 5
};

struct stint_error *shortfall_meet(struct shortfall *shortfall, struct binary *binary)
{
	const struct binary_use *use = SET_ADD(&shortfall->binaries, binary);
	TRY_ALLOC(use);
	shortfall->latest = use - shortfall->binaries.items + 1;
	return NULL;
}

struct stint_error *shortfall_merge(struct shortfall *into, const struct shortfall *from)
{
	into->damaged += from->damaged;
	into->in_guests += from->in_guests;
	stack_ends_add(&into->stacks, &from->stacks);
	FOR_EACH(theirs, &from->binaries) {
		struct binary_use *use = SET_ADD(&into->binaries, theirs->key);
		TRY_ALLOC(use);
		use->samples += theirs->samples;
		use->unnamed += theirs->unnamed;
	}
	return NULL;
}

static const char *path_of(const struct binary_use *use)
{
	return use->key ? binary_identity(use->key)->path : UNKNOWN_NAME;
}

static int compare_uses(const void *a, const void *b, void *unused)
{
	const struct binary_use *first = a, *second = b;
	int order = COMPARE(second->unnamed, first->unnamed);
	return order ? order : strcmp(path_of(first), path_of(second));
}

static void note_file(const struct binary_use *use, double percent, const struct notes *notes)
{
	struct binary_trouble trouble = { "no mapping in the recording covers these addresses",
					  "Start recording before the program starts, or without -C." };
	if (use->key)
		trouble = binary_trouble(use->key);
	note(notes, NOTE_INFO, "%6.2f%% in %s: %s.%s%s", percent, path_of(use),
	     trouble.cause ? trouble.cause : "no symbol covers these addresses", trouble.cure ? " " : "",
	     trouble.cure ? trouble.cure : "");
}

struct stint_error *shortfall_note(const struct shortfall *shortfall, const struct notes *notes)
{
	if (shortfall->damaged)
		note(notes, NOTE_WARNING, "left out %" PRIu64 " sample%s whose fields run past the end of the record",
		     shortfall->damaged, plural(shortfall->damaged));
	stack_ends_note(&shortfall->stacks, notes);
	AUTO_VECTOR VECTOR(struct binary_use) uses = { 0 };
	uint64_t samples = shortfall->in_guests, unnamed = shortfall->in_guests;
	FOR_EACH(use, &shortfall->binaries) {
		TRY_ALLOC(VECTOR_PUSH(&uses, *use));
		samples += use->samples;
		unnamed += use->unnamed;
	}
	VECTOR_SORT(&uses, compare_uses, NULL);
	FOR_EACH(use, &uses) {
		const char *doubt = use->samples > use->unnamed ? binary_trouble(use->key).doubt : NULL;
		if (doubt)
			note(notes, NOTE_WARNING, "%s: %s", path_of(use), doubt);
	}

	double percent_each = samples ? 100.0 / (double)samples : 0;
	if ((double)unnamed * percent_each <= TOLERATED_PERCENT)
		return NULL;
	note(notes, NOTE_INFO, "%.2f%% of the samples have no function name:", (double)unnamed * percent_each);
	if (shortfall->in_guests)
		note(notes, NOTE_INFO,
		     "%6.2f%% in virtual machines, at addresses that no mapping covers. Record inside them all the "
		     "while, "
		     "and merge that with `stint inject --guest-data`.",
		     (double)shortfall->in_guests * percent_each);
	size_t files = 0;
	FOR_EACH(use, &uses)
		if (use->unnamed && files++ < MOST_FILES_LISTED)
			note_file(use, (double)use->unnamed * percent_each, notes);
	if (files > MOST_FILES_LISTED)
		note(notes, NOTE_INFO, "and less in %zu more file%s, which `stint report --sort dso,symbol` shows",
		     files - MOST_FILES_LISTED, plural(files - MOST_FILES_LISTED));
	return NULL;
}

void shortfall_release(struct shortfall *shortfall)
{
	SET_RELEASE(&shortfall->binaries);
	shortfall->latest = 0;
}
