// The key `trace`: a tracepoint's own text.
#include "stream/trace.h"

#include "profile/keys/key.h"

static uint64_t extract_trace(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	if (sample->seen->format->attr.type == PERF_TYPE_TRACEPOINT) {
		observed_trace_text(sample->window, sample->seen, bytes);
		// An empty text is still one.
		text_char(bytes, 0);
	}
	return 0;
}

const struct column trace_key = {
	"trace", "Trace output", .extract = extract_trace, .of_payload = true, .format = format_text, .is_ragged = true,
};
