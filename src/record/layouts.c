#include "record/layouts.h"

struct stint_error *event_layouts_add(struct event_layouts *layouts, const struct written_event *event)
{
	const struct perf_event_attr *attr = event->attr;
	TRY_ALLOC(VECTOR_PUSH(&layouts->events,
			      (struct recorded_event){ .attr = *attr, .layout = sample_layout_of(attr) }));
	const struct perf_event_attr *first = &layouts->events.items->attr;
	layouts->differ |= attr->sample_type != first->sample_type || attr->read_format != first->read_format;
	for (size_t i = 0; i < event->id_count; i++) {
		struct layout_of_id *entry = SET_ADD(&layouts->ids, event->ids[i]);
		TRY_ALLOC(entry);
		entry->event = layouts->events.count - 1;
	}
	return NULL;
}

void event_layouts_release(struct event_layouts *layouts)
{
	VECTOR_RELEASE(&layouts->events);
	SET_RELEASE(&layouts->ids);
}

const struct recorded_event *event_of_record(const struct event_layouts *layouts, const uint8_t *record)
{
	const struct recorded_event *first = layouts->events.items;
	if (!layouts->differ)
		return first;
	size_t offset = record_type(record) == PERF_RECORD_SAMPLE ? first->layout.id
								  : record_size(record) - first->layout.trailer.id;
	const struct layout_of_id *entry = SET_FIND(&layouts->ids, load_u64(record + offset));
	return entry ? first + entry->event : first;
}

struct stint_error *decode_whole_sample(const struct recorded_event *event, const uint8_t *record,
					struct sample *sample, struct sample_extras *extras)
{
	if (record_size(record) < event->layout.head_size || !sample_decode(event, record, sample) ||
	    !sample_decode_extras(event, sample, extras))
		return error_new(STINT_ERROR_DAMAGED, "a ring holds a sample that is shorter than its fields");
	return NULL;
}
