// What an analysis is made of. It names the events and fields that it needs, takes them in order of time, and gives
// tables (analysis/table.h). From this description the command line gets `stint NAME record`, `stint NAME script`, a
// subcommand for each report, and their flags, help, man page and completion. docs/architecture.md has the recipe.
#pragma once

#include "analysis/stacks.h"
#include "analysis/table.h"
#include "base/flag.h"
#include "perfdata/trace/format.h"
#include "stream/walk.h"

enum {
	MOST_NEEDED_EVENTS = 32,
	MOST_NEEDED_FIELDS = 12
};

enum event_need {
	/// A recording without it is refused.
	EVENT_REQUIRED,
	EVENT_OPTIONAL,
	/// Also optional, and `record` leaves it out.
	EVENT_UNRECORDED,
};

struct needed_event {
	/// SYSTEM:NAME of a tracepoint, or the name of another event. It may have wildcards.
	const char *name;
	/// A recording whose event lacks one of them is refused.
	const char *fields[MOST_NEEDED_FIELDS];
	enum event_need need;
};

/// One sample of a needed event. It lasts until the call that takes it returns.
struct occurrence {
	/// Its index among the analysis's events.
	unsigned event;
	/// Its time, pid, tid and CPU are in `seen->sample`, and the thread's name, or NULL, in `seen->task.comm`.
	const struct observation *seen;
	struct cursor raw;
	const struct trace_field *const *fields;
};

/// FIELD is an index among those that the event names. A signed number is extended, so cast it to int64_t.
static inline uint64_t occurrence_number(const struct occurrence *occurrence, unsigned field)
{
	return trace_number(occurrence->fields[field], occurrence->raw);
}

/// What a report works with. Its functions are called one at a time.
struct analysis_run {
	struct table_sink *tables;
	struct stream *stream;
	const struct recording *recording;
	/// What the shared flags ask for.
	const struct filter *filter;
	/// A bit for each of the analysis's events that the recording has.
	uint32_t events_present;
	/// The window of the record that is being taken, and its walker.
	struct slice slice;
	struct strings strings;
	struct call_stacks stacks;
};

/// A string field. Equal strings have equal addresses, and last as long as the run. NULL if there is no memory.
static inline const char *occurrence_string(struct analysis_run *run, const struct occurrence *occurrence,
					    unsigned field)
{
	struct cursor letters = trace_string(occurrence->fields[field], occurrence->raw);
	return strings_intern(&run->strings, (const char *)letters.at, cursor_left(&letters));
}

/// The innermost MOST frames of its call chain, or NULL if it has none. Equal stacks have equal addresses, and last as
/// long as the run.
MUST_USE static inline struct stint_error *occurrence_stack(struct analysis_run *run,
							    const struct occurrence *occurrence, size_t most,
							    const struct call_stack **stack)
{
	return call_stacks_find(&run->stacks, &run->slice, occurrence->seen, most, stack);
}

/// One way to sum up a recording. It has `state_size` zeroed bytes, in which its flags are set before anything else.
/// Only `take` is a must among the functions.
struct analysis_report {
	/// The subcommand. NULL for the first report makes it what the analysis's own command does.
	const char *name;
	/// As in struct command_syntax. Each line of the examples ends with a newline.
	const char *summary, *examples, *details, *everyday;
	/// Their offsets are into the state. Ends with a zeroed one. Every report also has -i, -f, -v, -q and --json.
	const struct flag *flags;
	/// Flags of `stint script`, such as { "pid", 'p' } and { "time" }. Ends with a zeroed one.
	const struct flag_loan *shared_flags;
	/// It takes every sample, and applies the run's filter by itself.
	bool filters_itself;
	/// A bit for each PERF_RECORD_* that `take_record` wants among the samples.
	uint64_t other_records;
	/// As in struct stream_needs.
	unsigned of_waits;

	/// Unless NULL, it reads these in place of its analysis's events, whatever their sample fields.
	const struct needed_event *events;
	/// Unless NULL, it takes a command or -p, and first makes perf.data with these flags of `record`.
	const char *record_flags;
	/// Given a command, -a or -b, it first records its analysis's events, and leaves no file.
	bool is_also_live;
	/// Unless NULL: another report that means this one when it is given this flag.
	struct {
		const char *report, *flag;
	} stands_for;

	size_t state_size;
	/// Checks the flags against each other, before the recording is opened.
	struct stint_error *(*check)(void *state);
	struct stint_error *(*begin)(void *state, struct analysis_run *run);
	struct stint_error *(*take)(void *state, struct analysis_run *run, const struct occurrence *occurrence);
	struct stint_error *(*take_record)(void *state, struct analysis_run *run, const struct observation *seen);
	struct stint_error *(*end)(void *state, struct analysis_run *run);
	/// Called whatever happened, even if the state is as the flags left it.
	void (*release)(void *state);
};

/// One of perf's subcommands that we lack, and what to do instead.
struct refused_report {
	const char *name, *refusal;
};

struct analysis {
	/// The command, and its folder.
	const char *name;
	const char *summary, *examples, *details;
	/// Ends with a zeroed one.
	const struct needed_event *events;
	/// PERF_SAMPLE_* fields that its events must have, besides the time.
	uint64_t sample_fields;
	/// What `record` is given before the events and the user's flags, between spaces. It may be NULL.
	const char *record_flags;
	/// In place of those and its events, `record` samples loads and stores by whatever means the machine has.
	bool samples_memory;
	/// Ends with NULL.
	const struct analysis_report *const *reports;
	/// Ends with a zeroed one. It may be NULL.
	const struct refused_report *refused;
	/// Likewise. These are of every report, and may come before its name.
	const struct flag_loan *shared_flags;
};
