// The instructions at which the calls of a function begin and end, on x86-64. Probes there time a call without
// touching its return address.
#pragma once

#include "base/set.h"
#include "binary/binary.h"

enum boundary_kind {
	BOUNDARY_ENTRY = 1 << 0,
	/// A jump back to the entry, as Go makes after it has grown the stack.
	BOUNDARY_RESTART = 1 << 1,
	BOUNDARY_TAIL_CALL = 1 << 2,
	/// The tail call leads out of the file, or to a computed address, so the returns there are not known.
	BOUNDARY_ESCAPE = 1 << 3,
	BOUNDARY_RETURN = 1 << 4,
	/// It is in a function that a tail call leads to.
	BOUNDARY_IN_CALLEE = 1 << 5,
	/// The kernel cannot emulate the instruction and must single-step it, so a probe there is several times slower.
	BOUNDARY_STEPPED = 1 << 6,
};

struct boundary {
	/// Its offset in the file.
	uint64_t key;
	/// Of enum boundary_kind.
	unsigned kinds;
	/// How far the stack pointer is below the return address there. After the return it is above.
	int32_t depth;
};

/// A zeroed one is empty. The entry comes first.
struct boundaries {
	SET_OF(struct boundary);
	bool is_go;
};

void boundaries_release(struct boundaries *boundaries);

/// Of the function at OFFSET. SIZE may be 0 if it is not known.
MUST_USE struct stint_error *boundaries_find(struct binary *binary, uint64_t offset, uint64_t size,
					     struct boundaries *out);

/// In a caller, the end of the call that returns to OFFSET. The code may get there by other ways too.
struct boundary boundary_in_caller(struct binary *binary, uint64_t offset);
