// Each thing that is asked for reads the input by itself, and says what is to change. Then one pass copies it.
#include "rewrite/inject.h"

#include "perfdata/features.h"
#include "perfdata/names_feature.h"
#include "perfdata/ownership.h"
#include "perfdata/waits.h"
#include "rewrite/distinct.h"
#include "rewrite/guest_merge.h"
#include "rewrite/jit_mappings.h"
#include "rewrite/mapping_ids.h"
#include "rewrite/names.h"
#include "rewrite/sleeps.h"
#include "rewrite/spool.h"
#include "rewrite/unwound.h"

#include <inttypes.h>

enum {
	RECORDS_BETWEEN_CHECKS = 4096
};

struct injector {
	const struct inject_options *options;
	/// Of the input, or its copy.
	const char *path;
	struct spool spool;
	/// The copier tells of damage, so the other passes show only their progress.
	struct notes progress;
	struct copier copier;
	struct additions additions;
	struct guest_merge guests;
	struct jit_mappings jits;
	struct unwound unwound;
	struct mapping_ids mapping_ids;
	/// How many of the additions are samples of sleeps.
	uint64_t sleeps;
	/// The latest time that was copied.
	uint64_t latest;
};

static void injector_release(struct injector *injector)
{
	copier_release(&injector->copier);
	additions_release(&injector->additions);
	guest_merge_release(&injector->guests);
	jit_mappings_release(&injector->jits);
	unwound_release(&injector->unwound);
	mapping_ids_release(&injector->mapping_ids);
	spool_release(&injector->spool);
}

static struct stint_error *check_paths(const struct inject_options *options)
{
	TRY(require_distinct_recording(options->input.path, options->output));
	size_t piped = !strcmp(options->input.path, "-");
	FOR_EACH(guest, &options->guests) {
		TRY(require_distinct_recording(guest->path, options->output));
		piped += !strcmp(guest->path, "-");
	}
	return piped > 1 ? error_new(STINT_ERROR_USAGE, "only one recording can come from standard input") : NULL;
}

/// Standard input is not checked, even when it is opened again by a path.
static bool takes_any_owner(const struct inject_options *options)
{
	return options->any_owner || !strcmp(options->input.path, "-");
}

static struct stint_error *open_pass(struct injector *injector, struct stream **stream)
{
	stream_free(TAKE(*stream));
	struct stream_options input = injector->options->input;
	input.path = injector->path;
	input.keeps_file_order = true;
	input.notes = &injector->progress;
	input.search.notes = injector->options->input.notes;
	input.search = injector->options->names ? for_carrying(input.search) : input.search;
	TRY(stream_open(&input, stream));
	return check_opened_owner(stream_recording(*stream), takes_any_owner(injector->options));
}

static bool any_stack_copies(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (has_stack_copies(&event->attr))
			return true;
	return false;
}

static struct stint_error *check_names(const struct injector *injector)
{
	const struct inject_options *options = injector->options;
	const struct recording *recording = injector->copier.recording;
	bool is_pipe = writer_is_pipe(injector->copier.writer);
	if (is_pipe && !options->names && has_feature(recording, FEATURE_NAMES))
		note(options->input.notes, NOTE_WARNING,
		     "a pipe cannot hold the names that %s carries. Name a file with -o to keep them.",
		     recording->path);
	if (!options->names)
		return NULL;
	if (is_pipe)
		return error_cure(error_new(STINT_ERROR_USAGE, "a pipe cannot hold names"), "Name a file with -o.");
	if (options->jit || options->guests.count || options->used_mapping_ids || options->all_mapping_ids)
		return error_cure(error_new(STINT_ERROR_USAGE, "--names would miss the mappings that -j, -B, "
							       "--mmap2-buildid-all and --guest-data write"),
				  "Run inject again on their output, with --names.");
	if (any_stack_copies(recording) && !options->unwind)
		return error_cure(error_new(STINT_ERROR_USAGE,
					    "%s holds copies of stacks, which only their binaries can unwind",
					    recording->path),
				  "Add --convert-callchain.");
	return NULL;
}

static struct stint_error *add_names(struct injector *injector, struct stream *stream)
{
	SCOPED(text) section = { 0 };
	TRY(names_gather(stream, injector->options->input.notes, &section));
	return features_add(injector->copier.recording, FEATURE_NAMES, section.items, section.count);
}

static struct stint_error *prepare(struct injector *injector)
{
	const struct inject_options *options = injector->options;
	struct copier *copier = &injector->copier;
	OWNED(stream) stream = NULL;
	if (options->unwind && !any_stack_copies(copier->recording))
		return error_cure(error_new(STINT_ERROR_USAGE, "the samples in %s have no copies of stacks to convert",
					    copier->recording->path),
				  "Record with --call-graph dwarf, or leave --convert-callchain out.");
	TRY(check_names(injector));
	if (options->unwind && options->sleeps)
		return error_cure(error_new(STINT_ERROR_USAGE, "-s cannot be used with --convert-callchain"),
				  "Inject with one, and then with the other.");
	if (options->guests.count)
		TRY(guest_merge_prepare(&injector->guests, options->guests.items, options->guests.count, injector->path,
					copier, &injector->additions));
	if (options->unwind) {
		TRY(open_pass(injector, &stream));
		TRY(unwound_prepare(&injector->unwound, stream, copier));
	}
	if (inject_finds_ids(options)) {
		TRY(open_pass(injector, &stream));
		TRY(list_build_ids(stream, options->all_build_ids || options->all_mapping_ids, &options->known_ids,
				   copier->recording));
	}
	if (options->all_mapping_ids) {
		TRY(mapping_ids_prepare(&injector->mapping_ids, copier->recording, NULL));
	} else if (options->used_mapping_ids) {
		TRY(open_pass(injector, &stream));
		TRY(mapping_ids_prepare(&injector->mapping_ids, copier->recording, stream));
	}
	if (options->sleeps) {
		TRY(open_pass(injector, &stream));
		TRY(sleeps_merge(stream, &injector->additions, &injector->sleeps, options->input.notes));
	}
	if (options->jit) {
		TRY(open_pass(injector, &stream));
		injector->jits.interrupt_is_held = options->interrupt_is_held;
		TRY(jit_mappings_prepare(&injector->jits, stream, &injector->additions, options->input.notes));
	}
	if (options->names) {
		TRY(open_pass(injector, &stream));
		TRY(add_names(injector, stream));
	}
	additions_sort(&injector->additions);
	return NULL;
}

/// Additions without a time come at the end of the opening records. The others go into the first round that reaches
/// their time, which keeps the promise of the rounds.
static struct stint_error *write_additions_before(struct injector *injector, const struct record *record)
{
	if (record->time < FIRST_FALSE_TIME)
		injector->latest = MAX(injector->latest, record->time);
	if (record->type == RECORD_FINISHED_ROUND)
		return additions_write(&injector->additions, injector->latest, injector->copier.writer);
	if (record->time || record->type == PERF_RECORD_SAMPLE || record->type == RECORD_FINISHED_INIT)
		return additions_write(&injector->additions, 0, injector->copier.writer);
	return NULL;
}

static struct stint_error *copy_record(struct injector *injector, const struct record *record)
{
	struct copier *copier = &injector->copier;
	TRY(write_additions_before(injector, record));
	const uint8_t *bytes = jit_mappings_replace(&injector->jits, record) ? NULL : record->bytes;
	const struct inject_options *options = injector->options;
	const struct recorded_event *event =
		record->event == NO_EVENT ? NULL : &copier->recording->events.items[record->event];
	if (event && record->type == PERF_RECORD_SAMPLE) {
		if (options->sleeps && sleeps_replace(event))
			return NULL;
		guest_merge_see_sample(&injector->guests, copier->recording, record);
		if (options->unwind)
			TRY(unwound_sample(&injector->unwound, event, copier->sequence, &bytes));
	}
	if (bytes && event && (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	    (options->used_mapping_ids || options->all_mapping_ids))
		TRY(mapping_ids_rewrite(&injector->mapping_ids, event, &bytes));
	return bytes ? copier_write(copier, record, bytes) : NULL;
}

static struct stint_error *open_copier(struct injector *injector)
{
	const struct inject_options *options = injector->options;
	if (options->guests.count || inject_finds_ids(options) || options->jit || options->names || options->unwind ||
	    options->sleeps)
		TRY(spool_input(&injector->spool, &injector->path, options->any_owner));
	struct reader_options input = { injector->path, options->input.notes, .keep_unknown = true };
	struct stint_error *error = copier_open(&injector->copier, input, takes_any_owner(options), options->output);
	if (injector->path == options->input.path)
		return error;
	if (!injector->copier.recording)
		return error_within(error, "cannot read the pipe");
	injector->copier.recording->path =
		strcmp(options->input.path, "-") != 0 ? options->input.path : "standard input";
	return error;
}

struct stint_error *inject(const struct inject_options *options, struct inject_result *result)
{
	const struct notes *notes = options->input.notes;
	TRY(check_paths(options));
	SCOPED(injector) injector = { options, options->input.path, NO_SPOOL };
	if (notes)
		injector.progress = (struct notes){ .progress = notes->progress, .context = notes->context };
	TRY(open_copier(&injector));
	TRY(prepare(&injector));
	struct copier *copier = &injector.copier;
	// The reader of a pipe may use the files at once.
	if (writer_is_pipe(copier->writer))
		jit_mappings_keep(&injector.jits);
	TRY(copier_begin(copier));
	for (;;) {
		struct record record;
		TRY(copier_next(copier, &record));
		if (!record.bytes)
			break;
		if (copier->sequence % RECORDS_BETWEEN_CHECKS == 0)
			TRY(jit_mappings_check_interrupt(&injector.jits));
		TRY(copy_record(&injector, &record));
	}
	TRY(additions_write(&injector.additions, UINT64_MAX, copier->writer));
	TRY(copier_finish(copier));
	jit_mappings_keep(&injector.jits);
	guest_merge_note(&injector.guests, notes);
	if (injector.mapping_ids.gave_id && has_feature(copier->recording, FEATURE_NAMES))
		note(notes, NOTE_WARNING,
		     "the names that %s carries do not fit the mappings that now have build ids. Give the output to "
		     "`stint inject --names`.",
		     copier->recording->path);
	if (injector.unwound.damaged)
		note(notes, NOTE_DAMAGE, "left out %" PRIu64 " sample%s whose fields run past the end of the record",
		     injector.unwound.damaged, plural(injector.unwound.damaged));
	*result = (struct inject_result){ copier->records + injector.additions.written,
					  copier->samples + injector.sleeps };
	return NULL;
}
