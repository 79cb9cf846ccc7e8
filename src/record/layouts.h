// How to read the records that pass through the recorder.
#pragma once

#include "perfdata/sample.h"
#include "perfdata/writer.h"

/// Threads share it, and do not change it.
struct event_layouts {
	VECTOR(struct recorded_event) events;
	SET(struct layout_of_id {
		uint64_t key;
		size_t event;
	}) ids;
	/// Not all events lay their records out alike, so their ids must tell them apart.
	bool differ;
	/// Only the stacks of waits and allocations are unwound. The other copies go to the file.
	bool keeps_copies;
};

static inline bool is_unwound_now(const struct event_layouts *layouts, const struct recorded_event *event)
{
	return has_stack_copies(&event->attr) && (event->is_wait || event->is_heap || !layouts->keeps_copies);
}

/// Those that the file lists come first, in its order.
MUST_USE struct stint_error *event_layouts_add(struct event_layouts *layouts, const struct written_event *event);
void event_layouts_release(struct event_layouts *layouts);

/// For a record of the kernel's.
const struct recorded_event *event_of_record(const struct event_layouts *layouts, const uint8_t *record);

/// For a record of the kernel's that is no sample.
static inline uint64_t side_band_time(const struct event_layouts *layouts, const uint8_t *record)
{
	return record_trailer(event_of_record(layouts, record), record).time;
}

MUST_USE struct stint_error *decode_whole_sample(const struct recorded_event *event, const uint8_t *record,
						 struct sample *sample, struct sample_extras *extras);

/// Points RECORD at each record in a `struct text` whose sizes have been checked.
#define FOR_EACH_RECORD(record, text)                                \
	for (const uint8_t *record = (const uint8_t *)(text)->items; \
	     record && record < (const uint8_t *)(text)->items + (text)->count; record += record_size(record))
