// Live tracing reads the recorder's pipe as `trace -i` reads a file, so the two print the same.
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/commands/record.h"
#include "cli/commands/top_recorder.h"
#include "cli/flags/trace_flags.h"
#include "cli/listener.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/result_file.h"
#include "probe/marker_events.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
	/// Ahead of the threads whose calls it must keep up with, and behind the recorder.
	READER_NICE = -15
};

static struct stint_error *print_trace(struct trace_flags *flags, const struct input_flags *input, int fd,
				       struct destination *result)
{
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(input, &flags->samples, &stream));
	hide_progress();
	if (result)
		TRY(destination_publish(result));
	TRY(write_trace(stream, &flags->style, fd));
	return stream_note_missing(stream, MISSING_ANYTHING);
}

/// Our own pipe is cut only if the recorder fails, and that has an error of its own.
static void tell_all_but_damage(void *context, enum note_level level, const char *message)
{
	if (level != NOTE_DAMAGE)
		note(context, level, "%s", message);
}

static struct stint_error *trace_live(struct trace_flags *flags, int fd, struct destination *result,
				      struct record_outcome *outcome)
{
	struct listener listener = { .quiet = true };
	struct measurement_host host;
	TRY(listener_start(&listener, &host));
	const struct record_options *options = &flags->record.options;
	SCOPED(marker_events) markers = { 0 };
	TRY(marker_events_define(&markers, &flags->record.events, options->command, options->target.pids,
				 cache_folder()));
	const struct notes notes = { tell_all_but_damage, .context = (void *)options->notes };
	struct top_recorder recorder = { 0 };
	struct stint_error *error = top_recorder_start(&recorder, &flags->record, false, &host);
	if (!error) {
		setpriority(PRIO_PROCESS, 0, READER_NICE);
		const struct input_flags input = { recorder.path.text, flags->input.verbosity, flags->input.quiet,
						   .live = &recorder.held, .notes = &notes };
		flags->style.own_pid = getpid();
		error = print_trace(flags, &input, fd, result);
	}
	// If the recorder failed, the reader's error only says that its input was cut short.
	struct stint_error *cause = top_recorder_join(&recorder);
	if (cause)
		stint_error_free(TAKE(error));
	int ending = recorder.summary.wait_status;
	outcome->status = WEXITSTATUS(ending);
	outcome->signal = WIFSIGNALED(ending) ? WTERMSIG(ending) : listener.stopped_by;
	top_recorder_release(&recorder);
	signals_give_back(&listener.signals);
	return cause ?: error;
}

static struct stint_error *trace_to(struct trace_flags *flags, int fd, struct destination *result,
				    struct record_outcome *outcome)
{
	return flags->input.path ? print_trace(flags, &flags->input, fd, result)
				 : trace_live(flags, fd, result, outcome);
}

static struct stint_error *run_trace(char **argv, struct record_outcome *outcome)
{
	bool records = argv[1] && !strcmp(argv[1], "record");
	SCOPED(trace_flags) flags = { 0 };
	TRY(trace_flags_parse(records ? &trace_record_syntax : &trace_syntax, argv + records, &flags));
	flags.record.options.command_line = argv;
	if (records)
		return flags.record.dry_run ? NULL : record_as_flagged(&flags.record, outcome);
	if (!flags.output)
		return stdout_end(trace_to(&flags, STDERR_FILENO, NULL, outcome));
	// It has paths and command lines.
	const struct output_request request = { flags.output, .live = true, .sources = { flags.input.path },
						.most_mode = S_IRUSR | S_IWUSR, .notes = flags.record.options.notes };
	SCOPED(destination) result = NO_DESTINATION;
	TRY(result_begin(request, &result));
	TRY(trace_to(&flags, result.file.fd, &result, outcome));
	return result_end(&result, NULL);
}

struct stint_error *command_trace(char **argv, int *status)
{
	struct record_outcome outcome = { 0 };
	TRY(run_trace(argv, &outcome));
	*status = outcome.status;
	if (outcome.signal)
		die_by_signal(outcome.signal);
	return NULL;
}
