// The text of a key in a report's row.
#pragma once

#include "base/text.h"
#include "profile/rows/rows.h"

struct cell_style {
	bool full_paths, nanoseconds;
};

/// Appends it without padding.
void text_key_cell(struct text *out, enum column key, const struct row *row, struct cell_style style);

/// How wide perf makes a key's column for the sake of a row whose cell has this length.
size_t key_cell_width(enum column key, const struct row *row, size_t length);

/// Whether perf leaves a key unpadded at the end of a line.
bool key_is_ragged(enum column key);

/// A frame in a call tree: its function and what KEY adds to that, or else its address.
void text_frame_name(struct text *out, const struct frame *frame, enum tree_key key);
