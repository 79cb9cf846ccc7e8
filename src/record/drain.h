// The way of a record from a ring to the file: taken, looked at or rewritten, compressed, and written.
// Each thread that drains rings has a drain of its own.
#pragma once

#include "kernel/rings.h"
#include "perfdata/compressor.h"
#include "record/instruments/instruments.h"
#include "record/resurvey.h"
#include "record/staging.h"

#include <poll.h>

enum {
	/// Rings are drained and the file is brought up to date this often, which bounds what a killed recorder loses.
	DRAIN_INTERVAL_MS = 100
};

/// What has passed through a drain.
struct drain_tally {
	uint64_t samples, lost, throttles;
	/// Of samples; 0 if there was none.
	uint64_t first_time, last_time;
	uint64_t bytes_before_compression, bytes_after_compression;
};

void drain_tally_add(struct drain_tally *sum, const struct drain_tally *part);

struct process_ids {
	SET_OF(struct process_id { pid_t key; });
};

/// A ring, and its own file if the recording is a directory. One that has none there writes to the first ring's.
struct drained_ring {
	struct ring *ring;
	struct writer_part part;
	/// Unless NULL, the ring is shared with a thread of the crew, which owns this and waits for the ring.
	struct staging *staging;
	/// It was found full, and the kernel's LOST record is yet to come.
	bool told_of_loss;
};

/// The owner fills in the first members of a zeroed one.
struct drain {
	const struct event_layouts *layouts;
	/// NULL if its rings are only staged.
	struct mapped_files *mapped;
	/// NULL for no compression. The drain frees it.
	struct compressor *compressor;
	/// Unless NULL, records go through it to the writer, and their stacks are unwound. The drain frees it.
	struct backlog *backlog;
	/// Unless NULL, they see the records on their way into the backlog, and rewrite the rounds that come out.
	struct instruments *instruments;
	/// Takes the records of rings that have no part. A backlog's go where the first ring's would.
	struct writer *writer;
	/// Gets the pid of each new process, or is NULL.
	struct process_ids *processes;
	VECTOR(struct drained_ring) rings;
	/// Without a backlog: as `least_drained_bytes` of struct record_options.
	uint64_t least_bytes;

	/// The ring whose records are passing, or NULL.
	struct drained_ring *current;
	/// Of the latest record from a RING_SIDE_BAND.
	const struct recorded_event *side_band_event;
	struct record_trailer last_side_band;
	struct resurvey resurvey;

	struct drain_tally tally;
	struct hit_pages hit_pages;
	/// The records that have named runtimes' frames so far, which each later file needs too.
	struct text runtime_names;
	/// In all the parts. Any thread may read it.
	atomic_uint_least64_t part_bytes;
	struct text taken, rewritten, packed;
	VECTOR(struct pollfd) polled;
};

void drain_release(struct drain *drain);

/// Waits until a ring is half full or hangs up, one of the OTHERS is readable, or the time is up.
MUST_USE struct stint_error *drain_wait(struct drain *drain, const int *others, size_t count, int timeout_ms);

/// Empties the rings once; those that overwrite, only if DUMP is set. So too, a backlog is waited for only then, and it
/// ends its own rounds.
MUST_USE struct stint_error *drain_rings(struct drain *drain, bool dump);

/// Promises readers that no record to come is older than those before the last such promise.
MUST_USE struct stint_error *drain_end_round(struct drain *drain);

/// Sends records that we made up the same way, but uncompressed, to the writer. RECORDS is left empty.
MUST_USE struct stint_error *drain_made_up(struct drain *drain, struct text *records);
