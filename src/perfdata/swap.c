#include "perfdata/swap.h"

#include "perfdata/bookends.h"
#include "perfdata/clocks.h"
#include "perfdata/sample.h"
#include "perfdata/wait_causes.h"

/// Swaps the next field and returns its value.
static uint64_t swap_field(struct cursor *cursor, size_t size)
{
	uint8_t *field = (uint8_t *)cursor_take(cursor, 1, size);
	if (!field)
		return 0;
	switch (size) {
	case sizeof(uint16_t):
		store_u16(field, __builtin_bswap16(load_u16(field)));
		return load_u16(field);
	case sizeof(uint32_t):
		store_u32(field, __builtin_bswap32(load_u32(field)));
		return load_u32(field);
	case sizeof(uint64_t):
		store_u64(field, __builtin_bswap64(load_u64(field)));
		return load_u64(field);
	default:
		return *field;
	}
}

static uint64_t swap_word(struct cursor *cursor)
{
	return swap_field(cursor, sizeof(uint64_t));
}

static void swap_words(struct cursor *cursor, uint64_t count)
{
	for (; count && !cursor->overrun; count--)
		swap_word(cursor);
}

/// SHAPE has a digit for each field's size. A final * stands for words to the end.
static void swap_fields(struct cursor *cursor, const char *shape)
{
	for (; *shape; shape++) {
		if (*shape == '*')
			swap_words(cursor, cursor_left(cursor) / sizeof(uint64_t));
		else
			swap_field(cursor, *shape - '0');
	}
}

void swap_attr(uint8_t *attr, size_t size)
{
	struct cursor cursor = cursor_over(attr, size);
	swap_fields(&cursor, "448888");
	// Bit fields keep their bytes, but fill each from the other end.
	uint8_t *flags = (uint8_t *)cursor_take(&cursor, sizeof(uint64_t), 1);
	for (size_t i = 0; flags && i < sizeof(uint64_t); i++) {
		unsigned reversed = 0;
		for (int bit = 0; bit < 8; bit++)
			reversed |= (flags[i] >> bit & 1) << (7 - bit);
		flags[i] = reversed;
	}
	swap_fields(&cursor, "44888844842244*");
}

/// A big-endian writer's bit fields run from the top of the word.
static void swap_branch(struct cursor *cursor)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3 };
	swap_words(cursor, 2);
	uint8_t *field = (uint8_t *)cursor->at;
	uint64_t theirs = swap_word(cursor), ours = 0;
	for (unsigned i = 0, used = 0; i < COUNT_OF(widths); used += widths[i++])
		ours |= (theirs >> (64 - used - widths[i]) & (BIT(widths[i]) - 1)) << used;
	if (!cursor->overrun)
		store_u64(field, ours);
}

static void swap_branches(struct cursor *cursor, uint64_t branch_sample_type)
{
	uint64_t count = swap_word(cursor);
	swap_words(cursor, !!(branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX));
	for (uint64_t i = 0; i < count && !cursor->overrun; i++)
		swap_branch(cursor);
	if (branch_sample_type & BRANCH_SAMPLE_COUNTERS)
		swap_words(cursor, count);
}

static void swap_registers(struct cursor *cursor, uint64_t mask)
{
	if (swap_word(cursor) != PERF_SAMPLE_REGS_ABI_NONE)
		swap_words(cursor, __builtin_popcountll(mask));
}

static void swap_counters(struct cursor *cursor, uint64_t read_format)
{
	struct cursor measure = *cursor;
	measure.swapped = true;
	cursor_counter_values(&measure, read_format);
	swap_words(cursor, (measure.at - cursor->at) / sizeof(uint64_t));
	cursor->overrun |= measure.overrun;
}

/// Swaps a word for each of these fields that is present.
static void swap_present(struct cursor *cursor, uint64_t fields)
{
	swap_words(cursor, __builtin_popcountll(fields));
}

static void swap_sample(const struct perf_event_attr *attr, struct cursor *body)
{
	uint64_t fields = attr->sample_type;
	swap_present(body, fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	swap_fields(body, fields & PERF_SAMPLE_TID ? "44" : "");
	swap_present(body, fields & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	swap_fields(body, fields & PERF_SAMPLE_CPU ? "44" : "");
	swap_present(body, fields & PERF_SAMPLE_PERIOD);
	if (fields & PERF_SAMPLE_READ)
		swap_counters(body, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		swap_words(body, swap_word(body));
	if (fields & PERF_SAMPLE_RAW)
		cursor_take(body, swap_field(body, sizeof(uint32_t)), 1);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(body, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		swap_registers(body, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER) {
		uint64_t size = swap_word(body);
		cursor_take(body, size, 1);
		swap_words(body, !!size);
	}
	swap_words(body, !!(fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)));
	swap_present(body, fields & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (fields & PERF_SAMPLE_REGS_INTR)
		swap_registers(body, attr->sample_regs_intr);
	swap_present(body, fields & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
				     PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX));
}

/// Swaps the trailer and takes it off the body.
static void swap_trailer(const struct recorded_event *event, struct cursor *body)
{
	if (!event->layout.trailer.size || cursor_left(body) < event->layout.trailer.size)
		return;
	uint64_t fields = event->attr.sample_type;
	body->end -= event->layout.trailer.size;
	struct cursor trailer = cursor_over(body->end, event->layout.trailer.size);
	swap_fields(&trailer, fields & PERF_SAMPLE_TID ? "44" : "");
	swap_present(&trailer, fields & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	swap_fields(&trailer, fields & PERF_SAMPLE_CPU ? "44*" : "*");
}

static void swap_cpu_set(struct cursor *body)
{
	enum {
		LIST,
		MASK,
		RANGE
	};
	uint64_t form = swap_field(body, sizeof(uint16_t));
	if (form == RANGE) {
		swap_fields(body, "1122");
		return;
	}
	uint64_t count = swap_field(body, sizeof(uint16_t));
	size_t size = form == MASK ? swap_field(body, sizeof(uint16_t)) : sizeof(uint16_t);
	cursor_take(body, size == sizeof(uint64_t), sizeof(uint32_t));
	while (count-- && size)
		swap_field(body, size);
}

static void swap_attr_record(struct cursor *body)
{
	if (cursor_left(body) < PERF_ATTR_SIZE_VER0)
		return;
	uint32_t size = __builtin_bswap32(load_u32(body->at + offsetof(struct perf_event_attr, size)));
	size = size ? size : PERF_ATTR_SIZE_VER0;
	uint8_t *attr = (uint8_t *)cursor_take(body, size, 1);
	if (attr)
		swap_attr(attr, size);
	swap_fields(body, "*");
}

/// Those that fields of fixed sizes do not describe.
/// The rest of a cause has no byte order.
static void swap_waker_chain(const uint8_t *record)
{
	struct wait_cause cause;
	if (!decode_wait_cause(record, &cause))
		return;
	struct cursor chain = cursor_over(cause.waker.chain.bytes, cause.waker.chain.count * sizeof(uint64_t));
	swap_words(&chain, cause.waker.chain.count);
}

static void swap_irregular(uint32_t type, struct cursor *body)
{
	switch (type) {
	case RECORD_ATTR:
		swap_attr_record(body);
		break;
	case RECORD_EVENT_TYPE: {
		uint64_t magic = swap_word(body);
		bool is_all_words = magic == JIT_STAMP_MAGIC || magic == RUNNING_TIME_MAGIC ||
				    magic == GUEST_CYCLES_MAGIC || magic == CLOSING_MAGIC;
		swap_fields(body, magic == FILE_STAMP_MAGIC ? "888" : is_all_words ? "888888" : "");
		break;
	}
	case RECORD_THREAD_MAP:
		for (swap_word(body); cursor_left(body); cursor_take(body, 16, 1))
			swap_word(body);
		break;
	case RECORD_CPU_MAP:
		swap_cpu_set(body);
		break;
	case RECORD_EVENT_UPDATE: {
		uint64_t kind = swap_word(body);
		swap_words(body, kind == EVENT_UPDATE_SCALE ? 2 : 1);
		if (kind == EVENT_UPDATE_CPUS)
			swap_cpu_set(body);
		break;
	}
	default:
		break;
	}
}

void swap_record_body(const struct recorded_event *event, uint8_t *record)
{
	static const char shapes[RECORD_TYPE_END][12] = {
		[PERF_RECORD_MMAP] = "44888",
		[PERF_RECORD_LOST] = "*",
		[PERF_RECORD_COMM] = "44",
		[PERF_RECORD_EXIT] = "44448",
		[PERF_RECORD_THROTTLE] = "*",
		[PERF_RECORD_UNTHROTTLE] = "*",
		[PERF_RECORD_FORK] = "44448",
		[PERF_RECORD_READ] = "44*",
		[PERF_RECORD_MMAP2] = "44888448844",
		[PERF_RECORD_AUX] = "*",
		[PERF_RECORD_ITRACE_START] = "44",
		[PERF_RECORD_LOST_SAMPLES] = "*",
		[PERF_RECORD_SWITCH_CPU_WIDE] = "44",
		[PERF_RECORD_NAMESPACES] = "44*",
		[PERF_RECORD_KSYMBOL] = "8422",
		[PERF_RECORD_BPF_EVENT] = "224",
		[PERF_RECORD_CGROUP] = "8",
		[PERF_RECORD_TEXT_POKE] = "822",
		[RECORD_CALLCHAIN_DEFERRED] = "*",
		[RECORD_TRACING_DATA] = "4",
		[RECORD_BUILD_ID] = "4",
		[RECORD_ID_INDEX] = "*",
		[RECORD_AUXTRACE_INFO] = "44*",
		[RECORD_AUXTRACE] = "8884444",
		[RECORD_AUXTRACE_ERROR] = "44444488",
		[RECORD_STAT_CONFIG] = "*",
		[RECORD_STAT] = "844*",
		[RECORD_STAT_ROUND] = "*",
		[RECORD_TIME_CONV] = "88888",
		[RECORD_FEATURE] = "8",
		[RECORD_COMPRESSED2] = "8",
	};
	uint32_t type = record_type(record);
	struct cursor body = record_body(record);
	if (event && type == PERF_RECORD_SAMPLE) {
		swap_sample(&event->attr, &body);
		return;
	}
	if (event)
		swap_trailer(event, &body);
	if (type == PERF_RECORD_MMAP2 && record_misc(record) & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		swap_fields(&body, shapes[PERF_RECORD_MMAP]);
		cursor_take(&body, 4 + BUILD_ID_MOST_BYTES, 1);
		swap_fields(&body, "44");
	} else if (type < RECORD_TYPE_END && shapes[type][0]) {
		swap_fields(&body, shapes[type]);
	} else {
		swap_irregular(type, &body);
	}
	if (type == RECORD_EVENT_TYPE)
		swap_waker_chain(record);
}
