// Follows each sampled block from its allocation to its end, and makes the records that tell of it. Its memory follows
// the blocks that are held. What it is told comes in the order in which it happened.
//
// realloc is a free and an allocation. A child's copy of its parent's blocks counts once, for the parent.
#pragma once

#include "base/set.h"
#include "perfdata/heap.h"
#include "record/instruments/heap/channel.h"

/// A block, or a piece of a mapping.
struct holding {
	/// The address.
	uint64_t key;
	uint64_t bytes;
	/// The time of its sample.
	uint64_t block;
};

struct holdings {
	VECTOR_OF(struct holding);
};

/// What realloc or mremap has been given, and has not answered for.
struct moving_holding {
	struct holding holding;
	int32_t tid;
	bool is_mapping;
};

struct heap_process {
	int32_t key;
	/// It ends when this comes to 0.
	int32_t threads;
	SET(struct holding) blocks;
	/// In the order of addresses.
	struct holdings mappings;
	VECTOR(struct moving_holding) moving;

	/// The rest is for the owner. The program is NULL until its file is mapped.
	const char *program;
	bool has_begun_program, has_greeted;
};

/// Zero it, and set `out` before each use.
struct heap_books {
	struct text *out;
	SET(struct heap_process) processes;
	/// Of the first record and of the latest.
	uint64_t began, time;
	/// The one that is written next, and the time of the last.
	struct heap_size size;
	double allocated, variance;
};

/// A new one has one thread. NULL if there is no memory.
struct heap_process *heap_books_process(struct heap_books *books, int32_t pid);

/// WEIGHT is what an allocation stands for. Gives the time that its sample is to have, or else 0.
MUST_USE struct stint_error *heap_books_take(struct heap_books *books, const struct heap_message *message,
					     uint64_t weight, uint64_t *sample_time);

/// Releases what the process held, as it exits or begins another program.
void heap_books_end_program(struct heap_books *books, struct heap_process *process, uint64_t time);
void heap_books_forget(struct heap_books *books, struct heap_process *process);

/// Writes the size of the heap if that is due, or in any case.
void heap_books_tell_size(struct heap_books *books, uint64_t time, bool in_any_case);

void heap_books_release(struct heap_books *books);
