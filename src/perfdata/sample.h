// Decoding samples, in two steps, so that a job reads only what it needs. Pointers lead into the record.
#pragma once

#include "perfdata/records.h"

/// 64-bit words at any alignment.
struct words {
	const uint8_t *bytes;
	size_t count;
};

static inline uint64_t word_at(struct words words, size_t index)
{
	return load_u64(words.bytes + index * sizeof(uint64_t));
}

static inline struct words cursor_words(struct cursor *cursor, uint64_t count)
{
	const uint8_t *bytes = cursor_take(cursor, count, sizeof(uint64_t));
	return (struct words){ bytes, bytes ? count : 0 };
}

/// The values that a sample or a READ record holds: one counter's, or a group's.
struct counter_values {
	const uint8_t *first;
	uint32_t count;
	/// The size of one counter's entry, and where its id is in that; 0 without ids.
	uint8_t stride, id_offset;
	uint64_t enabled_ns, running_ns;
};

static inline uint64_t counter_value(const struct counter_values *values, size_t index)
{
	return load_u64(values->first + index * values->stride);
}

static inline uint64_t counter_id(const struct counter_values *values, size_t index)
{
	return values->id_offset ? load_u64(values->first + index * values->stride + values->id_offset) : 0;
}

struct counter_values cursor_counter_values(struct cursor *cursor, uint64_t read_format);

/// Fields that the event does not sample are 0, or -1 for the pid, tid and CPU.
struct sample {
	uint64_t ip, time, period;
	int32_t pid, tid, cpu;
	/// PERF_RECORD_MISC_KERNEL, _USER and so on.
	uint16_t mode;
	/// Addresses from the leaf to the root, among PERF_CONTEXT_* markers.
	struct words chain;
	const uint8_t *record;
	/// What follows the call chain.
	struct cursor rest;
};

static inline bool has_stack_copies(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER && attr->sample_type & PERF_SAMPLE_REGS_USER;
}

/// What --call-graph lbr records: the branches are the user's calls that have yet to return.
static inline bool has_call_branches(const struct perf_event_attr *attr)
{
	const uint64_t wanted = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER;
	return (attr->branch_sample_type & (wanted | PERF_SAMPLE_BRANCH_KERNEL)) == wanted &&
	       attr->sample_type & PERF_SAMPLE_BRANCH_STACK && attr->sample_type & PERF_SAMPLE_CALLCHAIN;
}

static inline bool has_chains(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN || has_stack_copies(attr);
}

/// Whether the user frames of an event's chains were unwound, when reading or recording, or noted by the CPU, and not
/// walked by the kernel. Their addresses lie inside the calls already, while the kernel gives return addresses.
static inline bool has_unwound_frames(const struct perf_event_attr *attr)
{
	return attr->exclude_callchain_user || has_stack_copies(attr) || has_call_branches(attr);
}

/// Whether the kernel followed frame pointers for the user frames, so that they may hide a caller or end early.
static inline bool has_walked_chains(const struct recorded_event *event)
{
	return !event->has_given_chains && !has_unwound_frames(&event->attr);
}

struct sample_layout sample_layout_of(const struct perf_event_attr *attr);

/// Decodes a record that has at least the layout's `head_size`. False if it is too short for what it claims.
ALWAYS_INLINE bool sample_decode(const struct recorded_event *event, const uint8_t *record, struct sample *sample)
{
	const struct sample_layout *layout = &event->layout;
	sample->ip = layout->ip ? load_u64(record + layout->ip) : 0;
	sample->time = layout->time ? load_u64(record + layout->time) : 0;
	sample->period = layout->period ? load_u64(record + layout->period) : event->attr.sample_period;
	sample->pid = layout->tid ? (int32_t)load_u32(record + layout->tid) : -1;
	sample->tid = layout->tid ? (int32_t)load_u32(record + layout->tid + sizeof(uint32_t)) : -1;
	sample->cpu = layout->cpu ? (int32_t)load_u32(record + layout->cpu) : -1;
	sample->mode = record_mode(record);
	sample->record = record;
	sample->rest = (struct cursor){ record + layout->head_size, record + record_size(record) };
	if (UNLIKELY(event->attr.sample_type & PERF_SAMPLE_READ))
		cursor_counter_values(&sample->rest, event->attr.read_format);
	bool chained = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	sample->chain = cursor_words(&sample->rest, chained ? cursor_u64(&sample->rest) : 0);
	return !sample->rest.overrun;
}

/// A tracepoint's data, or nothing. It spares sample_decode_extras().
static inline struct cursor sample_raw(const struct recorded_event *event, const struct sample *sample)
{
	struct cursor rest = sample->rest;
	return cursor_part(&rest, event->attr.sample_type & PERF_SAMPLE_RAW ? cursor_u32(&rest) : 0);
}

struct registers {
	/// PERF_SAMPLE_REGS_ABI_*.
	uint64_t abi;
	/// One value for each bit that is set, from the lowest.
	uint64_t mask;
	struct words values;
};

struct branch {
	uint64_t from, to;
	bool mispredicted, predicted, in_transaction, aborted;
	uint16_t cycles;
	/// PERF_BR_*; 16 and up are PERF_BR_NEW_* + 16.
	uint8_t kind;
	/// PERF_BR_SPEC_*.
	uint8_t speculation;
};

/// The fields that few jobs need.
struct sample_extras {
	uint64_t id, address;
	struct counter_values counters;
	struct cursor raw;
	/// Three words a branch, the latest first.
	struct words branches;
	struct registers user_registers, interrupt_registers;
	/// The part of the copy that was in use.
	struct cursor user_stack;
	/// The stack went on past the room for it.
	bool user_stack_is_full;
	uint64_t weight;
	uint16_t instruction_latency, retire_latency;
	uint64_t data_source, transaction, physical_address, cgroup, data_page_size, code_page_size;
	struct cursor aux;
};

/// False if the sample is too short for what it claims.
MUST_USE bool sample_decode_extras(const struct recorded_event *event, const struct sample *sample,
				   struct sample_extras *extras);

enum {
	WORDS_PER_BRANCH = 3
};

/// In branch_sample_type: a word of counts for each branch follows the branches.
#define BRANCH_SAMPLE_COUNTERS BIT(19)

static inline size_t branch_count(const struct sample_extras *extras)
{
	return extras->branches.count / WORDS_PER_BRANCH;
}

struct branch branch_at(const struct sample_extras *extras, size_t index);
