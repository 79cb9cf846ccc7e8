#include "perfdata/recording.h"

#include "base/tar.h"
#include "perfdata/features.h"
#include "perfdata/records.h"
#include "perfdata/sample.h"
#include "perfdata/swap.h"

enum {

	KNOWN_SAMPLE_BITS = 25,
	KNOWN_READ_BITS = 5,
	KNOWN_BRANCH_BITS = 20,
};

static int lowest_bit_from(uint64_t bits, int first)
{
	return bits >> first ? first + __builtin_ctzll(bits >> first) : 0;
}

/// Says what this event has that is newer than we are, unless the one before it has said the same.
static struct stint_error *check_novelties(const struct recording *recording, const struct recorded_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	int bit = lowest_bit_from(attr->read_format, KNOWN_READ_BITS);
	if (bit && attr->sample_type & PERF_SAMPLE_READ)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "%s: its samples hold counters with the unknown read_format bit %d, which "
					    "hides where their other fields are",
					    recording->path, bit),
				  "Use a newer stint.");

	const struct recorded_event none = { 0 }, *before = event > recording->events.items ? event - 1 : &none;
	if (event->attr_size > KNOWN_ATTR_SIZE && event->attr_size != before->attr_size)
		note(recording->notes, NOTE_INFO, "skipped the unknown fields of a %u-byte attr, past byte %d",
		     event->attr_size, KNOWN_ATTR_SIZE);
	bit = lowest_bit_from(attr->sample_type, KNOWN_SAMPLE_BITS);
	if (bit && bit != lowest_bit_from(before->attr.sample_type, KNOWN_SAMPLE_BITS))
		note(recording->notes, NOTE_INFO, "skipped the unknown field of sample_type bit %d in each sample",
		     bit);
	bit = lowest_bit_from(attr->branch_sample_type, KNOWN_BRANCH_BITS);
	if (bit && bit != lowest_bit_from(before->attr.branch_sample_type, KNOWN_BRANCH_BITS))
		note(recording->notes, NOTE_WARNING,
		     "branch_sample_type bit %d is unknown: the fields that follow a sample's branches may be wrong",
		     bit);
	return NULL;
}

struct stint_error *recording_add_event(struct recording *recording, struct cursor attr, struct cursor ids)
{
	size_t size = cursor_left(&attr);
	if (size < PERF_ATTR_SIZE_VER0 || size > MOST_RECORD_BYTES)
		return error_new(STINT_ERROR_DAMAGED, "%s: an event's attr has the impossible size %zu",
				 recording->path, size);
	uint32_t index = recording->events.count;
	if (index == MOST_EVENTS)
		return error_new(STINT_ERROR_LIMIT, "%s has more than the limit of %d events", recording->path,
				 MOST_EVENTS);
	uint8_t *whole = arena_copy(&recording->arena, attr.at, size);
	TRY_ALLOC(whole);
	if (attr.swapped)
		swap_attr(whole, size);
	struct recorded_event *event = VECTOR_ADD(&recording->events);
	TRY_ALLOC(event);
	*event = (struct recorded_event){ .whole_attr = whole, .attr_size = size, .leader = index, .group_size = 1 };
	memcpy(&event->attr, whole, MIN(size, sizeof(event->attr)));
	event->layout = sample_layout_of(&event->attr);
	while (cursor_left(&ids) >= sizeof(uint64_t)) {
		struct event_id *id = SET_ADD(&recording->ids, cursor_u64(&ids));
		TRY_ALLOC(id && VECTOR_PUSH(&event->ids, id->key));
		id->event = index;
	}
	return check_novelties(recording, event);
}

static struct stint_error *absorb_attr(struct recording *recording, struct cursor body)
{
	struct cursor peek = body;
	cursor_u32(&peek);
	uint32_t size = cursor_u32(&peek);
	struct cursor attr = cursor_part(&body, size ? size : PERF_ATTR_SIZE_VER0);
	return recording_add_event(recording, attr, body);
}

struct stint_error *recording_list_build_id(struct recording *recording, struct listed_build_id entry)
{
	entry.path = arena_string(&recording->arena, entry.path, strlen(entry.path));
	TRY_ALLOC(entry.path && VECTOR_PUSH(&recording->build_ids, entry));
	return NULL;
}

struct stint_error *recording_add_build_id(struct recording *recording, uint16_t misc, struct cursor body)
{
	struct listed_build_id entry = { .machine_pid = (int32_t)cursor_u32(&body),
					 .mode = misc & PERF_RECORD_MISC_CPUMODE_MASK };
	const uint8_t *id = cursor_take(&body, BUILD_ID_MOST_BYTES + 4, 1);
	entry.path = cursor_string(&body);
	if (body.overrun)
		return NULL;
	entry.id = build_id_of(id, misc & MISC_BUILD_ID_SIZED ? id[BUILD_ID_MOST_BYTES] : BUILD_ID_MOST_BYTES);
	return recording_list_build_id(recording, entry);
}

static struct stint_error *absorb_update(struct recording *recording, struct cursor body)
{
	uint64_t kind = cursor_u64(&body);
	uint32_t index = recording_event_of_id(recording, cursor_u64(&body));
	if (body.overrun || index == NO_EVENT)
		return NULL;
	struct recorded_event *event = &recording->events.items[index];
	if (kind == EVENT_UPDATE_SCALE) {
		uint64_t bits = cursor_u64(&body);
		memcpy(&event->scale, &bits, sizeof(bits));
	} else if (kind == EVENT_UPDATE_NAME || kind == EVENT_UPDATE_UNIT) {
		const char *text = cursor_string(&body);
		const char **field = kind == EVENT_UPDATE_NAME ? &event->name : &event->unit;
		if (*text)
			TRY_ALLOC(*field = arena_string(&recording->arena, text, strlen(text)));
	}
	return NULL;
}

static struct stint_error *absorb_feature(struct recording *recording, struct cursor body)
{
	uint64_t feature = cursor_u64(&body);
	// An empty one marks the end of the list, with whatever number the writer had not used yet.
	if (!cursor_left(&body) || feature >= FEATURE_BITS)
		return NULL;
	return features_add(recording, feature, body.at, cursor_left(&body));
}

struct stint_error *recording_absorb(struct recording *recording, const uint8_t *record)
{
	struct cursor body = record_body(record);
	switch (record_type(record)) {
	case RECORD_ATTR:
		return absorb_attr(recording, body);
	case RECORD_BUILD_ID:
		return recording_add_build_id(recording, record_misc(record), body);
	case RECORD_EVENT_UPDATE:
		return absorb_update(recording, body);
	case RECORD_FEATURE:
		return absorb_feature(recording, body);
	case RECORD_EVENT_TYPE:
		return recording->swapped || heap_facts_absorb(&recording->heap, record) ? NULL : error_no_memory();
	default:
		return NULL;
	}
}

uint32_t recording_event_of_id(const struct recording *recording, uint64_t id)
{
	if (recording->events.count == 1 || (!id && recording->events.count))
		return 0;
	const struct event_id *found = SET_FIND(&recording->ids, id);
	return found ? found->event : NO_EVENT;
}

bool recording_samples_have(const struct recording *recording, uint64_t fields)
{
	FOR_EACH(event, &recording->events)
		if ((event->attr.sample_type | (event->is_wait ? PERF_SAMPLE_CALLCHAIN : 0)) & fields)
			return true;
	return false;
}

uint32_t recording_heap_event(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->is_heap)
			return event - recording->events.items;
	return NO_EVENT;
}

void recording_release(struct recording *recording)
{
	VECTOR_RELEASE(&recording->heap.sizes);
	FOR_EACH(event, &recording->events)
		VECTOR_RELEASE(&event->ids);
	VECTOR_RELEASE(&recording->events);
	SET_RELEASE(&recording->ids);
	VECTOR_RELEASE(&recording->build_ids);
	tar_free(recording->archive);
	VECTOR_RELEASE(&recording->files);
	arena_release(&recording->arena);
}
