// Source lines as text, with perf's stand-ins where there is none.
#pragma once

#include "base/text.h"
#include "profile/rows/rows.h"

#define INLINED_TAG " (inlined)"

/// FILE:LINE, or else BINARY[OFFSET]. BINARY may be NULL only if there is a line.
void text_source_line(struct text *out, const struct source_line *line, const struct binary *binary, uint64_t offset);

/// The cell of the key srcline: FILE:LINE, or else SYMBOL+OFFSET, or else as above.
void text_line_cell(struct text *out, const struct frame *frame);

/// What follows a frame's name in a tree that tells more than functions apart.
void text_tree_place(struct text *out, const struct frame *frame, enum tree_key key);
