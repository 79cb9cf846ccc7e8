#include "base/squeeze.h"

#include "base/file.h"

#include <zstd.h>

enum {
	STEP = 256 << 10
};

#define SCRATCH_NAME "a temporary file"

struct coder {
	ZSTD_CCtx *packer;
	ZSTD_DCtx *unpacker;
	/// STEP bytes of input, and as many of output.
	char *buffer;
};

static void coder_release(struct coder *coder)
{
	ZSTD_freeCCtx(coder->packer);
	ZSTD_freeDCtx(coder->unpacker);
	free(coder->buffer);
}

static ZSTD_CCtx *new_packer(unsigned level, uint64_t size)
{
	ZSTD_CCtx *packer = ZSTD_createCCtx();
	if (packer) {
		ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, (int)level);
		ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
		ZSTD_CCtx_setPledgedSrcSize(packer, size);
	}
	return packer;
}

struct stint_error *squeeze_part(const struct file_part *part, const char *name, unsigned level, int fd, uint64_t *size)
{
	SCOPED(coder) coder = { new_packer(level, part->size), .buffer = malloc((size_t)2 * STEP) };
	TRY_ALLOC(coder.packer && coder.buffer);
	*size = 0;
	for (uint64_t done = 0; done < part->size;) {
		ZSTD_inBuffer in = { coder.buffer };
		TRY(file_part_read(part, done, coder.buffer, STEP, name, &in.size));
		if (!in.size)
			return error_new(STINT_ERROR_DAMAGED, "%s changed while it was being copied", name);
		done += in.size;
		bool is_last = done == part->size;
		for (size_t left = 1; is_last ? left : in.pos < in.size;) {
			ZSTD_outBuffer out = { coder.buffer + STEP, STEP };
			left = ZSTD_compressStream2(coder.packer, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);
			TRY_ALLOC(!ZSTD_isError(left));
			TRY(file_write_at(fd, *size, out.dst, out.pos, SCRATCH_NAME));
			*size += out.pos;
		}
	}
	return NULL;
}

static struct stint_error *damaged(const char *name, const char *cause)
{
	return error_new(STINT_ERROR_DAMAGED, "%s is damaged: %s", name, cause);
}

struct stint_error *unsqueeze_part(const struct file_part *part, const char *name, bool is_cut, struct file_part *out)
{
	SCOPED(coder) coder = { .unpacker = ZSTD_createDCtx(), .buffer = malloc((size_t)2 * STEP) };
	TRY_ALLOC(coder.unpacker && coder.buffer);
	ZSTD_inBuffer in = { coder.buffer };
	out->size = 0;
	for (uint64_t done = 0;;) {
		if (in.pos == in.size) {
			TRY(file_part_read(part, done, coder.buffer, STEP, name, &in.size));
			done += in.size;
			in.pos = 0;
		}
		ZSTD_outBuffer made = { coder.buffer + STEP, STEP };
		size_t wanted = ZSTD_decompressStream(coder.unpacker, &made, &in);
		if (ZSTD_isError(wanted))
			return damaged(name, ZSTD_getErrorName(wanted));
		if (out->size + made.pos > squeezed_room(part->size))
			return damaged(name, "it unpacks to over a thousand times its size");
		TRY(error_within(file_write_at(out->fd, out->offset + out->size, made.dst, made.pos, SCRATCH_NAME),
				 "cannot unpack %s", name));
		out->size += made.pos;
		if (!wanted)
			return NULL;
		if (!in.size && !made.pos)
			return is_cut ? NULL : damaged(name, "it ends early");
	}
}

struct stint_error *squeeze_bytes(const void *bytes, size_t size, struct text *out)
{
	SCOPED(coder) coder = { new_packer(USUAL_SQUEEZE_LEVEL, size) };
	size_t most = ZSTD_compressBound(size);
	char *room = text_room(out, most);
	TRY_ALLOC(coder.packer && room);
	size_t packed = ZSTD_compress2(coder.packer, room, most, bytes, size);
	TRY_ALLOC(!ZSTD_isError(packed));
	out->count += packed;
	// Padding keeps it within what a reader takes.
	for (; squeezed_room(packed) < size; packed++)
		text_char(out, '\0');
	return out->failed ? error_no_memory() : NULL;
}

struct stint_error *unsqueeze_bytes(const void *bytes, size_t size, struct text *out)
{
	// Its errors are huge numbers.
	uint64_t whole = ZSTD_getFrameContentSize(bytes, size);
	size_t packed = ZSTD_findFrameCompressedSize(bytes, size);
	if (whole > squeezed_room(size) || ZSTD_isError(packed))
		return error_new(STINT_ERROR_DAMAGED, "they are no whole zstd frame");
	char *room = text_room(out, whole);
	TRY_ALLOC(room);
	size_t made = ZSTD_decompress(room, whole, bytes, packed);
	if (ZSTD_isError(made))
		return error_new(STINT_ERROR_DAMAGED, "%s", ZSTD_getErrorName(made));
	out->count += made;
	return NULL;
}
