// One generated function as an ELF file, laid out as perf's jitted-PID-INDEX.so.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/text.h"

enum {
	/// Where the code is, in the file and in its addresses.
	JIT_ELF_CODE_OFFSET = 128
};

struct jit_function {
	const char *name;
	/// EM_X86_64 and so on.
	uint16_t machine;
	struct cursor code;
	/// The bodies of the jitdump's entries for it. Either may be empty.
	struct cursor lines, unwinding;
};

/// Replaces the contents of OUT. MAPPED gets how many bytes from the code on are in the process's memory.
MUST_USE struct stint_error *jit_elf_make(const struct jit_function *function, struct text *out, struct build_id *id,
					  uint64_t *mapped);
