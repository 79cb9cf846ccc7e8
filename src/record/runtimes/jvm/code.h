// One blob of a JVM's code cache: a compiled method, the interpreter or some stubs.
//
// All that a walk needs is copied at once, since the blob may be freed, or its process end, before the next sample.
#pragma once

#include "binary/code/effect.h"
#include "record/runtimes/jvm/methods.h"

enum {
	/// Scopes count from 1.
	NO_SCOPE = 0,
	MOST_INLINED = 200,
};

#define JVM_STUBS "[JVM]"

/// A bytecode of a method, which is the compiled one or was inlined at its parent.
struct method_scope {
	struct {
		uint32_t parent, method, index;
	} key;
	uint32_t depth;
	struct java_place place;
};

/// Where the compiler noted the scope: after each call, and at each poll for a safepoint.
struct site {
	uint32_t offset, scope;
	/// The code since the site before has no jump or return. Set by `is_surveyed`.
	bool is_reached_straight;
};

struct inlined_loop {
	uint32_t start, end, scope;
};

/// The interpreter's code for entering a kind of method.
struct method_entry {
	/// `pop` takes the return address off the stack, and `push` puts it back as the frame's first word. Both are 0
	/// if no frame is made.
	uint32_t start, pop, push, end;
};

struct jvm_code {
	/// The blob's address. Its instructions are from `start` to `end`, and `bytes` is their copy.
	uint64_t blob, start, end;
	uint8_t *bytes;
	enum jvm_code_kind {
		JVM_COMPILED,
		/// It leads from Java to a native method.
		JVM_WRAPPER,
		JVM_INTERPRETED,
		/// It passes a call on, and makes no frame.
		JVM_ADAPTER,
		JVM_STUB,
	} kind;
	/// A blob that takes this one's place differs in some of these.
	struct code_identity {
		uint64_t name, size, method, compilation;
	} identity;
	/// It was last seen so at `checked`. Samples before `doubted_until` may be of code that was there before.
	uint64_t checked, doubted_until;
	/// Its scopes could not be read, perhaps because they were still being written.
	bool is_partial;
	struct java_place place;
	/// With the return address. 0 if it is not fixed.
	uint32_t frame_bytes;

	/// Of a compiled method. When it is deoptimised, its frames return to a handler, and keep their own pc.
	uint64_t entry, deopt_handlers[2];
	uint32_t saved_pc_offset;
	VECTOR(struct site) sites;
	SET(struct method_scope) scopes;
	bool is_surveyed;
	VECTOR(struct inlined_loop) loops;

	VECTOR(struct method_entry) entries;
};

void jvm_code_free(struct jvm_code *code);
DEFINE_OWNED(jvm_code)

/// False if the blob cannot be read.
MUST_USE bool jvm_code_identify(const struct jvm_reader *reader, uint64_t blob, struct code_identity *identity);

/// NULL if that is no blob.
struct jvm_code *jvm_code_read(struct jvm_reader *reader, uint64_t blob);

/// Whether the code at ADDRESS is the bytes of a string literal.
#define CODE_HAS(code, address, literal) jvm_code_has(code, address, literal, sizeof(literal) - 1)

static inline bool jvm_code_has(const struct jvm_code *code, uint64_t address, const char *bytes, size_t size)
{
	return address >= code->start && address < code->end && size <= code->end - address &&
	       !memcmp(code->bytes + (address - code->start), bytes, size);
}
