// The keys of memory accesses: the data, where it was found, and what that cost.
#include "base/numbers.h"
#include "perfdata/data_source.h"
#include "perfdata/features.h"
#include "profile/keys/place.h"

static uint64_t extract_data(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	extract_frame(sample, sample->extras->address, bytes);
	return 0;
}

static struct key_value data_value(const struct column *key, const struct subject *subject)
{
	const struct frame *data = key_frame(key, subject);
	return (struct key_value){ data->key.address, data->symbol ? (uintptr_t)data->symbol : data->key.mode };
}

const struct column data_symbol_key = {
	"symbol_daddr",
	"Data Symbol",
	TOPIC_MEMORY,
	.extract = extract_data,
	.value = data_value,
	.compare = compare_symbols,
	.format = format_symbol_offset,
	.is_ragged = true,
};
const struct column data_file_key = {
	"dso_daddr", "Data Object", TOPIC_MEMORY, .trait_of = &data_symbol_key, FILE_KEY,
};

static uint64_t extract_data_line(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	extract_frame(sample, sample->extras->address & -feature_line_bytes(sample->window->recording), bytes);
	return 0;
}

const struct column data_line_key = {
	"dcacheline",
	"Data Cacheline",
	TOPIC_MEMORY,
	.extract = extract_data_line,
	.value = data_value,
	.compare = compare_symbols,
	.format = format_symbol_offset,
	.is_ragged = true,
};

const struct column code_symbol_key = {
	"symbol_iaddr", "Code Symbol", TOPIC_MEMORY, .needs = { DETAIL_ADDRESS }, .of_frame = true, SYMBOL_OFFSET_KEY,
};

/// Defines an extractor whose number is an expression of the sample's `extras`.
#define EXTRACTOR(name, number)                                                                             \
	static uint64_t name(const struct column *key, const struct key_sample *sample, struct text *bytes) \
	{                                                                                                   \
		const struct sample_extras *extras = sample->extras;                                        \
		return number;                                                                              \
	}

/// Defines a formatter that gives the key's number to a function.
#define FORMATTER(name, text_number)                                                                                 \
	static void name(struct text *out, const struct column *key, const struct row *row, struct cell_style style) \
	{                                                                                                            \
		text_number(out, key_value(key, &row->subject).number);                                              \
	}

static void text_physical_address(struct text *out, uint64_t address)
{
	text_mode(out, PERF_RECORD_MISC_USER);
	text_address(out, address, ADDRESS_DIGITS);
}

EXTRACTOR(extract_physical_address, extras->physical_address)
FORMATTER(format_physical_address, text_physical_address)
const struct column physical_address_key = {
	"phys_daddr",
	"Data Physical Address",
	TOPIC_MEMORY,
	.extract = extract_physical_address,
	.format = format_physical_address,
	.least_width = 22,
};

EXTRACTOR(extract_data_page_size, extras->data_page_size)
EXTRACTOR(extract_code_page_size, extras->code_page_size)
FORMATTER(format_page_size, text_page_size)
const struct column data_page_size_key = {
	"data_page_size", "Data Page Size", TOPIC_MEMORY, .extract = extract_data_page_size, .format = format_page_size,
};
const struct column code_page_size_key = {
	"code_page_size", "Code Page Size", TOPIC_MEMORY, .extract = extract_code_page_size, .format = format_page_size,
};

static uint64_t source_bits(const struct sample_extras *extras, unsigned first, unsigned count)
{
	return extras->data_source & (BIT(count) - 1) << first;
}

EXTRACTOR(extract_memory_level, source_bits(extras, PERF_MEM_LVL_SHIFT, 14) |
					source_bits(extras, PERF_MEM_LVLNUM_SHIFT, 5) |
					source_bits(extras, PERF_MEM_BLK_SHIFT + 3, 3))
FORMATTER(format_memory_level, text_memory_level)
const struct column memory_level_key = {
	"mem",
	"Memory access",
	TOPIC_MEMORY,
	.extract = extract_memory_level,
	.format = format_memory_level,
	.least_width = 39,
};

EXTRACTOR(extract_operation, source_bits(extras, PERF_MEM_OP_SHIFT, 5))
FORMATTER(format_operation, text_operation)
const struct column operation_key = {
	"op", "Mem Op", TOPIC_MEMORY, .extract = extract_operation, .format = format_operation,
};

EXTRACTOR(extract_snoop, source_bits(extras, PERF_MEM_SNOOP_SHIFT, 5) | source_bits(extras, PERF_MEM_SNOOPX_SHIFT, 2))
FORMATTER(format_snoop, text_snoop)
const struct column snoop_key = {
	"snoop", "Snoop", TOPIC_MEMORY, .extract = extract_snoop, .format = format_snoop, .least_width = 12,
};

EXTRACTOR(extract_tlb, source_bits(extras, PERF_MEM_TLB_SHIFT, 7))
FORMATTER(format_tlb, text_tlb)
const struct column tlb_key = {
	"tlb", "TLB access", TOPIC_MEMORY, .extract = extract_tlb, .format = format_tlb, .least_width = 22,
};

EXTRACTOR(extract_locked, source_bits(extras, PERF_MEM_LOCK_SHIFT, 2))
FORMATTER(format_locked, text_locked)
const struct column locked_key = {
	"locked", "Locked", TOPIC_MEMORY, .extract = extract_locked, .format = format_locked,
};

EXTRACTOR(extract_blocked, source_bits(extras, PERF_MEM_BLK_SHIFT, 3))
FORMATTER(format_blocked, text_blocked)
const struct column blocked_key = {
	"blocked", "Blocked", TOPIC_MEMORY, .extract = extract_blocked, .format = format_blocked, .least_width = 10,
};

/// What all the accesses of a row cost, which each cost the same.
static void format_total(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_decimal(out, key_value(key, &row->subject).number * row->measures->self.samples, 0, ' ');
}

EXTRACTOR(extract_weight, extras->weight)
const struct column local_weight_key = {
	"local_weight",
	"Local Weight",
	TOPIC_MEMORY,
	.extract = extract_weight,
};
const struct column weight_key = {
	"weight", "Weight", TOPIC_MEMORY, .trait_of = &local_weight_key, .format = format_total, .least_width = 12,
};

EXTRACTOR(extract_instruction_latency, extras->instruction_latency)
const struct column local_instruction_latency_key = {
	"local_ins_lat",
	"Local INSTR Latency",
	TOPIC_MEMORY,
	.extract = extract_instruction_latency,
};
const struct column instruction_latency_key = {
	"ins_lat", "INSTR Latency", TOPIC_MEMORY, .trait_of = &local_instruction_latency_key, .format = format_total,
};

EXTRACTOR(extract_retire_latency, extras->retire_latency)
const struct column local_retire_latency_key = {
	"local_p_stage_cyc",
	"Local Retire Latency",
	TOPIC_MEMORY,
	.extract = extract_retire_latency,
};
const struct column retire_latency_key = {
	"p_stage_cyc", "Retire Latency", TOPIC_MEMORY, .trait_of = &local_retire_latency_key, .format = format_total,
};
