// The instruments that one recording uses. Each function calls its namesake in `struct instrument` for all of them.
#pragma once

#include "record/instruments/instrument.h"

struct used_instrument {
	const struct instrument *instrument;
	void *state;
	/// Its events in the list.
	size_t first_event, event_count;
};

/// A zeroed one has none.
struct instruments {
	VECTOR_OF(struct used_instrument);
	/// Of all together.
	struct instrument_needs needs;
	/// Those that they connected.
	VECTOR(struct ring *) rings;
	int call_frame_readers;
};

/// Chooses those that the options ask for.
MUST_USE struct stint_error *instruments_plan(struct instruments *instruments, struct record_options *options);
MUST_USE struct stint_error *instruments_prepare_command(struct instruments *instruments,
							 const struct record_options *options,
							 struct environment *environment);
MUST_USE struct stint_error *instruments_add_events(struct instruments *instruments, struct event_list *events);

/// Whether one of them added the event at INDEX.
bool instruments_own(const struct instruments *instruments, size_t index);

/// Fills in `own` for each.
MUST_USE struct stint_error *instruments_open(struct instruments *instruments, struct instrument_setting setting);
MUST_USE struct stint_error *instruments_describe(struct instruments *instruments, struct written_event *listed,
						  size_t count, struct event_layouts *layouts);
MUST_USE struct stint_error *instruments_connect(struct instruments *instruments, struct backlog *backlog);

MUST_USE struct stint_error *instruments_attach(struct instruments *instruments);
MUST_USE struct stint_error *instruments_start(struct instruments *instruments, bool on);

/// NAME is that of one of the EVENTS, or empty for all.
MUST_USE struct stint_error *instruments_enable(struct instruments *instruments, const struct event_list *events,
						const char *name, bool on);

/// Those after one that drops the record do not see it.
MUST_USE static inline struct stint_error *instruments_see(struct instruments *instruments, const uint8_t *record,
							   bool *is_kept)
{
	for (size_t i = 0; i < instruments->count && *is_kept; i++)
		if (instruments->items[i].instrument->see)
			TRY(instruments->items[i].instrument->see(instruments->items[i].state, record, is_kept));
	return NULL;
}

void instruments_begin_pass(struct instruments *instruments);
MUST_USE struct stint_error *instruments_end_pass(struct instruments *instruments);
uint64_t instruments_patience_ns(const struct instruments *instruments);

/// EARLIEST starts as 0, which is no time.
MUST_USE struct stint_error *instruments_end_round(struct instruments *instruments, const struct text **records,
						   uint64_t *earliest);
MUST_USE struct stint_error *instruments_end_file(struct instruments *instruments);
void instruments_conclude(const struct instruments *instruments, uint64_t lost);
void instruments_release(struct instruments *instruments);
