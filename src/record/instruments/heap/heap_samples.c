#include "record/instruments/heap/heap_samples.h"

#include "perfdata/encode.h"

#define STORED_FIELDS                                                                                      \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT)

enum {
	WORD = sizeof(uint64_t),
	/// Those of the preload come before the caller's.
	MOST_OWN_FRAMES = 8,
};

/// What both forms begin with.
struct head {
	uint64_t id, ip;
	int32_t pid, tid;
	uint64_t time, address;
};

struct perf_event_attr heap_stored_attr(const struct perf_event_attr *opened)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = opened->size,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = STORED_FIELDS,
		.read_format = opened->read_format,
		.disabled = 1,
		.inherit = opened->inherit,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.exclude_callchain_kernel = 1,
		.exclude_callchain_user = 1,
		.use_clockid = opened->use_clockid,
		.clockid = opened->clockid,
	};
}

struct perf_event_attr heap_copy_attr(const struct perf_event_attr *opened)
{
	struct perf_event_attr attr = heap_stored_attr(opened);
	// The stream's id holds the message's flags.
	attr.sample_type |= PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = SAVED_REGISTER_MASK;
	attr.sample_stack_user = MOST_COPIED_BYTES;
	return attr;
}

void encode_heap_copy(struct text *out, const struct heap_arrival *arrival, uint64_t weight, uint64_t time)
{
	const struct heap_message *message = &arrival->message;
	const struct head head = {
		HEAP_COPY_ID, arrival->stack->caller - 1, message->pid, message->tid, time, message->address,
	};
	size_t start = encode_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	text_bytes(out, &head, sizeof(head));
	const uint64_t words[] = { message->flags, weight, 0, PERF_SAMPLE_REGS_ABI_64 };
	text_bytes(out, words, sizeof(words));
	text_bytes(out, arrival->stack->registers, sizeof(arrival->stack->registers));
	// A spare word says that the stack ended before the room for it did.
	bool is_cut = message->flags & MESSAGE_STACK_IS_CUT && arrival->copied;
	encode_u64(out, arrival->copied + (is_cut ? 0 : WORD));
	text_bytes(out, arrival->stack->copy, arrival->copied);
	text_repeat(out, '\0', is_cut ? 0 : WORD);
	encode_u64(out, arrival->copied);
	encode_u64(out, message->bytes);
	encode_record_end(out, start);
}

/// Where the site is in a chain that begins with a marker, or 0 if the walk did not get that far.
static size_t find_site(const struct sample *sample, bool is_through_new)
{
	for (size_t i = 1; i < MIN(sample->chain.count, MOST_OWN_FRAMES); i++) {
		// A return probe begins at the address to which the call returned.
		if (word_at(sample->chain, i) - sample->ip > 1)
			continue;
		return i + (is_through_new && i + 1 < sample->chain.count && !is_mark(word_at(sample->chain, i + 1)));
	}
	return 0;
}

static void store_sample(const struct recorded_event *format, const struct sample *sample, uint64_t id,
			 struct text *out)
{
	const uint8_t *record = sample->record;
	size_t site = find_site(sample, load_u64(record + format->layout.stream_id) & MESSAGE_THROUGH_NEW);
	const uint64_t ip =
		site && word_at(sample->chain, site) != sample->ip + 1 ? word_at(sample->chain, site) : sample->ip;
	const struct head head = { id,		ip,	      sample->pid,
				   sample->tid, sample->time, load_u64(record + format->layout.addr) };
	struct words callers = { (const uint8_t *)&(const uint64_t){ TRUNCATED_FRAME }, 1 };
	if (site)
		callers = (struct words){ sample->chain.bytes + (site + 1) * WORD, sample->chain.count - site - 1 };
	size_t start = encode_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	text_bytes(out, &head, sizeof(head));
	const uint64_t words[] = { sample->period, 2 + callers.count, PERF_CONTEXT_USER, ip };
	text_bytes(out, words, sizeof(words));
	text_bytes(out, callers.bytes, callers.count * WORD);
	text_bytes(out, record + record_size(record) - WORD, WORD);
	encode_record_end(out, start);
}

void store_heap_samples(const struct text *round, const struct event_layouts *layouts, uint64_t id, struct text *out)
{
	FOR_EACH_RECORD(record, round) {
		bool is_ours =
			record_type(record) == PERF_RECORD_SAMPLE && load_u64(record_body(record).at) == HEAP_COPY_ID;
		const struct recorded_event *format = is_ours ? event_of_record(layouts, record) : NULL;
		struct sample sample;
		if (format && sample_decode(format, record, &sample))
			store_sample(format, &sample, id, out);
		else
			text_bytes(out, record, record_size(record));
	}
}
