// Finds the blob that an address of a JVM's code cache was in when a sample was taken.
//
// The cache is read some milliseconds after the sample, and by then a blob can have been freed and another put there.
// So a known blob is believed only once it has been seen after the sample. One that is found where another was known is
// not believed for samples from before it was found.
//
// Code that is freed and overwritten before its first reading can still get its successor's name, if their frames are
// of one size.
#pragma once

#include "record/runtimes/jvm/code.h"

struct code_heap {
	uint64_t start, end;
	/// The address of a byte for each segment, which tells how far back to look for the start of its block.
	uint64_t map;
	unsigned segment_shift;
};

struct vacated {
	uint64_t start, end, noticed;
};

/// A zeroed one is empty.
struct jvm_cache {
	struct code_heap heaps[8];
	size_t heap_count;
	/// In order, and apart.
	VECTOR(struct jvm_code *) known;
	/// Where known blobs were, until the samples that may be theirs have passed.
	VECTOR(struct vacated) vacated;
};

void jvm_cache_release(struct jvm_cache *cache);

/// False if the JVM has no code cache yet.
MUST_USE bool jvm_cache_locate(struct jvm_cache *cache, const struct jvm_reader *reader);

/// The heap that has ADDRESS, or NULL.
const struct code_heap *jvm_cache_heap(const struct jvm_cache *cache, uint64_t address);

/// NULL if that is not known. It lasts until the next call.
struct jvm_code *jvm_cache_find(struct jvm_cache *cache, struct jvm_reader *reader, uint64_t address,
				struct round_time time);
