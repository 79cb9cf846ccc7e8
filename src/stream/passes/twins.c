// Shows the kinds of core of a hybrid CPU as one event: the first twin takes the others' samples, and their common
// name.
#include "event/core_kinds.h"
#include "stream/passes/pass.h"

enum {
	/// At most a list of events lies between twins. The limit keeps a file with thousands of them quick.
	MOST_EVENTS_BETWEEN = 256
};

struct twins {
	/// For each event, the one that stands for it.
	VECTOR_OF(uint32_t);
	bool any;
};

/// One event's attr will say how to read the samples of both.
static bool samples_are_alike(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->sample_type == b->sample_type && a->read_format == b->read_format &&
	       a->branch_sample_type == b->branch_sample_type && a->sample_regs_user == b->sample_regs_user &&
	       a->sample_regs_intr == b->sample_regs_intr &&
	       (a->sample_type & PERF_SAMPLE_PERIOD || a->sample_period == b->sample_period);
}

/// An event that was asked for twice makes two sets of twins.
static bool has_kind(const struct twins *twins, const struct recorded_event *events, uint32_t first, uint32_t kind)
{
	for (size_t index = first; index < twins->count; index++)
		if (twins->items[index] == first && attr_pmu_type(&events[index].attr) == kind)
			return true;
	return false;
}

static uint32_t first_twin(const struct twins *twins, const struct recorded_event *events, uint32_t index)
{
	const struct recorded_event *own = &events[index];
	for (uint32_t first = index - MIN(index, MOST_EVENTS_BETWEEN); first < index; first++)
		if (twins->items[first] == first &&
		    events_are_twins(&events[first].attr, events[first].name, &own->attr, own->name) &&
		    samples_are_alike(&events[first].attr, &own->attr) &&
		    !has_kind(twins, events, first, attr_pmu_type(&own->attr)))
			return first;
	return index;
}

static struct stint_error *drop_kind(struct recording *recording, struct recorded_event *event)
{
	SCOPED(text) name = { 0 };
	text_name_on_any_core(&name, event->name);
	const char *common = arena_string(&recording->arena, text_string(&name), name.count);
	TRY_ALLOC(common && !name.failed);
	event->name = common;
	if (attr_core_kind(&event->attr))
		event->attr.config &= PERF_HW_EVENT_MASK;
	return NULL;
}

/// Joins the events that are new since the last call. They must have names.
static struct stint_error *describe(void *state, const struct pass_setting *setting)
{
	if (!setting->joins_cores)
		return NULL;
	struct twins *twins = state;
	struct recording *recording = setting->recording;
	struct recorded_event *events = recording->events.items;
	size_t known = twins->count;
	while (twins->count < recording->events.count) {
		uint32_t first = first_twin(twins, events, twins->count);
		TRY_ALLOC(VECTOR_PUSH(twins, first));
	}
	for (size_t index = known; index < twins->count; index++) {
		uint32_t first = twins->items[index];
		if (first == index)
			continue;
		twins->any = true;
		// The name is made from this twin's, since a third kind of core finds the first renamed.
		events[first].name = events[index].name;
		TRY(drop_kind(recording, &events[first]));
	}
	return NULL;
}

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	const struct twins *twins = state;
	return twins->any ? PASS_RUNS : 0;
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	const struct twins *twins = state;
	struct census *census = setting->census;
	FOR_EACH(entry, &window->entries)
		if (entry->event < twins->count)
			entry->event = twins->items[entry->event];
	for (size_t index = 0; index < MIN(twins->count, census->events.count); index++) {
		uint64_t samples = census->events.items[index].samples;
		census->events.items[index].samples = 0;
		census->events.items[twins->items[index]].samples += samples;
	}
	return NULL;
}

static void release(void *state)
{
	struct twins *twins = state;
	VECTOR_RELEASE(twins);
}

const struct pass twins_pass = { sizeof(struct twins), describe, needs, .run = run, .release = release };
