// Each of 128 groups of sites starts at 4 KiB. A group's interval doubles, up to 1 MiB, while it takes too many
// samples, and all do while samples cost over 0.5% of a CPU. Each sample carries its own weight, so sums have no bias,
// though a brief block can lift the peak by one interval.

#include "record/instruments/heap/preload/preload.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// Each group has a debt of its own, so a slow leak is sampled finely beside a loop that allocates gigabytes a second.
enum {
	/// A group settles at 2,000 samples a second.
	GROUP_DEBT_NS = 500 * NS_PER_US,
	/// All together settle at 0.5% of one CPU: a sample takes a microsecond, and more for each 4 KB of
	/// stack.
	SAMPLE_DEBT_NS = 200 * NS_PER_US,
	BYTE_DEBT_NS = 50,
};

PER_THREAD struct byte_stream streams[SITE_GROUPS];
PER_THREAD bool is_ignoring;
_Atomic(struct marks *) regions[REGIONS];
static PER_THREAD uint64_t random_state;

/// SplitMix64. The time keeps threads and forked children apart.
static uint32_t random_below(uint32_t limit, uint64_t now)
{
	uint64_t bits = (random_state += 0x9e3779b97f4a7c15 + now) ^ (uintptr_t)&random_state;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits >> 32) * limit >> 32;
}

static uint32_t wanted_interval(const struct channel *channel, const struct byte_stream *stream, uint64_t now)
{
	if (!channel || channel->interval)
		return channel ? channel->interval : MOST_INTERVAL;
	uint64_t paid_at = MAX(channel->paid_at, channel->group_paid_at[stream - streams]);
	return LEAST_HEAP_INTERVAL << MIN((paid_at - MIN(paid_at, now)) / HEAP_DEBT_STEP_NS, MOST_HEAP_DOUBLINGS);
}

/// Threads may overwrite each other's, which only makes samples a little more frequent.
static void run_up_debt(_Atomic uint64_t *paid_at, uint64_t debt, uint64_t now)
{
	uint64_t then = *paid_at;
	then = MAX(then, now) + debt;
	atomic_store_explicit(paid_at, MIN(then, now + (MOST_HEAP_DOUBLINGS + 1ULL) * HEAP_DEBT_STEP_NS),
			      memory_order_relaxed);
}

static void begin_stretch(struct byte_stream *stream, uint32_t interval, uint64_t now)
{
	uint32_t drawn = random_below(interval, now);
	*stream = (struct byte_stream){ stream->left + (int32_t)drawn, interval - drawn, interval };
}

/// The bytes that a block stands for, or 0 if it is no sample.
static uint64_t weigh(struct byte_stream *stream, size_t size, uint32_t interval, uint64_t now)
{
	if (size >= stream->interval) {
		if (interval != stream->interval) {
			stream->left = 0;
			begin_stretch(stream, interval, now);
		}
		if (size >= interval)
			return size;
		stream->left -= (int32_t)size;
	}
	uint64_t weight = 0;
	while (stream->left < 0) {
		if (!stream->after) {
			begin_stretch(stream, interval, now);
			continue;
		}
		weight += stream->interval;
		stream->left += (int32_t)stream->after;
		stream->after = 0;
	}
	return weight;
}

/// Pages of marks cost nothing until a block in them is sampled.
static bool make_marks(const void *block)
{
	const size_t size = sizeof(struct marks);
	if (marks_of(block))
		return true;
	struct marks *none = NULL, *marks = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
							    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
	if (marks == MAP_FAILED)
		return false;
	madvise(marks, size, MADV_NOHUGEPAGE);
	if (!atomic_compare_exchange_strong(&regions[((uintptr_t)block >> REGION_BITS) % REGIONS], &none, marks))
		syscall(SYS_munmap, marks, size);
	return true;
}

static void set_mark(const void *block, bool on)
{
	struct marks *marks = marks_of(block);
	_Atomic uint8_t *byte = &marks->bits[mark_number(block) / 8];
	uint8_t bit = 1 << mark_number(block) % 8;
	bool was_on = (on ? atomic_fetch_or(byte, bit) : atomic_fetch_and(byte, ~bit)) & bit;
	marks->counts[mark_number(block) / MARKS_PER_COUNT] += on - was_on;
}

static void tell_allocated(struct channel *channel, void *block, const struct byte_stream *stream, size_t size,
			   uint64_t weight, uintptr_t caller, uint64_t now)
{
	if (!make_marks(block)) {
		channel->lost_allocations++;
		return;
	}
	uint16_t flags = range_has(next.plain_new, caller) ? MESSAGE_THROUGH_NEW : 0;
	size_t sent = send_with_stack(MESSAGE_ALLOCATED, flags, (uintptr_t)block, size, weight, caller);
	if (sent)
		set_mark(block, true);
	run_up_debt(&channel->group_paid_at[stream - streams], GROUP_DEBT_NS, now);
	// A group that can go no higher must not drive the others up.
	if (stream->interval < LEAST_HEAP_INTERVAL << MOST_HEAP_DOUBLINGS)
		run_up_debt(&channel->paid_at, SAMPLE_DEBT_NS + sent * BYTE_DEBT_NS, now);
}

void *sample(void *block, struct byte_stream *stream, size_t size, uintptr_t caller)
{
	// While a stream has no interval, its allocations all come here.
	if (!next.is_known || is_too_early())
		return block;
	int error = errno;
	struct channel *channel = find_channel();
	uint64_t now = channel ? channel_time(channel) : 0;
	uint64_t weight = weigh(stream, size, wanted_interval(channel, stream, now), now);
	if (weight && block && channel && channel->is_sampling && !is_ignoring && !range_has(next.allocator, caller))
		tell_allocated(channel, block, stream, size, weight, caller, now);
	errno = error;
	return block;
}

void tell_freed(const void *block)
{
	set_mark(block, false);
	send_plain(MESSAGE_FREED, 0, (uintptr_t)block, 0);
}

void begin_move(const void *block)
{
	set_mark(block, false);
	send_plain(MESSAGE_MOVING, 0, (uintptr_t)block, 0);
}

void end_move(const void *block, bool has_failed)
{
	if (has_failed)
		set_mark(block, true);
	send_plain(has_failed ? MESSAGE_STAYED : MESSAGE_MOVED, 0, 0, 0);
}
