// Records that are not samples, as `script --show-*-events` and `report -D` describe them.
#pragma once

#include "base/text.h"

/// Appends "PERF_RECORD_NAME", what the record says, and a newline.
void text_record(struct text *out, const uint8_t *record);
