// Reads a Python process from outside, while it runs.
#pragma once

#include "base/macros.h"
#include "kernel/bpf/python_probe.h"

#include <sys/types.h>

struct python_reader;

/// NULL if there is no memory. What a reader hands out lasts until its next call of the same function.
struct python_reader *python_reader_new(void);
void python_reader_free(struct python_reader *reader);
DEFINE_OWNED(python_reader)

/// Turns it to the process of a thread, and makes it forget what it has read.
void python_reader_aim(struct python_reader *reader, pid_t tid, const struct python_process *process);

/// Whether any process has refused to be read.
bool python_reader_was_denied(const struct python_reader *reader);

/// Whether its process can no longer be read at all.
bool python_reader_is_gone(struct python_reader *reader);

/// A thread's state, and its pthread_t. A zeroed one is none.
struct python_thread {
	uint64_t state, id;
};

/// The thread whose stack reaches from STACK_POINTER to at most STACK_END. Only the FIRST has no pthread_t there.
struct python_thread python_reader_find_thread(struct python_reader *reader, uint64_t stack_pointer, uint64_t stack_end,
					       bool is_first);

/// The frames from the root on which two readings agree, or NULL.
struct python_stack *python_reader_stack(struct python_reader *reader, struct python_thread thread);

/// The code object at ADDRESS, of which SIZE bytes are filled; or NULL.
const struct python_code *python_reader_code(struct python_reader *reader, uint64_t address, size_t *size);

/// The next function finds nothing until the reader has met a code object. ADDRESS may have been one.
void python_reader_show_code(struct python_reader *reader, uint64_t address);

/// The address of the code object that POINTER may run, or 0. Up to 3.10 that is the object or a frame of it, and later
/// a place in its bytecode.
uint64_t python_reader_find_code(struct python_reader *reader, uint64_t pointer);
