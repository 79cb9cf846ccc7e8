// For a consumer that finds, once the stream is open, that the recording holds no samples.
#pragma once

#include "stream/stream.h"

/// Its records, of which no window may have been taken.
struct reader *stream_reader(const struct stream *stream);
