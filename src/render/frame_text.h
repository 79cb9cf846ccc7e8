// The text of a frame in `script`, and a cache of it, since the same few frames make up nearly all of the output.
#pragma once

#include "base/text.h"
#include "binary/source.h"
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

struct frame_text {
	uint64_t address, view;
	/// A tab, the address and what follows it, and a newline; likewise for each inlined function first.
	/// FRAME_TEXT_SLACK more bytes may be read after it.
	const char *text;
	struct binary *binary;
	uint64_t offset;
	uint32_t length;
	/// Those of the fields that shape it, and whether the place has a symbol.
	uint32_t fields : 31, named : 1;
};

enum {
	FRAME_TEXT_PAIRS = 1 << 15,
	FRAME_TEXT_SLACK = 96,
	FRAME_TEXT_STORE = 6 << 20
};

/// One worker's. It forgets the older of a pair of slots, and all at once when its store is full. A zeroed one is
/// empty.
struct frame_texts {
	struct frame_text slots[FRAME_TEXT_PAIRS][2];
	struct text store, scratch;
};

/// SLOT is the one of its pair that has the address, or else the first. NULL if there is no memory.
const struct frame_text *frame_text_make(struct frame_texts *texts, struct frame_text *slot, const struct space *space,
					 moment_t moment, uint64_t address, unsigned fields);

/// Any mapping makes a new view, and few of them move any code, so a slot is kept from one view to the next.
static inline struct frame_text *frame_text_slot(struct frame_texts *texts, unsigned role, uint64_t address)
{
	return texts->slots[hash_mix(role, address) % FRAME_TEXT_PAIRS];
}

/// VIEW is that of SPACE at MOMENT. The result is valid until the next call.
static inline const struct frame_text *frame_text_of(struct frame_texts *texts, const struct space *space,
						     uint64_t view, moment_t moment, uint64_t address, unsigned fields)
{
	struct frame_text *slot = frame_text_slot(texts, fields & FRAME_AT_RETURN, address);
	slot += slot[1].address == address;
	if (LIKELY(slot->address == address && slot->view == view && slot->fields == fields))
		return slot;
	return frame_text_make(texts, slot, space, moment, address, fields);
}

static inline void text_frame(struct text *out, const struct frame_text *frame)
{
	char *room = text_room(out, frame->length + FRAME_TEXT_SLACK);
	if (!room)
		return;
	// A copy of constant size needs no call, and covers most frames.
	memcpy(room, frame->text, FRAME_TEXT_SLACK);
	if (frame->length > FRAME_TEXT_SLACK)
		memcpy(room, frame->text, frame->length);
	out->count += frame->length;
}

void frame_texts_release(struct frame_texts *texts);
