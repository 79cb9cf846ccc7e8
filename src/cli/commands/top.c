#include "base/clock.h"
#include "cli/commands.h"
#include "cli/commands/top_recorder.h"
#include "cli/flags/top_flags.h"
#include "cli/interrupts.h"
#include "cli/messages.h"
#include "cli/terminal.h"
#include "profile/fade.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

enum {
	/// The first picture does not wait for a whole delay.
	FIRST_DELAY_MS = 500,
	DEFAULT_ENTRIES = 20,
	/// What --stdio prints besides its rows.
	HEADING_LINES = 11,
	/// From so many on, missing names are worth a warning.
	TELLING_SAMPLES = 1000,
};

struct top {
	struct top_flags *flags;
	struct top_recorder recorder;
	struct stream *stream;
	struct report_plan plan;
	struct terminal terminal;
	struct live_switches switches;

	/// What is shown, and what will be next. They take turns, since the browser points into one.
	struct profile profiles[2], *shown;
	uint64_t refreshes, began_ns, due_ns;
	struct text status;
	/// The last collection ended for a refresh, and not because the recording did.
	bool is_due;
};

static struct stint_error *await_window(void *context, bool *pause)
{
	struct top *top = context;
	top->is_due = monotonic_ns() >= top->due_ns;
	if (!top->is_due)
		TRY(terminal_wait(&top->terminal, top->recorder.read_end));
	*pause = top->is_due || top->terminal.is_done;
	return NULL;
}

static void text_target(struct text *out, const struct record_options *options)
{
	const struct target_options *target = &options->target;
	const char *const names[] = { "process", "thread", "user", "cgroup", "CPU" };
	const char *const values[] = { target->pids, target->tids, target->user, target->cgroups, target->cpus };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (values[i]) {
			text_format(out, "%s%s ", out->count ? ", " : "", names[i]);
			text_name(out, values[i], 0);
		}
	}
	if (!out->count)
		text_name(out, *options->command && !target->all_cpus ? *options->command : "every CPU", 0);
}

static uint64_t count_samples(const struct profile *profile, bool only_kernel)
{
	uint64_t samples = 0;
	FOR_EACH(pile, &profile->piles)
		if (!only_kernel || profile->frames.items[pile->key.leaf].key.mode == PERF_RECORD_MISC_KERNEL)
			samples += pile->sum.samples;
	return samples;
}

static void describe_refresh(struct top *top, const struct profile *fresh)
{
	uint64_t samples = count_samples(fresh, false), elapsed_ns = MAX(monotonic_ns() - top->began_ns, 1);
	top->status.count = 0;
	text_target(&top->status, &top->flags->record.options);
	text_format(&top->status, ": %.0f samples a second, %.1f%% in the kernel, %" PRIu64 " lost",
		    (double)samples * NS_PER_SECOND / (double)elapsed_ns,
		    percent_of(count_samples(fresh, true), samples), stream_census(top->stream)->lost_records);
}

/// Each kind is told only once, so shares wait until there are enough samples.
static struct stint_error *note_missing(struct top *top)
{
	bool is_telling = !top->is_due || stream_census(top->stream)->by_type[PERF_RECORD_SAMPLE] >= TELLING_SAMPLES;
	return stream_note_missing(top->stream, is_telling ? MISSING_ANYTHING : MISSING_THROTTLED);
}

static struct stint_error *print_table(struct top *top)
{
	const struct recording *recording = stream_recording(top->stream);
	SCOPED(rows) rows = { 0 };
	TRY(rows_build(top->shown, recording, &top->plan.rows, &rows));
	struct winsize size = { 0 };
	bool has_screen = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row;
	size_t fitting = MAX(size.ws_row / (int)MAX(rows.tables.count, 1) - HEADING_LINES, 1);
	size_t entries = top->flags->entries ? top->flags->entries : has_screen ? fitting : DEFAULT_ENTRIES;
	FOR_EACH(table, &rows.tables) {
		table->row_count = MIN(table->row_count, entries);
		// On a screen, call chains would push the first rows off it.
		for (size_t i = 0; has_screen && i < table->row_count; i++)
			table->rows[i].chain_count = 0;
	}
	SCOPED(text) out = { 0 };
	text_format(&out, "%s# %s\n", has_screen ? "\033[H\033[2J" : "", text_string(&top->status));
	TRY(text_flush(&out, STDOUT_FILENO));
	return write_report(&rows, recording, stream_census(top->stream), &top->plan.style, stream_workers(top->stream),
			    STDOUT_FILENO);
}

static struct stint_error *annotate_once(struct top *top)
{
	SCOPED(sampled_functions) functions = { 0 };
	TRY(sampled_functions_build(top->shown, stream_recording(top->stream), top->plan.rows.filter,
				    top->plan.rows.grouping, &functions));
	FOR_EACH(function, &functions) {
		if (sampled_function_fit(function, top->flags->annotated) != FIT_NONE) {
			top->flags->annotated = NULL;
			return browser_annotate(top->terminal.browser, function);
		}
	}
	return NULL;
}

static struct stint_error *show(struct top *top, const struct profile *fresh)
{
	struct profile *old = top->shown;
	top->shown = top->profiles + (old == top->profiles);
	TRY(profile_fade(top->switches.zero ? &(struct profile){ 0 } : old, fresh, top->refreshes++, top->shown));
	describe_refresh(top, fresh);
	if (top->terminal.browser) {
		browser_set_status(top->terminal.browser, text_string(&top->status));
		TRY(browser_set_profile(top->terminal.browser, top->shown));
		TRY(top->flags->annotated ? annotate_once(top) : NULL);
		TRY(terminal_draw(&top->terminal));
	}
	profile_release(old);
	*old = (struct profile){ 0 };
	return top->terminal.browser ? NULL : print_table(top);
}

/// The browser stays open on the last picture.
static struct stint_error *linger(struct top *top)
{
	const struct record_options *options = &top->flags->record.options;
	int status = top->recorder.summary.wait_status;
	if (!top->terminal.browser || top->flags->iterations)
		return NULL;
	top->status.count = 0;
	text_target(&top->status, options);
	text_put(&top->status, ": ended");
	if (status) {
		text_format(&top->status, WIFSIGNALED(status) ? " by signal %d" : " with status %d",
			    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
		note(options->notes, NOTE_INFO, "%s failed. To see what it says, use --stdio, or add 2>FILE.",
		     *options->command);
	}
	browser_set_status(top->terminal.browser, text_string(&top->status));
	TRY(terminal_draw(&top->terminal));
	return terminal_wait(&top->terminal, -1);
}

static struct stint_error *watch(struct top *top)
{
	const struct top_flags *flags = top->flags;
	struct browser *browser = top->terminal.browser;
	uint64_t delay_ns = browser ? MIN(FIRST_DELAY_MS * NS_PER_MS, flags->delay_ns) : flags->delay_ns;
	for (; !flags->iterations || top->refreshes < flags->iterations; delay_ns = flags->delay_ns) {
		top->began_ns = monotonic_ns();
		top->due_ns = top->began_ns + delay_ns;
		SCOPED(profile) fresh = { 0 };
		TRY(profile_collect(top->stream, &top->plan.collect, &fresh));
		if (top->terminal.is_done)
			break;
		if (!top->is_due)
			TRY(top_recorder_join(&top->recorder));
		TRY(note_missing(top));
		// What is sampled while the picture stands still is dropped.
		bool stands_still = top->switches.frozen || (browser && browser_has_menu(browser));
		if (!stands_still && (top->is_due || fresh.piles.count || !top->refreshes))
			TRY(show(top, &fresh));
		if (!top->is_due)
			return linger(top);
	}
	return NULL;
}

static struct stint_error *open_browser(struct top *top)
{
	struct report_flags *report = &top->flags->report;
	struct browser_options options = report_browser_options(report, stream_recording(top->stream), &top->plan);
	options.live = &top->switches;
	TRY(terminal_open(&top->terminal, &options, &report->output, report->browser));
	if (!top->terminal.browser)
		return NULL;
	text_target(&top->status, &top->flags->record.options);
	browser_set_status(top->terminal.browser, text_string(&top->status));
	TRY(browser_set_profile(top->terminal.browser, top->shown));
	return terminal_draw(&top->terminal);
}

static struct stint_error *run(struct top *top)
{
	struct report_flags *report = &top->flags->report;
	bool browses;
	TRY(browser_decide(report->browser, top->flags->entries ? "--entries" : NULL, &browses));
	if (top->flags->annotated && !browses)
		return error_cure(error_new(STINT_ERROR_USAGE, "--sym-annotate needs the browser"),
				  "For text, use `stint record` and `stint annotate`.");
	TRY(interrupts_begin(&top->terminal.interrupts));
	top->flags->record.options.notes = input_notes(&report->input);
	TRY(top_recorder_start(&top->recorder, &top->flags->record, browses, NULL));
	report->input.path = top->recorder.path.text;
	report->input.live = &top->recorder.held;
	TRY(input_open_stream(&report->input, &report->samples, &top->stream));
	TRY(stream_join_cores(top->stream));
	top_recorder_unmute(&top->recorder);
	hide_progress();
	TRY(report_plan_make(report, stream_recording(top->stream), &top->plan));
	top->plan.collect.await_window = await_window;
	top->plan.collect.context = top;
	// Generated code is named by its address, at each refresh.
	top->plan.collect.details |= DETAIL_ADDRESS;
	if (browses)
		TRY(open_browser(top));
	if (!top->terminal.browser)
		stdout_begin(&(struct output_flags){ .no_pager = true });
	return watch(top);
}

/// If the recorder failed, the reader's error only says that its input was cut short.
static struct stint_error *finish(struct top *top, struct stint_error *error)
{
	terminal_release(&top->terminal);
	profile_release(&top->profiles[0]);
	profile_release(&top->profiles[1]);
	text_release(&top->status);
	report_plan_release(&top->plan);
	stream_free(top->stream);
	struct stint_error *cause = top_recorder_join(&top->recorder);
	if (cause)
		stint_error_free(error);
	return stdout_end(cause ? cause : error);
}

struct stint_error *command_top(char **argv, int *status)
{
	SCOPED(top_flags) flags = { 0 };
	TRY(top_flags_parse(argv, &flags));
	struct top top = { &flags, .switches.zero = flags.zero, .shown = top.profiles };
	struct stint_error *error = finish(&top, run(&top));
	int ending = top.recorder.summary.wait_status;
	*status = WIFSIGNALED(ending) ? 128 + WTERMSIG(ending) : WEXITSTATUS(ending);
	top_recorder_release(&top.recorder);
	interrupts_end();
	return error;
}
