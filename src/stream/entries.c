#include "stream/entries.h"

#include "base/bisect.h"

#include <limits.h>

static size_t run_length(const struct entry *first, size_t most)
{
	size_t length = 1;
	while (length < most && !entry_precedes(&first[length], &first[length - 1]))
		length++;
	return length;
}

/// Each choice waits for the one before, so it works from both ends at once.
static void merge(const struct entry *a, const struct entry *a_end, const struct entry *b, const struct entry *b_end,
		  struct entry *out)
{
	struct entry *back = out + (a_end - a) + (b_end - b);
	for (ptrdiff_t steps; (steps = MIN(a_end - a, b_end - b));) {
		while (steps--) {
			size_t first_is_b = entry_precedes(b, a), last_is_a = entry_precedes(b_end - 1, a_end - 1);
			*out++ = *(first_is_b ? b : a);
			b += first_is_b;
			a += 1 - first_is_b;
			*--back = (last_is_a ? a_end : b_end)[-1];
			a_end -= last_is_a;
			b_end -= 1 - last_is_a;
		}
	}
	memcpy(mempcpy(out, a, (a_end - a) * sizeof(*a)), b, (b_end - b) * sizeof(*b));
}

/// Makes one of two runs that are neighbours. Those of different rounds hardly overlap, and the rest need not move.
static struct stint_error *join(struct entry *first, struct entry *middle, struct entry *end, struct entries *scratch)
{
	first += BISECT((size_t)(middle - first), at, !entry_precedes(middle, &first[at]));
	if (first == middle)
		return NULL;
	end = middle + BISECT((size_t)(end - middle), at, entry_precedes(&middle[at], middle - 1));
	TRY_ALLOC(VECTOR_RESERVE(scratch, (size_t)(end - first)));
	merge(first, middle, middle, end, scratch->items);
	memcpy(first, scratch->items, (end - first) * sizeof(*first));
	return NULL;
}

struct stint_error *entries_sort(struct entries *entries, struct entries *scratch)
{
	scratch->count = 0;
	// Runs are joined as the bits of a counter carry, so that each entry takes part in few joins.
	struct entry *starts[CHAR_BIT * sizeof(size_t)], *at = entries->items;
	size_t depth = 0;
	for (size_t runs = 1, left = entries->count; left; runs++) {
		size_t length = run_length(at, left);
		starts[depth++] = at;
		at += length;
		left -= length;
		for (size_t carry = runs; depth > 1 && (carry % 2 == 0 || !left); carry /= 2, depth--)
			TRY(join(starts[depth - 2], starts[depth - 1], at, scratch));
	}
	return NULL;
}

struct stint_error *entries_defer(struct entries *entries, size_t first, uint64_t time, struct entries *later)
{
	TRY_ALLOC(VECTOR_RESERVE(later, entries->count - first));
	size_t kept = first;
	for (size_t i = first; i < entries->count; i++) {
		if (entries->items[i].time <= time)
			entries->items[kept++] = entries->items[i];
		else
			later->items[later->count++] = entries->items[i];
	}
	entries->count = kept;
	return NULL;
}
