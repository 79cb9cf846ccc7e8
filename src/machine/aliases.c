#include "machine/aliases.h"

struct stint_error *timeline_alias(struct timeline *timeline, const struct space *own, const struct space *other,
				   moment_t moment, uint64_t *address)
{
	const struct space_span real = space_find_span(other, *address, moment);
	const struct mapping *here = space_find(own, *address, moment);
	if (*address > ALIASED_BITS || (here ? here->binary == real.binary && here->bias == real.bias : !real.binary))
		return NULL;
	// Processes seldom have different things at one address, so nearly all share the first plane.
	for (uint64_t plane = FIRST_ALIAS; real.binary && plane < UNMAPPED_ALIAS; plane += ALIASED_BITS + 1) {
		struct space_span taken = space_find_span(timeline->tasks.marks, plane + *address, 0);
		if (taken.binary && (taken.binary != real.binary || taken.bias != plane + real.bias))
			continue;
		*address += plane;
		if (taken.binary)
			return NULL;
		uint64_t first = MAX(taken.first, plane + real.first);
		uint64_t last = MIN(taken.last, plane + MIN(real.last, ALIASED_BITS));
		return space_map(timeline->tasks.marks, last - first + 1,
				 (struct mapping){ real.binary, plane + real.bias, first });
	}
	*address += UNMAPPED_ALIAS;
	return NULL;
}

struct stint_error *timeline_cause_mark(struct timeline *timeline, const char *name, uint64_t *address)
{
	const char *interned = strings_intern(&timeline->names, name, strlen(name));
	size_t known = timeline->cause_marks.count;
	const struct cause_mark *mark = interned ? SET_ADD(&timeline->cause_marks, interned) : NULL;
	TRY_ALLOC(mark);
	*address = FIRST_CAUSE_FRAME + (mark - timeline->cause_marks.items);
	if (!is_cause_mark(*address))
		return error_new(STINT_ERROR_LIMIT, "the waits have more than the limit of %d wakers and objects",
				 MOST_CAUSE_FRAMES);
	return timeline->cause_marks.count > known ? timeline_map_mark(timeline, *address, interned) : NULL;
}
