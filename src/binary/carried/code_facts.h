// What a program's code was asked when a recording's chains were mended, and what it answered. A recording carries
// that with its names, so that the same callers come back without the code. It holds no instruction.
#pragma once

#include "base/arena.h"
#include "base/set.h"
#include "base/text.h"
#include "binary/cfi/cfi.h"

/// Recordings store these numbers, so a question whose meaning changes gets a new one.
enum code_asked {
	ASK_ROW,
	ASK_ROW_AT_RETURN,
	ASK_FRAME_BYTES,
	ASK_CALL_TARGET,
	ASK_LINK,
	ASK_NEVER_RETURNS,
	ASK_STARTS_THREADS,
	ASK_MAIN,
	ASK_RETURN,
	ASK_JUMPS_AWAY,
	ASK_SETS_POINTER,
	ASK_MACHINE,
	/// The other offset of these two is a machine.
	ASK_TABLE,
	ASK_BEGINS_STACK,
	ASK_CALL_KIND,
	ASK_FUNCTION,
	ASK_HAS_DATA,
	ASK_POINTER_USE,
};

struct code_question {
	enum code_asked kind;
	uint64_t offset;
	/// NULL in a question about one place.
	struct binary *other;
	uint64_t other_offset;
};

struct code_answer {
	uint64_t number;
	/// A carried one has no expressions.
	const struct cfi_row *row;
};

/// False if the recording does not carry the answer.
MUST_USE bool binary_recall(struct binary *binary, const struct code_question *question, struct code_answer *answer);

/// Keeps it to be carried, if the store `learns_code`.
void binary_learn(struct binary *binary, const struct code_question *question, struct code_answer answer);

/// The carried answer, or else that of the expression.
#define CODE_ANSWER(binary, question, ...)                        \
	({                                                        \
		struct code_answer answer_;                       \
		if (!binary_recall(binary, question, &answer_)) { \
			answer_ = __VA_ARGS__;                    \
			binary_learn(binary, question, answer_);  \
		}                                                 \
		answer_;                                          \
	})

struct stored_fact {
	struct {
		/// The other binary is known by its kept_key_of().
		uint64_t kind, offset, other, other_offset;
	} key;
	struct code_answer answer;
};

struct code_facts {
	SET_OF(struct stored_fact);
	struct arena rows;
	/// Some were lost for want of memory.
	bool failed;
};

/// Appends them. Each is its key, the number, and 0 for no row. Or else it goes on
/// with 1 more than the count of rules, the return register, 1 for a signal and 2 for a root, and the rules with the
/// CFA's first: kind, register and the operand's 32 bits.
void code_facts_write(const struct code_facts *facts, struct text *out);

/// Adds to FACTS.
MUST_USE struct stint_error *code_facts_read(struct cursor part, struct code_facts *facts);
void code_facts_release(struct code_facts *facts);
