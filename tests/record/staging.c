#include "record/staging.h"

#include "record/drain.h"
#include "unit.h"

#include <sys/eventfd.h>

enum {
	RING_BYTES = 4096
};

static void add_records(struct staging *staging, size_t bytes)
{
	staging->ring->page->data_head += bytes;
	assert_ok(staging_fill(staging));
	assert_int_equal(ring_unread_bytes(staging->ring), 0);
}

static bool is_woken(struct drain *drain)
{
	assert_ok(drain_wait(drain, NULL, 0, 0));
	return drain->polled.items->revents & POLLIN;
}

/// Were the draining thread to come only once a round, a busy ring would lose most of its samples.
static void a_parcel_that_fills_wakes_the_draining_thread_until_it_is_taken(void **state)
{
	struct perf_event_mmap_page page = { 0 };
	struct perf_event_header records[RING_BYTES / sizeof(struct perf_event_header)];
	for (size_t i = 0; i < COUNT_OF(records); i++)
		records[i] = (struct perf_event_header){ PERF_RECORD_SWITCH, 0, sizeof(*records) };
	struct ring ring = { .page = &page, .data = (const uint8_t *)records, .size = RING_BYTES };
	AUTO_CLOSE int call_fd = eventfd(0, EFD_SEMAPHORE);
	const struct perf_event_attr attr = { .size = sizeof(attr) };
	SCOPED(event_layouts) layouts = { 0 };
	assert_ok(event_layouts_add(&layouts, &(struct written_event){ &attr, sizeof(attr), "cpu-clock" }));
	SCOPED(drain) drain = { 0 };
	assert_ok(backlog_new(&layouts, NULL, false, 1, &drain.backlog));
	struct staging *staging = staging_new(&ring, drain.backlog, call_fd);
	assert_true(VECTOR_PUSH(&drain.rings, (struct drained_ring){ &ring, { .fd = -1 }, .staging = staging }));

	for (int pass = 0; pass < 2; pass++) {
		add_records(staging, RING_BYTES / 4);
		assert_false(is_woken(&drain));
		for (int more = 0; more < 2; more++) {
			add_records(staging, RING_BYTES / 4);
			assert_true(is_woken(&drain));
		}
		staging_end_call(staging);
		staging->parcel.records.count = 0;
	}
	staging_free(staging);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_parcel_that_fills_wakes_the_draining_thread_until_it_is_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
