// The Python processes of a recording, as the thread that drains the rings knows them.
#pragma once

#include "base/set.h"
#include "base/text.h"
#include "perfdata/records.h"
#include "record/early_forks.h"
#include "record/runtimes/python/interpreter.h"
#include "record/runtimes/python/reader.h"

enum {
	HOLDERS_KEPT = 256
};

struct watched_python_thread {
	int32_t key;
	struct python_thread thread;
	/// The pass in which it was last read, and when its state was last sought in vain.
	uint64_t pass, sought;
	/// When BPF last read it.
	uint64_t traced;

	/// The state of the thread that held its GIL, whenever that was another's. NULL, or a ring of HOLDERS_KEPT.
	struct gil_holder {
		uint64_t time, state;
	} * holders;
	size_t holder_count;
	uint64_t gil;
	/// Its name and its latest chain, for those who wait for it.
	char name[16];
	struct text chain;
	uint64_t chain_time;
	/// When it ended, or 0.
	uint64_t ended;
};

struct watched_python {
	int32_t key;
	struct python_process process;
	/// When its interpreter was mapped.
	uint64_t since;
	/// BPF has yet to be told of it, and that has failed so often.
	bool is_new;
	unsigned failures;
	/// When it ended or ran another program, or 0. It is kept a while, for the records that are on their way.
	uint64_t ended;
	SET(struct watched_python_thread) threads;
	/// The keys of the code objects that were sent.
	SET(struct { uint64_t key; }) sent;
};

/// A zeroed one is empty.
struct watched_pythons {
	SET_OF(struct watched_python);
	/// What each file was found to be, by a hash of its path and identity.
	SET(struct examined_file {
		uint64_t key;
		struct python_interpreter interpreter;
	}) files;
	struct early_forks forks;
	bool has_new;
};

void watched_pythons_release(struct watched_pythons *pythons);

/// Follows a record of a mapping, a name, a fork or an exit, which has this time.
MUST_USE struct stint_error *watched_pythons_see(struct watched_pythons *pythons, const uint8_t *record, uint64_t time);

/// Drops the processes and threads that ended before TIME.
void watched_pythons_forget(struct watched_pythons *pythons, uint64_t time);
