// Who calls whom, by the code. It tells a true return address from a word that only looks like one.
//
// Places are offsets in files. Nothing is remembered here, and most answers take microseconds.
#pragma once

#include "binary/binary.h"

struct call_site {
	enum call_kind {
		/// The code is generated, or its file was not found.
		CALL_UNREAD,
		CALL_NONE,
		CALL_DIRECT,
		CALL_INDIRECT,
	} kind;
	uint64_t target;
};

/// The call that ends at RETURN_OFFSET.
struct call_site binary_call_before(struct binary *binary, uint64_t return_offset);

/// The function that covers OFFSET, by the unwind table or else by the symbols.
MUST_USE bool binary_function_around(struct binary *binary, uint64_t offset, uint64_t *start, uint64_t *end);

enum call_link {
	LINK_NONE,
	LINK_POSSIBLE,
	LINK_CERTAIN,
};

/// Whether the call that ends at RETURN_OFFSET in CALLER leads to the function that covers OFFSET in CALLEE, at once or
/// by tail calls.
enum call_link binary_call_leads_to(struct binary *caller, uint64_t return_offset, struct binary *callee,
				    uint64_t offset);

/// How many calls the function at START in CALLER has to the one that covers OFFSET in CALLEE. RETURN_OFFSET gets where
/// the last of them ends.
size_t binary_calls_between(struct binary *caller, uint64_t start, struct binary *callee, uint64_t offset,
			    uint64_t *return_offset);

/// Whether the function that covers OFFSET may pass its own caller on to some other.
bool binary_may_jump_away(struct binary *binary, uint64_t offset);

/// Whether the function that covers OFFSET is one through which the C library starts a program or a thread.
bool binary_starts_threads_at(struct binary *binary, uint64_t offset);

/// Whether the code that begins at OFFSET can be told to have no way back to a caller.
bool binary_never_returns_from(struct binary *binary, uint64_t offset);

/// Whether the code from OFFSET sets the frame pointer from the stack pointer before it jumps or calls. arm64's tables
/// say where a frame record is, but not from when on the frame pointer leads there.
bool binary_sets_pointer_after(struct binary *binary, uint64_t offset);

bool binary_is_c_library(const struct binary *binary);

/// The symbol `main`, or NULL.
const struct symbol *binary_main(struct binary *binary);
