#include "stream/entries.h"

static const struct entry *end_of_run(const struct entry *at, const struct entry *end)
{
	if (at < end)
		for (at++; at < end && !entry_precedes(at, at - 1);)
			at++;
	return at;
}

static struct entry *merge(const struct entry *a, const struct entry *a_end, const struct entry *b,
			   const struct entry *b_end, struct entry *out)
{
	while (a < a_end && b < b_end) {
		// Rings interleave unpredictably, so choose without a branch.
		bool take_b = entry_precedes(b, a);
		*out++ = *(take_b ? b : a);
		b += take_b;
		a += !take_b;
	}
	out = mempcpy(out, a, (a_end - a) * sizeof(*a));
	return mempcpy(out, b, (b_end - b) * sizeof(*b));
}

struct stint_error *entries_sort(struct entries *entries, struct entries *scratch)
{
	while (entries->count) {
		const struct entry *at = entries->items, *end = at + entries->count, *middle = end_of_run(at, end);
		if (middle == end)
			break;
		scratch->count = 0;
		TRY_ALLOC(VECTOR_RESERVE(scratch, entries->count));
		for (struct entry *out = scratch->items; at < end; middle = end_of_run(at, end)) {
			const struct entry *pair_end = end_of_run(middle, end);
			out = merge(at, middle, middle, pair_end, out);
			at = pair_end;
		}
		scratch->count = entries->count;
		entries_exchange(entries, scratch);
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
