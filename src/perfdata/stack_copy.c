#include "perfdata/stack_copy.h"

#include "perfdata/encode.h"

enum {
	WORD = sizeof(uint64_t)
};

void attr_drop_stack_copies(struct perf_event_attr *attr, bool keep_registers)
{
	if (!has_stack_copies(attr))
		return;
	// This tells a reader that the user frames are not the kernel's work.
	attr->exclude_callchain_user = 1;
	attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_STACK_USER | (keep_registers ? 0 : PERF_SAMPLE_REGS_USER));
	attr->sample_stack_user = 0;
	attr->sample_regs_user = keep_registers ? attr->sample_regs_user : 0;
}

/// The field is a size and, unless that is 0, so many bytes and then how many of them are in use.
static const uint8_t *start_of_copy(const struct sample_extras *extras)
{
	return extras->user_stack.at - WORD;
}

static const uint8_t *end_of_copy(const struct sample_extras *extras)
{
	uint64_t size = load_u64(start_of_copy(extras));
	return extras->user_stack.at + (size ? size + WORD : 0);
}

static void copy_range(struct text *out, const uint8_t *start, const uint8_t *end)
{
	text_bytes(out, start, end - start);
}

void encode_with_short_copy(const struct sample *sample, const struct sample_extras *extras, size_t most,
			    struct text *out)
{
	size_t start = out->count, used = cursor_left(&extras->user_stack), kept = MIN(used, most) / WORD * WORD;
	// A spare word keeps a copy that was not full from looking so.
	size_t size = extras->user_stack_is_full || used > most ? kept : kept + WORD;
	size = MIN(size, load_u64(start_of_copy(extras)));
	copy_range(out, sample->record, start_of_copy(extras));
	encode_u64(out, size);
	if (size) {
		text_bytes(out, extras->user_stack.at, kept);
		text_repeat(out, '\0', (ptrdiff_t)(size - kept));
		encode_u64(out, kept);
	}
	copy_range(out, end_of_copy(extras), sample->rest.end);
	encode_record_end(out, start);
}

void encode_with_chain(const struct sample *sample, const struct sample_extras *extras, struct words chain,
		       bool keep_registers, struct text *out)
{
	// The registers come just before the copy: their ABI, and then their values.
	const uint8_t *kept_end = start_of_copy(extras);
	if (!keep_registers)
		kept_end -= (1 + extras->user_registers.values.count) * WORD;
	size_t others = (sample->chain.bytes - sample->record) + (kept_end - sample->rest.at) +
			(sample->rest.end - end_of_copy(extras));
	size_t start = out->count, count = MIN(chain.count, (MOST_RECORD_BYTES - others) / WORD);

	copy_range(out, sample->record, sample->chain.bytes - WORD);
	encode_u64(out, count);
	text_bytes(out, chain.bytes, count * WORD);
	if (count < chain.count && count && !out->failed)
		store_u64(out->items + out->count - WORD, TRUNCATED_FRAME);
	copy_range(out, sample->rest.at, kept_end);
	copy_range(out, end_of_copy(extras), sample->rest.end);
	encode_record_end(out, start);
}
