#include "cli/commands/explained_run.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/signals.h"

#include <sys/stat.h>

enum {
	MOST_SECONDS = 1 << 24
};

struct stint_error *parse_seconds(const struct flag_use *use, void *field)
{
	char *end;
	double seconds = strtod(use->text, &end);
	if ((*end && strcmp(end, "s") != 0) || !(seconds >= 0.001 && seconds < MOST_SECONDS))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a number of seconds such as 10 or 0.5", use->text);
	*(uint64_t *)field = (uint64_t)(seconds * NS_PER_SECOND) / NS_PER_MS;
	return NULL;
}

#define FIELD(name) offsetof(struct explained_run, name)
const struct flag explained_flag_table[] = {
	{ 'F', "freq", VALUE_REQUIRED, parse_text, FIELD(frequency), "Take this many samples a second (999)", "N" },
	{ 'm', "mmap-pages", VALUE_REQUIRED, parse_ring_size, FIELD(ring_bytes),
	  "The size of each ring: pages, or as in 16M", "SIZE" },
	{ 'N', "no-buildid-cache", VALUE_NONE, parse_switch, FIELD(no_cache), "Keep no binaries in ~/.debug" },
	{ 0 },
};

struct stint_error *record_to_explain(const struct explained_run *run, char **argv, char **command,
				      const struct notes *notes, struct record_outcome *outcome)
{
	const char *path = run->path ?: "perf.data";
	struct stat status;
	if (!strcmp(path, "-") || (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return error_cure(error_new(STINT_ERROR_USAGE, "the recording cannot be read back from %s", path),
				  "Give -o a file.");
	const char *words[] = {
		"record", "--off-cpu", "--call-graph", "auto", "-F", run->frequency ?: "999", NULL,
	};
	SCOPED(record_flags) flags = { .events.notes = notes, .quiet = true };
	flags.options.sampling.heap = run->heap;
	TRY(run->heap.is_on ? NULL : flags_parse(&record_syntax, (char **)words, &flags, NULL));
	flags.adds_names = run->adds_names;
	flags.no_cache |= run->no_cache;
	flags.cache_notes = printed_notes(false, false);
	flags.options.ring_bytes = run->ring_bytes ?: flags.options.ring_bytes;
	flags.options.path = path;
	flags.options.calls = run->calls;
	flags.options.sampling.command_lines = run->hides_arguments ? PREFER_NO : PREFER_YES;
	flags.options.target.pids = run->pids;
	flags.options.target.descendants = run->pids;
	flags.options.command = command;
	flags.options.command_line = argv;
	flags.options.environment_notes = run->sets_environment ? printed_notes(false, false) : NULL;
	flags.options.notes = notes;
	flags.options.schedule.end_ms = run->duration_ms;
	if (run->pids && flags.options.sampling.heap.is_on)
		note(printed_notes(false, false), NOTE_INFO, HEAP_PROBE_COST);
	if (run->pids && !run->duration_ms)
		note(printed_notes(false, false), NOTE_INFO, "profiling until Ctrl-C, or until the process ends");
	outcome->reads_back = true;
	TRY(record_as_flagged(&flags, outcome));
	if (outcome->signal && !outcome->was_stopped)
		note(notes, NOTE_WARNING, "the command was ended by the signal %s", strsignal(outcome->signal));
	else if (outcome->status)
		note(notes, NOTE_WARNING, "the command ended with the status %d", outcome->status);
	return NULL;
}

void pass_on_outcome(const struct record_outcome *outcome, int *status)
{
	*status = outcome->status;
	if (outcome->signal && !outcome->was_stopped)
		die_by_signal(outcome->signal);
}
