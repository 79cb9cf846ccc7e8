#include "perfdata/dialects.h"

#include "perfdata/features.h"
#include "perfdata/records.h"

enum {
	/// Types 69 to 80 hold the bodies of features 3 to 14.
	CHROMIUM_FIRST = 69,
	CHROMIUM_LAST = 80,

	HIPERF_CALLSTACK = 32768,
	SIMPLEPERF_SPLIT = 32772,
	SIMPLEPERF_SPLIT_END = 32773,
	SIMPLEPERF_TRACING_DATA = 32777,
	SIMPLEPERF_LAST = 32779,
};

static struct stint_error *add_tracing_data(struct recording *recording, struct cursor body)
{
	struct cursor data = cursor_part(&body, cursor_u32(&body));
	return data.overrun ? NULL : features_add(recording, FEATURE_TRACING_DATA, data.at, cursor_left(&data));
}

static struct stint_error *take_simpleperf(struct dialects *dialects, struct recording *recording, uint32_t type,
					   struct cursor body)
{
	if (type == SIMPLEPERF_SPLIT) {
		text_bytes(&dialects->split, body.at, cursor_left(&body));
		return dialects->split.failed ? error_no_memory() : NULL;
	}
	if (type == SIMPLEPERF_SPLIT_END) {
		body = cursor_over(dialects->split.items, dialects->split.count);
		dialects->split.count = 0;
		type = cursor_u32(&body);
		cursor_u32(&body);
	}
	return type == SIMPLEPERF_TRACING_DATA || type == RECORD_TRACING_DATA ? add_tracing_data(recording, body)
									      : NULL;
}

struct stint_error *dialects_claim(struct dialects *dialects, struct recording *recording, const uint8_t *record,
				   uint64_t offset, bool *claimed)
{
	uint32_t type = record_type(record);
	struct cursor body = record_body(record);
	body.swapped = recording->swapped;

	// Type 69 is otherwise an index of ids, which cannot come before the events that have them.
	if (recording->piped && offset == PIPE_HEADER_SIZE)
		dialects->in_chromium_header = type == CHROMIUM_FIRST;
	dialects->in_chromium_header &= type >= CHROMIUM_FIRST && type <= CHROMIUM_LAST;
	*claimed = true;
	if (dialects->in_chromium_header)
		return features_add(recording, type - CHROMIUM_FIRST + FEATURE_HOSTNAME, body.at, cursor_left(&body));

	// perf's tracing data follows its record; old simpleperf's is inside.
	bool inner_tracing_data = type == RECORD_TRACING_DATA && cursor_left(&body) > sizeof(uint64_t);
	*claimed = inner_tracing_data || (type >= HIPERF_CALLSTACK && type <= SIMPLEPERF_LAST);
	return *claimed ? take_simpleperf(dialects, recording, type, body) : NULL;
}

void dialects_release(struct dialects *dialects)
{
	text_release(&dialects->split);
}
