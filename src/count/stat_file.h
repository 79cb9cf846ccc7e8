// Counts in a perf.data file, as `stat record` writes them and `stat report` reads them.
#pragma once

#include "count/sheet.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"

struct stat_config {
	enum aggregation aggregation;
	/// 0 if the counts were read only at the end.
	uint64_t interval_ms;
	bool unscaled;
};

/// Describes the events, the machine and the places. It gives ids to the cells of tool events, which have none.
MUST_USE struct stint_error *stat_file_begin(struct writer *writer, struct tally *tally,
					     const struct stat_config *config, char *const *command_line);

/// Writes every total as it stands.
MUST_USE struct stint_error *stat_file_add_round(struct writer *writer, const struct tally *tally, bool last);

struct cell_position {
	struct cell_key {
		uint32_t event, cpu, thread;
	} key;
	uint32_t position;
};

/// Start with { .reader = READER }.
struct stat_replay {
	struct reader *reader;
	struct stat_config config;
	struct tally tally;
	VECTOR(pid_t) tids;
	SET(struct cell_position) positions;
};

/// Brings the tally up to the end of the next round. FOUND is false after the last.
MUST_USE struct stint_error *stat_replay_next(struct stat_replay *replay, bool *found);
void stat_replay_release(struct stat_replay *replay);

/// The tags of a STAT_CONFIG record.
enum {
	STAT_TAG_AGGREGATION,
	STAT_TAG_INTERVAL,
	STAT_TAG_SCALE,
	STAT_TAG_CACHE_LEVEL,
};

/// What perf 7 stores for an aggregation. perf 6.1 agrees only up to BY_DIE's 3.
static inline uint64_t stored_aggregation(enum aggregation aggregation)
{
	// Our files do not say where clusters are, or which level of cache was meant, so they ask for everything
	// summed.
	if (aggregation == BY_CLUSTER || aggregation == BY_CACHE)
		aggregation = BY_NOTHING;
	static const uint8_t numbers[] = {
		[BY_CPU] = 0,  [BY_NOTHING] = 1, [BY_SOCKET] = 2, [BY_DIE] = 3,
		[BY_CORE] = 6, [BY_THREAD] = 7,	 [BY_NODE] = 9,
	};
	return numbers[aggregation];
}
