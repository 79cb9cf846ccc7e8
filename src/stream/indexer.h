// Reads a recording's records into queues, and tells when a window's worth of them is safe to handle.
//
// A window has about 8,000 records or 1 MiB for each worker. One worker reads a file's next window while the others
// begin this one, and stops before any record that could change what they read.
#pragma once

#include "stream/census.h"
#include "stream/entries.h"

/// Records that have been read, and how many of them came before the last round's end.
struct queue {
	struct entries entries;
	size_t before_last_round, settled;
};

/// Zero it, and call indexer_init().
struct indexer {
	struct reader *reader;
	const struct recording *recording;
	struct census census;
	/// How many workers' worth of records make a window.
	size_t shares;
	/// What is wanted among the samples: a bit for each type of the kernel's records, and two of stint's own.
	uint64_t other_records;
	bool running_times, heap_releases;
	/// The records of when waits were are not wanted.
	bool skips_spans;

	struct queue samples, changes;
	/// The reading of the next window, which may begin while workers are still at this one.
	struct {
		size_t most_entries;
		/// The oldest block that an entry in the queues needs, and the blocks that have been read into.
		uint32_t oldest_block, first_block, last_block;
		bool is_done;
		struct stint_error *error;
	} ahead;
	/// Nothing that is yet to be read is older than `promised`. That is the latest time as of the round before
	/// last.
	uint64_t latest, latest_at_last_round, promised;
	/// Where the last window ended.
	uint64_t safe;
	/// Times at which the recorder wrote running times: one that is promised, and the next that was read. Each may
	/// be 0.
	uint64_t tick, next_tick;
	/// The first promise that was not 0.
	uint64_t first_promised;
	/// Without times on side-band records, a sample's time cannot place it among them.
	bool timed;
	/// A bit for each PERF_RECORD_MISC_* mode.
	uint8_t modes_sampled;
	bool ended;
};

void indexer_init(struct indexer *indexer, struct reader *reader, unsigned workers);

/// Replaces the lists by those of the next window, which holds all that is no later than `safe`. They are in the order
/// of the file. The records of the window before are let go.
MUST_USE struct stint_error *indexer_next(struct indexer *indexer, struct entries *samples, struct entries *changes);

/// Begins the work of indexer_next() while other threads still use the last window. An error waits for that call.
void indexer_read_ahead(struct indexer *indexer);

/// Gives back the memory for entries and records, once it has ended and no window is in use.
void indexer_drop_records(struct indexer *indexer);

void indexer_release(struct indexer *indexer);
