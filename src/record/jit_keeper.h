// The maps and jitdumps of the processes that generate code. Each process gets a stamp in the recording, and its files
// are copied to the cache at the end, since a container's vanish with it and a pid is soon used again.
// One thread at a time.
#pragma once

#include "base/notes.h"
#include "base/set.h"
#include "base/text.h"
#include "binary/binary.h"
#include "binary/find/process_view.h"
#include "perfdata/records.h"
#include "record/early_forks.h"
#include "record/node_logs.h"

struct kept_process {
	int32_t key;
	uint64_t token;
	/// Its /tmp is held open only if it is contained, because runtimes may write their map as they exit.
	struct process_view view;
	/// Its jitdump, or -1.
	int dump_fd;
	uint64_t dump_inode;
	bool stamped;
	/// It was forked from one that generates code, and has mapped none itself.
	bool is_heir;
	/// Its lists were written for us alone, and go once they are kept.
	bool is_asked;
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
	struct early_forks forks;
	/// The latest heirs that ran another program. A fork from before that may leave its ring later.
	struct past_heir {
		int32_t pid;
		uint64_t until;
	} past_heirs[256];
	size_t past_heirs_added;
	size_t held_files;
	/// Bits of enum asked_runtime: those that were asked, and those of them that ran.
	unsigned asked, ran;
	/// The processes that have mapped one of those, and are yet to generate code.
	SET(struct asked_process {
		int32_t key;
		unsigned runtime;
	}) starting;
	struct node_logs logs;
};

/// Whether a mapping of code is anonymous, or a jitdump.
bool jit_keeper_wants(const struct mmap_record *mapping);

/// Looks at every mapping of code.
MUST_USE struct stint_error *jit_keeper_see_runtime(struct jit_keeper *keeper, const struct mmap_record *mapping);

/// Appends a stamp to OUT if the process needs one. TRACKER is the attr whose clock TIME is of.
MUST_USE struct stint_error *jit_keeper_add(struct jit_keeper *keeper, const struct perf_event_attr *tracker,
					    const struct mmap_record *mapping, uint64_t time, struct text *out);

/// If an earlier holder of the new process's pid generated code, it gets a stamp of its own at once, since its mappings
/// may have left another ring already. So it does if its parent did, since it may generate more in the same pages.
MUST_USE struct stint_error *jit_keeper_see_fork(struct jit_keeper *keeper, const struct perf_event_attr *tracker,
						 const struct task_record *fork, uint64_t time, struct text *out);
void jit_keeper_see_exec(struct jit_keeper *keeper, int32_t pid, uint64_t time);

/// A new descriptor for the jitdump that a binary stands for, or -1.
int jit_keeper_open_dump(const struct jit_keeper *keeper, const struct binary_identity *identity);

/// Says that another file of the recording begins, which needs stamps of its own.
void jit_keeper_restart(struct jit_keeper *keeper);

/// Comes once the command has ended, and before the cache is filled.
void jit_keeper_end(struct jit_keeper *keeper);
void jit_keeper_fill_cache(const struct jit_keeper *keeper, const char *cache, const struct notes *notes);
void jit_keeper_release(struct jit_keeper *keeper);
