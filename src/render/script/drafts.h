// Text that `script` makes while the kernel's symbols are still loading. It has a blank for each of the kernel's
// frames, and is held until those can be filled in.
#pragma once

#include "render/script/frame_text.h"
#include "stream/shortfall.h"

struct blank {
	/// Where in the text it belongs.
	size_t position;
	struct place place;
	/// As for the function that makes its text.
	unsigned fields;
	enum blank_kind {
		/// For text_plain_frame() and text_chain_frame().
		BLANK_PLAIN_FRAME,
		BLANK_CHAIN_FRAME,
		/// No text, but a sample that counts as named or not.
		BLANK_SAMPLE,
	} kind;
};

struct blanks {
	VECTOR_OF(struct blank);
};

/// That of one slice. A zeroed one is empty.
struct slice_draft {
	struct text text;
	/// In order of position.
	struct blanks blanks;
};

/// Leaves a blank at the end of OUT.
MUST_USE static inline struct stint_error *blanks_add(struct blanks *blanks, const struct text *out, struct place place,
						      unsigned fields, enum blank_kind kind)
{
	return VECTOR_PUSH(blanks, (struct blank){ out->count, place, fields, kind }) ? NULL : error_no_memory();
}

/// For a text that has been cut back.
void blanks_drop_beyond(struct blanks *blanks, const struct text *out);

/// Leaves FROM empty, and gives back the room that its text has to spare.
void draft_move(struct slice_draft *to, struct slice_draft *from);

size_t draft_bytes(const struct slice_draft *draft);

/// Appends its text with the blanks filled in, which waits for the symbols. Its samples are counted in SHORTFALL.
MUST_USE struct stint_error *text_draft(struct text *out, const struct slice_draft *draft, struct file_texts *files,
					struct shortfall *shortfall);

void slice_draft_release(struct slice_draft *draft);
