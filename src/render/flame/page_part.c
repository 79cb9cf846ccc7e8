#include "render/flame/page_part.h"

#include <libdeflate.h>

enum {
	QUICKEST_LEVEL = 1
};

void page_part_release(struct page_part *part)
{
	text_release(&part->json);
	text_release(&part->numbers);
	text_release(&part->name);
}

void page_part_name(struct page_part *part, const char *opening, const char *name)
{
	part->name.count = 0;
	text_utf8_name(&part->name, name);
	text_put(&part->json, opening);
	text_json_string(&part->json, text_string(&part->name));
	part->json.failed |= part->name.failed;
}

static struct stint_error *compress(const struct text *plain, struct text *packed)
{
	struct libdeflate_compressor *compressor = plain->failed ? NULL : libdeflate_alloc_compressor(QUICKEST_LEVEL);
	TRY_ALLOC(compressor);
	size_t most = libdeflate_zlib_compress_bound(compressor, plain->count);
	if (text_room(packed, most))
		packed->count = libdeflate_zlib_compress(compressor, plain->items, plain->count, packed->items, most);
	libdeflate_free_compressor(compressor);
	return packed->failed ? error_no_memory() : NULL;
}

/// Without padding, which browsers do not need.
static void text_base64(struct text *out, const struct text *bytes)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0, bit_count = 0;
	FOR_EACH(byte, bytes) {
		bits = bits << 8 | (uint8_t)*byte;
		for (bit_count += 8; bit_count >= 6; bit_count -= 6)
			text_char(out, digits[bits >> (bit_count - 6) & 63]);
	}
	if (bit_count)
		text_char(out, digits[bits << (6 - bit_count) & 63]);
}

struct stint_error *page_part_finish(struct page_part *part, const char *id, struct text *page)
{
	text_char(&part->json, '\0');
	put_text(&part->json, &part->numbers);
	text_release(&part->numbers);
	SCOPED(text) packed = { 0 };
	TRY(compress(&part->json, &packed));
	text_format(page, "<script id=\"%s\" type=\"application/octet-stream\">", id);
	text_base64(page, &packed);
	text_put(page, "</script>\n");
	return NULL;
}
