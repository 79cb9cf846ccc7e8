#include "perfdata/waits.h"

#include "perfdata/encode.h"

bool decode_raw_wait(struct sample *sample, uint64_t *cgroup)
{
	struct cursor raw = cursor_part(&sample->rest, cursor_u32(&sample->rest));
	int32_t first = (int32_t)cursor_u32(&raw), second = (int32_t)cursor_u32(&raw);
	// perf's BPF program and its writer of sums disagree on the order.
	bool is_sum = sample->time >= FIRST_FALSE_TIME;
	sample->pid = is_sum ? first : second;
	sample->tid = is_sum ? second : first;
	sample->period = cursor_u64(&raw);
	sample->chain = cursor_words(&raw, cursor_u64(&raw));
	*cgroup = cursor_u64(&raw);
	sample->ip = sample->chain.count > 1 ? word_at(sample->chain, 1) : UNSAMPLED_WAIT_FRAME;
	sample->mode = PERF_RECORD_MISC_USER;
	return !raw.overrun && !sample->rest.overrun;
}

void encode_running_time(struct text *out, const struct running_time *running)
{
	const uint64_t words[LEAST_IGNORED_RECORD_BYTES / sizeof(uint64_t) - 1] = {
		RUNNING_TIME_MAGIC,	running->time,		running->nanoseconds,
		(uint32_t)running->pid, (uint32_t)running->tid, running->is_last | running->is_counted << 1,
	};
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	text_bytes(out, words, sizeof(words));
	encode_record_end(out, start);
}

bool decode_running_time(const uint8_t *record, struct running_time *out)
{
	struct cursor body = record_body(record);
	uint64_t magic = cursor_u64(&body);
	out->time = cursor_u64(&body);
	out->nanoseconds = cursor_u64(&body);
	out->pid = (int32_t)cursor_u64(&body);
	out->tid = (int32_t)cursor_u64(&body);
	uint64_t flags = cursor_u64(&body);
	out->is_last = flags & 1;
	out->is_counted = flags & 2;
	return magic == RUNNING_TIME_MAGIC && !body.overrun;
}
