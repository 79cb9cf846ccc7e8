// Knows the file that has CPython's interpreter: a program or a library, with or without symbols.
//
// One with neither symbols nor a dynamic table must be 3.10 or later.
#pragma once

#include "binary/elf/elf_file.h"
#include "kernel/bpf/python_probe.h"

/// Its places count as offsets in the file's code do: a mapping's bias makes them addresses.
struct python_interpreter {
	/// 12 for 3.12, or 0 if it does not say.
	unsigned minor;
	bool is_known;
	/// If it is known.
	struct python_layout layout;
	/// _PyRuntime, and _PyEval_EvalFrameDefault or 0.
	uint64_t runtime, loop;
};

/// Whether a file is worth opening. Most that a program maps are other libraries.
bool may_be_python(const char *path);

/// False if it is no Python at all.
bool python_interpreter_read(const struct elf_file *elf, const char *path, struct python_interpreter *out);
