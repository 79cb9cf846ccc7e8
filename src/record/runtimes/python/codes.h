// The code objects of one process that have been read, by key and by where their bytecode lies.
#pragma once

#include "kernel/bpf/python_probe.h"
#include "record/runtimes/frame_names.h"

struct known_python_code {
	uint64_t key, address, bytecode;
	uint32_t length, table_bytes;
	/// One allocation: the table of lines, the name and the file.
	uint8_t *table;
	struct runtime_function function;
	bool is_numbered;
	/// A caller is asked for the same line again and again.
	uint32_t last_offset, last_line;
};

/// A code object has several where threads have their own copies.
struct bytecode_range {
	uint64_t start, end, key;
	/// When it was last known to be there.
	uint64_t seen;
};

/// A zeroed one is empty.
struct python_codes {
	SET(struct known_python_code) known;
	/// The latest at each address.
	SET(struct code_at_address {
		uint64_t key;
		uint64_t code;
	}) by_address;
	/// In order, and apart.
	VECTOR(struct bytecode_range) ranges;
};

void python_codes_release(struct python_codes *codes);

/// MESSAGE is a `struct python_code`. One that makes no sense is left out. False if there is no memory.
MUST_USE bool python_codes_add(struct python_codes *codes, struct cursor message, uint64_t time);

/// Says that the bytecode of a known code object began at START, at that time. It ousts what lay there.
MUST_USE bool python_codes_place(struct python_codes *codes, uint64_t key, uint64_t start, uint64_t time);

/// The range that holds POINTER or ends at it, or NULL.
struct bytecode_range *python_codes_range(const struct python_codes *codes, uint64_t pointer);
void python_codes_drop_range(struct python_codes *codes, struct bytecode_range *range);

#define NO_OFFSET UINT32_MAX

/// The runtime's frame for a place in CODE, whose OFFSET may be NO_OFFSET. False if there is no memory.
MUST_USE bool python_code_frame(struct known_python_code *code, unsigned minor, uint32_t offset,
				struct frame_names *names, uint64_t *frame);
