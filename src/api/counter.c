// Counting a region: a meter whose target is the caller.
#include "api/caller.h"
#include "count/meter.h"
#include "event/core_kinds.h"

struct stint_counter {
	struct note_relay relay;
	struct own_target own;
	struct target *target;
	struct event_list events;
	struct meter meter;
	/// One for each event. The kinds of core of a hybrid CPU are summed in the first one's.
	struct stint_count *counts;
};

static void stint_counter_free(struct stint_counter *counter)
{
	meter_release(&counter->meter);
	event_list_release(&counter->events);
	target_drop(&counter->target);
	free(counter->counts);
	free(counter);
}
DEFINE_OWNED(stint_counter)

static struct stint_error *open_meter(struct stint_counter *counter)
{
	const struct notes *notes = &counter->relay.notes;
	FOR_EACH(event, &counter->events)
		if (event->tool)
			return error_cure(error_new(STINT_ERROR_USAGE, "only `stint stat` measures %s", event->name),
					  "Use clock_gettime() or getrusage().");
	TRY(target_new(&counter->own.options, 0, notes, &counter->target));
	TRY(meter_open(&counter->meter, &counter->events, counter->target, &(struct meter_options){ .notes = notes }));
	for (size_t index = 0; index < counter->events.count; index++)
		if (meter_failure(&counter->meter, index))
			return error_copy(meter_failure(&counter->meter, index));
	if (counter->meter.counters->kernel_hidden)
		note(notes, NOTE_INFO, "counting user space only: perf_event_paranoid hides the kernel from this user");
	return NULL;
}

static size_t first_twin(const struct event_list *events, size_t index)
{
	size_t first = 0;
	while (first < index &&
	       (events->items[first].origin != events->items[index].origin || events->items[index].uncore))
		first++;
	return first;
}

static struct stint_error *link_counts(struct stint_counter *counter)
{
	struct event_list *events = &counter->events;
	TRY_ALLOC(counter->counts = calloc(events->count, sizeof(*counter->counts)));
	struct stint_count *last = NULL;
	for (size_t index = 0; index < events->count; index++) {
		struct stint_count *count = &counter->counts[first_twin(events, index)];
		if (count->event) {
			SCOPED(text) name = { 0 };
			text_name_on_any_core(&name, events->items[index].name);
			TRY_ALLOC(count->event = arena_string(&events->arena, text_string(&name), name.count));
			continue;
		}
		count->event = events->items[index].name;
		if (last)
			last->next = count;
		last = count;
	}
	return NULL;
}

struct stint_error *stint_counter_open(const char *events, const struct stint_counter_options *given,
				       struct stint_counter **out)
{
	*out = NULL;
	TRY(require_given(events, "the list of events"));
	struct stint_counter_options options;
	TRY(TAKE_SIZED(given, &options));
	OWNED(stint_counter) counter = calloc(1, sizeof(*counter));
	TRY_ALLOC(counter);
	note_relay_init(&counter->relay, options.on_note, options.note_context);
	TRY(own_target_init(&counter->own, options.flags));
	counter->events.notes = &counter->relay.notes;
	TRY(event_list_parse(&counter->events, events));
	TRY(open_meter(counter));
	TRY(link_counts(counter));
	*out = TAKE(counter);
	return NULL;
}

struct stint_error *stint_counter_start(struct stint_counter *counter)
{
	return meter_switch(&counter->meter, NULL, true);
}

struct stint_error *stint_counter_stop(struct stint_counter *counter)
{
	return meter_switch(&counter->meter, NULL, false);
}

struct stint_error *stint_counter_read(struct stint_counter *counter, const struct stint_count **counts)
{
	*counts = NULL;
	TRY(meter_read(&counter->meter, NULL, false));
	const struct tally *tally = &counter->meter.tally;
	for (size_t i = 0; i < tally->count; i++) {
		struct stint_count *count = &counter->counts[first_twin(&counter->events, i)];
		if (count == &counter->counts[i])
			*count = (struct stint_count){ count->next, count->event };
		uint64_t enabled_ns = 0;
		FOR_EACH(cell, &tally->items[i].cells) {
			count->value += cell->total.value;
			count->running_ns += cell->total.running_ns;
			enabled_ns += cell->total.enabled_ns;
		}
		// Twins are enabled together, and run in turns.
		count->enabled_ns = MAX(MAX(count->enabled_ns, enabled_ns), count->running_ns);
	}
	*counts = counter->counts;
	return NULL;
}

void stint_counter_close(struct stint_counter *counter)
{
	stint_counter_drop(&counter);
}
