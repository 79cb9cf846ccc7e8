#include "base/sink.h"

#include "base/file.h"

#include <zlib.h>

enum {
	PIECE_SIZE = 1 << 18,
	/// Three times as quick as the default, for a fifth more bytes.
	LEVEL = 3,
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
	MEMORY_LEVEL = 8
};

static struct stint_error *write_piece(struct sink *sink, int flush)
{
	if (!sink->gzip)
		return text_flush(&sink->out, sink->fd);
	TRY_ALLOC(!sink->out.failed && sink->out.count <= UINT_MAX);
	if (!sink->deflater)
		TRY_ALLOC((sink->deflater = calloc(1, sizeof(*sink->deflater))) &&
			  deflateInit2(sink->deflater, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
				       Z_DEFAULT_STRATEGY) == Z_OK);
	z_stream *stream = sink->deflater;
	stream->next_in = (Bytef *)sink->out.items;
	stream->avail_in = sink->out.count;
	sink->out.count = 0;
	do {
		Bytef packed[1 << 15];
		stream->next_out = packed;
		stream->avail_out = sizeof(packed);
		deflate(stream, flush);
		stream->next_out = NULL;
		TRY(file_write(sink->fd, packed, sizeof(packed) - stream->avail_out, "the output"));
	} while (!stream->avail_out);
	return NULL;
}

struct stint_error *sink_drain(struct sink *sink)
{
	return sink->out.count >= PIECE_SIZE ? write_piece(sink, Z_NO_FLUSH) : NULL;
}

struct stint_error *sink_finish(struct sink *sink)
{
	return write_piece(sink, Z_FINISH);
}

void sink_release(struct sink *sink)
{
	if (sink->deflater)
		deflateEnd(sink->deflater);
	free(sink->deflater);
	text_release(&sink->out);
}
