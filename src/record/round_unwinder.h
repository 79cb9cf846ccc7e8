// Unwinds the samples of a recording that is being made, a round at a time. One thread at a time calls it, and it
// shares a large round among workers of its own. Only the samples of runtimes, whose state is one, stay with the
// caller.
//
// Each CPU has its own ring, so a sample can be taken from one before the mapping that explains it is taken from
// another. But the kernel wrote the mapping first, so it is in the next round at the latest.
#pragma once

#include "machine/stack_ends.h"
#include "machine/timeline.h"
#include "record/layouts.h"
#include "record/mapped_files.h"
#include "record/round_time.h"

/// The type that a record of a round gets once it is not to be written.
#define DROPPED_RECORD UINT32_MAX

/// Records that another thread took from a ring. In a round, all but its samples are dropped.
struct parcel {
	struct text records;
	/// Copies of stacks were shortened.
	bool is_hurried;
};

/// The records of one or more passes over all the rings.
struct round {
	struct text records;
	/// The first `parcel_count` are in use, and the others keep their memory.
	VECTOR(struct parcel) parcels;
	size_t parcel_count, parcel_bytes;
	struct round_time time;
	/// The copies of stacks were shortened.
	bool is_hurried;
	/// The records are in the file already, and only describe the processes that existed before.
	bool is_written;
	/// Its side-band records have been listed, as part of the round before.
	bool is_listed;
	/// What is to be written, once it is unwound.
	struct text unwound;
	struct round *next;
};

struct round_unwinder;

/// LAYOUTS are of the records as the kernel makes them. They and MAPPED must outlive the unwinder.
MUST_USE struct stint_error *round_unwinder_new(const struct event_layouts *layouts, struct mapped_files *mapped,
						bool keep_registers, unsigned workers, struct round_unwinder **out);
void round_unwinder_free(struct round_unwinder *unwinder);
DEFINE_OWNED(round_unwinder)

/// Is shown each chain that was unwound for a wait, on one of the threads that unwind at a time.
struct chain_observer {
	void (*observe)(void *context, const struct sample_setting *setting, struct words chain);
	void *context;
};

void round_unwinder_observe_waits(struct round_unwinder *unwinder, struct chain_observer observer);

/// Rounds come in order. NEXT is the one that will come next, or NULL if there is no waiting for it.
MUST_USE struct stint_error *round_unwind(struct round_unwinder *unwinder, struct round *round, struct round *next);

/// Whether some process has a runtime that must be read soon after its samples.
bool round_unwinder_wants_short_rounds(const struct round_unwinder *unwinder);

struct stack_ends round_unwinder_ends(const struct round_unwinder *unwinder);

/// Notes what the runtimes could not do.
void round_unwinder_conclude(const struct round_unwinder *unwinder, const struct notes *notes);
