// jitdump: the log in which a runtime writes each function that it generates, with the time and a copy of the code.
//
// An address may hold many functions in turn, so a function is known by the offset of its code in the log. Its symbol
// covers those offsets, and the changes tell where they were in memory, from when.
#pragma once

#include "base/part.h"
#include "binary/symbols.h"

#define CODE_GONE UINT64_MAX

struct code_change {
	uint64_t time, address, size;
	/// The offset of the code that is at `address` from now on, or CODE_GONE.
	uint64_t offset;
};

struct dump_stretch {
	uint64_t offset, size;
};

/// All that a dump has of one function.
struct jit_load {
	const char *name;
	uint64_t index;
	/// The last two are bodies of entries, and may be empty.
	struct dump_stretch code, lines, unwinding;
};

struct jit_loads {
	VECTOR_OF(struct jit_load);
	bool swapped;
};

/// A function that has an unwind table.
struct described_load {
	struct dump_stretch code, unwinding;
};

/// A zeroed one is empty.
struct jit_dump {
	/// In time order.
	VECTOR_OF(struct code_change);
	/// Times are readings of the processor's cycle counter, not of the monotonic clock.
	bool in_cycles;
	/// Where an entry made no sense, or 0. One that is merely unfinished ends the log.
	uint64_t damaged_at;
	/// EM_X86_64 and so on, or 0 if the runtime left it out.
	uint16_t machine;
	/// In the order of the log.
	VECTOR(struct described_load) described;
	/// Set `from` to read only what follows an earlier reading's `end`, in a log that is still being written.
	uint64_t from, end;
	/// Unless NULL, it is filled too.
	struct jit_loads *loads;
};

/// Fills an empty dump, and an empty table, which it seals. NAME is for errors.
MUST_USE struct stint_error *jit_dump_read(const struct file_part *part, const char *name, struct symbols *symbols,
					   struct jit_dump *dump);
void jit_dump_release(struct jit_dump *dump);

/// The pid in the path of a jit-PID.dump, or 0 for any other path.
int32_t jit_dump_pid(const char *path);

/// Loads a binary that stands for a jitdump. The result is empty for any other, and if it cannot be read.
const struct jit_dump *binary_jit_dump(struct binary *binary);
