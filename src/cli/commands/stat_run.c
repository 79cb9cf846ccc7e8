// `stat` and `stat record`: shows what count/counting gives, and makes the exit status.
#include "cli/cache_folder.h"
#include "cli/commands/stat.h"
#include "cli/listener.h"
#include "cli/messages.h"
#include "probe/marker_events.h"

#include <sys/wait.h>

enum {
	EXIT_BY_SIGNAL = 128
};

struct stat_sink {
	const struct stat_flags *flags;
	struct stat_output *output;
};

static void describe_subject(const struct count_options *counting, enum target_kind kind, struct text *subject)
{
	const struct target_options *options = &counting->target;
	if (kind == TARGET_PROCESSES || kind == TARGET_THREADS) {
		text_format(subject, "%s id '%s'", options->pids ? "process" : "thread",
			    options->pids ?: options->tids);
	} else if (kind == TARGET_USER) {
		text_format(subject, "user '%s'", options->user);
	} else if (kind != TARGET_COMMAND) {
		text_format(subject, "'%s%s'", options->cpus ? "CPU(s) " : "system wide", options->cpus ?: "");
	} else {
		for (char *const *word = counting->command; *word; word++)
			text_format(subject, "%c%s", word == counting->command ? '\'' : ' ', *word);
		text_char(subject, '\'');
	}
}

static struct stint_error *begin(void *context)
{
	const struct stat_sink *sink = context;
	return stat_output_begin(sink->output);
}

static struct stint_error *show_interval(void *context, const struct tally *tally)
{
	const struct stat_sink *sink = context;
	return stat_output_interval(sink->output, tally);
}

static struct stint_error *show_totals(void *context, const struct count_totals *counted)
{
	const struct stat_sink *sink = context;
	SCOPED(text) subject = { 0 };
	describe_subject(&sink->flags->options, counted->target, &subject);
	const struct stat_totals totals = {
		.subject = text_string(&subject),
		.usage = counted->usage,
		.runs_ns = sink->flags->table ? counted->runs_ns : NULL,
		.counting = &sink->flags->options,
	};
	return stat_output_totals(sink->output, counted->sheet, &totals);
}

struct stint_error *stat_run(struct stat_flags *flags, char **command, int *status)
{
	const struct stat_display_flags *display = &flags->display;
	SCOPED(stat_output) output = { 0 };
	TRY(stat_output_open(&output, display));
	struct count_options *options = &flags->options;
	options->command = command;
	options->sheet = display->sheet;
	options->for_people = output.style.format == STAT_TEXT;
	options->show_opens = display->verbosity > 1;
	options->notes = printed_notes(display->quiet, display->verbosity);
	metric_plan_explain(&flags->metrics, options->notes, options->for_people ? NOTE_INFO : NOTE_DETAIL);

	struct listener listener = { display->quiet };
	struct measurement_host host;
	TRY(listener_start(&listener, &host));
	const struct count_sink sink = { begin, show_interval, show_totals, &(struct stat_sink){ flags, &output } };
	SCOPED(marker_events) markers = { 0 };
	TRY(marker_events_define(&markers, &flags->events, command, options->target.pids, cache_folder()));
	int wait_status;
	TRY(count_events(&flags->events, options, &host, &sink, &wait_status));
	marker_events_release(&markers);
	if (listener.stopped_by)
		die_by_signal(listener.stopped_by);
	*status = WIFSIGNALED(wait_status) ? EXIT_BY_SIGNAL + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
	return NULL;
}
