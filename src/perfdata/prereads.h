// The next pieces of a file, which several threads copy out of the page cache while one takes the records.
//
// That copy is three quarters of reading, and would limit a machine with many cores. Each piece has a block of its own,
// with room in front for the start of a record that the piece before has cut. What fails here is dropped, and met again
// by a plain read.
#pragma once

#include "perfdata/blocks.h"

#include <pthread.h>

enum {
	MOST_PREREADS = 128
};

/// Zero it, and call prereads_init(). Only prereads_help() is for other threads than the reader's.
struct prereads {
	struct blocks *blocks;
	/// A record did not fit in front of a piece, so no more are planned.
	bool has_long_records;
	/// Guards what follows.
	pthread_mutex_t lock;
	pthread_cond_t piece_read;
	int fd;
	struct preread {
		struct block *block;
		uint64_t offset;
		size_t size;
		enum {
			PREREAD_PENDING,
			PREREAD_WHOLE,
			PREREAD_FAILED
		} state;
	} ring[MOST_PREREADS];
	/// How many pieces have been so far.
	size_t taken, begun, planned;
};

void prereads_init(struct prereads *prereads, struct blocks *blocks);

/// Plans pieces for the bytes from START up to END, beyond those that are planned. The next to be taken is at START.
/// With too little memory it plans fewer.
void prereads_plan(struct prereads *prereads, int fd, uint64_t start, uint64_t end, uint64_t end_of_file);

/// Reads planned pieces until all are begun.
void prereads_help(struct prereads *prereads);

/// Moves a lane on to the next piece, and gives its size. 0 if there is none, and then none is planned.
size_t prereads_take(struct prereads *prereads, struct lane *lane);

/// Afterwards no thread uses the descriptor.
void prereads_drop(struct prereads *prereads);
