// A profile: the samples of a recording, summed by context, leaf and callers. Every view is drawn from one.
//
// Frames, stacks and contexts are interned, and known by their indexes. Those depend on how the work was shared out,
// so nothing that is shown may depend on their order, or on whether a stack or a pile is there twice.
#pragma once

#include "base/words.h"
#include "binary/dwarf/source.h"
#include "profile/traits.h"

struct frame_key {
	/// NULL outside every mapping.
	struct binary *binary;
	uint64_t offset;
	/// Where it was in its process, if addresses were asked for, or it has no symbol and chains are kept; else 0.
	uint64_t address;
	/// PERF_RECORD_MISC_KERNEL, _USER and so on.
	uint32_t mode;
	/// It stands for the inlined function of `source`, and has that for its symbol. Otherwise, for the real one.
	uint32_t inlined;
	/// NULL unless the profile has lines or inlined functions, and the place has too.
	const struct source_frame *source;
};

struct frame {
	struct frame_key key;
	const struct symbol *symbol;
};

static inline const struct source_line *frame_line(const struct frame *frame)
{
	return frame->key.source ? frame->key.source->line : NULL;
}

/// How far a frame with a symbol is into its real function.
static inline uint64_t frame_function_offset(const struct frame *frame)
{
	const struct frame_key *key = &frame->key;
	return key->offset - (key->inlined ? binary_symbol_at(key->binary, key->offset) : frame->symbol)->start;
}

/// Frames from the innermost outwards.
struct stack {
	const uint32_t *frames;
	uint32_t depth;
};

/// What a profile tells apart, beyond the event, the function and the callers.
enum detail {
	DETAIL_COMM = 1 << 0,
	DETAIL_PROCESS = 1 << 1,
	DETAIL_THREAD = 1 << 2,
	DETAIL_CPU = 1 << 3,
	DETAIL_TIME = 1 << 4,
	/// Places within a function.
	DETAIL_ADDRESS = 1 << 5,
	/// Each branch of a sample counts as one sample, whose leaf is the branch's target.
	DETAIL_BRANCH = 1 << 6,
	/// Whether the thread was running, blocked or preempted.
	DETAIL_STATE = 1 << 7,
	/// Places within a function, but for return addresses, and not where they were in their processes.
	DETAIL_SAMPLED_OFFSET = 1 << 8,
};

/// All else that tells samples apart. A member whose detail was not asked for is zero.
struct context_key {
	uint32_t event;
	int32_t pid, tid, cpu;
	/// As in struct task. No detail is needed for these.
	int32_t machine_pid, vcpu;
	/// NULL for a thread without a name, which then has its tid.
	const char *comm;
	/// The start of its slot of time.
	uint64_t time;
	/// Of enum thread_state. It is a whole word, since a key has no padding.
	uint64_t state;
	/// What the columns that were asked for extracted, or NULL. A new key needs no member here.
	const struct trait *traits;
};

struct context {
	struct context_key key;
	/// The timeline's moment at its last sample, which tells a thread's latest name.
	uint32_t last_seen;
};

struct sum {
	uint64_t samples, period;
};

static inline void sum_add(struct sum *sum, struct sum more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

/// The samples that have everything in common.
struct pile {
	struct pile_key {
		uint32_t context, leaf, stack;
		/// Their call chain is the leaf and then the stack. Otherwise it is the stack alone.
		uint32_t chain_has_leaf;
	} key;
	struct sum sum;
};

/// A zeroed one is empty. It must not outlive the stream that it was collected from.
struct profile {
	SET(struct frame) frames;
	SET(struct stack) stacks;
	SET(struct context) contexts;
	SET(struct pile) piles;
	struct trait_store traits;
	/// Holds the stacks' frames.
	struct arena arena;
};

#define NO_INDEX UINT32_MAX

/// Each gives the index of its interned value, or NO_INDEX if there is no memory.
uint32_t profile_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_stack(struct profile *profile, const uint32_t *frames, size_t depth);
uint32_t profile_context(struct profile *profile, const struct context_key *key, uint32_t moment);

/// Takes a context of another profile.
uint32_t profile_copy_context(struct profile *profile, const struct context *context);

/// Interns up to this many frames, or adds as many piles, at once. That is far quicker than one at a time.
enum {
	PROFILE_BATCH = MOST_ADDED_AT_ONCE
};

MUST_USE struct stint_error *profile_frames(struct profile *profile, const struct frame *frames, size_t count,
					    uint32_t *indexes);
MUST_USE struct stint_error *profile_add(struct profile *profile, const struct pile *piles, size_t count);

void profile_release(struct profile *profile);

static inline size_t chain_depth(const struct profile *profile, const struct pile *pile)
{
	return profile->stacks.items[pile->key.stack].depth + pile->key.chain_has_leaf;
}

/// The frame at a position of a pile's call chain, counted from the innermost.
static inline uint32_t chain_frame(const struct profile *profile, const struct pile *pile, size_t position)
{
	if (position < pile->key.chain_has_leaf)
		return pile->key.leaf;
	return profile->stacks.items[pile->key.stack].frames[position - pile->key.chain_has_leaf];
}
