// What the kernel's records say of the processes whose heaps are followed: when each begins and ends, and what it runs.
// They come from several rings, so they wait here to be applied in the order of time, among the allocations.
#pragma once

#include "record/instruments/heap/heap_books.h"
#include "record/instruments/heap/heap_programs.h"

struct task_change {
	uint64_t time, sequence;
	/// PERF_RECORD_FORK, _EXIT, _COMM for an exec, or _MMAP2.
	uint32_t type;
	int32_t pid, tid;
	const char *path;
};

/// Zero it, and set the first member.
struct heap_tasks {
	/// Every program that begins should greet us.
	bool has_preload;
	struct heap_books books;
	struct heap_programs programs;
	VECTOR(struct task_change) changes;
	/// Those before this one are applied.
	size_t applied;
	uint64_t seen;
};

/// Takes any record of the kernel's.
MUST_USE struct stint_error *heap_tasks_see(struct heap_tasks *tasks, const uint8_t *record, uint64_t time);

/// Comes before the first of a pass is applied.
void heap_tasks_sort(struct heap_tasks *tasks);
MUST_USE struct stint_error *heap_tasks_apply_until(struct heap_tasks *tasks, uint64_t time);

MUST_USE struct stint_error *heap_tasks_greet(struct heap_tasks *tasks, const struct heap_message *hello);

/// Tells of the programs that still run, and have not greeted us.
MUST_USE struct stint_error *heap_tasks_finish(struct heap_tasks *tasks);

/// Of the processes that hold anything.
uint64_t heap_tasks_resident_bytes(const struct heap_tasks *tasks);

void heap_tasks_release(struct heap_tasks *tasks);
