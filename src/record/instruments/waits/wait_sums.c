#include "record/instruments/waits/wait_sums.h"

#include "perfdata/encode.h"

enum {
	WORD = sizeof(uint64_t),
	/// What a record has room for beside its other fields and a mark.
	MOST_FRAMES = MOST_RECORD_BYTES / WORD - 128,
};

void wait_sums_release(struct wait_sums *sums)
{
	wait_sums_clear(sums);
	SET_RELEASE(&sums->sums);
	text_release(&sums->stacks);
}

static void encode_cause(const struct wait *wait, uint64_t time, struct text *out)
{
	const struct lengths lengths = wait->lengths;
	bool is_single =
		lengths.count == 1 && lengths.items->count == 1 && lengths.items->longest_ns == wait->nanoseconds;
	struct wait_cause cause = { time, wait->tid, wait->cause.waker, wait->cause.object,
				    is_single ? 0 : lengths.count };
	cause.waker.name = cause.waker.name ? cause.waker.name : "";
	cause.object.name = cause.object.name ? cause.object.name : "";
	if (cause.waker.kind || cause.object.kind || cause.group_count)
		encode_wait_cause(out, &cause, lengths.items);
}

void encode_wait(const struct wait_sums *sums, const struct wait *wait, uint64_t time, struct text *out)
{
	encode_cause(wait, time, out);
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
	const struct words kernel = wait->cause.kernel_frames;
	encode_u64(out, (kernel.count ? kernel.count + 1 : 0) + (mark ? 2 : 0) + (frames ? frames + 1 : 0));
	if (kernel.count)
		encode_u64(out, PERF_CONTEXT_KERNEL);
	text_bytes(out, kernel.bytes, kernel.count * WORD);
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

static struct cause cause_of(const struct wait_sums *sums, const struct wait_sum *sum)
{
	size_t stack_bytes = sum->wait.stack.count * WORD;
	return cause_unpack(sums->stacks.items + sum->offset + stack_bytes, sum->size - stack_bytes);
}

/// The wait's stack and cause are the last SIZE bytes of `stacks`.
static bool is_alike(const struct wait_sums *sums, const struct wait_sum *sum, const struct wait *wait, size_t size)
{
	const struct wait *own = &sum->wait;
	const char *stacks = sums->stacks.items;
	return own->pid == wait->pid && own->tid == wait->tid && own->state == wait->state &&
	       own->cgroup == wait->cgroup && (own->cpu == wait->cpu || !(sums->sample_type & PERF_SAMPLE_CPU)) &&
	       own->stack.count == wait->stack.count && sum->size == size &&
	       !memcmp(stacks + sum->offset, stacks + sums->stacks.count - size, size);
}

/// NULL if there is no memory.
static struct wait_sum *sum_for(struct wait_sums *sums, const struct wait *wait)
{
	size_t offset = sums->stacks.count;
	text_bytes(&sums->stacks, wait->stack.bytes, wait->stack.count * WORD);
	cause_pack(&sums->stacks, &wait->cause);
	if (!text_room(&sums->stacks, 1))
		return NULL;
	size_t size = sums->stacks.count - offset, before = sums->sums.count;
	// The CPU parts sums only where the file records it.
	uint64_t cpu = sums->sample_type & PERF_SAMPLE_CPU ? (uint32_t)wait->cpu : 0;
	const uint64_t identity[] = { (uint64_t)wait->pid << 32 | (uint32_t)wait->tid, cpu << 32 | wait->state,
				      wait->cgroup, hash_bytes(sums->stacks.items + offset, size) };
	struct wait_sum *sum;
	for (uint64_t key = hash_bytes(identity, sizeof(identity));
	     (sum = SET_ADD(&sums->sums, key)) && sums->sums.count == before && !is_alike(sums, sum, wait, size);)
		key++;
	if (sum && sums->sums.count > before)
		*sum = (struct wait_sum){ sum->key, *wait, offset, size };
	else
		sums->stacks.count = offset;
	return sum;
}

bool wait_sums_add(struct wait_sums *sums, const struct wait *wait, struct time_span span, uint32_t epoch,
		   uint32_t *latest)
{
	struct wait_sum *sum = sum_for(sums, wait);
	if (!sum || !spans_add(&sum->spans, span, sum->epoch == epoch))
		return false;
	sum->epoch = epoch;
	if (!sum->is_listed) {
		sum->wait.cpu = wait->cpu;
		sum->wait.nanoseconds = sum->wait.count = 0;
		sum->earlier = *latest;
		sum->is_listed = true;
		*latest = sum - sums->sums.items + 1;
	}
	sum->wait.nanoseconds += wait->nanoseconds;
	sum->wait.count += wait->count;
	for (size_t i = 0; i < wait->lengths.count; i++)
		if (!length_groups_add(&sum->groups, wait->lengths.items[i]))
			return false;
	return wait->lengths.count ||
	       length_groups_add(&sum->groups, (struct length_group){ wait->count, wait->nanoseconds / wait->count });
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

bool waker_has_frame_in(const struct waker *waker, const struct remapping *change)
{
	return waker->pid == change->pid && has_frame_in(waker->chain, change->address, change->length);
}

bool wait_sums_have_waker_in(const struct wait_sums *sums, uint32_t latest, const struct remapping *change)
{
	for (; latest; latest = sums->sums.items[latest - 1].earlier) {
		const struct cause cause = cause_of(sums, &sums->sums.items[latest - 1]);
		if (waker_has_frame_in(&cause.waker, change))
			return true;
	}
	return false;
}

static struct lengths groups_with_waits(struct length_groups *groups)
{
	size_t count = 0;
	FOR_EACH(group, groups)
		if (group->count)
			groups->items[count++] = *group;
	return count ? (struct lengths){ groups->items, count } : no_whole_wait;
}

void wait_sums_write(struct wait_sums *sums, uint32_t *latest, uint64_t time, struct text *out)
{
	while (*latest) {
		struct wait_sum *sum = &sums->sums.items[*latest - 1];
		sum->wait.stack = stack_of(sums, sum);
		sum->wait.cause = cause_of(sums, sum);
		sum->wait.lengths = groups_with_waits(&sum->groups);
		encode_spans(out, time, sum->wait.tid, &sum->spans);
		encode_wait(sums, &sum->wait, time, out);
		sum->spans.count = sum->groups.count = 0;
		sum->is_listed = false;
		*latest = sum->earlier;
	}
}

void wait_sums_clear(struct wait_sums *sums)
{
	FOR_EACH(sum, &sums->sums) {
		VECTOR_RELEASE(&sum->spans);
		VECTOR_RELEASE(&sum->groups);
	}
	SET_CLEAR(&sums->sums);
	sums->stacks.count = 0;
}
