#include "profile/named/timed_samples.h"

#include "base/file.h"

#define FILE_NAME "the temporary file of samples"

enum {
	/// So many are sorted in memory.
	RUN_SAMPLES = 1 << 17,
	BLOCK_SAMPLES = 1 << 12,
	/// Each run has so many at hand while they are merged.
	MERGED_SAMPLES = 64,
	SAMPLE_BYTES = sizeof(struct timed_sample)
};

void timed_samples_release(struct timed_samples *samples)
{
	VECTOR_RELEASE(&samples->block);
	if (samples->has_file)
		close(samples->fd);
}

static struct stint_error *write_block(struct timed_samples *samples)
{
	if (!samples->has_file)
		TRY(file_open_temporary("the samples", &samples->fd));
	samples->has_file = true;
	return file_write_at(samples->fd, samples->first * SAMPLE_BYTES, samples->block.items,
			     samples->block.count * SAMPLE_BYTES, FILE_NAME);
}

static struct stint_error *read_samples(int fd, size_t first, size_t count, struct timed_sample *into)
{
	size_t got;
	TRY(file_read_at(fd, first * SAMPLE_BYTES, into, count * SAMPLE_BYTES, FILE_NAME, &got));
	return got == count * SAMPLE_BYTES ? NULL : error_new(STINT_ERROR_DAMAGED, FILE_NAME " was cut short");
}

static struct stint_error *read_block(struct timed_samples *samples, size_t first, size_t most)
{
	size_t count = MIN(most, samples->count - first);
	samples->first = first;
	samples->block.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&samples->block, count));
	TRY(read_samples(samples->fd, first, count, samples->block.items));
	samples->block.count = count;
	return NULL;
}

struct stint_error *timed_samples_add(struct timed_samples *samples, struct timed_sample sample)
{
	if (samples->block.count == RUN_SAMPLES) {
		TRY(write_block(samples));
		samples->first = samples->count;
		samples->block.count = 0;
	}
	TRY_ALLOC(VECTOR_PUSH(&samples->block, sample));
	samples->count++;
	return NULL;
}

struct stint_error *timed_samples_get(struct timed_samples *samples, size_t index, struct timed_sample *sample)
{
	if (index - samples->first >= samples->block.count)
		TRY(read_block(samples, index - index % BLOCK_SAMPLES, BLOCK_SAMPLES));
	*sample = samples->block.items[index - samples->first];
	return NULL;
}

static void sort_block(struct timed_samples *samples, const struct timed_order *order)
{
	size_t kept = 0;
	FOR_EACH(sample, &samples->block)
		if (order->prepare(sample, order->context))
			samples->block.items[kept++] = *sample;
	samples->block.count = kept;
	VECTOR_SORT(&samples->block, order->compare, order->context);
}

static struct stint_error *add_in_order(struct timed_samples *sorted, const struct timed_sample *sample,
					const struct timed_order *order)
{
	if (!sorted->count || order->compare(VECTOR_LAST(&sorted->block), sample, order->context))
		return timed_samples_add(sorted, *sample);
	VECTOR_LAST(&sorted->block)->count += sample->count;
	VECTOR_LAST(&sorted->block)->period += sample->period;
	return NULL;
}

/// A sorted part of the file, of which those from `next` on are yet to be merged.
struct sorted_run {
	size_t next, end;
	struct timed_sample at_hand[MERGED_SAMPLES];
};

struct run_merger {
	VECTOR(struct sorted_run) runs;
	/// A heap of those that have samples left.
	VECTOR(struct sorted_run *) heap;
};

static void run_merger_release(struct run_merger *merger)
{
	VECTOR_RELEASE(&merger->runs);
	VECTOR_RELEASE(&merger->heap);
}

static const struct timed_sample *head_of(const struct sorted_run *run)
{
	return &run->at_hand[run->next % MERGED_SAMPLES];
}

static struct stint_error *refill_run(struct sorted_run *run, int fd)
{
	return read_samples(fd, run->next, MIN(run->end - run->next, MERGED_SAMPLES), run->at_hand);
}

static void sift_down(struct run_merger *merger, size_t at, const struct timed_order *order)
{
	struct sorted_run **heap = merger->heap.items, *moved = heap[at];
	void *context = order->context;
	for (size_t child; (child = 2 * at + 1) < merger->heap.count; at = child) {
		if (child + 1 < merger->heap.count)
			child += order->compare(head_of(heap[child + 1]), head_of(heap[child]), context) < 0;
		if (order->compare(head_of(moved), head_of(heap[child]), context) <= 0)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static struct stint_error *sort_runs(struct timed_samples *samples, const struct timed_order *order,
				     struct run_merger *merger)
{
	TRY(write_block(samples));
	for (size_t first = 0; first < samples->count; first += RUN_SAMPLES) {
		TRY(read_block(samples, first, RUN_SAMPLES));
		sort_block(samples, order);
		TRY(write_block(samples));
		if (samples->block.count)
			TRY_ALLOC(
				VECTOR_PUSH(&merger->runs, (struct sorted_run){ first, first + samples->block.count }));
	}
	return NULL;
}

static struct stint_error *merge_runs(struct timed_samples *samples, const struct timed_order *order,
				      struct timed_samples *sorted)
{
	SCOPED(run_merger) merger = { 0 };
	TRY(sort_runs(samples, order, &merger));
	FOR_EACH(run, &merger.runs) {
		TRY(refill_run(run, samples->fd));
		TRY_ALLOC(VECTOR_PUSH(&merger.heap, run));
	}
	for (size_t at = merger.heap.count; at--;)
		sift_down(&merger, at, order);
	while (merger.heap.count) {
		struct sorted_run *run = merger.heap.items[0];
		TRY(add_in_order(sorted, head_of(run), order));
		if (++run->next == run->end)
			merger.heap.items[0] = merger.heap.items[--merger.heap.count];
		else if (run->next % MERGED_SAMPLES == 0)
			TRY(refill_run(run, samples->fd));
		sift_down(&merger, 0, order);
	}
	return sorted->has_file ? write_block(sorted) : NULL;
}

struct stint_error *timed_samples_sort(struct timed_samples *samples, const struct timed_order *order)
{
	SCOPED(timed_samples) unsorted = *samples;
	*samples = (struct timed_samples){ 0 };
	if (unsorted.has_file)
		return merge_runs(&unsorted, order, samples);
	sort_block(&unsorted, order);
	FOR_EACH(sample, &unsorted.block)
		TRY(add_in_order(samples, sample, order));
	return NULL;
}
