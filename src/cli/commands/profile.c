// `stint profile`: records running and waiting with whole stacks, and says on one screen where the time went.
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/commands/flame.h"
#include "cli/commands/record.h"
#include "cli/heap.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "perfdata/features.h"
#include "profile/collect/collect.h"
#include "profile/rows/rows.h"
#include "render/report/overview.h"

#include <pthread.h>
#include <sys/stat.h>

enum {
	/// Less than this share of the time goes unexplained.
	LEAST_PERCENT = 5,
	LEAST_QUEUED_NS = 10 * NS_PER_MS,
	MOST_SECONDS = 1 << 24
};

struct profile_flags {
	const char *path, *pids, *frequency;
	uint64_t duration_ms;
	struct output_flags output;
};

static struct stint_error *parse_duration(const struct flag_use *use, void *field)
{
	char *end;
	double seconds = strtod(use->text, &end);
	if ((*end && strcmp(end, "s") != 0) || !(seconds >= 0.001 && seconds < MOST_SECONDS))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a number of seconds such as 10 or 0.5", use->text);
	*(uint64_t *)field = (uint64_t)(seconds * NS_PER_SECOND) / NS_PER_MS;
	return NULL;
}

#define FIELD(name) offsetof(struct profile_flags, name)
static const struct flag profile_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(path), "Keep the recording here (perf.data)", "FILE" },
	{ 'p', "pid", VALUE_REQUIRED, parse_text, FIELD(pids), "Profile these running processes", "PID,..." },
	{ 0, "duration", VALUE_REQUIRED, parse_duration, FIELD(duration_ms), "Stop after this long", "SECONDS" },
	{ 'F', "freq", VALUE_REQUIRED, parse_text, FIELD(frequency), "Take this many samples a second (999)", "N" },
	{ 0 },
};

/// What would be printed as notes is kept for the screen.
struct remarks {
	struct notes notes;
	pthread_mutex_t lock;
	struct text lines;
};

static void remarks_release(struct remarks *remarks)
{
	text_release(&remarks->lines);
}

static void keep_remark(void *context, enum note_level level, const char *message)
{
	struct remarks *remarks = context;
	SCOPED(text) line = { 0 };
	text_remark(&line, message);
	pthread_mutex_lock(&remarks->lock);
	// The recorder and the reader notice some of the same things.
	if (level > NOTE_DETAIL && !line.failed && !strstr(text_string(&remarks->lines), text_string(&line)))
		text_bytes(&remarks->lines, line.items, line.count);
	pthread_mutex_unlock(&remarks->lock);
}

static struct stint_error *check_flags(const struct profile_flags *flags, char **command)
{
	if (!*command == !flags->pids)
		return error_cure(error_new(STINT_ERROR_USAGE, *command ? "both a command and -p are given"
									: "there is nothing to profile"),
				  "Use `stint profile -- COMMAND` or `stint profile -p PID`.");
	struct stat status;
	if (!strcmp(flags->path, "-") ||
	    (!stat(flags->path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "the recording cannot be read back from %s", flags->path),
			"Give -o a file.");
	return NULL;
}

/// Makes the recording that these flags of `record` would.
static struct stint_error *record_profile(const struct profile_flags *given, char **argv, char **command,
					  const struct notes *notes, struct record_outcome *outcome)
{
	const char *words[] = {
		"record", "--off-cpu", "--call-graph", "auto", "-F", given->frequency, NULL,
	};
	SCOPED(record_flags) flags = { .events.notes = notes, .quiet = true };
	TRY(flags_parse(&record_syntax, (char **)words, &flags, NULL));
	flags.options.path = given->path;
	flags.options.target.pids = given->pids;
	flags.options.target.descendants = given->pids;
	flags.options.command = command;
	flags.options.command_line = argv;
	flags.options.notes = notes;
	flags.options.schedule.end_ms = given->duration_ms;
	if (given->pids && !given->duration_ms)
		note(printed_notes(false, false), NOTE_INFO, "profiling until Ctrl-C, or until the process ends");
	return record_as_flagged(&flags, outcome);
}

static void note_causes(const struct overview *overview, const struct census *census, const struct notes *notes)
{
	uint64_t running_ns = overview->state_ns[STATE_RUNNING], queued_ns = overview->state_ns[STATE_PREEMPTED];
	if (queued_ns > running_ns / 2 && queued_ns > LEAST_QUEUED_NS &&
	    percent_of(queued_ns, overview->wall_ns) >= LEAST_PERCENT)
		note(notes, NOTE_INFO,
		     "much time went on waiting for a CPU: more threads wanted a CPU than there were, in this program "
		     "or "
		     "beside it, or its cgroup was throttled");
	double unsampled = percent_of(overview->unsampled_running_ns, running_ns);
	if (unsampled >= LEAST_PERCENT)
		note(notes, NOTE_INFO, "%.0f%% of the running time has no sample: %s", unsampled,
		     200 * census_lost_share(census) > unsampled ? "the samples were lost"
		     : geteuid() ? "it was in the kernel, which root can see, or in turns shorter than the time "
				   "between samples"
				 : "it was in turns shorter than the time between samples");
}

/// No thread need live from the first moment to the last.
static uint64_t length_of(const struct recording *recording)
{
	struct cursor times = feature_body(recording, FEATURE_SAMPLE_TIME);
	uint64_t first = cursor_u64(&times), last = cursor_u64(&times);
	return last - MIN(first, last);
}

static struct stint_error *describe_recording(const char *path, const struct notes *notes, bool colour,
					      struct text *screen, bool *has_function)
{
	OWNED(stream) stream = NULL;
	struct stream_options options = {
		path,
		{ .cache = cache_folder(), .debuginfod = true, .servers_given_up = servers_given_up() },
		.notes = notes,
		.view = &wall_view
	};
	tune_heap();
	TRY(stream_open(&options, &stream));
	const struct filter everything = { 0 };
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream,
			    &(struct collect_options){ OVERVIEW_DETAILS, SIZE_MAX, .columns = OVERVIEW_COLUMNS,
						       .filter = &everything, .whole = WHOLE_IS_RUNNING },
			    &profile));
	SCOPED(overview) overview = { 0 };
	TRY(overview_build(&profile, &overview));
	overview.wall_ns = MAX(overview.wall_ns, length_of(stream_recording(stream)));
	text_overview(screen, &overview, colour);
	FOR_EACH(function, &overview.functions)
		*has_function |= function->key.frames->symbol != NULL;
	note_causes(&overview, stream_census(stream), notes);
	// The recorder has said more exactly what it lost, and how its stacks ended.
	return stream_note_missing(stream, MISSING_DAMAGED | MISSING_NAMES);
}

/// As a shell would take it back.
static void text_shell_word(struct text *out, const char *word)
{
	bool plain = !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-")];
	SCOPED(text) quoted = { 0 };
	for (const char *at = word; *at; at++)
		*at == '\'' ? text_put(&quoted, "'\\''") : text_char(&quoted, *at);
	text_put(out, plain ? "" : "'");
	text_name(out, text_string(&quoted), 0);
	text_put(out, plain ? "" : "'");
}

static void text_next_steps(struct text *out, const char *path, const char *page, bool has_function)
{
	const char *steps[][3] = {
		{ "xdg-open ", page, "the flame graph" },
		{ "stint report --view wall -i ", path, "every function, running and waiting" },
		{ "stint annotate -i ", has_function ? path : NULL, "the lines of the hottest function" },
	};
	SCOPED(text) lines = { 0 };
	size_t ends[COUNT_OF(steps) + 1] = { 0 }, width = 0;
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		text_put(&lines, steps[i][0]);
		text_shell_word(&lines, steps[i][1] ? steps[i][1] : "");
		ends[i + 1] = lines.count;
		width = MAX(width, ends[i + 1] - ends[i]);
	}
	for (size_t i = 0; i < COUNT_OF(steps) && !lines.failed; i++)
		if (steps[i][1])
			text_format(out, "  %-*.*s  # %s\n", (int)width, (int)(ends[i + 1] - ends[i]),
				    lines.items + ends[i], steps[i][2]);
}

static struct stint_error *print_screen(const struct profile_flags *flags, struct remarks *remarks)
{
	bool colour = stdout_wants_colour(&flags->output);
	SCOPED(text) screen = { 0 };
	text_char(&screen, '\n');
	bool has_function = false;
	TRY(describe_recording(flags->path, &remarks->notes, colour, &screen, &has_function));
	SCOPED(text) page = { 0 };
	text_format(&page, "%s.html", flags->path);
	OWNED(stint_error) no_page = write_page_of(flags->path, text_string(&page), NULL);
	if (no_page)
		note(&remarks->notes, NOTE_WARNING, "there is no flame graph: %s", stint_error_message(no_page));
	if (remarks->lines.count)
		text_heading(&screen, "Worth knowing", colour);
	text_bytes(&screen, remarks->lines.items, remarks->lines.count);
	text_heading(&screen, "Next", colour);
	text_next_steps(&screen, flags->path, no_page ? NULL : text_string(&page), has_function);
	return text_flush(&screen, STDOUT_FILENO);
}

static struct stint_error *command_profile(char **argv, int *status)
{
	struct profile_flags flags = { "perf.data", .frequency = "999" };
	char **command;
	TRY(flags_parse(&profile_syntax, argv, &flags, &command));
	TRY(check_flags(&flags, command));
	SCOPED(remarks) remarks = { { keep_remark, .context = &remarks }, PTHREAD_MUTEX_INITIALIZER };
	SCOPED(record_outcome) outcome = { .reads_back = true };
	TRY(record_profile(&flags, argv, command, &remarks.notes, &outcome));
	flags.path = record_outcome_path(&outcome);
	if (outcome.signal && !outcome.was_stopped)
		note(&remarks.notes, NOTE_WARNING, "the command was ended by the signal %s", strsignal(outcome.signal));
	else if (outcome.status)
		note(&remarks.notes, NOTE_WARNING, "the command ended with the status %d", outcome.status);
	TRY(stdout_end(print_screen(&flags, &remarks)));
	*status = outcome.status;
	if (outcome.signal && !outcome.was_stopped)
		die_by_signal(outcome.signal);
	return NULL;
}

const struct command_syntax profile_syntax = {
	"profile",
	command_profile,
	.summary = "Say why a command is slow, running or waiting",
	.usage = "[FLAGS] -- COMMAND...",
	.examples = "stint profile -- ./program            # why is it slow?\n"
		    "stint profile -p 1234 --duration 10   # the same for a running process\n",
	.groups = (const struct flag_group[]){ { profile_flag_table }, { output_flag_table, FIELD(output) }, { 0 } },
	.operands = OPERANDS_PROGRAM,
	.details = "It records running and waiting with whole stacks, says on one screen where the time went, and "
		   "writes a flame graph beside the recording.\n",
};
