// The counter and the sampler, through the shared library. Touching a fresh page is exactly one fault, so the answers
// are known.
#include "stint/stint.h"
#include "unit.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define PATH "region.data"
#define EACH_FAULT "page-faults/period=1,call-graph=no/u"
#define SIZED(type, ...) (&(struct type){ .size = sizeof(struct type), __VA_ARGS__ })

enum {
	PAGES = 1000,
	/// The first use of code, of a thread's stack or of a sanitizer's records faults too.
	STRAY_FAULTS = PAGES / 2
};

__attribute__((noinline, no_sanitize("address", "thread", "undefined"))) static void touch_pages(size_t count)
{
	size_t page = getpagesize();
	volatile char *pages = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)pages, count * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++)
		pages[i * page] = 1;
	munmap((void *)pages, count * page);
}

/// A thread that touches PAGES when it is let go.
struct helper {
	pthread_t thread;
	pthread_barrier_t gate;
};

static void *help(void *context)
{
	struct helper *helper = context;
	pthread_barrier_wait(&helper->gate);
	pthread_barrier_wait(&helper->gate);
	touch_pages(PAGES);
	return NULL;
}

static void helper_start(struct helper *helper)
{
	pthread_barrier_init(&helper->gate, NULL, 2);
	assert_int_equal(pthread_create(&helper->thread, NULL, help, helper), 0);
	pthread_barrier_wait(&helper->gate);
}

static void helper_finish(struct helper *helper)
{
	pthread_barrier_wait(&helper->gate);
	pthread_join(helper->thread, NULL);
	pthread_barrier_destroy(&helper->gate);
}

static const struct stint_count *counts_of(struct stint_counter *counter)
{
	const struct stint_count *counts;
	assert_ok(stint_counter_read(counter, &counts));
	return counts;
}

static void a_counter_sums_the_regions_and_nothing_between(void **state)
{
	struct stint_counter *counter;
	assert_ok(stint_counter_open("{page-faults:u,major-faults:u},task-clock:u", NULL, &counter));
	touch_pages(PAGES);
	assert_int_equal(counts_of(counter)->value, 0);
	for (int regions = 1; regions <= 2; regions++) {
		assert_ok(stint_counter_start(counter));
		touch_pages(PAGES);
		assert_true(counts_of(counter)->value >= (uint64_t)regions * PAGES);
		assert_ok(stint_counter_stop(counter));
		touch_pages(PAGES);
		assert_in_range(counts_of(counter)->value, regions * PAGES, regions * PAGES + STRAY_FAULTS);
	}
	const struct stint_count *faults = counts_of(counter), *major = faults->next, *clock = major->next;
	assert_string_equal(faults->event, "page-faults:u");
	assert_true(faults->running_ns && faults->running_ns == faults->enabled_ns);
	assert_true(major->value < STRAY_FAULTS);
	assert_string_equal(clock->event, "task-clock:u");
	assert_true(clock->value && !clock->next);
	stint_counter_close(counter);
}

static void a_counter_follows_new_threads_and_earlier_ones_only_if_asked(void **state)
{
	for (unsigned all = 0; all <= 1; all++) {
		struct helper earlier, later;
		helper_start(&earlier);
		struct stint_counter *counter;
		assert_ok(stint_counter_open(
			"page-faults:u", SIZED(stint_counter_options, .flags = all ? STINT_ALL_THREADS : 0), &counter));
		helper_start(&later);
		assert_ok(stint_counter_start(counter));
		helper_finish(&earlier);
		helper_finish(&later);
		assert_in_range(counts_of(counter)->value, (1 + all) * PAGES, (1 + all) * PAGES + STRAY_FAULTS);
		stint_counter_close(counter);
	}
}

static size_t close_and_count_touches(struct stint_sampler *sampler)
{
	assert_ok(stint_sampler_close(sampler));
	struct stint_reader *reader;
	assert_ok(stint_reader_open(PATH, NULL, &reader));
	size_t touches = 0;
	for (const struct stint_sample *sample;;) {
		assert_ok(stint_reader_next(reader, &sample));
		if (!sample)
			break;
		// A compiler may add to the name.
		touches += sample->leaf->function && strstr(sample->leaf->function, "touch_pages");
	}
	stint_reader_close(reader);
	return touches;
}

static void a_sampler_takes_the_regions_and_nothing_between(void **state)
{
	struct stint_sampler *sampler;
	assert_ok(stint_sampler_open(PATH, SIZED(stint_sampler_options, .events = EACH_FAULT), &sampler));
	for (int regions = 0; regions < 3; regions++) {
		touch_pages(PAGES);
		assert_ok(stint_sampler_start(sampler));
		touch_pages(100);
		assert_ok(stint_sampler_stop(sampler));
	}
	touch_pages(PAGES);
	assert_in_range(close_and_count_touches(sampler), 300, 310);
}

static void a_sampler_follows_new_threads_and_earlier_ones_only_if_asked(void **state)
{
	for (unsigned all = 0; all <= 1; all++) {
		struct helper earlier, later;
		helper_start(&earlier);
		struct stint_sampler *sampler;
		assert_ok(stint_sampler_open(
			PATH, SIZED(stint_sampler_options, .flags = all ? STINT_ALL_THREADS : 0, .events = EACH_FAULT),
			&sampler));
		helper_start(&later);
		assert_ok(stint_sampler_start(sampler));
		helper_finish(&earlier);
		helper_finish(&later);
		assert_in_range(close_and_count_touches(sampler), (1 + all) * PAGES, (1 + all) * PAGES + 10);
	}
}

static size_t entries_in(const char *path)
{
	DIR *folder = opendir(path);
	size_t count = 0;
	while (folder && readdir(folder))
		count++;
	assert_true(folder && !closedir(folder));
	return count;
}

static void a_sampler_leaves_out_its_own_threads_and_leaves_the_process_as_it_was(void **state)
{
	struct rlimit limit, later_limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max - 1;
	setrlimit(RLIMIT_NOFILE, &limit);
	size_t descriptors = entries_in("/proc/self/fd");
	sigset_t blocked;
	sigemptyset(&blocked);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);

	// A sanitizer may have a thread of its own, so ours are known by what they run.
	struct stint_sampler *sampler;
	const char *events = "page-faults/period=1/u";
	assert_ok(
		stint_sampler_open(PATH, SIZED(stint_sampler_options, STINT_ALL_THREADS, .events = events), &sampler));
	assert_ok(stint_sampler_start(sampler));
	touch_pages(2);
	// The recorder's threads fault as they unwind and write those samples.
	usleep(200000);
	assert_ok(stint_sampler_close(sampler));
	struct stint_reader *reader;
	assert_ok(stint_reader_open(PATH, NULL, &reader));
	size_t under_main = 0;
	for (const struct stint_sample *sample;;) {
		assert_ok(stint_reader_next(reader, &sample));
		if (!sample)
			break;
		for (const struct stint_frame *frame = sample->leaf; frame; frame = frame->caller) {
			under_main += frame->function && !strcmp(frame->function, "main");
			assert_false(sample->tid != getpid() && frame->file && strstr(frame->file, "libstint"));
		}
	}
	stint_reader_close(reader);
	assert_true(under_main);

	getrlimit(RLIMIT_NOFILE, &later_limit);
	assert_int_equal(later_limit.rlim_cur, limit.rlim_cur);
	assert_int_equal(entries_in("/proc/self/fd"), descriptors);
	pthread_sigmask(SIG_SETMASK, NULL, &blocked);
	assert_false(sigismember(&blocked, SIGINT));
}

static void a_recorder_that_fails_says_so_at_each_later_call(void **state)
{
	struct stint_sampler *sampler;
	assert_ok(stint_sampler_open(PATH, SIZED(stint_sampler_options, .events = EACH_FAULT), &sampler));
	struct rlimit before;
	getrlimit(RLIMIT_FSIZE, &before);
	// SIGXFSZ goes to the thread that writes, which blocks it.
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, before.rlim_max });
	struct stint_error *error = NULL;
	for (int tries = 0; tries < 6000 && !(error = stint_sampler_start(sampler)); tries++) {
		touch_pages(1);
		usleep(10000);
	}
	setrlimit(RLIMIT_FSIZE, &before);
	assert_fails_with(error, "too large");
	assert_fails_with(stint_sampler_stop(sampler), "too large");
	assert_fails_with(stint_sampler_close(sampler), "too large");
}

static void what_cannot_be_measured_gives_an_error_and_no_object(void **state)
{
	struct stint_counter *counter = (void *)state;
	assert_fails_with(stint_counter_open("page-fault", NULL, &counter), "page-fault");
	assert_null(counter);
	assert_fails_with(stint_counter_open("", NULL, &counter), "event");
	assert_fails_with(stint_counter_open(NULL, NULL, &counter), "NULL");
	assert_fails_with(stint_counter_open("duration_time", NULL, &counter), "only `stint stat`");
	assert_fails_with(stint_counter_open("task-clock:u,software/config=999/u", NULL, &counter), "config=999");
	assert_fails_with(stint_counter_open("task-clock", SIZED(stint_counter_options, 2), &counter), "flags 0x2");
	stint_counter_close(counter);

	struct stint_sampler *sampler = (void *)state;
	assert_fails_with(stint_sampler_open("absent/x.data", NULL, &sampler), "absent/x.data");
	assert_null(sampler);
	assert_fails_with(
		stint_sampler_open("x.data", SIZED(stint_sampler_options, .events = "duration_time"), &sampler),
		"cannot be recorded");
	assert_int_not_equal(access("x.data", F_OK), 0);
	assert_ok(stint_sampler_close(sampler));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_counter_sums_the_regions_and_nothing_between),
		cmocka_unit_test(a_counter_follows_new_threads_and_earlier_ones_only_if_asked),
		cmocka_unit_test(a_sampler_takes_the_regions_and_nothing_between),
		cmocka_unit_test(a_sampler_follows_new_threads_and_earlier_ones_only_if_asked),
		cmocka_unit_test(a_sampler_leaves_out_its_own_threads_and_leaves_the_process_as_it_was),
		cmocka_unit_test(a_recorder_that_fails_says_so_at_each_later_call),
		cmocka_unit_test(what_cannot_be_measured_gives_an_error_and_no_object),
	};
	// Its status is kept apart, so that main() stays on the stack.
	volatile int failures = cmocka_run_group_tests(tests, NULL, NULL);
	return failures;
}
