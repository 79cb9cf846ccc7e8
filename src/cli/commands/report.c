#include "base/cell.h"
#include "cli/commands.h"
#include "cli/flags/report_flags.h"
#include "cli/messages.h"
#include "render/header_text.h"
#include "render/report/longest.h"
#include "render/report/threads.h"
#include "render/script/dump.h"
#include "stream/event_names.h"

static struct stint_error *print_opening(const struct report_flags *flags, const struct recording *recording)
{
	SCOPED(text) out = { 0 };
	if (flags->samples.header || flags->samples.header_only) {
		text_header(&out, recording, flags->samples.topology);
		text_put(&out, "#\n");
	} else if (!flags->input.quiet && !flags->stats && !flags->dump) {
		text_put(&out,
			 "# To display the perf.data header info, please use --header/--header-only options.\n#\n");
	}
	cells_defuse(&out, 0, flags->separator);
	return text_flush(&out, STDOUT_FILENO);
}

static struct stint_error *report_records(const struct report_flags *flags)
{
	OWNED(reader) reader = NULL;
	TRY(input_open_reader(&flags->input, &reader));
	struct recording *recording = reader_recording(reader);
	SCOPED(census) census = { 0 };
	if (!flags->samples.header_only && !flags->dump)
		TRY(census_take(&census, reader));
	stdout_begin(&flags->output);
	TRY(name_all_events(recording));
	TRY(print_opening(flags, recording));
	if (flags->samples.header_only)
		return NULL;
	if (flags->dump) {
		TRY(write_dump(reader, &census, STDOUT_FILENO));
		TRY(name_all_events(recording));
	}
	SCOPED(text) out = { 0 };
	text_census(&out, &census, recording, flags->skips_empty == CHOICE_NO);
	TRY(shortfall_note(&(struct shortfall){ 0 }, &census, MISSING_LOST | MISSING_THROTTLED, recording->notes));
	return text_flush(&out, STDOUT_FILENO);
}

static struct stint_error *print_thread_counts(const struct report_flags *flags, const struct census *census,
					       const struct recording *recording)
{
	if (!census->thread_counts.count) {
		note(recording->notes, NOTE_INFO,
		     "%s has no counts of threads. With `stint record -s`, each that the command starts leaves them as "
		     "it ends.",
		     recording->path);
		return NULL;
	}
	SCOPED(text) out = { 0 };
	TRY(text_thread_counts(&out, census, recording, flags->raw_counts));
	cells_defuse(&out, 0, flags->separator);
	return text_flush(&out, STDOUT_FILENO);
}

static struct stint_error *report_samples(struct report_flags *flags, bool browses)
{
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	// The text has a table for each kind of core, as perf's has. The browser shows one table at a time.
	if (browses)
		TRY(stream_join_cores(stream));
	const struct recording *recording = stream_recording(stream);
	SCOPED(report_plan) plan = { 0 };
	TRY(report_plan_make(flags, recording, &plan));
	struct browser_options options = { 0 };
	if (browses)
		options = report_browser_options(flags, recording, &plan);
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream, &plan.collect, &profile));
	const struct census *census = stream_census(stream);
	report_plan_settle(&plan, &profile, census);
	// In a pager, what comes before it or after a long table is never seen.
	keep_notes();
	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	if (browses && profile.piles.count) {
		TRY(browse(&options, &profile, NULL, &flags->output, flags->browser, &browses));
		if (browses)
			return NULL;
	}

	SCOPED(rows) rows = { 0 };
	plan.rows.workers = stream_workers(stream);
	TRY(rows_build(&profile, recording, &plan.rows, &rows));
	stdout_begin(&flags->output);
	print_kept_notes();
	if (!rows.all.count)
		note(recording->notes, NOTE_INFO,
		     census->by_type[PERF_RECORD_SAMPLE] ? "no sample in %s is left to show" : "%s has no samples",
		     recording->path);
	TRY(print_opening(flags, recording));
	TRY(write_report(&rows, recording, census, &plan.style, stream_workers(stream), STDOUT_FILENO));
	return flags->thread_counts ? print_thread_counts(flags, census, recording) : NULL;
}

static struct stint_error *report_tasks(struct report_flags *flags)
{
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	SCOPED(lineage) lineage = { 0 };
	TRY(lineage_read(&lineage, stream, flags->mappings));
	TRY(stream_note_missing(stream, MISSING_LOST));
	stdout_begin(&flags->output);
	return write_lineage(&lineage, STDOUT_FILENO);
}

static struct stint_error *report_longest(struct report_flags *flags)
{
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	const struct longest_options options = {
		&flags->samples.filter,
		flags->longest,
		flags->graph.options.style == GRAPH_NONE ? 0 : input_most_frames(&flags->samples),
		input_source(&flags->samples, true, false),
		flags->samples.nanoseconds,
	};
	SCOPED(text) out = { 0 };
	if (flags->samples.header)
		text_header(&out, stream_recording(stream), flags->samples.topology);
	TRY(text_longest_waits(&out, stream, &options));
	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	stdout_begin(&flags->output);
	return text_flush(&out, STDOUT_FILENO);
}

/// The first flag that was given and asks for what only text has, or NULL.
static const char *text_flag(const struct report_flags *flags)
{
	enum graph_style style = flags->graph.options.style;
	const struct {
		bool given;
		const char *name;
	} text_flags[] = {
		{ flags->stats, "--stats" },
		{ flags->dump, "-D" },
		{ flags->longest, "--longest" },
		{ flags->thread_counts, "-T" },
		{ flags->tasks, "--tasks" },
		{ flags->mappings, "--mmaps" },
		{ flags->samples.header, "--header" },
		{ flags->samples.header_only, "--header-only" },
		{ flags->separator, "-t" },
		{ flags->output.no_pager, "--no-pager" },
		{ style == GRAPH_FLAT, "-g flat" },
		{ style == GRAPH_FOLDED, "-g folded" },
	};
	for (size_t i = 0; i < COUNT_OF(text_flags); i++)
		if (text_flags[i].given)
			return text_flags[i].name;
	return NULL;
}

static struct stint_error *take_operands(struct report_flags *flags, char **words)
{
	for (; *words; words++) {
		if (strstr(*words, ".data") && !access(*words, F_OK))
			return error_cure(error_new(STINT_ERROR_USAGE, "'%s' would be taken for a function", *words),
					  "Name a recording with -i.");
		if (flags->name_part)
			return error_cure(
				error_new(STINT_ERROR_USAGE, "both '%s' and '%s' are named", flags->name_part, *words),
				"Give several functions to --symbols.");
		flags->name_part = *words;
	}
	return NULL;
}

struct stint_error *report_as_flagged(struct report_flags *flags)
{
	TRY(report_flags_check(flags));
	bool browses;
	TRY(browser_decide(flags->browser, text_flag(flags), &browses));
	if (flags->stats || flags->dump || flags->samples.header_only)
		return stdout_end(report_records(flags));
	if (flags->tasks || flags->mappings)
		return stdout_end(report_tasks(flags));
	return stdout_end(flags->longest ? report_longest(flags) : report_samples(flags, browses));
}

struct stint_error *command_report(char **argv, int *status)
{
	SCOPED(report_flags) flags = { 0 };
	report_flags_begin(&flags);
	char **words;
	TRY(flags_parse(&report_syntax, argv, &flags, &words));
	TRY(take_operands(&flags, words));
	return report_as_flagged(&flags);
}
