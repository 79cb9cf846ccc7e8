#include "perfdata/sample.h"

/// Gives a field the next word if the samples have it, and returns the word's offset, or else 0.
static uint8_t place_field(uint64_t present, uint8_t *size)
{
	if (!present)
		return 0;
	*size += sizeof(uint64_t);
	return *size - sizeof(uint64_t);
}

static uint8_t place_from_end(uint64_t present, uint8_t *size)
{
	return present ? *size += sizeof(uint64_t) : 0;
}

struct sample_layout sample_layout_of(const struct perf_event_attr *attr)
{
	uint64_t fields = attr->sample_type;
	struct sample_layout layout = { .head_size = sizeof(struct perf_event_header) };
	uint8_t *size = &layout.head_size;
	uint8_t identifier = place_field(fields & PERF_SAMPLE_IDENTIFIER, size);
	layout.ip = place_field(fields & PERF_SAMPLE_IP, size);
	layout.tid = place_field(fields & PERF_SAMPLE_TID, size);
	layout.time = place_field(fields & PERF_SAMPLE_TIME, size);
	layout.addr = place_field(fields & PERF_SAMPLE_ADDR, size);
	uint8_t id = place_field(fields & PERF_SAMPLE_ID, size);
	layout.id = identifier ? identifier : id;
	layout.stream_id = place_field(fields & PERF_SAMPLE_STREAM_ID, size);
	layout.cpu = place_field(fields & PERF_SAMPLE_CPU, size);
	layout.period = place_field(fields & PERF_SAMPLE_PERIOD, size);
	if (!attr->sample_id_all)
		return layout;

	size = &layout.trailer.size;
	identifier = place_from_end(fields & PERF_SAMPLE_IDENTIFIER, size);
	layout.trailer.cpu = place_from_end(fields & PERF_SAMPLE_CPU, size);
	place_from_end(fields & PERF_SAMPLE_STREAM_ID, size);
	id = place_from_end(fields & PERF_SAMPLE_ID, size);
	layout.trailer.id = identifier ? identifier : id;
	layout.trailer.time = place_from_end(fields & PERF_SAMPLE_TIME, size);
	layout.trailer.tid = place_from_end(fields & PERF_SAMPLE_TID, size);
	return layout;
}

static uint64_t word_if(struct cursor *cursor, uint64_t present)
{
	return present ? cursor_u64(cursor) : 0;
}

struct counter_values cursor_counter_values(struct cursor *cursor, uint64_t read_format)
{
	// Older headers lack the name of this bit.
	const uint64_t lost = read_format & BIT(4);
	bool group = read_format & PERF_FORMAT_GROUP;
	struct counter_values values = { .first = cursor->at };
	// A group starts with its size, and a lone counter with its value.
	uint64_t count = cursor_u64(cursor);
	values.enabled_ns = word_if(cursor, read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	values.running_ns = word_if(cursor, read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint8_t head = group ? sizeof(uint64_t) : (size_t)(cursor->at - values.first);
	values.stride = head;
	values.id_offset = place_field(read_format & PERF_FORMAT_ID, &values.stride);
	place_field(lost, &values.stride);
	if (group)
		values.first = cursor_take(cursor, count, values.stride);
	else
		cursor_take(cursor, values.stride - head, 1);
	values.count = cursor->overrun ? 0 : group ? count : 1;
	return values;
}

static struct words take_branches(struct cursor *cursor, uint64_t branch_sample_type)
{
	uint64_t count = cursor_u64(cursor);
	word_if(cursor, branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	const uint8_t *entries = cursor_take(cursor, count, WORDS_PER_BRANCH * sizeof(uint64_t));
	if (branch_sample_type & BRANCH_SAMPLE_COUNTERS)
		cursor_words(cursor, count);
	return (struct words){ entries, entries ? count * WORDS_PER_BRANCH : 0 };
}

static struct registers take_registers(struct cursor *cursor, uint64_t mask)
{
	struct registers registers = { .abi = cursor_u64(cursor) };
	if (registers.abi != PERF_SAMPLE_REGS_ABI_NONE) {
		registers.values = cursor_words(cursor, __builtin_popcountll(mask));
		registers.mask = cursor->overrun ? 0 : mask;
	}
	return registers;
}

static struct cursor take_stack(struct cursor *cursor, bool *is_full)
{
	uint64_t size = cursor_u64(cursor);
	struct cursor copy = cursor_part(cursor, size);
	uint64_t used = word_if(cursor, size);
	*is_full = size && used >= size;
	return cursor_part(&copy, MIN(used, size));
}

bool sample_decode_extras(const struct recorded_event *event, const struct sample *sample, struct sample_extras *extras)
{
	const struct perf_event_attr *attr = &event->attr;
	const struct sample_layout *layout = &event->layout;
	uint64_t fields = attr->sample_type;
	*extras = (struct sample_extras){
		.id = layout->id ? load_u64(sample->record + layout->id) : 0,
		.address = layout->addr ? load_u64(sample->record + layout->addr) : 0,
	};
	if (fields & PERF_SAMPLE_READ) {
		struct cursor counters = { sample->record + layout->head_size, sample->rest.end };
		extras->counters = cursor_counter_values(&counters, attr->read_format);
	}
	struct cursor rest = sample->rest;
	extras->raw = cursor_part(&rest, fields & PERF_SAMPLE_RAW ? cursor_u32(&rest) : 0);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		extras->branches = take_branches(&rest, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		extras->user_registers = take_registers(&rest, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		extras->user_stack = take_stack(&rest, &extras->user_stack_is_full);
	extras->weight = word_if(&rest, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
		extras->instruction_latency = extras->weight >> 32;
		extras->retire_latency = extras->weight >> 48;
		extras->weight = (uint32_t)extras->weight;
	}
	extras->data_source = word_if(&rest, fields & PERF_SAMPLE_DATA_SRC);
	extras->transaction = word_if(&rest, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		extras->interrupt_registers = take_registers(&rest, attr->sample_regs_intr);
	extras->physical_address = word_if(&rest, fields & PERF_SAMPLE_PHYS_ADDR);
	extras->cgroup = word_if(&rest, fields & PERF_SAMPLE_CGROUP);
	extras->data_page_size = word_if(&rest, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	extras->code_page_size = word_if(&rest, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	extras->aux = cursor_part(&rest, word_if(&rest, fields & PERF_SAMPLE_AUX));
	return !rest.overrun;
}

struct branch branch_at(const struct sample_extras *extras, size_t index)
{
	enum {
		EXTENDED_KIND = 15
	};
	uint64_t flags = word_at(extras->branches, index * WORDS_PER_BRANCH + 2);
	uint8_t kind = flags >> 20 & 15;
	return (struct branch){
		.from = word_at(extras->branches, index * WORDS_PER_BRANCH),
		.to = word_at(extras->branches, index * WORDS_PER_BRANCH + 1),
		.mispredicted = flags & 1,
		.predicted = flags & 2,
		.in_transaction = flags & 4,
		.aborted = flags & 8,
		.cycles = flags >> 4,
		.kind = kind == EXTENDED_KIND ? EXTENDED_KIND + 1 + (flags >> 26 & 15) : kind,
		.speculation = flags >> 24 & 3,
	};
}
