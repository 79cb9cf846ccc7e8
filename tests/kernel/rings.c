// Rings in plain memory, which the tests fill as the kernel would.
#include "kernel/rings.h"

#include "unit.h"

enum {
	RING_BYTES = 1024,
	LONGEST_RECORD = 200
};

struct fake_ring {
	struct perf_event_mmap_page page;
	uint8_t data[RING_BYTES];
	int fd;
	struct ring ring;
	/// Everything that was put, in order.
	struct text history;
};

static void fake_ring_release(struct fake_ring *fake)
{
	text_release(&fake->history);
}

static void set_up(struct fake_ring *fake, bool overwrites)
{
	fake->fd = -1;
	fake->ring = (struct ring){ .key.overwrites = overwrites, .page = &fake->page, fake->data, RING_BYTES };
	fake->ring.fds.items = &fake->fd;
}

static void put_record(struct fake_ring *fake, uint64_t *seed)
{
	uint8_t record[LONGEST_RECORD];
	for (size_t i = 0; i < sizeof(record); i++)
		record[i] = next_random(seed);
	uint16_t size = 8 * (1 + next_random(seed) % (LONGEST_RECORD / 8));
	store_u16(record + offsetof(struct perf_event_header, size), size);
	uint64_t start = fake->page.data_head - (fake->ring.key.overwrites ? size : 0);
	for (size_t i = 0; i < size; i++)
		fake->data[(start + i) % RING_BYTES] = record[i];
	fake->page.data_head = fake->ring.key.overwrites ? start : start + size;
	text_bytes(&fake->history, record, size);
}

static void records_come_out_whole_across_the_wrap(void **state)
{
	SCOPED(fake_ring) fake = { 0 };
	set_up(&fake, false);
	SCOPED(text) taken = { 0 };
	for (uint64_t seed = 1, round = 0; round < 500; round++) {
		while (fake.page.data_head - fake.page.data_tail + LONGEST_RECORD <= RING_BYTES &&
		       next_random(&seed) % 6)
			put_record(&fake, &seed);
		ring_take(&fake.ring, 1 + next_random(&seed) % RING_BYTES, &taken);
		assert_int_equal(fake.page.data_tail, taken.count);
	}
	ring_take(&fake.ring, RING_BYTES, &taken);
	assert_int_equal(taken.count, fake.history.count);
	assert_memory_equal(taken.items, fake.history.items, taken.count);
}

static void an_overwritten_ring_gives_its_newest_records_once_and_oldest_first(void **state)
{
	SCOPED(fake_ring) fake = { 0 };
	set_up(&fake, true);
	for (uint64_t seed = 2, round = 0; round < 200; round++) {
		fake.history.count = 0;
		for (uint64_t count = 1 + next_random(&seed) % 30; count--;)
			put_record(&fake, &seed);
		size_t first = 0;
		while (fake.history.count - first > RING_BYTES)
			first += load_u16(fake.history.items + first + offsetof(struct perf_event_header, size));
		SCOPED(text) taken = { 0 };
		ring_take(&fake.ring, 1, &taken);
		assert_int_equal(taken.count, fake.history.count - first);
		assert_memory_equal(taken.items, fake.history.items + first, taken.count);
	}
}

static void a_ring_that_filled_while_it_was_being_drained_is_known_afterwards(void **state)
{
	SCOPED(fake_ring) fake = { 0 };
	set_up(&fake, false);
	SCOPED(text) taken = { 0 };
	uint64_t seed = 1;
	put_record(&fake, &seed);
	assert_false(ring_may_have_filled(&fake.ring, 0));
	while (fake.page.data_head + LONGEST_RECORD <= RING_BYTES)
		put_record(&fake, &seed);
	ring_skip(&fake.ring, ring_peek(&fake.ring, &taken));
	assert_true(fake.ring.filled);
	ring_take(&fake.ring, RING_BYTES, &taken);
	assert_true(ring_may_have_filled(&fake.ring, 0));
	assert_false(ring_may_have_filled(&fake.ring, fake.ring.position));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_out_whole_across_the_wrap),
		cmocka_unit_test(a_ring_that_filled_while_it_was_being_drained_is_known_afterwards),
		cmocka_unit_test(an_overwritten_ring_gives_its_newest_records_once_and_oldest_first),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
