// Turns a recording's copies of stacks into ordinary call chains.
//
// The chains are held in memory, 8 bytes a frame.
#pragma once

#include "rewrite/copy.h"
#include "stream/stream.h"

struct unwound_chain {
	/// Its sample's position among the records, from 1.
	uint64_t sequence;
	struct words frames;
};

struct unwound_chains {
	VECTOR_OF(struct unwound_chain);
};

/// A zeroed one is empty. It must outlive the copier's begin.
struct unwound {
	/// In the order of the recording.
	struct unwound_chains chains;
	size_t next;
	/// One for each worker.
	struct arena memory[MOST_WORKERS];
	struct text widened, sample;
	uint64_t damaged;
};

/// Unwinds every sample of the stream, and changes the copier's events to match.
MUST_USE struct stint_error *unwound_prepare(struct unwound *unwound, struct stream *stream, struct copier *copier);

/// Replaces a sample by what is to be written, until the next call; by NULL if it is damaged. Sequences must rise.
MUST_USE struct stint_error *unwound_sample(struct unwound *unwound, const struct recorded_event *event,
					    uint64_t sequence, const uint8_t **record);

void unwound_release(struct unwound *unwound);
