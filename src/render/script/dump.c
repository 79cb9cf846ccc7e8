#include "render/script/dump.h"

#include "base/numbers.h"
#include "render/script/record_text.h"
#include "render/script/script_extras.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	BYTES_PER_LINE = 16,
	FLUSH_SIZE = 64 << 10
};

static void text_bytes_in_hex(struct text *out, const uint8_t *bytes, size_t size)
{
	text_format(out, ".\n. ... raw event: size %zu bytes\n", size);
	for (size_t start = 0; start < size; start += BYTES_PER_LINE) {
		size_t count = MIN(size - start, BYTES_PER_LINE);
		text_put(out, ".  ");
		text_hex(out, start, 4, '0');
		text_put(out, ": ");
		for (size_t i = 0; i < count; i++) {
			text_char(out, ' ');
			text_hex(out, bytes[start + i], 2, '0');
		}
		text_repeat(out, ' ', (ptrdiff_t)(BYTES_PER_LINE - count) * 3 + 2);
		for (size_t i = 0; i < count; i++)
			text_char(out, isprint(bytes[start + i]) ? (char)bytes[start + i] : '.');
		text_repeat(out, ' ', (ptrdiff_t)(BYTES_PER_LINE - count));
		text_char(out, '\n');
	}
}

static void text_registers(struct text *out, const struct recording *recording, const char *kind,
			   const struct registers *registers)
{
	if (!registers->mask)
		return;
	text_format(out, "... %s regs: mask 0x%" PRIx64 " ABI %s-bit\n", kind, registers->mask,
		    registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32" : "64");
	size_t index = 0;
	for (uint64_t mask = registers->mask; mask; mask &= mask - 1) {
		text_put(out, ".... ");
		text_register_name(out, recording, __builtin_ctzll(mask), -5);
		text_format(out, " 0x%016" PRIx64 "\n", word_at(registers->values, index++));
	}
}

static void text_lists(struct text *out, uint64_t fields, const struct sample *sample,
		       const struct sample_extras *extras)
{
	if (fields & PERF_SAMPLE_CALLCHAIN)
		text_format(out, "... FP chain: nr:%zu\n", sample->chain.count);
	for (size_t i = 0; i < sample->chain.count; i++)
		text_format(out, "..... %2zu: %016" PRIx64 "\n", i, word_at(sample->chain, i));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		text_format(out, "... branch stack: nr:%zu\n", branch_count(extras));
	for (size_t i = 0; i < branch_count(extras); i++) {
		struct branch branch = branch_at(extras, i);
		text_format(out, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c\n", i, branch.from,
			    branch.to, branch.cycles, branch.mispredicted ? 'M' : ' ', branch.predicted ? 'P' : ' ',
			    branch.aborted ? 'A' : ' ', branch.in_transaction ? 'T' : ' ');
	}
	if (fields & PERF_SAMPLE_READ)
		text_format(out, "... sample_read:\n.... group nr %u\n", extras->counters.count);
	for (size_t i = 0; i < extras->counters.count; i++)
		text_format(out, "..... id %016" PRIx64 ", value %016" PRIx64 "\n", counter_id(&extras->counters, i),
			    counter_value(&extras->counters, i));
}

static void text_words(struct text *out, uint64_t fields, const struct sample_extras *extras)
{
	if (fields & PERF_SAMPLE_STACK_USER)
		text_format(out, "... ustack: size %zu\n", cursor_left(&extras->user_stack));
	if (fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		text_format(out, "... weight: %" PRIu64 ",0x%x,0x%x\n", extras->weight, extras->instruction_latency,
			    extras->retire_latency);
	if (fields & PERF_SAMPLE_DATA_SRC)
		text_format(out, " . data_src: 0x%" PRIx64 "\n", extras->data_source);
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		text_format(out, " .. phys_addr: 0x%" PRIx64 "\n", extras->physical_address);
	if (fields & PERF_SAMPLE_TRANSACTION)
		text_format(out, "... transaction: %" PRIx64 "\n", extras->transaction);
	if (fields & PERF_SAMPLE_CGROUP)
		text_format(out, " .. cgroup: %" PRIu64 "\n", extras->cgroup);
	if (fields & PERF_SAMPLE_DATA_PAGE_SIZE) {
		text_put(out, " .. data page size: ");
		text_page_size(out, extras->data_page_size);
		text_char(out, '\n');
	}
	if (fields & PERF_SAMPLE_CODE_PAGE_SIZE) {
		text_put(out, " .. code page size: ");
		text_page_size(out, extras->code_page_size);
		text_char(out, '\n');
	}
}

static void text_sample(struct text *out, const struct recording *recording, const struct record *record)
{
	const struct recorded_event *event = &recording->events.items[record->event];
	struct sample sample;
	struct sample_extras extras;
	if (!sample_decode(event, record->bytes, &sample) || !sample_decode_extras(event, &sample, &extras)) {
		text_put(out, "PERF_RECORD_SAMPLE: its fields run past its end\n");
		return;
	}
	text_format(out, "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64 "\n",
		    record_misc(record->bytes), sample.pid, sample.tid, sample.ip, sample.period, extras.address);
	text_lists(out, event->attr.sample_type, &sample, &extras);
	text_registers(out, recording, "user", &extras.user_registers);
	text_registers(out, recording, "intr", &extras.interrupt_registers);
	text_words(out, event->attr.sample_type, &extras);
}

static void text_one_record(struct text *out, const struct recording *recording, const struct record *record)
{
	size_t size = record_size(record->bytes);
	text_format(out, "\n%#" PRIx64 "@", record->offset);
	text_name(out, recording->path, 0);
	text_format(out, " [%#zx]: event: %u\n", size, record->type);
	text_bytes_in_hex(out, record->bytes, size);
	text_char(out, '\n');
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	const struct recorded_event *event = record->event == NO_EVENT ? NULL : &recording->events.items[record->event];
	if (record->event != NO_EVENT && (is_sample ? event->layout.cpu : event->layout.trailer.cpu))
		text_format(out, "%d ",
			    is_sample ? (int32_t)load_u32(record->bytes + event->layout.cpu)
				      : record_trailer(event, record->bytes).cpu);
	text_format(out, "%" PRIu64 " %#" PRIx64 " [%#zx]: ", record->time, record->offset, size);
	if (is_sample)
		text_sample(out, recording, record);
	else
		text_record(out, record->bytes);
}

struct stint_error *write_dump(struct reader *reader, struct census *census, int fd)
{
	SCOPED(text) out = { 0 };
	for (;;) {
		struct record record;
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			return text_flush(&out, fd);
		TRY(census_count(census, reader_recording(reader), &record));
		text_one_record(&out, reader_recording(reader), &record);
		if (out.count >= FLUSH_SIZE) {
			TRY(text_flush(&out, fd));
			reader_release_before(reader, record.block);
		}
	}
}

void text_census(struct text *out, const struct census *census, const struct recording *recording, bool shows_zeros)
{
	text_format(out, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", census->records);
	for (uint32_t type = 0; type < RECORD_TYPE_END; type++)
		if (record_type_name(type) && (shows_zeros || census->by_type[type] || type == PERF_RECORD_SAMPLE))
			text_format(out, "%20s events: %10" PRIu64 "  (%4.1f%%)\n", record_type_name(type),
				    census->by_type[type],
				    100.0 * (double)census->by_type[type] / (double)MAX(census->records, 1));
	for (size_t i = 0; i < census->events.count; i++) {
		const struct event_census *event = &census->events.items[i];
		if (!shows_zeros && !event->samples && !event->lost_samples)
			continue;
		text_name(out, recording->events.items[i].name, 0);
		text_format(out, " stats:\n%20s events: %10" PRIu64 "\n", "SAMPLE", event->samples);
		if (event->lost_samples)
			text_format(out, "%20s events: %10" PRIu64 "\n", "LOST_SAMPLES", event->lost_samples);
	}
}
