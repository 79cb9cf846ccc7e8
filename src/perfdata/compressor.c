#include "perfdata/compressor.h"

#include "base/cursor.h"
#include "perfdata/encode.h"

#include <endian.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
	/// The most that one record decodes to.
	MOST_UNPACKED_BYTES = 512 << 10,
	/// The room that the feature asks of readers. perf 6.1 complains of padding after a frame that fills over half.
	STATED_BYTES = 2 * MOST_UNPACKED_BYTES,
	SKIPPABLE_FRAME_BYTES = 8,
	/// Leaves room for the header, and for a skippable frame that pads to 8 bytes.
	MOST_FRAME_BYTES = MOST_RECORD_BYTES - sizeof(struct perf_event_header) - SKIPPABLE_FRAME_BYTES - 8,
	METHOD_ZSTD = 1,
};

struct compressor {
	ZSTD_CCtx *context;
	int level;
	/// How much input is expected to fill a record, to judge by the last one.
	size_t step;
};

struct stint_error *compressor_new(unsigned level, struct compressor **out)
{
	OWNED(compressor) compressor = malloc(sizeof(*compressor));
	TRY_ALLOC(compressor);
	*compressor = (struct compressor){ ZSTD_createCCtx(), (int)level, MOST_FRAME_BYTES };
	TRY_ALLOC(compressor->context);
	*out = TAKE(compressor);
	return NULL;
}

void compressor_free(struct compressor *compressor)
{
	ZSTD_freeCCtx(compressor->context);
	free(compressor);
}

/// Zeros after a frame would be taken for the start of the next one.
static void pad_frame(struct text *out, size_t frame_size)
{
	size_t padding = -frame_size % 8;
	if (!padding)
		return;
	encode_u32(out, htole32(ZSTD_MAGIC_SKIPPABLE_START));
	encode_u32(out, htole32(padding));
	text_repeat(out, '\0', (ptrdiff_t)padding);
}

struct stint_error *compressor_pack(struct compressor *compressor, const void *records, size_t size, struct text *out)
{
	for (const uint8_t *at = records; size;) {
		size_t taken = record_size(at);
		while (taken < size && taken + record_size(at + taken) <= compressor->step)
			taken += record_size(at + taken);
		size_t start = encode_record_begin(out, RECORD_COMPRESSED, 0);
		char *frame = text_room(out, MOST_FRAME_BYTES);
		TRY_ALLOC(frame);
		size_t packed =
			ZSTD_compressCCtx(compressor->context, frame, MOST_FRAME_BYTES, at, taken, compressor->level);
		if (!ZSTD_isError(packed)) {
			out->count += packed;
			pad_frame(out, packed);
			encode_record_end(out, start);
			compressor->step = MIN(taken * (MOST_FRAME_BYTES / 4 * 3ULL) / packed, MOST_UNPACKED_BYTES);
		} else if (ZSTD_getErrorCode(packed) != ZSTD_error_dstSize_tooSmall) {
			return error_new(STINT_ERROR_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(packed));
		} else {
			out->count = start;
			if (taken > record_size(at)) {
				compressor->step = taken / 2;
				continue;
			}
			text_bytes(out, at, taken);
		}
		at += taken;
		size -= taken;
	}
	return out->failed ? error_no_memory() : NULL;
}

void encode_compression_feature(struct text *out, unsigned level, unsigned ratio)
{
	const uint32_t body[] = { 0, METHOD_ZSTD, level, ratio, STATED_BYTES };
	text_bytes(out, body, sizeof(body));
}
