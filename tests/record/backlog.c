#include "record/backlog.h"

#include "unit.h"

enum {
	RECORD_BYTES = 32 << 10,
	/// What 128 busy CPUs give in one round of --threads.
	ROUND_RECORDS = (40 << 20) / RECORD_BYTES
};

static bool shortens_copies(const struct backlog *backlog)
{
	const struct perf_event_header sample = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(sample) };
	struct parcel parcel = { 0 };
	assert_ok(backlog_pack(backlog, (const uint8_t *)&sample, &parcel));
	text_release(&parcel.records);
	return parcel.is_hurried;
}

static void rounds_that_only_wait_for_the_next_shorten_no_copies(void **state)
{
	const struct perf_event_attr attr = { .size = sizeof(attr) };
	SCOPED(event_layouts) layouts = { 0 };
	assert_ok(event_layouts_add(&layouts, &(struct written_event){ &attr, sizeof(attr), "cpu-clock" }));
	OWNED(mapped_files) mapped = NULL;
	assert_ok(mapped_files_new(&attr, NULL, 0, &mapped));
	OWNED(backlog) backlog = NULL;
	assert_ok(backlog_new(&layouts, mapped, false, 1, &backlog));
	const struct perf_event_header header = { DROPPED_RECORD, 0, RECORD_BYTES };
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < ROUND_RECORDS; i++) {
			text_bytes(backlog_records(backlog), &header, sizeof(header));
			text_repeat(backlog_records(backlog), 0, RECORD_BYTES - sizeof(header));
		}
		assert_ok(backlog_end_pass(backlog, false));
		assert_false(shortens_copies(backlog));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rounds_that_only_wait_for_the_next_shorten_no_copies),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
