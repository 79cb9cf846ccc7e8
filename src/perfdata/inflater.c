#include "perfdata/inflater.h"

struct stint_error *inflater_feed(struct inflater *inflater, struct cursor payload)
{
	if (!inflater->context)
		TRY_ALLOC(inflater->context = ZSTD_createDCtx());
	inflater->payload = (ZSTD_inBuffer){ payload.at, cursor_left(&payload) };
	inflater->busy = true;
	inflater->produced = 0;
	return NULL;
}

struct stint_error *inflater_fill(struct inflater *inflater, struct blocks *blocks, size_t size)
{
	while (inflater->busy && lane_ready(&inflater->lane) < size) {
		ZSTD_outBuffer out = { 0 };
		TRY(lane_make_room(&inflater->lane, blocks, &out.size));
		out.dst = inflater->lane.end;
		size_t result = ZSTD_decompressStream(inflater->context, &out, &inflater->payload);
		if (ZSTD_isError(result))
			return error_new(STINT_ERROR_DAMAGED, "zstd says: %s", ZSTD_getErrorName(result));
		inflater->lane.end += out.pos;
		inflater->produced += out.pos;
		if (inflater->produced > MOST_INFLATED_BYTES)
			return error_new(STINT_ERROR_LIMIT, "a compressed record holds more than the limit of %d MiB",
					 MOST_INFLATED_BYTES >> 20);
		inflater->busy = inflater->payload.pos < inflater->payload.size || out.pos == out.size;
	}
	return NULL;
}

void inflater_reset(struct inflater *inflater)
{
	if (inflater->context)
		ZSTD_DCtx_reset(inflater->context, ZSTD_reset_session_only);
	inflater->lane.at = inflater->lane.end;
	inflater->busy = false;
}

void inflater_release(struct inflater *inflater)
{
	ZSTD_freeDCtx(inflater->context);
}
