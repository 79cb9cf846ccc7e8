#include "binary/symbols.h"

#include "base/words.h"
#include "binary/demangle.h"

#include <stdatomic.h>

enum {
	RADIX_BITS = 9,
	RADIX = 1 << RADIX_BITS,
	/// How far the last symbol reaches if it has no size.
	LAST_SYMBOL_PAGE = 4096,
};

/// How many of a vector's items, which are sorted by their `start`, start at or before OFFSET. Those before LOW are
/// known to, and those from HIGH on not to.
#define COUNT_UP_TO(vector, start, low, high, offset)                                                \
	({                                                                                           \
		size_t low_ = (low), left_ = (high)-low_;                                            \
		for (; left_ > 1; left_ -= left_ / 2)                                                \
			low_ += (vector)->items[low_ + left_ / 2].start <= (offset) ? left_ / 2 : 0; \
		low_ + (left_ && (vector)->items[low_].start <= (offset));                           \
	})

bool symbols_reserve(struct symbols *symbols, size_t more)
{
	// An eighth more leaves room for PLT stubs.
	return VECTOR_RESERVE(symbols, symbols->items ? more : more + more / 8);
}

/// A stable sort. The result is in SLOTS or in SPARE, whichever is returned.
static union symbol_slot *radix_sort(union symbol_slot *slots, union symbol_slot *spare, size_t count)
{
	uint64_t varying = 0;
	for (size_t i = 1; i < count; i++)
		varying |= slots[i].draft.start ^ slots[0].draft.start;
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);
		varying &= ~((uint64_t)(RADIX - 1) << shift);
		size_t places[RADIX + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[(slots[i].draft.start >> shift) % RADIX + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			spare[places[(slots[i].draft.start >> shift) % RADIX]++] = slots[i];
		union symbol_slot *sorted = spare;
		spare = slots;
		slots = sorted;
	}
	return slots;
}

/// Stable. It sorts only what follows the part that is in order already, and merges the two.
static struct stint_error *sort_slots(union symbol_slot *slots, size_t count)
{
	size_t head = 1;
	while (head < count && slots[head - 1].draft.start <= slots[head].draft.start)
		head++;
	if (head >= count)
		return NULL;
	size_t tail = count - head;
	AUTO_FREE union symbol_slot *spare = malloc(tail * sizeof(*spare));
	TRY_ALLOC(spare);
	if (radix_sort(slots + head, spare, tail) != spare)
		memcpy(spare, slots + head, tail * sizeof(*spare));
	while (tail) {
		bool from_head = head && slots[head - 1].draft.start > spare[tail - 1].draft.start;
		slots[--count] = from_head ? slots[--head] : spare[--tail];
	}
	return NULL;
}

static void fill_sizes(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++) {
		struct symbol_draft *draft = &symbols->items[i].draft;
		if (!(draft->traits & SYMBOL_SIZELESS))
			continue;
		// Of several names for one address only the last gets a size, but a bare bound is no name.
		size_t next = i + 1;
		while (next < symbols->count && !symbols->items[next].draft.name &&
		       symbols->items[next].draft.start == draft->start)
			next++;
		draft->end = MIN(draft->end, next < symbols->count
						     ? symbols->items[next].draft.start
						     : ALIGN_UP(draft->start, LAST_SYMBOL_PAGE) + LAST_SYMBOL_PAGE);
		// An alias that has a size knows better.
		for (size_t before = i;
		     draft->end > draft->start && before-- && symbols->items[before].draft.start == draft->start;)
			if (symbols->items[before].draft.end > draft->start)
				draft->end = MIN(draft->end, symbols->items[before].draft.end);
		draft->traits &= ~SYMBOL_SIZELESS;
	}
}

static unsigned rank_of(unsigned traits)
{
	return (traits & SYMBOL_STUB ? 8 : 0) | (traits & SYMBOL_UNTYPED ? 0 : 4) | (traits & SYMBOL_WEAK ? 0 : 2) |
	       (traits & SYMBOL_GLOBAL ? 1 : 0);
}

/// They differ in one letter at most, as the variants of a constructor do, so they would demangle to one length.
static bool nearly_same(const char *a, const char *b)
{
	size_t length = strlen(a), differences = 0;
	if (length != strlen(b))
		return false;
	for (size_t i = 0; i < length; i++)
		differences += a[i] != b[i];
	return differences <= 1;
}

/// Bounds the time for a damaged table in which every symbol has one huge name.
static bool is_too_long(const char *name)
{
	return strnlen(name, MOST_MANGLED_BYTES) == MOST_MANGLED_BYTES;
}

static bool is_syscall_alias(const char *name)
{
	return starts_with(name, "SyS") || starts_with(name, "compat_SyS");
}

static bool name_beats(const char *name, const char *other, struct text scratch[2])
{
	if (is_too_long(name) || is_too_long(other) || (looks_mangled(name) && nearly_same(name, other)))
		return false;
	if (demangle(name, NAMES_SHORT, &scratch[0]))
		name = text_string(&scratch[0]);
	if (demangle(other, NAMES_SHORT, &scratch[1]))
		other = text_string(&scratch[1]);
	int order = COMPARE(strspn(other, "_"), strspn(name, "_"));
	if (!order)
		order = COMPARE(strlen(name), strlen(other));
	return order ? order > 0 : is_syscall_alias(other);
}

static void drop_aliases(struct symbols *symbols)
{
	struct text scratch[2] = { 0 };
	size_t kept = 0;
	FOR_EACH(slot, symbols) {
		const struct symbol_draft *draft = &slot->draft;
		if (draft->end <= draft->start)
			continue;
		struct symbol_draft *best = kept ? &symbols->items[kept - 1].draft : NULL;
		if (!best || best->start != draft->start) {
			symbols->items[kept++] = *slot;
			continue;
		}
		int order = COMPARE(rank_of(draft->traits), rank_of(best->traits));
		if (order ? order > 0 : name_beats(draft->name, best->name, scratch))
			*best = *draft;
	}
	symbols->count = kept;
	text_release(&scratch[0]);
	text_release(&scratch[1]);
}

struct stint_error *symbols_settle(struct symbols *symbols)
{
	TRY(sort_slots(symbols->items, symbols->count));
	fill_sizes(symbols);
	drop_aliases(symbols);
	return NULL;
}

const char *symbols_name_starting_at(const struct symbols *symbols, uint64_t start)
{
	size_t count = COUNT_UP_TO(symbols, draft.start, 0, symbols->count, start);
	return count && symbols->items[count - 1].draft.start == start ? symbols->items[count - 1].draft.name : NULL;
}

/// The positions of the drafts that have begun, with the latest on top.
struct open_drafts {
	VECTOR_OF(size_t);
};

static bool open_draft(struct open_drafts *heap, size_t position)
{
	if (!VECTOR_ADD(heap))
		return false;
	size_t at = heap->count - 1;
	for (; at && heap->items[(at - 1) / 2] < position; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = position;
	return true;
}

static void close_top_draft(struct open_drafts *heap)
{
	size_t moved = heap->items[--heap->count], at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && heap->items[child + 1] > heap->items[child];
		if (heap->items[child] < moved)
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = moved;
}

/// Sweeps the drafts in order of address. ORDER, if any, has a draft for each, whose `end` is that one's position.
static struct stint_error *sweep(struct symbols *symbols, const union symbol_slot *order)
{
	AUTO_VECTOR struct open_drafts open = { 0 };
	TRY_ALLOC(VECTOR_RESERVE(&symbols->spans, symbols->count));
	uint64_t at = 0;
	for (size_t i = 0; i <= symbols->count; i++) {
		size_t position = order && i < symbols->count ? order[i].draft.end : i;
		uint64_t next = i < symbols->count ? symbols->items[position].draft.start : UINT64_MAX;
		while (open.count && at < next) {
			uint64_t end = symbols->items[open.items[0]].draft.end;
			if (end > at)
				TRY_ALLOC(VECTOR_PUSH(&symbols->spans,
						      (struct symbol_span){ at, MIN(end, next), open.items[0] }));
			at = MAX(at, MIN(end, next));
			if (end <= next)
				close_top_draft(&open);
		}
		at = next;
		if (i < symbols->count)
			TRY_ALLOC(open_draft(&open, position));
	}
	return NULL;
}

static struct stint_error *find_spans(struct symbols *symbols)
{
	bool sorted = true, apart = true;
	for (size_t i = 1; i < symbols->count; i++) {
		sorted &= symbols->items[i - 1].draft.start <= symbols->items[i].draft.start;
		apart &= symbols->items[i - 1].draft.end <= symbols->items[i].draft.start;
	}
	if (sorted)
		return apart ? NULL : sweep(symbols, NULL);
	AUTO_FREE union symbol_slot *order = malloc(symbols->count * sizeof(*order));
	TRY_ALLOC(order);
	for (size_t i = 0; i < symbols->count; i++)
		order[i].draft = (struct symbol_draft){ .start = symbols->items[i].draft.start, .end = i };
	TRY(sort_slots(order, symbols->count));
	return sweep(symbols, order);
}

static inline uint64_t start_of(const struct symbols *symbols, size_t position)
{
	return symbols->spans.count ? symbols->spans.items[position].start : symbols->items[position].symbol.start;
}

static inline size_t stretch_of(const struct symbol_directory *directory, uint64_t offset)
{
	return MIN((offset - MIN(offset, directory->first)) >> directory->shift, directory->last_stretch);
}

static struct stint_error *make_directory(struct symbols *symbols)
{
	size_t count = symbols->spans.count ? symbols->spans.count : symbols->count;
	if (!count)
		return NULL;
	struct symbol_directory *directory = &symbols->directory;
	// A few symbols far from the rest, such as the kernel's per-CPU data, must not make the stretches long.
	size_t outliers = count / 64;
	*directory = (struct symbol_directory){ .first = start_of(symbols, outliers) };
	for (directory->last_stretch = start_of(symbols, count - 1 - outliers) - directory->first;
	     directory->last_stretch > 2 * count; directory->last_stretch /= 2)
		directory->shift++;
	TRY_ALLOC(count < UINT32_MAX && (directory->before = calloc(directory->last_stretch + 2, sizeof(uint32_t))));
	for (size_t at = 0; at < count; at++)
		directory->before[stretch_of(directory, start_of(symbols, at)) + 1] = at + 1;
	for (size_t stretch = 1; stretch <= directory->last_stretch + 1; stretch++)
		directory->before[stretch] = MAX(directory->before[stretch], directory->before[stretch - 1]);
	return NULL;
}

struct stint_error *symbols_seal(struct symbols *symbols)
{
	// A table may have had far more room, or aliases.
	union symbol_slot *fitted = symbols->count ? realloc(symbols->items, symbols->count * sizeof(*fitted)) : NULL;
	if (fitted) {
		symbols->items = fitted;
		symbols->capacity = symbols->count;
	}
	TRY(find_spans(symbols));
	FOR_EACH(slot, symbols) {
		struct symbol_draft draft = slot->draft;
		slot->symbol = (struct symbol){ draft.start, draft.end, draft.name };
	}
	return make_directory(symbols);
}

struct stint_error *symbols_add_shifted(struct symbols *symbols, const struct symbols *from, uint64_t shift)
{
	TRY_ALLOC(symbols_reserve(symbols, from->count));
	FOR_EACH(slot, from) {
		const struct symbol *symbol = &slot->symbol;
		struct symbol_draft draft = { symbol->start + shift, symbol->end + shift, symbol->raw_name };
		if (draft.start < draft.end)
			TRY_ALLOC(symbols_add(symbols, draft));
	}
	return sort_slots(symbols->items, symbols->count);
}

/// NULL if the table is empty.
static inline const uint32_t *directory_entry(const struct symbols *symbols, uint64_t offset)
{
	return symbols->directory.before ? &symbols->directory.before[stretch_of(&symbols->directory, offset)] : NULL;
}

static inline const struct symbol *search_stretch(const struct symbols *symbols, const uint32_t *before,
						  uint64_t offset)
{
	if (symbols->spans.count) {
		size_t begun = COUNT_UP_TO(&symbols->spans, start, before[0], before[1], offset);
		const struct symbol_span *span = begun ? &symbols->spans.items[begun - 1] : NULL;
		return span && offset < span->end ? &symbols->items[span->symbol].symbol : NULL;
	}
	size_t begun = COUNT_UP_TO(symbols, symbol.start, before[0], before[1], offset);
	const struct symbol *found = begun ? &symbols->items[begun - 1].symbol : NULL;
	return found && offset < found->end ? found : NULL;
}

const struct symbol *symbols_at(const struct symbols *symbols, uint64_t offset)
{
	const uint32_t *before = directory_entry(symbols, offset);
	return before ? search_stretch(symbols, before, offset) : NULL;
}

void symbols_answer(const struct symbols *const *tables, struct symbol_query *queries, size_t count)
{
	const uint32_t *entries[MOST_SYMBOL_QUERIES];
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(entries[i] = directory_entry(tables[i], queries[i].offset));
	for (size_t i = 0; i < count; i++) {
		size_t last = entries[i] ? entries[i][1] : 0;
		if (last)
			__builtin_prefetch(tables[i]->spans.count ? (void *)&tables[i]->spans.items[last - 1]
								  : &tables[i]->items[last - 1]);
	}
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol =
			entries[i] ? search_stretch(tables[i], entries[i], queries[i].offset) : NULL;
		if ((queries[i].symbol = symbol))
			__builtin_prefetch(atomic_load_explicit(&symbol->shown_name, memory_order_relaxed)
						   ?: symbol->raw_name);
	}
}

void symbols_release(struct symbols *symbols)
{
	FOR_EACH(table, &symbols->string_tables)
		free(*table);
	VECTOR_RELEASE(&symbols->string_tables);
	VECTOR_RELEASE(&symbols->spans);
	free(TAKE(symbols->directory.before));
	VECTOR_RELEASE(symbols);
	arena_release(&symbols->names);
	elf_layout_release(&symbols->layout);
}
