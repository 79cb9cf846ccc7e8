// How a recording holds the frames of a language's runtime, such as Python's or Java's.
//
// Such a frame is a user address that no processor can map, made of a function's number and a line. A record names each
// function before its first frame. Stock perf skips the record, and shows the frame as unknown.
//
// Both records travel as RECORD_EVENT_TYPE, and hold for all time and all processes. After the magic number come the
// members in their order: numbers as LEB128, and strings with a NUL. Readers skip what follows.
#pragma once

#include "perfdata/records.h"

#include "base/text.h"

/// "stintrf1" and "stintri1"
#define RUNTIME_FUNCTION_MAGIC 0x316672746e697473ULL
#define INTERPRETER_MAGIC 0x316972746e697473ULL

#define FIRST_RUNTIME_FRAME BIT(61)
#define RUNTIME_FUNCTION_BYTES BIT(22)
#define MOST_RUNTIME_FUNCTIONS BIT(22)

struct runtime_function {
	uint64_t number;
	/// Where its definition begins, or 0.
	uint64_t first_line;
	const char *name;
	/// Its source file, or a word in brackets if it has none.
	const char *file;
};

/// A line takes two bytes, so that it stays the same for a reader who takes the frame for a return address. LINE is 0
/// if it is not known.
static inline uint64_t runtime_frame(uint64_t number, uint64_t line)
{
	return FIRST_RUNTIME_FRAME + number * RUNTIME_FUNCTION_BYTES +
	       (line < RUNTIME_FUNCTION_BYTES / 2 ? line * 2 : 0) + 1;
}

static inline bool is_runtime_frame(uint64_t address)
{
	return address - FIRST_RUNTIME_FRAME < MOST_RUNTIME_FUNCTIONS * RUNTIME_FUNCTION_BYTES;
}

void encode_runtime_function(struct text *out, const struct runtime_function *function);

/// Says that the file at PATH is an interpreter, whose frames only carry out those of its language.
void encode_interpreter(struct text *out, const char *path);

/// These are also false for a RECORD_EVENT_TYPE of another kind.
MUST_USE bool decode_runtime_function(const uint8_t *record, struct runtime_function *out);
MUST_USE bool decode_interpreter(const uint8_t *record, const char **path);

/// Whether a record of any type is one of the two.
bool names_runtime_frames(const uint8_t *record);
