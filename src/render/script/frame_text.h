// The text of a frame in `script`.
#pragma once

#include "base/text.h"
#include "binary/dwarf/source.h"
#include "stream/window.h"

/// "SYMBOL+0xOFFSET" and " (FILE)", as far as FIELDS, a set of enum script_field, asks for them.
void text_place_symbol(struct text *out, const struct place *place, unsigned fields);
void text_place_file(struct text *out, const struct place *place, unsigned fields);

/// A newline, and then the line that the field srcline shows for a sample without a chain. SOURCE is of enum
/// source_detail.
void text_place_line(struct text *out, const struct place *place, unsigned source);

/// A frame's text is shaped by the fields from FIELD_IP to FIELD_FILE_OFFSET, and by these in the bits below them.
enum {
	FRAME_SOURCE = SOURCE_INLINES | SOURCE_LINES | SOURCE_FULL_PATHS,
	FRAME_AT_RETURN = FRAME_SOURCE + 1,
};

/// A tab, the address and what follows it, and a newline; likewise for each inlined function first. SYMBOL is the
/// place's, if the fields show it.
void text_chain_frame(struct text *out, const struct place *place, const struct symbol *symbol, unsigned fields);

enum {
	FILE_TEXT_SLOTS = 64
};

/// One worker's memory of how files are shown. A zeroed one is empty.
struct file_texts {
	struct file_text {
		const struct binary *binary;
		struct text text;
	} slots[FILE_TEXT_SLOTS];
};

/// The address and what follows it, with neither source nor newline.
void text_plain_frame(struct text *out, struct file_texts *files, const struct place *place,
		      const struct symbol *symbol, unsigned fields);

void file_texts_release(struct file_texts *files);
