// The page carries its profile as base64 of a zlib stream, so no name can be taken for markup. In the stream are:
//
// - JSON with the names and the counts (`Head` in page/profile.js), and a NUL;
// - for each stack: how many functions it shares with the one before, how many follow, and those;
// - a column for each member of a weight: the step to its stack, its event, its thread, its slot of time + 1 or 0 if
//   it has none, how many slots it fills up to that one, its samples and its period.
//
// Numbers are in LEB128.
#include "base/text.h"
#include "perfdata/waits.h"
#include "render/flame/flame.h"
#include "render/page/template.h"

#include <inttypes.h>
#include <libdeflate.h>

enum {
	/// With fewer samples in a bar, the strip shows the rhythm of sampling instead of the program's.
	SAMPLES_IN_SLOT = 8,
	FEWEST_SLOTS = 40,
	QUICKEST_LEVEL = 1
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
	struct text head, stacks, columns[COLUMN_COUNT], name;
};

static void packer_release(struct packer *packer)
{
	VECTOR_RELEASE(&packer->events);
	text_release(&packer->head);
	text_release(&packer->stacks);
	text_release(&packer->name);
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
	bool is_thread_time = packer->flame->wall || packer->named->events.items[weight->event].waiting;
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

static inline void put_number(struct text *out, uint64_t number)
{
	char *room = text_room(out, 10), *at = room;
	if (!room)
		return;
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	out->count += at - room;
}

static void pack_stacks(struct packer *packer)
{
	FOR_EACH(stack, &packer->named->stacks) {
		uint32_t shared = stack == packer->named->stacks.items ? 0 : stacks_shared_depth(stack - 1, stack);
		put_number(&packer->stacks, shared);
		put_number(&packer->stacks, stack->depth - shared);
		for (size_t i = shared; i < stack->depth; i++)
			put_number(&packer->stacks, stack->functions[i]);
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

/// Appends OPENING, and then a name as the page shows it.
static void put_name(struct packer *packer, const char *opening, const char *name)
{
	packer->name.count = 0;
	text_utf8_name(&packer->name, name);
	text_put(&packer->head, opening);
	text_json_string(&packer->head, text_string(&packer->name));
	packer->head.failed |= packer->name.failed;
}

static const char *truth(bool value)
{
	return value ? "true" : "false";
}

static struct stint_error *pack_events(struct packer *packer)
{
	text_put(&packer->head, "{\"events\":[");
	uint32_t count = 0;
	FOR_EACH(event, &packer->named->events) {
		TRY_ALLOC(VECTOR_PUSH(&packer->events, count));
		if (!event->total.samples && !event->total.period && *event->name)
			continue;
		put_name(packer, count++ ? ",{\"name\":" : "{\"name\":", event->name);
		text_format(&packer->head, ",\"isTime\":%s,\"waiting\":%s,\"baseline\":%s}", truth(event->is_time),
			    truth(event->waiting), truth(is_baseline(packer->named, event)));
	}
	return NULL;
}

static void finish_head(struct packer *packer)
{
	static const char *const kinds[] = { [FUNCTION_USER] = "user",
					     [FUNCTION_KERNEL] = "kernel",
					     [FUNCTION_GENERATED] = "generated",
					     [FUNCTION_MARK] = "mark",
					     [FUNCTION_THREAD] = "thread" };
	const struct named_profile *named = packer->named;
	struct text *head = &packer->head;
	text_put(head, "],\"functions\":[");
	FOR_EACH(function, &named->functions) {
		put_name(packer, function == named->functions.items ? "{\"name\":" : ",{\"name\":", function->key.name);
		put_name(packer, ",\"file\":", function->key.file);
		text_format(head, ",\"kind\":\"%s\",\"inlined\":%s}", kinds[function->key.kind],
			    truth(function->key.inlined));
	}
	text_put(head, "],\"threads\":[");
	FOR_EACH(thread, &named->threads) {
		put_name(packer, thread == named->threads.items ? "{\"name\":" : ",{\"name\":", thread->key.name);
		text_format(head, ",\"pid\":%d,\"tid\":%d}", thread->key.pid, thread->key.tid);
	}
	put_name(packer, "],\"title\":", packer->flame->title);
	put_name(packer, ",\"facts\":", packer->flame->facts);
	text_format(head, ",\"wall\":%s,\"rooted\":%s,\"compared\":%s", truth(packer->flame->wall),
		    truth(packer->flame->rooted), truth(named->source_count > 1));
	text_format(head, ",\"slotNs\":%" PRIu64 ",\"slotCount\":%" PRIu64, packer->slot_ns, packer->slot_count);
	text_format(head, ",\"stackCount\":%zu,\"frameCount\":%zu,\"weightCount\":%zu}", named->stacks.count,
		    packer->frame_count, packer->weight_count);
	text_char(head, '\0');
}

static void append_part(struct text *whole, const struct text *part)
{
	text_bytes(whole, part->items, part->count);
	whole->failed |= part->failed;
}

static struct stint_error *compress(const struct text *plain, struct text *packed)
{
	struct libdeflate_compressor *compressor = plain->failed ? NULL : libdeflate_alloc_compressor(QUICKEST_LEVEL);
	TRY_ALLOC(compressor);
	size_t most = libdeflate_zlib_compress_bound(compressor, plain->count);
	if (text_room(packed, most))
		packed->count = libdeflate_zlib_compress(compressor, plain->items, plain->count, packed->items, most);
	libdeflate_free_compressor(compressor);
	return packed->failed ? error_no_memory() : NULL;
}

/// Without padding, which browsers do not need.
static void text_base64(struct text *out, const struct text *bytes)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0, bit_count = 0;
	FOR_EACH(byte, bytes) {
		bits = bits << 8 | (uint8_t)*byte;
		for (bit_count += 8; bit_count >= 6; bit_count -= 6)
			text_char(out, digits[bits >> (bit_count - 6) & 63]);
	}
	if (bit_count)
		text_char(out, digits[bits << (6 - bit_count) & 63]);
}

struct stint_error *write_flame_page(const struct flame *flame, int fd)
{
	SCOPED(packer) packer = { flame, flame->named };
	choose_slots(&packer);
	TRY(pack_events(&packer));
	pack_stacks(&packer);
	pack_weights(&packer);
	finish_head(&packer);
	append_part(&packer.head, &packer.stacks);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		append_part(&packer.head, &packer.columns[i]);
	SCOPED(text) packed = { 0 };
	TRY(compress(&packer.head, &packed));

	SCOPED(text) out = { 0 };
	const char *template = (const char *)page_template, *mark = strstr(template, PAGE_PROFILE_MARK);
	text_bytes(&out, template, mark - template);
	text_base64(&out, &packed);
	text_put(&out, mark + strlen(PAGE_PROFILE_MARK));
	return text_flush(&out, fd);
}
