// The page's main part (see page_part.h). Its JSON has the names and the counts (`Head` in page/profile.js), and its
// numbers are:
//
// - for each stack: how many functions it shares with the one before, how many follow, and those;
// - a column for each member of a weight: the step to its stack, its event, its thread, its slot of time + 1 or 0 if
//   it has none, how many slots it fills up to that one, its samples and its period.
#include "base/packed.h"
#include "perfdata/waits.h"
#include "render/flame/page_part.h"
#include "render/page/template.h"

#include <inttypes.h>

enum {
	/// With fewer samples in a bar, the strip shows the rhythm of sampling instead of the program's.
	SAMPLES_IN_SLOT = 8,
	FEWEST_SLOTS = 40
};

enum weight_column {
	STACKS,
	EVENTS,
	THREADS,
	SLOTS,
	SPANS,
	SAMPLES,
	PERIODS,
	COLUMN_COUNT
};

struct packer {
	const struct flame *flame;
	const struct named_profile *named;
	uint64_t start_ns, slot_ns, slot_count;
	size_t frame_count, weight_count;
	/// By event: its place among those that the page gets, which are the ones with weights.
	VECTOR(uint32_t) events;
	/// The weight that is still being added to, and the stack of the one before.
	uint64_t open[COLUMN_COUNT], last_stack;
	struct page_part part;
	struct text columns[COLUMN_COUNT];
};

static void packer_release(struct packer *packer)
{
	VECTOR_RELEASE(&packer->events);
	page_part_release(&packer->part);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		text_release(&packer->columns[i]);
}

uint64_t round_number_from(uint64_t value)
{
	uint64_t power = 1;
	while (power <= value / 10)
		power *= 10;
	return value <= power ? power : value <= 2 * power ? 2 * power : value <= 5 * power ? 5 * power : 10 * power;
}

static bool has_time(const struct packer *packer, const struct weight *weight)
{
	// False times were rounded down to their slots too.
	return packer->flame->time_slot_ns && weight->time < FIRST_FALSE_TIME - packer->flame->time_slot_ns;
}

/// A thread's time that is more than its slot can hold fills the slots before it too.
static uint64_t start_of(const struct packer *packer, const struct weight *weight)
{
	uint64_t given = packer->flame->time_slot_ns, end = weight->time + given;
	const struct named_event *event = &packer->named->events.items[weight->event];
	bool is_thread_time = event->waiting || view_mixes_states(packer->flame->readings.items[event->source].view);
	return is_thread_time && weight->sum.period >= 2 * given ? end - MIN(weight->sum.period, end) : weight->time;
}

static void choose_slots(struct packer *packer)
{
	uint64_t first = UINT64_MAX, last = 0, samples = 0, given = packer->flame->time_slot_ns;
	FOR_EACH(weight, &packer->named->weights) {
		if (!has_time(packer, weight))
			continue;
		first = MIN(first, start_of(packer, weight));
		last = MAX(last, weight->time);
		samples += weight->sum.samples;
	}
	if (!samples)
		return;
	uint64_t most = MIN(MAX(samples / SAMPLES_IN_SLOT, FEWEST_SLOTS), FLAME_SLOTS);
	packer->start_ns = first - first % given;
	packer->slot_ns = given * round_number_from((last - packer->start_ns) / given / most + 1);
	packer->slot_count = (last - packer->start_ns) / packer->slot_ns + 1;
}

static void pack_stacks(struct packer *packer)
{
	FOR_EACH(stack, &packer->named->stacks) {
		uint32_t shared = stack == packer->named->stacks.items ? 0 : stacks_shared_depth(stack - 1, stack);
		put_number(&packer->part.numbers, shared);
		put_number(&packer->part.numbers, stack->depth - shared);
		for (size_t i = shared; i < stack->depth; i++)
			put_number(&packer->part.numbers, stack->functions[i]);
		packer->frame_count += stack->depth;
	}
}

static void close_weight(struct packer *packer)
{
	uint64_t *values = packer->open, stack = values[STACKS];
	if (!values[SPANS])
		return;
	values[STACKS] -= packer->last_stack;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		put_number(&packer->columns[i], values[i]);
	packer->last_stack = stack;
	packer->weight_count++;
}

static void pack_part(struct packer *packer, const struct weight *weight, uint64_t slot, uint64_t span, struct sum sum)
{
	const uint64_t values[COLUMN_COUNT] = {
		weight->stack, packer->events.items[weight->event], weight->thread, slot, span, sum.samples, sum.period,
	};
	if (!memcmp(values, packer->open, SAMPLES * sizeof(*values))) {
		packer->open[SAMPLES] += sum.samples;
		packer->open[PERIODS] += sum.period;
		return;
	}
	close_weight(packer);
	memcpy(packer->open, values, sizeof(values));
}

/// A long wait has up to three parts: the end of one of the page's slots, whole slots, and the start of one.
static void pack_timed_weight(struct packer *packer, const struct weight *weight)
{
	uint64_t slot_ns = packer->slot_ns, from = start_of(packer, weight) - packer->start_ns;
	uint64_t last = (weight->time - packer->start_ns) / slot_ns, whole = (from + slot_ns - 1) / slot_ns;
	struct sum rest = weight->sum;
	if (from < last * slot_ns) {
		if (from % slot_ns)
			pack_part(packer, weight, whole, 1, (struct sum){ .period = whole * slot_ns - from });
		if (whole < last)
			pack_part(packer, weight, last, last - whole,
				  (struct sum){ .period = (last - whole) * slot_ns });
		rest.period -= last * slot_ns - from;
	}
	pack_part(packer, weight, last + 1, 1, rest);
}

static void pack_weights(struct packer *packer)
{
	FOR_EACH(weight, &packer->named->weights) {
		if (has_time(packer, weight))
			pack_timed_weight(packer, weight);
		else
			pack_part(packer, weight, 0, 1, weight->sum);
	}
	close_weight(packer);
}

static struct stint_error *pack_events(struct packer *packer)
{
	const struct flame *flame = packer->flame;
	struct page_part *part = &packer->part;
	text_put(&part->json, "{\"events\":[");
	uint32_t count = 0;
	FOR_EACH(event, &packer->named->events) {
		TRY_ALLOC(VECTOR_PUSH(&packer->events, count));
		if (!event->total.samples && !event->total.period && *event->name)
			continue;
		page_part_name(part, count++ ? ",{\"name\":" : "{\"name\":", event->name);
		text_format(&part->json, ",\"unit\":\"%s\",\"waiting\":%s,\"baseline\":%s,\"reading\":%u}",
			    event->is_bytes  ? "bytes"
			    : event->is_time ? "time"
					     : "count",
			    truth(event->waiting), truth(flame->compared && is_baseline(packer->named, event)),
			    event->source);
	}
	text_put(&part->json, "],\"readings\":[");
	FOR_EACH(reading, &flame->readings) {
		const struct view *view = reading->view;
		put_comma(&part->json);
		page_part_name(part, "{\"key\":", view ? view_name(view) : "");
		page_part_name(part, ",\"title\":", view && view->title ? view->title : "");
		text_format(&part->json, ",\"mixesStates\":%s,\"grain\":%" PRIu64 "}", truth(view_mixes_states(view)),
			    reading->grain);
	}
	return NULL;
}

static void pack_names(struct packer *packer)
{
	static const char *const kinds[] = { [FUNCTION_USER] = "user",
					     [FUNCTION_KERNEL] = "kernel",
					     [FUNCTION_GENERATED] = "generated",
					     [FUNCTION_MARK] = "mark",
					     [FUNCTION_THREAD] = "thread" };
	struct page_part *part = &packer->part;
	text_put(&part->json, "],\"functions\":[");
	FOR_EACH(function, &packer->named->functions) {
		put_comma(&part->json);
		page_part_name(part, "{\"name\":", function->key.name);
		page_part_name(part, ",\"file\":", function->key.file);
		text_format(&part->json, ",\"kind\":\"%s\",\"inlined\":%s}", kinds[function->key.kind],
			    truth(function->key.inlined));
	}
	text_put(&part->json, "],\"threads\":[");
	FOR_EACH(thread, &packer->named->threads) {
		put_comma(&part->json);
		page_part_name(part, "{\"name\":", thread->key.name);
		text_format(&part->json, ",\"pid\":%d,\"tid\":%d}", thread->key.pid, thread->key.tid);
	}
	page_part_name(part, "],\"title\":", packer->flame->title);
	page_part_name(part, ",\"facts\":", packer->flame->facts);
}

/// The most that was held in each slot. A size tells of all the time since the one before.
static void pack_heap_sizes(struct packer *packer, const struct heap_facts *heap)
{
	struct text *json = &packer->part.json;
	const struct heap_size *size = heap->sizes.items, *end = size + heap->sizes.count;
	uint64_t held = 0;
	for (; size < end && size->time < packer->start_ns; size++)
		held = size->held;
	text_put(json, ",\"heapSizes\":[");
	for (uint64_t slot = 1, most; slot <= packer->slot_count; slot++) {
		for (most = held; size < end && size->time - packer->start_ns < slot * packer->slot_ns; size++) {
			most = MAX(most, size->most);
			held = size->held;
		}
		put_comma(json);
		text_decimal(json, slot == packer->slot_count && size < end ? MAX(most, size->most) : most, 0, ' ');
	}
	text_char(json, ']');
}

static struct stint_error *finish_profile(struct packer *packer, size_t quoted_files, struct text *page)
{
	struct text *json = &packer->part.json;
	text_format(json, ",\"rooted\":%s,\"compared\":%s,\"quotedFiles\":%zu", truth(packer->flame->rooted),
		    truth(packer->flame->compared), quoted_files);
	text_format(json, ",\"slotNs\":%" PRIu64 ",\"slotCount\":%" PRIu64, packer->slot_ns, packer->slot_count);
	text_format(json, ",\"stackCount\":%zu,\"frameCount\":%zu,\"weightCount\":%zu}", packer->named->stacks.count,
		    packer->frame_count, packer->weight_count);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		put_text(&packer->part.numbers, &packer->columns[i]);
	return page_part_finish(&packer->part, "profile-part", page);
}

struct stint_error *write_flame_page(const struct flame *flame, int fd)
{
	SCOPED(packer) packer = { flame, flame->named };
	choose_slots(&packer);
	TRY(pack_events(&packer));
	pack_names(&packer);
	if (flame->heap && flame->heap->sizes.count)
		pack_heap_sizes(&packer, flame->heap);
	pack_stacks(&packer);
	pack_weights(&packer);

	SCOPED(text) page = { 0 };
	SCOPED(text) unpacked = { 0 };
	text_unpacked(&unpacked, page_template, page_template_size);
	TRY_ALLOC(!unpacked.failed);
	const char *template = text_string(&unpacked), *mark = strstr(template, PAGE_PARTS_MARK);
	text_bytes(&page, template, mark - template);
	size_t quoted_files = 0;
	if (flame->source.lines)
		TRY(pack_source(flame, packer.events.items, &page, &quoted_files));
	if (flame->lanes && flame->lanes->count && packer.slot_count)
		TRY(pack_timeline(flame->lanes, packer.start_ns, &page));
	TRY(finish_profile(&packer, quoted_files, &page));
	text_put(&page, mark + strlen(PAGE_PARTS_MARK));
	return text_flush(&page, fd);
}
