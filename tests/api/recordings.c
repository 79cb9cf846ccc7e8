// The writer and the reader, through the shared library. test_examples.py sets each against stock perf.
#include "stint/stint.h"
#include "unit.h"

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#define PATH "written.data"
#define SIZED(type, ...) (&(struct type){ .size = sizeof(struct type), __VA_ARGS__ })
#define NAMED(...) .functions = (const char *[]){ __VA_ARGS__ }, .depth = COUNT_OF(((const char *[]){ __VA_ARGS__ }))

static void assert_refused(struct stint_error *error, enum stint_error_code code, const char *words)
{
	assert_non_null(error);
	assert_int_equal(error ? stint_error_code(error) : 0, code);
	assert_fails_with(error, words);
}

static const struct stint_sample *next(struct stint_reader *reader)
{
	const struct stint_sample *sample;
	assert_ok(stint_reader_next(reader, &sample));
	return sample;
}

static struct stint_reader *close_and_read(struct stint_writer *writer)
{
	assert_ok(stint_writer_close(writer));
	struct stint_reader *reader;
	assert_ok(stint_reader_open(PATH, NULL, &reader));
	return reader;
}

static const char *const names[] = { "main", "a b", "ns::f<int>(char)", "x/y.py:3", "\x1b[0m\n", "[odd]", "\xff" };

static struct stint_new_sample random_sample(uint64_t *seed, uint64_t *time, const char *functions[8])
{
	struct stint_new_sample sample = { sizeof(sample), 1 + next_random(seed) % 8, functions };
	for (size_t i = 0; i < sample.depth; i++)
		functions[i] = names[next_random(seed) % COUNT_OF(names)];
	sample.thread_name = names[next_random(seed) % 3];
	sample.pid = 1 + (int32_t)(next_random(seed) % 3);
	sample.tid = sample.pid * 10 + (int32_t)(next_random(seed) % 2);
	sample.time_ns = *time += next_random(seed) % 3;
	sample.period = 1 + next_random(seed);
	return sample;
}

/// Enough samples for several rounds and windows.
static void *write_and_read_back(void *path)
{
	const int samples = 15000;
	const char *functions[8];
	struct stint_writer *writer;
	assert_ok(stint_writer_open(path, SIZED(stint_writer_options, .event = "bytes"), &writer));
	uint64_t seed = 1, time = 0;
	for (int i = 0; i < samples; i++) {
		struct stint_new_sample sample = random_sample(&seed, &time, functions);
		assert_ok(stint_writer_add_sample(writer, &sample));
	}
	assert_ok(stint_writer_close(writer));

	struct stint_reader *reader;
	assert_ok(stint_reader_open(path, NULL, &reader));
	seed = 1, time = 0;
	struct stint_sample first = { 0 };
	for (int i = 0; i < samples; i++) {
		struct stint_new_sample wanted = random_sample(&seed, &time, functions);
		const struct stint_sample *sample = next(reader);
		first = i ? first : *sample;
		assert_string_equal(sample->thread_name, wanted.thread_name);
		assert_true(sample->pid == wanted.pid && sample->tid == wanted.tid && sample->cpu == -1);
		assert_true(sample->time_ns == wanted.time_ns && sample->period == wanted.period);
		size_t depth = 0;
		for (const struct stint_frame *frame = sample->leaf; frame; frame = frame->caller) {
			assert_string_equal(frame->function, functions[depth++]);
			assert_true(!frame->file && !frame->flags);
		}
		assert_int_equal(depth, wanted.depth);
	}
	assert_null(next(reader));
	assert_null(next(reader));
	assert_string_equal(first.event, "bytes");
	stint_reader_close(reader);
	return NULL;
}

static void what_is_written_is_read_back_on_two_threads_at_once(void **state)
{
	pthread_t other;
	assert_int_equal(pthread_create(&other, NULL, write_and_read_back, "other.data"), 0);
	write_and_read_back(PATH);
	pthread_join(other, NULL);
}

/// The program itself comes first.
static int find_own_code(struct dl_phdr_info *program, size_t size, void *out)
{
	struct stint_mapping *mapping = out;
	for (const ElfW(Phdr) *segment = program->dlpi_phdr; !mapping->length; segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		mapping->address = program->dlpi_addr + segment->p_vaddr;
		mapping->length = segment->p_memsz;
		mapping->file_offset = segment->p_offset;
	}
	return 1;
}

static void addresses_are_named_from_their_mapping_among_named_frames(void **state)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	struct stint_mapping mapping = { sizeof(mapping), self, .pid = 7 };
	dl_iterate_phdr(find_own_code, &mapping);
	struct stint_writer *writer;
	assert_ok(stint_writer_open(PATH, NULL, &writer));
	assert_ok(stint_writer_add_mapping(writer, &mapping));
	const uint64_t addresses[] = { (uintptr_t)find_own_code, 0, (uintptr_t)write_and_read_back + 1, 0x10 };
	assert_ok(stint_writer_add_sample(
		writer, SIZED(stint_new_sample, NAMED(NULL, "script", NULL, NULL), .addresses = addresses, .pid = 7)));
	struct stint_reader *reader = close_and_read(writer);
	const struct stint_sample *sample = next(reader);
	assert_true(sample->tid == 7 && sample->period == 1 && !sample->thread_name);
	assert_string_equal(sample->event, "cpu-clock");
	const struct stint_frame *frame = sample->leaf;
	assert_string_equal(frame->function, "find_own_code");
	assert_string_equal(frame->file, self);
	assert_true(frame->address == addresses[0] && !frame->flags);
	assert_string_equal((frame = frame->caller)->function, "script");
	assert_string_equal((frame = frame->caller)->function, "write_and_read_back");
	frame = frame->caller;
	assert_true(!frame->function && !frame->file && frame->address == 0x10 && !frame->caller);
	stint_reader_close(reader);
}

static void a_writer_goes_on_after_what_it_refuses(void **state)
{
	static char long_name[4002];
	memset(long_name, 'x', sizeof(long_name) - 1);
	static const char *deep[4001];
	static const uint64_t addresses[4001] = { 0 }, marker = UINT64_MAX;
	for (size_t i = 0; i < COUNT_OF(deep); i += 2)
		deep[i] = long_name + 1;
	struct stint_writer *writer;
	assert_ok(stint_writer_open(PATH, NULL, &writer));
	assert_ok(stint_writer_add_sample(writer, SIZED(stint_new_sample, 4000, deep, addresses, .time_ns = 5)));
	const struct {
		const struct stint_new_sample *sample;
		enum stint_error_code code;
		const char *words;
	} cases[] = {
		{ NULL, STINT_ERROR_USAGE, "not 0" },
		{ SIZED(stint_new_sample, 4001, deep, addresses, .time_ns = 9), STINT_ERROR_LIMIT, "not 4001" },
		{ SIZED(stint_new_sample, NAMED("f"), .time_ns = 4), STINT_ERROR_USAGE, "4 ns follows one at 5" },
		{ SIZED(stint_new_sample, NAMED("f", ""), .time_ns = 9), STINT_ERROR_USAGE, "function is empty" },
		{ SIZED(stint_new_sample, NAMED(long_name), .time_ns = 9), STINT_ERROR_LIMIT, "over 4000 bytes" },
		{ SIZED(stint_new_sample, NAMED("f", NULL), .time_ns = 9), STINT_ERROR_USAGE, "frame 1 has neither" },
		{ SIZED(stint_new_sample, 1, NULL, &marker, .time_ns = 9), STINT_ERROR_USAGE, "frame 0 has neither" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(stint_writer_add_sample(writer, cases[i].sample), cases[i].code, cases[i].words);
	assert_fails_with(stint_writer_add_mapping(writer, SIZED(stint_mapping, "a.out", .length = 1)), "absolute");
	assert_fails_with(stint_writer_add_mapping(writer, SIZED(stint_mapping, "/a", 1, 2, UINT64_MAX)), "be mapped");
	assert_ok(stint_writer_add_sample(writer, SIZED(stint_new_sample, NAMED("last"), .time_ns = 5)));
	struct stint_reader *reader = close_and_read(writer);
	size_t depth = 0;
	for (const struct stint_frame *frame = next(reader)->leaf; frame; frame = frame->caller)
		depth++;
	assert_int_equal(depth, 4000);
	assert_string_equal(next(reader)->leaf->function, "last");
	assert_null(next(reader));
	stint_reader_close(reader);
}

static void a_full_disk_is_told_until_the_close_and_leaves_what_fitted(void **state)
{
	struct stint_writer *writer;
	assert_ok(stint_writer_open(PATH, SIZED(stint_writer_options, .event = "bytes"), &writer));
	struct rlimit before;
	getrlimit(RLIMIT_FSIZE, &before);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 10000, before.rlim_max });
	const struct stint_new_sample *sample = SIZED(stint_new_sample, NAMED("f"));
	struct stint_error *error = NULL;
	for (int i = 0; i < 100000 && !error; i++)
		error = stint_writer_add_sample(writer, sample);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_fails_with(error, "too large");
	assert_fails_with(stint_writer_add_sample(writer, sample), "too large");
	assert_fails_with(stint_writer_close(writer), "too large");

	int samples = 0;
	struct stint_reader *reader;
	assert_ok(stint_reader_open(PATH, NULL, &reader));
	for (const struct stint_sample *read; (read = next(reader)); samples++)
		assert_string_equal(read->event, "bytes");
	stint_reader_close(reader);
	// Each takes 64 bytes.
	assert_in_range(samples, 9000 / 64, 10000 / 64);
}

static void a_struct_of_an_older_release_has_defaults_for_what_it_lacks(void **state)
{
	// It is no longer than it says, so that a sanitizer sees a read past it.
	AUTO_FREE size_t *only_size = malloc(sizeof(size_t));
	*only_size = sizeof(size_t);
	struct stint_writer *writer;
	assert_ok(stint_writer_open(PATH, (void *)only_size, &writer));
	struct stint_new_sample sample = { offsetof(struct stint_new_sample, period), NAMED("f"), .period = 9 };
	assert_ok(stint_writer_add_sample(writer, &sample));
	assert_ok(stint_writer_close(writer));
	struct stint_reader *reader;
	assert_ok(stint_reader_open(PATH, (void *)only_size, &reader));
	assert_int_equal(next(reader)->period, 1);
	stint_reader_close(reader);
}

static void a_struct_of_a_newer_release_is_taken_unless_it_asks_for_more(void **state)
{
	struct {
		struct stint_writer_options known;
		uint64_t more[2];
	} newer = { { sizeof(newer), "bytes" } };
	struct stint_writer *writer;
	assert_ok(stint_writer_open(PATH, &newer.known, &writer));
	assert_ok(stint_writer_close(writer));
	newer.more[1] = 1ULL << 63;
	assert_refused(stint_writer_open(PATH, &newer.known, &writer), STINT_ERROR_UNSUPPORTED, "this libstint lacks");
	assert_null(writer);
	struct stint_reader *reader;
	assert_refused(stint_reader_open(PATH, SIZED(stint_reader_options, .flags = 0x41), &reader),
		       STINT_ERROR_UNSUPPORTED, "flags 0x40");
}

static void a_size_that_was_never_set_is_refused(void **state)
{
	const size_t sizes[] = { 0, 3, sizeof(size_t) + 1, 1 << 20 };
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct stint_reader *reader;
		assert_refused(stint_reader_open(PATH, &(struct stint_reader_options){ sizes[i] }, &reader),
			       STINT_ERROR_USAGE, "cannot have the size");
	}
}

#define ENDS_WITH(type, member) \
	(offsetof(struct type, member) + sizeof((struct type){ 0 }.member) == sizeof(struct type))
_Static_assert(ENDS_WITH(stint_reader_options, note_context) && ENDS_WITH(stint_writer_options, event) &&
		       ENDS_WITH(stint_mapping, file_offset) && ENDS_WITH(stint_new_sample, period) &&
		       ENDS_WITH(stint_counter_options, note_context) && ENDS_WITH(stint_sampler_options, note_context),
	       "a sized struct must not end in padding, which an older program leaves unset");

static void what_cannot_be_opened_gives_an_error_and_no_object(void **state)
{
	struct stint_reader *reader = (void *)state;
	assert_refused(stint_reader_open("absent.data", NULL, &reader), STINT_ERROR_NOT_FOUND, "absent.data");
	assert_null(reader);
	assert_refused(stint_reader_open(NULL, NULL, &reader), STINT_ERROR_USAGE, "NULL");
	assert_fails_with(stint_reader_open("/proc/self/exe", NULL, &reader), "/proc/self/exe");
	assert_fails_with(stint_reader_open(PATH, SIZED(stint_reader_options, .symfs = "nowhere"), &reader), "nowhere");
	struct stint_writer *writer;
	assert_refused(stint_writer_open("absent/x.data", NULL, &writer), STINT_ERROR_NOT_FOUND, "absent/x.data");
	stint_reader_close(reader);
	assert_ok(stint_writer_close(writer));
	assert_string_equal(stint_version(), STINT_VERSION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read_back_on_two_threads_at_once),
		cmocka_unit_test(addresses_are_named_from_their_mapping_among_named_frames),
		cmocka_unit_test(a_writer_goes_on_after_what_it_refuses),
		cmocka_unit_test(a_full_disk_is_told_until_the_close_and_leaves_what_fitted),
		cmocka_unit_test(a_struct_of_an_older_release_has_defaults_for_what_it_lacks),
		cmocka_unit_test(a_struct_of_a_newer_release_is_taken_unless_it_asks_for_more),
		cmocka_unit_test(a_size_that_was_never_set_is_refused),
		cmocka_unit_test(what_cannot_be_opened_gives_an_error_and_no_object),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
