// The one way in which chains are judged by their code, so that a recording can carry the answers.
#pragma once

#include "binary/carried/code_facts.h"

#define NO_CODE_OFFSET UINT64_MAX

enum {
	/// Each file's code is taken for that of its own machine.
	ANY_MACHINE = UINT16_MAX,
};

struct known_place {
	struct binary *binary;
	uint64_t offset;
};

/// PLACE has a binary. An answer that is an offset may be NO_CODE_OFFSET.
struct code_answer code_answer_to(enum code_asked question, struct known_place place, struct known_place other);

static inline uint64_t code_number_for(enum code_asked question, struct known_place place)
{
	return code_answer_to(question, place, (struct known_place){ 0 }).number;
}

/// As binary_cfi_machine().
uint16_t code_machine_of(struct binary *binary);
