// The threads of --threads. Each drains the rings of some CPUs into their parts of a directory.
//
// Stacks and waits can be made sense of only with the records of all CPUs. So where there is a backlog, the threads
// only stage records for it (record/staging.h), and the directory has one part, with rounds.
#pragma once

#include "record/drain.h"

struct crew;

/// LAYOUT is cpu, core, package or numa, for a thread on each; or CPUS/CPUS:CPUS/CPUS..., where each thread drains the
/// first list and runs on the second. Each thread's drain is set up as MODEL is, and every ring gets a part of
/// MODEL's writer; or, if MODEL has a backlog, its rings of samples get their stagings. No thread starts yet.
MUST_USE struct stint_error *crew_new(const char *layout, struct rings *rings, struct drain *model,
				      unsigned compression_level, struct crew **out);

/// Stops the threads if they run.
void crew_free(struct crew *crew);
DEFINE_OWNED(crew)

MUST_USE struct stint_error *crew_start(struct crew *crew);

/// Whether a thread has stopped with an error, which crew_stop() gives.
bool crew_has_failed(const struct crew *crew);

uint64_t crew_bytes(const struct crew *crew);

/// Each thread drains once more, and ends. What they saw is added to INTO.
MUST_USE struct stint_error *crew_stop(struct crew *crew, struct drain *into);
