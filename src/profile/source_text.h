// Frames and source lines as text, with perf's stand-ins where there is none.
#pragma once

#include "base/text.h"
#include "profile/rows/rows.h"

#define INLINED_TAG " (inlined)"

/// FILE:LINE, or else BINARY[OFFSET]. BINARY may be NULL only if there is a line.
void text_source_line(struct text *out, const struct source_line *line, const struct binary *binary, uint64_t offset);

/// The cell of the key srcline: FILE:LINE, or else SYMBOL+OFFSET, or else as above.
void text_line_cell(struct text *out, const struct frame *frame);

/// A frame in a call tree: its function and what KEY adds to that, or else its address.
void text_frame_name(struct text *out, const struct frame *frame, enum tree_key key);
