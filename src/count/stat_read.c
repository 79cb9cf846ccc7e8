#include "count/stat_file.h"
#include "event/core_kinds.h"
#include "event/describe.h"
#include "event/generic.h"
#include "perfdata/records.h"

#include <inttypes.h>
#include <math.h>

enum {
	/// Finding twins and ratios compares each event with every other.
	MOST_COUNTED_EVENTS = 4096
};

static struct stint_error *read_threads(struct stat_replay *replay, struct cursor *body)
{
	replay->tids.count = 0;
	for (uint64_t count = cursor_u64(body); count; count--) {
		pid_t tid = (pid_t)cursor_u64(body);
		const char *name = cursor_take(body, 16, 1);
		if (!name)
			break;
		TRY_ALLOC(VECTOR_PUSH(&replay->tids, tid));
		TRY(tally_name_thread(&replay->tally, tid, name, 16));
	}
	return NULL;
}

/// One that we do not store, such as by cache, shows everything summed.
static enum aggregation aggregation_of(uint64_t stored, bool numbered_as_perf_7)
{
	if (!numbered_as_perf_7 && stored > stored_aggregation(BY_DIE))
		return stored == 4 ? BY_CORE : stored == 5 ? BY_THREAD : stored == 7 ? BY_NODE : BY_NOTHING;
	for (enum aggregation aggregation = BY_NOTHING; aggregation <= BY_THREAD; aggregation++)
		if (stored_aggregation(aggregation) == stored)
			return aggregation;
	return BY_NOTHING;
}

static void read_config(struct stat_config *config, struct cursor *body)
{
	uint64_t stored = stored_aggregation(BY_NOTHING);
	bool seen = false, numbered_as_perf_7 = false;
	for (uint64_t count = cursor_u64(body); count && !body->overrun; count--) {
		uint64_t tag = cursor_u64(body), value = cursor_u64(body);
		// Only perf 7 writes a cache level, and only stint repeats the aggregation.
		numbered_as_perf_7 |= tag == STAT_TAG_CACHE_LEVEL || (tag == STAT_TAG_AGGREGATION && seen);
		if (tag == STAT_TAG_AGGREGATION && !seen) {
			stored = value;
			seen = true;
		} else if (tag == STAT_TAG_INTERVAL) {
			config->interval_ms = value;
		} else if (tag == STAT_TAG_SCALE) {
			config->unscaled = !value;
		}
	}
	config->aggregation = aggregation_of(stored, numbered_as_perf_7);
}

static void find_origin(struct tally *tally)
{
	struct event *event = &VECTOR_LAST(tally)->event;
	event->origin = tally->count - 1;
	for (size_t index = tally->count - 1; index--;) {
		struct event *other = &tally->items[index].event;
		if (events_are_twins(&event->attr, event->name, &other->attr, other->name)) {
			event->origin = other->origin;
			event->uncore = other->uncore =
				!attr_core_kind(&event->attr) && !strcmp(event->name, other->name);
		}
		// An event that was asked for twice starts a family of its own.
		if (event->origin == other->origin ||
		    (!strcmp(event->name, other->name) && event->attr.type == other->attr.type))
			return;
	}
}

static struct stint_error *add_event(struct tally *tally, const struct recorded_event *recorded)
{
	SCOPED(text) name = { 0 };
	if (!recorded->name)
		event_attr_name(&recorded->attr, &name);
	struct event event = {
		.name = recorded->name ?: text_string(&name),
		.attr = recorded->attr,
		.leader = recorded->leader,
		.scale = isfinite(recorded->scale) && recorded->scale > 0 ? recorded->scale : 1,
		.unit = recorded->unit ?: "",
	};
	struct generic_event generic;
	if (generic_event_find(event.name, &generic))
		event.tool = generic.tool;
	TRY(tally_add_event(tally, &event, recorded->ids.count));
	find_origin(tally);
	return NULL;
}

/// Done as late as possible, when every record that describes the events has passed.
static struct stint_error *add_events(struct stat_replay *replay)
{
	const struct recording *recording = reader_recording(replay->reader);
	if (recording->events.count > MOST_COUNTED_EVENTS)
		return error_new(STINT_ERROR_LIMIT, "%s counts more than %d events", recording->path,
				 MOST_COUNTED_EVENTS);
	while (replay->tally.count < recording->events.count)
		TRY(add_event(&replay->tally, &recording->events.items[replay->tally.count]));
	return NULL;
}

static struct stint_error *read_count(struct stat_replay *replay, struct cursor *body)
{
	const struct recording *recording = reader_recording(replay->reader);
	TRY(add_events(replay));
	uint64_t id = cursor_u64(body);
	struct cell_key key = { .event = recording_event_of_id(recording, id) };
	key.cpu = cursor_u32(body);
	key.thread = cursor_u32(body);
	const void *reading = cursor_take(body, 1, sizeof(struct reading));
	// perf writes zeros under the id 0 for an event that it could not open.
	if (!reading || !id)
		return NULL;
	if (key.event >= replay->tally.count)
		return error_new(STINT_ERROR_DAMAGED, "%s holds a count for the unknown id %" PRIu64, recording->path,
				 id);
	struct tallied_event *event = &replay->tally.items[key.event];
	struct cell_position *known = SET_FIND(&replay->positions, key);
	if (!known) {
		TRY_ALLOC(known = SET_ADD(&replay->positions, key));
		known->position = (uint32_t)event->cells.count;
		pid_t tid = key.thread < replay->tids.count ? replay->tids.items[key.thread] : -1;
		TRY_ALLOC(VECTOR_PUSH(&event->cells, (struct cell){ (int)key.cpu, tid, id }));
	}
	memcpy(&event->cells.items[known->position].total, reading, sizeof(struct reading));
	return NULL;
}

/// An event without counts still gets a row, in the first place that any event has.
static struct stint_error *end_round(struct stat_replay *replay, struct cursor *body)
{
	TRY(add_events(replay));
	cursor_u64(body);
	replay->tally.elapsed_ns = cursor_u64(body);
	struct cell first = { .cpu = -1, .tid = -1 };
	if (replay->positions.count) {
		const struct cell *cell = replay->tally.items[replay->positions.items->key.event].cells.items;
		first = (struct cell){ .cpu = cell->cpu, .tid = cell->tid };
	}
	FOR_EACH(event, &replay->tally)
		if (!event->cells.count)
			TRY_ALLOC(VECTOR_PUSH(&event->cells, first));
	return NULL;
}

struct stint_error *stat_replay_next(struct stat_replay *replay, bool *found)
{
	tally_end_interval(&replay->tally);
	for (*found = false; !*found;) {
		struct record record;
		TRY(reader_next(replay->reader, &record));
		if (!record.bytes)
			break;
		struct cursor body = record_body(record.bytes);
		if (record.type == RECORD_THREAD_MAP)
			TRY(read_threads(replay, &body));
		else if (record.type == RECORD_STAT_CONFIG)
			read_config(&replay->config, &body);
		else if (record.type == RECORD_STAT)
			TRY(read_count(replay, &body));
		else if (record.type == RECORD_STAT_ROUND)
			TRY(end_round(replay, &body));
		if (body.overrun)
			return error_new(STINT_ERROR_DAMAGED, "the record at byte %" PRIu64 " of %s is too short",
					 record.offset, reader_recording(replay->reader)->path);
		*found = record.type == RECORD_STAT_ROUND;
		reader_release_before(replay->reader, record.block);
	}
	return NULL;
}

void stat_replay_release(struct stat_replay *replay)
{
	tally_release(&replay->tally);
	VECTOR_RELEASE(&replay->tids);
	SET_RELEASE(&replay->positions);
}
