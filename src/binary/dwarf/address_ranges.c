#include "binary/dwarf/address_ranges.h"

#include "base/bisect.h"

static int compare_ranges(const void *a, const void *b, void *unused)
{
	const struct address_range *first = a, *second = b;
	return first->start == second->start ? COMPARE(first->value, second->value)
					     : COMPARE(first->start, second->start);
}

/// Goes outwards from the range at NUMBER - 1 to one that ends after ADDRESS.
static const struct address_range *reaching(const struct address_ranges *ranges, size_t number, uint64_t address)
{
	while (number && ranges->items[number - 1].end <= address)
		number = ranges->items[number - 1].outer;
	return number ? &ranges->items[number - 1] : NULL;
}

void address_ranges_seal(struct address_ranges *ranges)
{
	VECTOR_SORT(ranges, compare_ranges, NULL);
	FOR_EACH(range, ranges) {
		const struct address_range *outer = reaching(ranges, range - ranges->items, range->start);
		range->outer = outer ? outer - ranges->items + 1 : 0;
	}
}

const struct address_range *address_ranges_at(const struct address_ranges *ranges, uint64_t address)
{
	size_t begun = BISECT(ranges->count, at, ranges->items[at].start <= address);
	return reaching(ranges, begun, address);
}

const struct address_range *address_ranges_next(const struct address_ranges *ranges, const struct address_range *range,
						uint64_t address)
{
	return reaching(ranges, range->outer, address);
}
