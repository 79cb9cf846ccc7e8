#include "cli/commands/record.h"

#include "binary/find/cache_limit.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/listener.h"
#include "cli/messages.h"
#include "probe/marker_events.h"
#include "record/recorder.h"
#include "rewrite/names.h"

#include <inttypes.h>
#include <sys/wait.h>

#define USUAL_CACHE_LIMIT (10ULL << 30)

static double megabytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

static void announce_total(struct listener *listener, const struct counted_total *total)
{
	const struct event *event = total->event;
	SCOPED(text) line = { 0 };
	text_format(&line, "[ stint record: %s counted ", event->name);
	if (event->scale && event->scale != 1)
		text_format(&line, "%.2f", (double)total->value * event->scale);
	else
		text_format(&line, "%" PRIu64, total->value);
	text_format(&line, "%s%s ]", *event->unit ? " " : "", event->unit);
	listener_announce(listener, text_string(&line));
}

static void print_summary(struct listener *listener, const struct record_options *options,
			  struct record_summary *summary)
{
	FOR_EACH(total, &summary->totals)
		announce_total(listener, total);
	SCOPED(text) line = { 0 };
	text_format(&line, "[ stint record: Captured and wrote %.3f MB ", megabytes(summary->bytes));
	if (summary->files > 1)
		text_format(&line, "in %zu files", summary->files);
	else
		text_put(&line, text_string(&summary->path));
	text_format(&line, " (%" PRIu64 " sample%s", summary->samples, plural(summary->samples));
	if (summary->lost)
		text_format(&line, ", %" PRIu64 " lost", summary->lost);
	text_char(&line, ')');
	if (options->compression_level && summary->bytes_after_compression)
		text_format(&line, ", compressed (original %.3f MB, ratio is %.3f)",
			    megabytes(summary->bytes_before_compression),
			    (double)summary->bytes_before_compression / (double)summary->bytes_after_compression);
	text_put(&line, " ]");
	listener_announce(listener, text_string(&line));

	stack_ends_note(&summary->stacks, options->notes);
	// A ring's count of what it lost takes in the switches, so it gives no share of the samples.
	if (summary->lost && summary->overflowed && summary->has_switches)
		note(options->notes, NOTE_WARNING,
		     "the kernel lost %" PRIu64 " samples and switches for want of room. Give larger rings with -m.",
		     summary->lost);
	else if (summary->lost)
		note(options->notes, summary->overflowed ? NOTE_WARNING : NOTE_INFO,
		     "the kernel lost %" PRIu64 " sample%s (%.2f%%) %s", summary->lost, plural(summary->lost),
		     100.0 * (double)summary->lost / (double)(summary->lost + summary->samples),
		     summary->overflowed ? "for want of room. Give larger rings with -m, or sample less often."
		     : summary->paused	 ? "while the rings were dumped."
					 : "though no ring filled. Sampling less often may avoid that.");
	if (summary->throttles)
		note(options->notes, NOTE_INFO,
		     "the kernel throttled sampling %" PRIu64 " time%s (kernel.perf_event_max_sample_rate)",
		     summary->throttles, plural(summary->throttles));
}

static struct stint_error *require_room_for_names(const struct record_options *options)
{
	struct stat status;
	if (!strcmp(options->path, "-") ||
	    (!stat(options->path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return error_cure(error_new(STINT_ERROR_USAGE, "--names needs a file, which it reads back"),
				  "Give -o a file, or pipe into `stint inject --names -o FILE`.");
	if (switches_files(&options->switching))
		return error_cure(error_new(STINT_ERROR_USAGE, "--names cannot be used with --switch-output"),
				  "Give each file to `stint inject --names`.");
	if (options->sampling.call_graph.mode == CALL_GRAPH_DWARF)
		return error_cure(error_new(STINT_ERROR_USAGE, "with --call-graph dwarf the binaries are needed to "
							       "unwind, whatever names are carried"),
				  "Use --call-graph auto with --names.");
	return NULL;
}

/// The recording is whole without them, so a failure is only a warning.
static void add_names(const char *path, const struct binary_search *given, const struct notes *notes)
{
	struct binary_search search = given ? *given : (struct binary_search){ 0 };
	search.cache = cache_folder();
	search.debuginfod = true;
	search.servers_given_up = servers_given_up();
	search.notes = notes;
	OWNED(stint_error) error = names_add_in_place(path, &search, given ? NULL : notes);
	if (error)
		note(notes, NOTE_WARNING, "%s carries no names, so its binaries are needed: %s", path,
		     stint_error_message(error));
}

/// The default is large, since a cached binary may be the last copy of what an old recording needs. 0 keeps all.
static struct stint_error *cache_limit(uint64_t *bytes)
{
	SCOPED(config) config = { 0 };
	// Parsing the flags has warned of a file that cannot be read. It may be one that says to keep all.
	OWNED(stint_error) unread = config_read(&config);
	const struct setting *setting = unread ? NULL : config_find(&config, "buildid.max-size");
	bool keeps_all = unread || (setting && !strcmp(setting->value, "0"));
	*bytes = keeps_all ? UINT64_MAX : USUAL_CACHE_LIMIT;
	if (!setting || !*setting->value || keeps_all)
		return NULL;
	return error_within(parse_size(&(struct flag_use){ .text = setting->value }, bytes), "%s: %s", setting->origin,
			    setting->name);
}

static void trim_cache(const struct record_flags *flags, uint64_t limit, const struct cache_hold *hold)
{
	const struct record_options *options = &flags->options;
	bool is_due = options->cache && limit != UINT64_MAX && cache_has_grown(options->cache, hold);
	OWNED(stint_error) error =
		is_due ? cache_trim(options->cache, limit, hold, flags->cache_notes ?: options->notes) : NULL;
	if (error)
		note(options->notes, NOTE_WARNING, "the cache may be over its limit: %s", stint_error_message(error));
}

struct stint_error *record_as_flagged(struct record_flags *flags, struct record_outcome *outcome)
{
	struct record_options *options = &flags->options;
	options->cache = flags->no_cache || options->no_build_id_list ? NULL : cache_folder();
	if (!options->cache && !flags->no_cache && !options->no_build_id_list && !flags->adds_names &&
	    !cache_is_declined())
		note(options->notes, NOTE_WARNING,
		     "without HOME there is no build-id cache, so a binary that is rebuilt loses its names. Name a "
		     "folder with PERF_BUILDID_DIR, or give -N.");
	uint64_t limit;
	TRY(cache_limit(&limit));
	SCOPED(cache_hold) hold = cache_hold(options->cache);
	struct listener listener = { .quiet = flags->quiet };
	struct recorder_host host = { .reads_back = outcome->reads_back, .adds_names = flags->adds_names, &hold };
	TRY(listener_start(&listener, &host.common));
	SCOPED(marker_events) markers = { 0 };
	TRY(marker_events_define(&markers, &flags->events, options->command, options->target.pids, cache_folder()));
	SCOPED(record_summary) summary = { 0 };
	TRY(record(&flags->events, options, &host, &summary));
	print_summary(&listener, options, &summary);
	bool was_killed = WIFSIGNALED(summary.wait_status);
	outcome->status = WEXITSTATUS(summary.wait_status);
	outcome->signal = was_killed ? WTERMSIG(summary.wait_status) : listener.stopped_by;
	outcome->finished = TAKE(summary.finished);
	outcome->was_stopped = outcome->signal == SIGINT || listener.stopped_by;
	trim_cache(flags, limit, &hold);
	signals_give_back(&listener.signals);
	if (flags->adds_names)
		add_names(text_string(&summary.path), outcome->search, options->notes);
	return NULL;
}

const char *record_outcome_path(const struct record_outcome *outcome)
{
	return writer_destination(outcome->finished)->request.path;
}

void record_outcome_release(struct record_outcome *outcome)
{
	writer_drop(&outcome->finished);
}

static struct stint_error *run_record(char **argv, struct record_outcome *outcome)
{
	SCOPED(record_flags) flags = { .options.path = "perf.data", .events.notes = printed_notes(false, false) };
	struct record_options *options = &flags.options;
	char **command;
	flags.events.takes_markers = true;
	TRY(flags_parse(&record_syntax, argv, &flags, &command));
	TRY(record_flags_configure(&flags));
	TRY(flags.adds_names ? require_room_for_names(options) : NULL);
	if (flags.dry_run)
		return NULL;
	options->command = command;
	options->command_line = argv;
	options->notes = printed_notes(flags.quiet, flags.verbosity);
	options->show_opens = flags.verbosity > 1;
	if (flags.asynchronous)
		note(options->notes, NOTE_INFO, "--aio changes nothing: stint uses plain writes, or --threads");
	return record_as_flagged(&flags, outcome);
}

struct stint_error *command_record(char **argv, int *status)
{
	struct record_outcome outcome = { 0 };
	TRY(run_record(argv, &outcome));
	*status = outcome.status;
	if (outcome.signal)
		die_by_signal(outcome.signal);
	return NULL;
}
