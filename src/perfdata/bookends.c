#include "perfdata/bookends.h"

#include "perfdata/encode.h"
#include "perfdata/records.h"

static void encode_bookend(struct text *out, uint64_t magic, uint64_t word)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, magic);
	encode_u64(out, word);
	encode_ignored_record_end(out, start);
}

void encode_opening(struct text *out, bool has_rounds)
{
	encode_bookend(out, OPENING_MAGIC, has_rounds);
}

void encode_closing(struct text *out, uint64_t part_bytes)
{
	encode_bookend(out, CLOSING_MAGIC, part_bytes);
}

void encode_full(struct text *out)
{
	encode_bookend(out, FULL_MAGIC, 0);
}

void encode_stopped(struct text *out)
{
	encode_bookend(out, STOPPED_MAGIC, 0);
}

void bookends_meet(struct bookends *bookends, const uint8_t *record)
{
	struct cursor body = record_body(record);
	uint64_t magic = cursor_u64(&body);
	bookends->open += (magic == OPENING_MAGIC) - (magic == CLOSING_MAGIC);
	bookends->is_full |= magic == FULL_MAGIC;
	bookends->was_stopped |= magic == STOPPED_MAGIC;
	if (magic == OPENING_MAGIC)
		bookends->has_rounds = cursor_u64(&body);
	if (magic == CLOSING_MAGIC)
		bookends->part_bytes = cursor_u64(&body);
}
