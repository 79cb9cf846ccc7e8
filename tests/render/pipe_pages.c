#include "render/script/pipe_pages.h"
#include "base/workers.h"
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

enum {
	WORDS = 1 << 20,
	/// It divides no page.
	WORDS_AT_ONCE = 12345,
	KEPT_FROM_WORD = WORDS / 8 * 3,
	KEPT_WORDS = 512
};

struct counter {
	int fd;
	struct stint_error *error;
};

static void *write_numbers(void *context)
{
	struct counter *counter = context;
	SCOPED(pipe_pages) pages = { 0 };
	SCOPED(text) text = { 0 };
	for (uint64_t word = 0; word < WORDS && !counter->error; word++) {
		text_bytes(&text, &word, sizeof(word));
		if (word % WORDS_AT_ONCE == 0 || word + 1 == WORDS)
			counter->error = pipe_pages_flush(&pages, &text, counter->fd);
	}
	close(counter->fd);
	return NULL;
}

static void assert_reads_numbers(int fd, uint64_t first, uint64_t end)
{
	static uint64_t words[WORDS];
	size_t size = (end - first) * sizeof(*words);
	for (ssize_t done = 0, step; (size_t)done < size; done += step)
		assert_true((step = read(fd, (char *)words + done, size - done)) > 0);
	uint64_t word = first;
	while (word < end && words[word - first] == word)
		word++;
	assert_int_equal(word, end);
}

static void pages_that_a_reader_passes_on_never_change(void **state)
{
	int ends[2], kept[2];
	assert_int_equal(pipe(ends) | pipe(kept), 0);
	struct counter counter = { ends[1] };
	pthread_t thread;
	assert_int_equal(thread_start(&thread, write_numbers, &counter), 0);
	assert_reads_numbers(ends[0], 0, KEPT_FROM_WORD);
	for (ssize_t left = KEPT_WORDS * sizeof(uint64_t), step; left; left -= step)
		assert_true((step = splice(ends[0], NULL, kept[1], NULL, left, 0)) > 0);
	assert_reads_numbers(ends[0], KEPT_FROM_WORD + KEPT_WORDS, WORDS);
	pthread_join(thread, NULL);
	assert_ok(counter.error);
	assert_reads_numbers(kept[0], KEPT_FROM_WORD, KEPT_FROM_WORD + KEPT_WORDS);
	assert_int_equal(read(ends[0], &(char){ 0 }, 1), 0);
	assert_int_equal(close(ends[0]) | close(kept[0]) | close(kept[1]), 0);
}

static void a_reader_that_leaves_is_told_as_a_closed_output(void **state)
{
	signal(SIGPIPE, SIG_IGN);
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	struct counter counter = { ends[1] };
	pthread_t thread;
	assert_int_equal(thread_start(&thread, write_numbers, &counter), 0);
	assert_reads_numbers(ends[0], 0, KEPT_FROM_WORD);
	close(ends[0]);
	pthread_join(thread, NULL);
	assert_non_null(counter.error);
	assert_int_equal(stint_error_code(counter.error), STINT_ERROR_CLOSED);
	stint_error_free(counter.error);
}

static void a_file_gets_the_same_bytes(void **state)
{
	int fd = memfd_create("numbers", 0);
	struct counter counter = { dup(fd) };
	write_numbers(&counter);
	assert_ok(counter.error);
	assert_int_equal(lseek(fd, 0, SEEK_CUR), WORDS * sizeof(uint64_t));
	lseek(fd, 0, SEEK_SET);
	assert_reads_numbers(fd, 0, WORDS);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pages_that_a_reader_passes_on_never_change),
		cmocka_unit_test(a_reader_that_leaves_is_told_as_a_closed_output),
		cmocka_unit_test(a_file_gets_the_same_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
