// A whole analysis on one page, which counts system calls by number, and a test of the seam through it.
#include "analysis/run.h"
#include "render/table/table_writer.h"
#include "unit.h"

#include <sys/mman.h>

enum {
	FIELD_ID
};

static const struct needed_event events[] = { { "raw_syscalls:sys_enter", { [FIELD_ID] = "id" } }, { 0 } };

struct call_count {
	uint64_t key, calls;
};

/// The report's state, with its flags.
struct call_counts {
	uint64_t least;
	SET(struct call_count) counts;
};

static struct stint_error *take(void *state, struct analysis_run *run, const struct occurrence *occurrence)
{
	struct call_counts *calls = state;
	struct call_count *count = SET_ADD(&calls->counts, occurrence_number(occurrence, FIELD_ID));
	TRY_ALLOC(count);
	count->calls++;
	return NULL;
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	static const struct table_column columns[] = { { "id", CELL_NUMBER, 6, "Number" },
						       { "calls", CELL_NUMBER, 8, "Calls" },
						       { 0 } };
	static const struct table_shape shape = { "call", columns };
	const struct call_counts *calls = state;
	FOR_EACH(count, &calls->counts)
		if (count->calls >= calls->least)
			TABLE_ROW(run->tables, &shape, { count->key }, { count->calls });
	return NULL;
}

static void release(void *state)
{
	struct call_counts *calls = state;
	SET_RELEASE(&calls->counts);
}

static const struct flag flags[] = {
	{ 0, "least", VALUE_REQUIRED, parse_u64, offsetof(struct call_counts, least), "Hide rarer calls", "N" },
	{ 0 },
};

static const struct analysis_report count_report = {
	"count",
	.summary = "Count system calls by number",
	.examples = "stint example count --least 100\n",
	.flags = flags,
	.state_size = sizeof(struct call_counts),
	.take = take,
	.end = end,
	.release = release,
};

const struct analysis example_analysis = {
	"example",
	.summary = "See which system calls a program makes",
	.examples = "stint example record -- ./program\n"
		    "stint example count\n",
	.events = events,
	.reports = (const struct analysis_report *const[]){ &count_report, NULL },
};

// The rest is the test. It does what the command line does for a listed analysis.

static struct stint_error *count_calls(const char *path, bool json, char *printed, size_t size)
{
	OWNED(stream) stream = NULL;
	TRY(stream_open(&(struct stream_options){ path }, &stream));
	AUTO_CLOSE int fd = memfd_create("printed", 0);
	SCOPED(table_writer) writer;
	table_writer_init(&writer, fd, json, false);
	struct call_counts calls = { .least = 100 };
	struct stint_error *error =
		analysis_run(&example_analysis, &count_report, &calls, stream, &(struct filter){ 0 }, &writer.sink);
	release(&calls);
	assert_true(pread(fd, memset(printed, 0, size), size - 1, 0) >= 0);
	return error;
}

/// The program called getppid, which is number 110, a hundred times.
static void one_description_gives_text_and_json_from_a_file_or_a_pipe(void **state)
{
	char printed[100];
	assert_ok(count_calls(RECORDINGS "/tracepoints/raw-syscalls.data", false, printed, sizeof(printed)));
	assert_string_equal(printed, "  Number     Calls\n     110       100\n");
	assert_ok(count_calls(RECORDINGS "/tracepoints/raw-syscalls-pipe.data", true, printed, sizeof(printed)));
	assert_string_equal(printed, "{\"row\":\"call\",\"id\":110,\"calls\":100}\n");
}

static void a_recording_without_its_event_is_refused(void **state)
{
	char printed[100];
	assert_fails_with(count_calls(RECORDINGS "/tracepoints/sched.data", false, printed, sizeof(printed)),
			  "has no raw_syscalls:sys_enter events");
	assert_string_equal(printed, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_description_gives_text_and_json_from_a_file_or_a_pipe),
		cmocka_unit_test(a_recording_without_its_event_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
