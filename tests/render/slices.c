#include "render/script/slices.h"
#include "base/workers.h"
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
	ITEMS = 20000,
	ITEMS_PER_SLICE = 16,
	FIRST_TO_FAIL = 100 * ITEMS_PER_SLICE
};

/// Writes each item's number, up to the one that CONTEXT points to. A few slices are slow, so others get far ahead.
static struct stint_error *put_numbers(void *context, size_t first, size_t end, unsigned worker, struct text *out)
{
	if (first / ITEMS_PER_SLICE % 97 == 0)
		usleep(1000);
	for (size_t item = first; item < end; item++)
		text_bytes(out, &item, sizeof(item));
	return first < *(size_t *)context ? NULL : error_new(STINT_ERROR_USAGE, "item %zu failed", first);
}

static struct stint_error *write_numbers(unsigned threads, size_t first_to_fail, int fd)
{
	OWNED(workers) workers = NULL;
	TRY(workers_new(threads, &workers));
	SCOPED(slice_writer) writer = { workers, fd };
	return write_slices(&writer, ITEMS, ITEMS_PER_SLICE, put_numbers, &first_to_fail);
}

static void assert_holds_numbers(int fd, size_t count)
{
	static size_t numbers[ITEMS + 1];
	assert_int_equal(pread(fd, numbers, sizeof(numbers), 0), count * sizeof(*numbers));
	for (size_t item = 0; item < count; item++)
		assert_int_equal(numbers[item], item);
	close(fd);
}

static void slices_are_written_in_order_by_any_number_of_workers(void **state)
{
	for (unsigned threads = 1; threads <= 32; threads *= 2) {
		int fd = memfd_create("slices", 0);
		assert_ok(write_numbers(threads, ITEMS, fd));
		assert_holds_numbers(fd, ITEMS);
	}
}

static void exactly_what_comes_before_a_failure_is_written(void **state)
{
	for (unsigned threads = 1; threads <= 32; threads *= 2) {
		int fd = memfd_create("slices", 0);
		assert_fails_with(write_numbers(threads, FIRST_TO_FAIL, fd), "item 1600 failed");
		assert_holds_numbers(fd, FIRST_TO_FAIL);
	}
}

static void a_failure_to_write_ends_the_batch(void **state)
{
	int fd = open("/dev/full", O_WRONLY);
	assert_fails_with(write_numbers(8, ITEMS, fd), "No space");
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slices_are_written_in_order_by_any_number_of_workers),
		cmocka_unit_test(exactly_what_comes_before_a_failure_is_written),
		cmocka_unit_test(a_failure_to_write_ends_the_batch),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
