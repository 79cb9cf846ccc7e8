// The rounds that wait to be unwound, and the thread that unwinds them: the heart of --call-graph auto.
//
// Reading a binary's tables can take longer than a ring lasts, so the thread that drains the rings only copies out of
// them. Every record takes this way, so that the file's rounds still hold. If the backlog grows all the same, the
// copies of stacks are shortened. All functions but backlog_pack() are for the draining thread.
#pragma once

#include "record/round_unwinder.h"

enum {
	/// A round is written once the two after it are begun, which must be within what a killed recorder may lose.
	ROUND_MS = 40,
	/// For a runtime that is read after its samples.
	SHORT_ROUND_MS = 5,
};

struct backlog;

/// How many threads may unwind the samples of so many CPUs. They start only once a round is large.
unsigned backlog_workers(size_t cpus, bool has_crew);

/// As for round_unwinder_new(). Rounds and the room for them grow with the number of workers.
MUST_USE struct stint_error *backlog_new(const struct event_layouts *layouts, struct mapped_files *mapped,
					 bool keep_registers, unsigned workers, struct backlog **out);
void backlog_free(struct backlog *backlog);
DEFINE_OWNED(backlog)

/// Only before the first round.
void backlog_observe_waits(struct backlog *backlog, struct chain_observer observer);

/// Is shown each sample that is added, whoever adds it, and each record that was written without coming this way.
struct backlog_listener {
	struct stint_error *(*hear_sample)(void *context, const struct sample *sample,
					   const struct sample_extras *extras);
	struct stint_error *(*hear_written)(void *context, const uint8_t *record);
	void *context;
};

void backlog_listen(struct backlog *backlog, struct backlog_listener listener);

/// Where the records of the open round go.
struct text *backlog_records(struct backlog *backlog);

/// Adds a sample to them, without the part of its copy that is not needed, or that there is no time for.
MUST_USE struct stint_error *backlog_add_sample(struct backlog *backlog, const uint8_t *record);

/// Appends any record to a parcel, as backlog_add_sample() would shorten it. Any thread may call.
MUST_USE struct stint_error *backlog_pack(const struct backlog *backlog, const uint8_t *record, struct parcel *parcel);

/// Adds a parcel of samples and dropped records to the open round. PARCEL is left empty.
MUST_USE struct stint_error *backlog_add_parcel(struct backlog *backlog, struct parcel *parcel);

/// Whether whoever can wait should do so before adding much more, lest copies be shortened.
bool backlog_is_crowded(struct backlog *backlog);

/// Tells of records that were written without coming this way. Nothing may be waiting.
MUST_USE struct stint_error *backlog_add_written(struct backlog *backlog, const struct text *records);

/// How long the rings may be left alone.
int backlog_round_ms(const struct backlog *backlog);

/// Follows each pass over all the rings. With FINISH, it waits until everything is unwound.
MUST_USE struct stint_error *backlog_end_pass(struct backlog *backlog, bool finish);

/// The records of the next round that is unwound, until the next call; or NULL.
const struct text *backlog_take_unwound(struct backlog *backlog);

/// Only after a pass that finished. It also notes what the runtimes could not do.
struct stack_ends backlog_conclude(const struct backlog *backlog, const struct notes *notes);
