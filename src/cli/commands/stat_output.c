// Where counts go, and in which order the parts of a display come.
#include "cli/commands/stat.h"
#include "cli/messages.h"
#include "cli/shell_word.h"
#include "cli/signals.h"
#include "kernel/control.h"

#include <fcntl.h>
#include <time.h>

enum {
	INTERVALS_PER_HEADING = 25
};

struct stint_error *stat_output_open(struct stat_output *output, const struct stat_display_flags *flags)
{
	enum stat_format format = flags->json ? STAT_JSON : flags->separator ? STAT_CSV : STAT_TEXT;
	*output = (struct stat_output){
		.flags = flags,
		.style = { format, flags->separator, format == STAT_TEXT && flags->big_numbers != CHOICE_NO,
			   flags->only_ratios == CHOICE_YES },
		.fd = flags->log_fd ? (int)flags->log_fd : STDERR_FILENO,
		.file = NO_DESTINATION,
	};
	if (flags->path) {
		const struct output_request request = {
			// A dash is not standard output, which is the command's.
			strcmp(flags->path, "-") != 0 ? flags->path : "./-",
			.live = true,
			.append = flags->append,
			.sources = { flags->source },
			// With -o, scripts count on standard error being the command's alone.
			.notes = flags->verbosity ? printed_notes(flags->quiet, true) : NULL,
			.asked_to_stop = signals_asked_to_stop,
		};
		TRY(destination_open(&request, &output->file));
	} else if (flags->log_fd) {
		if (!descriptor_was_given(output->fd, O_WRONLY))
			return error_cure(
				error_new(STINT_ERROR_USAGE, "descriptor %u is not open for writing", flags->log_fd),
				"Open it in the shell, as with %u>counts.txt.", flags->log_fd);
		if (flags->append)
			lseek(output->fd, 0, SEEK_END);
	}
	// Only this thread, and only while it formats: the process stays in the C locale.
	if (format == STAT_TEXT)
		output->locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
	return NULL;
}

static struct stint_error *emit(struct stat_output *output, struct text *text)
{
	uselocale(LC_GLOBAL_LOCALE);
	if (output->flags->quiet)
		return NULL;
	TRY_ALLOC(!text->failed);
	if (output->flags->path)
		return destination_write(&output->file, text->items, text->count);
	return file_write_or_stop(output->fd, text->items, text->count, "the counts", signals_asked_to_stop);
}

struct stint_error *stat_output_begin(struct stat_output *output)
{
	const struct stat_display_flags *flags = output->flags;
	if (output->begun || !flags->path)
		return NULL;
	output->begun = true;
	TRY(destination_publish(&output->file));
	SCOPED(text) line = { 0 };
	char date[32];
	if (!flags->json)
		text_format(&line, "# started on %s\n", ctime_r(&(time_t){ time(NULL) }, date));
	return emit(output, &line);
}

static void finish_sheet(const struct stat_output *output, struct sheet *sheet)
{
	sheet_finish(sheet);
	bool any_ratio = sheet->options.metrics;
	FOR_EACH(row, sheet)
		any_ratio |= row->ratio.unit != NULL;
	if (output->style.only_ratios && !any_ratio && !output->intervals)
		note(printed_notes(output->flags->quiet, output->flags->verbosity), NOTE_WARNING,
		     "these events have no ratios for --metric-only to show; add task-clock for their rates");
}

struct stint_error *stat_output_interval(struct stat_output *output, const struct tally *tally)
{
	SCOPED(sheet) sheet = { .options = output->flags->sheet };
	TRY(sheet_add(&sheet, tally, SPAN_LAST_INTERVAL));
	finish_sheet(output, &sheet);
	SCOPED(text) text = { 0 };
	bool for_people = output->style.format == STAT_TEXT, clear = for_people && output->flags->clear_screen;
	uselocale(output->locale);
	if (clear)
		text_put(&text, "\033[H\033[2J");
	if (clear || (for_people ? output->intervals % INTERVALS_PER_HEADING : output->intervals) == 0)
		stat_render_heading(&sheet, &output->style, STAMP_TIME, &text);
	stat_render_rows(&sheet, &output->style, STAMP_TIME, &text);
	output->intervals++;
	return emit(output, &text);
}

/// Of several cgroups it is the one with the bottleneck.
static void spell_target(const struct count_options *counting, const struct sheet *sheet, struct text *words)
{
	const struct target_options *target = &counting->target;
	const char *const flags[][2] = {
		{ "-p", target->pids },
		{ "-t", target->tids },
		{ "-u", target->user },
		{ "-C", target->cpus },
		{ "-G", sheet->tally->items[sheet->bottleneck.loss.planned->carrier].cgroup },
	};
	text_put(words, counting->only_user ? " --all-user" : counting->only_kernel ? " --all-kernel" : "");
	text_put(words, target->all_cpus ? " -a" : "");
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		if (flags[i][1]) {
			text_format(words, " %s ", flags[i][0]);
			text_shell_word(words, flags[i][1]);
		}
	}
	text_put(words, *counting->command ? " --" : " -- sleep 10");
	for (char *const *word = counting->command; *word; word++) {
		text_put(words, **word ? " " : " ''");
		text_shell_word(words, *word);
	}
}

static void render_totals(const struct stat_output *output, const struct sheet *sheet, const struct stat_totals *totals,
			  struct text *text)
{
	bool for_people = output->style.format == STAT_TEXT;
	enum stat_stamp stamp = output->intervals && !output->flags->no_csv_summary ? STAMP_SUMMARY : STAMP_NONE;
	if (for_people && !output->intervals)
		stat_render_title(sheet, totals->subject, text);
	if (for_people || !output->intervals)
		stat_render_heading(sheet, &output->style, stamp, text);
	stat_render_rows(sheet, &output->style, stamp, text);
	if (for_people)
		stat_render_times(sheet, totals->usage, totals->runs_ns, text);
}

struct stint_error *stat_output_totals(struct stat_output *output, struct sheet *sheet,
				       const struct stat_totals *totals)
{
	const struct stat_display_flags *flags = output->flags;
	finish_sheet(output, sheet);
	SCOPED(text) text = { 0 };
	uselocale(output->locale);
	if (!output->intervals || flags->summary)
		render_totals(output, sheet, totals, &text);
	if (output->style.format == STAT_TEXT && sheet->bottleneck.loss.planned) {
		SCOPED(text) target = { 0 };
		spell_target(totals->counting, sheet, &target);
		stat_render_bottleneck(sheet, text_string(&target), &text);
	}
	return emit(output, &text);
}

void stat_output_release(struct stat_output *output)
{
	if (output->flags)
		destination_release(&output->file);
	if (output->locale)
		freelocale(output->locale);
}
