// The stacks that were lately read of one thread.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "kernel/bpf/python_probe.h"

/// As `struct python_stack`.
struct sighting {
	uint64_t time, pc, stack_pointer;
	uint32_t depth;
	bool is_cut;
	struct python_frame *frames;
};

/// In order of time. A zeroed one is empty.
struct python_history {
	VECTOR_OF(struct sighting);
};

void python_history_release(struct python_history *history);

/// MESSAGE is a `struct python_stack`. ADDED gets NULL if it makes no sense. False if there is no memory.
MUST_USE bool python_history_add(struct python_history *history, struct cursor message, uint64_t time,
				 const struct sighting **added);

/// How many are no later than TIME.
size_t python_history_until(const struct python_history *history, uint64_t time);

/// The one that was read at the instant of a sample, or NULL.
const struct sighting *python_history_at(const struct python_history *history, uint64_t time, uint64_t pc,
					 uint64_t stack_pointer);
