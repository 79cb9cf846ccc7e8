// The state of one run of the recorder, which recorder.c drives and output.c and totals.c write down.
#pragma once

#include "kernel/guest_cycles.h"
#include "record/count_fence.h"
#include "record/crew.h"
#include "record/plan.h"
#include "record/recorder.h"
#include "record/triggers.h"

struct run {
	struct event_list *events;
	const struct record_options *options;
	const struct recorder_host *host;
	struct record_summary *summary;

	struct measurement measurement;
	struct instruments instruments;
	/// NULL without --threads.
	struct crew *crew;

	struct plan plan;
	struct counters *counters;
	struct rings rings;
	struct triggers triggers;
	struct count_fence fence;
	/// Some ring overwrites. Its records come late, so the file has no rounds.
	bool overwrites;
	/// The command was killed, or the recorder was told to stop before its end.
	bool was_stopped;
	/// The runtimes that list their names only because we ask, as bits of enum asked_runtime.
	unsigned asked_runtimes;
	/// When a pass over the rings last wrote something.
	uint64_t written_ns;
	/// When the current file was begun.
	uint64_t file_started_at;

	/// The events as the file lists them. Their attrs and ids are in the arena.
	VECTOR(struct written_event) listed;
	struct arena arena;
	struct text tracing_data;
	struct event_layouts layouts;
	struct mapped_files *mapped;
	/// Its writer is the current file, which the run owns.
	struct drain drain;
	/// The processes that each new file must describe, unless that is all of them.
	struct process_ids processes;
	/// The guests whose cycle counters the current file has.
	struct guest_watch guests;
	/// The files that were switched away from and are kept, oldest first.
	VECTOR(char *) earlier_files;
};

/// Settles what the file says of the events, once they are open.
MUST_USE struct stint_error *output_prepare(struct run *run);

/// Opens the next file, unpublished.
MUST_USE struct stint_error *output_open(struct run *run);

/// Writes its header and the records that describe the events.
MUST_USE struct stint_error *output_begin(struct run *run);

/// Writes the kernel's map and the tasks that exist. The tracker must be on, so that nothing falls in between.
MUST_USE struct stint_error *output_existing(struct run *run);

/// Drains the rings, and brings the file up to date.
MUST_USE struct stint_error *output_round(struct run *run, bool dump);

/// Writes the totals of events that only count, and how many samples the kernel dropped.
MUST_USE struct stint_error *output_totals(struct run *run);

/// Completes the file, and adds it to the summary.
MUST_USE struct stint_error *output_close(struct run *run);

/// Whether the limit on the size of all files together is reached.
bool output_is_full(const struct run *run);

/// The bytes in the current file or directory.
uint64_t output_size(const struct run *run);
