#include "base/packed.h"

#include <endian.h>
#include <libdeflate.h>

void text_unpacked(struct text *out, const void *bytes, size_t size)
{
	// gzip ends with the size of the original.
	uint32_t last;
	memcpy(&last, (const char *)bytes + size - sizeof(last), sizeof(last));
	size_t whole = le32toh(last);
	char *room = text_room(out, whole);
	struct libdeflate_decompressor *unpacker = libdeflate_alloc_decompressor();
	if (room && unpacker && !libdeflate_gzip_decompress(unpacker, bytes, size, room, whole, NULL))
		text_end_at(out, room + whole);
	else
		out->failed = true;
	libdeflate_free_decompressor(unpacker);
}
