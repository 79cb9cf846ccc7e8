// The maps and jitdumps of the processes that generate code. Each process gets a stamp in the recording, and its files
// are copied to the cache at the end, since a container's vanish with it and a pid is soon used again.
// One thread at a time.
#pragma once

#include "base/notes.h"
#include "base/set.h"
#include "base/text.h"
#include "binary/find/process_view.h"
#include "perfdata/records.h"

struct kept_process {
	int32_t key;
	uint64_t token;
	/// Its /tmp is held open only if it is contained, because runtimes may write their map as they exit.
	struct process_view view;
	/// Its jitdump, or -1.
	int dump_fd;
	uint64_t dump_inode;
	bool stamped;
	/// When it was first seen, on the recording's clock.
	uint64_t first_time;
	/// The time of day at which it took over its pid from another that generated code, or 0.
	uint64_t succeeded_ns;
};

/// A process whose pid has passed to another.
struct former_process {
	struct kept_process process;
	/// A copy of its map, or -1.
	int map_fd;
};

/// A zeroed one is empty.
struct jit_keeper {
	SET_OF(struct kept_process);
	VECTOR(struct former_process) former;
	size_t held_files;
};

/// Whether a mapping of code is anonymous, or a jitdump.
bool jit_keeper_wants(const struct mmap_record *mapping);

/// Appends a stamp to OUT if the process needs one. TRACKER is the attr whose clock TIME is of.
MUST_USE struct stint_error *jit_keeper_add(struct jit_keeper *keeper, const struct perf_event_attr *tracker,
					    const struct mmap_record *mapping, uint64_t time, struct text *out);

/// Says that a new process has got PID. If an earlier holder generated code, it gets a stamp of its own at once,
/// since its mappings may have left another ring already.
MUST_USE struct stint_error *jit_keeper_see_fork(struct jit_keeper *keeper, const struct perf_event_attr *tracker,
						 int32_t pid, uint64_t time, struct text *out);

/// Says that another file of the recording begins, which needs stamps of its own.
void jit_keeper_restart(struct jit_keeper *keeper);

void jit_keeper_fill_cache(const struct jit_keeper *keeper, const char *cache, const struct notes *notes);
void jit_keeper_release(struct jit_keeper *keeper);
