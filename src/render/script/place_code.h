// The instruction and the line of source at a sample's own address.
#pragma once

#include "binary/code/effect.h"
#include "binary/dwarf/source.h"
#include "binary/dwarf/source_files.h"
#include "machine/timeline.h"

/// A zeroed one is ready. One thread at a time.
struct place_code {
	struct effect_reader instructions;
	struct source_files sources;
};

void place_code_release(struct place_code *code);

/// Empty unless the place is in a file of x86-64 or arm64 code that is at hand.
struct cursor place_instruction(struct place_code *code, const struct place *place);

/// With its file's whole path, or NULL.
const struct source_line *place_source_line(const struct place *place);

/// Appends the text of the place's LINE. False if its file cannot be read.
bool text_place_source(struct text *out, struct place_code *code, const struct place *place,
		       const struct source_line *line);
