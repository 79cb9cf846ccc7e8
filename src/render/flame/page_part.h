// A part of what the page carries. It is base64 of a zlib stream, so no name can be taken for markup. In the stream
// are JSON, a NUL, and numbers in LEB128. page/parts.js unpacks it.
#pragma once

#include "base/text.h"
#include "render/flame/flame.h"

/// A zeroed one is empty.
struct page_part {
	struct text json, numbers;
	/// Private.
	struct text name;
};

void page_part_release(struct page_part *part);

/// Appends OPENING to the JSON, and then a name as the page shows it.
void page_part_name(struct page_part *part, const char *opening, const char *name);

/// Appends the part to the page, as an element with this ID.
MUST_USE struct stint_error *page_part_finish(struct page_part *part, const char *id, struct text *page);

static inline void put_number(struct text *out, uint64_t number)
{
	char *room = text_room(out, 10), *at = room;
	if (!room)
		return;
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	out->count += at - room;
}

static inline void put_text(struct text *whole, const struct text *piece)
{
	text_bytes(whole, piece->items, piece->count);
	whole->failed |= piece->failed;
}

/// Before an item of a JSON list: a comma, unless it is the first.
static inline void put_comma(struct text *json)
{
	if (json->count && *VECTOR_LAST(json) != '[')
		text_char(json, ',');
}

static inline const char *truth(bool value)
{
	return value ? "true" : "false";
}

/// EVENTS has each event's place among the page's. QUOTED_FILES counts those of which the page has lines.
MUST_USE struct stint_error *pack_source(const struct flame *flame, const uint32_t *events, struct text *page,
					 size_t *quoted_files);

/// Its times count from START_NS.
MUST_USE struct stint_error *pack_timeline(const struct lanes *lanes, uint64_t start_ns, struct text *page);
