#include "record/instruments/instruments.h"

#include "record/instruments/list.h"

#define DECLARE(name) extern const struct instrument name##_instrument;
#define ADDRESS(name) &name##_instrument,
FOR_EACH_INSTRUMENT(DECLARE)
static const struct instrument *const all[] = { FOR_EACH_INSTRUMENT(ADDRESS) };

struct stint_error *instruments_plan(struct instruments *instruments, struct record_options *options)
{
	struct instrument_needs *sum = &instruments->needs;
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		struct instrument_needs needs = { 0 };
		TRY(all[i]->plan(options, &needs));
		if (!needs.is_wanted)
			continue;
		TRY_ALLOC(VECTOR_PUSH(instruments, (struct used_instrument){ all[i] }));
		sum->default_event = sum->default_event ?: needs.default_event;
		sum->follows_threads |= needs.follows_threads;
	}
	return NULL;
}

struct stint_error *instruments_prepare_command(struct instruments *instruments, const struct record_options *options,
						struct environment *environment)
{
	FOR_EACH(used, instruments)
		if (used->instrument->prepare_command)
			TRY(used->instrument->prepare_command(options, environment, &used->state));
	return NULL;
}

struct stint_error *instruments_add_events(struct instruments *instruments, struct event_list *events)
{
	FOR_EACH(used, instruments) {
		if (!used->instrument->add_events)
			continue;
		used->first_event = events->count;
		TRY(used->instrument->add_events(events));
		used->event_count = events->count - used->first_event;
	}
	return NULL;
}

bool instruments_own(const struct instruments *instruments, size_t index)
{
	FOR_EACH(used, instruments)
		if (index >= used->first_event && index < used->first_event + used->event_count)
			return true;
	return false;
}

struct stint_error *instruments_open(struct instruments *instruments, struct instrument_setting setting)
{
	instruments->call_frame_readers = -1;
	setting.call_frame_readers = &instruments->call_frame_readers;
	FOR_EACH(used, instruments) {
		if (!used->instrument->open)
			continue;
		setting.own = used->event_count ? &setting.events->items[used->first_event] : NULL;
		TRY(used->instrument->open(&setting, &used->state));
	}
	return NULL;
}

struct stint_error *instruments_describe(struct instruments *instruments, struct written_event *listed, size_t count,
					 struct event_layouts *layouts)
{
	FOR_EACH(used, instruments)
		if (used->instrument->describe)
			TRY(used->instrument->describe(used->state, listed, count, layouts));
	return NULL;
}

struct stint_error *instruments_connect(struct instruments *instruments, struct backlog *backlog)
{
	FOR_EACH(used, instruments) {
		if (!used->instrument->connect)
			continue;
		const struct instrument_rings rings = used->instrument->connect(used->state, backlog);
		FOR_EACH(ring, &rings)
			TRY_ALLOC(VECTOR_PUSH(&instruments->rings, ring));
	}
	return NULL;
}

struct stint_error *instruments_attach(struct instruments *instruments)
{
	FOR_EACH(used, instruments)
		if (used->instrument->attach)
			TRY(used->instrument->attach(used->state));
	return NULL;
}

struct stint_error *instruments_start(struct instruments *instruments, bool on)
{
	FOR_EACH(used, instruments)
		if (used->instrument->start)
			TRY(used->instrument->start(used->state, on));
	return NULL;
}

struct stint_error *instruments_enable(struct instruments *instruments, const struct event_list *events,
				       const char *name, bool on)
{
	FOR_EACH(used, instruments) {
		if (!used->instrument->enable)
			continue;
		bool is_meant = !*name;
		for (size_t i = 0; i < used->event_count; i++)
			is_meant |= !strcmp(events->items[used->first_event + i].name, name);
		if (is_meant)
			TRY(used->instrument->enable(used->state, on));
	}
	return NULL;
}

void instruments_begin_pass(struct instruments *instruments)
{
	FOR_EACH(used, instruments)
		if (used->instrument->begin_pass)
			used->instrument->begin_pass(used->state);
}

struct stint_error *instruments_end_pass(struct instruments *instruments)
{
	FOR_EACH(used, instruments)
		if (used->instrument->end_pass)
			TRY(used->instrument->end_pass(used->state));
	return NULL;
}

uint64_t instruments_patience_ns(const struct instruments *instruments)
{
	uint64_t least = UINT64_MAX;
	FOR_EACH(used, instruments) {
		if (!used->instrument->patience_ns)
			continue;
		uint64_t ns = used->instrument->patience_ns(used->state);
		least = MIN(least, ns);
	}
	return least;
}

struct stint_error *instruments_end_round(struct instruments *instruments, const struct text **records,
					  uint64_t *earliest)
{
	FOR_EACH(used, instruments) {
		if (!used->instrument->end_round)
			continue;
		uint64_t time = 0;
		TRY(used->instrument->end_round(used->state, records, &time));
		if (time && (!*earliest || time < *earliest))
			*earliest = time;
	}
	return NULL;
}

struct stint_error *instruments_end_file(struct instruments *instruments)
{
	FOR_EACH(used, instruments)
		if (used->instrument->end_file)
			TRY(used->instrument->end_file(used->state));
	return NULL;
}

void instruments_conclude(const struct instruments *instruments, uint64_t lost)
{
	FOR_EACH(used, instruments)
		if (used->instrument->conclude)
			used->instrument->conclude(used->state, lost);
}

void instruments_release(struct instruments *instruments)
{
	FOR_EACH(used, instruments)
		if (used->state && used->instrument->close)
			used->instrument->close(used->state);
	VECTOR_RELEASE(&instruments->rings);
	VECTOR_RELEASE(instruments);
}
