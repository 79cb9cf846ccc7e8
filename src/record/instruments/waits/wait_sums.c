#include "record/instruments/waits/wait_sums.h"

#include "perfdata/encode.h"

enum {
	WORD = sizeof(uint64_t),
	/// What a record has room for beside its other fields and a mark.
	MOST_FRAMES = MOST_RECORD_BYTES / WORD - 16,
};

void wait_sums_release(struct wait_sums *sums)
{
	wait_sums_clear(sums);
	SET_RELEASE(&sums->sums);
	text_release(&sums->stacks);
}

void encode_wait(const struct wait_sums *sums, const struct wait *wait, uint64_t time, struct text *out)
{
	size_t frames = MIN(wait->stack.count, MOST_FRAMES);
	uint64_t mark = wait->state == STATE_PREEMPTED ? PREEMPTED_FRAME : frames ? 0 : UNSAMPLED_WAIT_FRAME;
	size_t start = encode_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	encode_u64(out, sums->id);
	encode_u64(out, mark ? mark : word_at(wait->stack, 0));
	text_bytes(out, (int32_t[]){ wait->pid, wait->tid }, WORD);
	encode_u64(out, time);
	if (sums->sample_type & PERF_SAMPLE_CPU)
		text_bytes(out, (int32_t[]){ MAX(wait->cpu, 0), 0 }, WORD);
	encode_u64(out, wait->nanoseconds);
	encode_u64(out, (mark ? 2 : 0) + (frames ? frames + 1 : 0));
	if (mark)
		text_bytes(out, (uint64_t[]){ PERF_CONTEXT_USER, mark }, 2 * sizeof(uint64_t));
	if (frames) {
		encode_u64(out, PERF_CONTEXT_USER);
		text_bytes(out, wait->stack.bytes, (frames - 1) * WORD);
		encode_u64(out, frames < wait->stack.count ? TRUNCATED_FRAME : word_at(wait->stack, frames - 1));
	}
	encode_u64(out, wait->count);
	if (sums->sample_type & PERF_SAMPLE_CGROUP)
		encode_u64(out, wait->cgroup);
	encode_record_end(out, start);
}

static struct words stack_of(const struct wait_sums *sums, const struct wait_sum *sum)
{
	return (struct words){ (const uint8_t *)sums->stacks.items + sum->offset, sum->wait.stack.count };
}

static bool is_alike(const struct wait_sums *sums, const struct wait_sum *sum, const struct wait *wait)
{
	const struct wait *own = &sum->wait;
	return own->pid == wait->pid && own->tid == wait->tid && own->state == wait->state &&
	       own->cgroup == wait->cgroup && (own->cpu == wait->cpu || !(sums->sample_type & PERF_SAMPLE_CPU)) &&
	       own->stack.count == wait->stack.count &&
	       (!wait->stack.count || !memcmp(stack_of(sums, sum).bytes, wait->stack.bytes, wait->stack.count * WORD));
}

bool wait_sums_add(struct wait_sums *sums, const struct wait *wait, struct time_span span, uint32_t epoch,
		   uint32_t *latest)
{
	size_t size = wait->stack.count * WORD;
	// The CPU parts sums only where the file records it.
	uint64_t cpu = sums->sample_type & PERF_SAMPLE_CPU ? (uint32_t)wait->cpu : 0;
	const uint64_t identity[] = { (uint64_t)wait->pid << 32 | (uint32_t)wait->tid, cpu << 32 | wait->state,
				      wait->cgroup, size ? hash_bytes(wait->stack.bytes, size) : 0 };
	size_t before = sums->sums.count;
	struct wait_sum *sum;
	for (uint64_t key = hash_bytes(identity, sizeof(identity));
	     (sum = SET_ADD(&sums->sums, key)) && sums->sums.count == before && !is_alike(sums, sum, wait);)
		key++;
	if (!sum)
		return false;
	if (sums->sums.count > before) {
		sum->offset = sums->stacks.count;
		text_bytes(&sums->stacks, wait->stack.bytes, size);
	}
	if (!spans_add(&sum->spans, span, sum->epoch == epoch))
		return false;
	sum->epoch = epoch;
	if (sum->is_listed) {
		sum->wait.nanoseconds += wait->nanoseconds;
		sum->wait.count += wait->count;
		return true;
	}
	*sum = (struct wait_sum){ sum->key, *wait, sum->offset, *latest, epoch, sum->spans, .is_listed = true };
	*latest = sum - sums->sums.items + 1;
	return !sums->stacks.failed;
}

bool has_frame_in(struct words frames, uint64_t address, uint64_t length)
{
	for (size_t i = 0; i < frames.count; i++)
		if (word_at(frames, i) - address < length)
			return true;
	return false;
}

bool wait_sums_have_frame_in(const struct wait_sums *sums, uint32_t latest, uint64_t address, uint64_t length)
{
	for (; latest; latest = sums->sums.items[latest - 1].earlier)
		if (has_frame_in(stack_of(sums, &sums->sums.items[latest - 1]), address, length))
			return true;
	return false;
}

void wait_sums_write(struct wait_sums *sums, uint32_t *latest, uint64_t time, struct text *out)
{
	while (*latest) {
		struct wait_sum *sum = &sums->sums.items[*latest - 1];
		sum->wait.stack = stack_of(sums, sum);
		encode_spans(out, time, sum->wait.tid, &sum->spans);
		sum->spans.count = 0;
		encode_wait(sums, &sum->wait, time, out);
		sum->is_listed = false;
		*latest = sum->earlier;
	}
}

void wait_sums_clear(struct wait_sums *sums)
{
	FOR_EACH(sum, &sums->sums)
		VECTOR_RELEASE(&sum->spans);
	SET_CLEAR(&sums->sums);
	sums->stacks.count = 0;
}
