#include "profile/named/lanes.h"

#include "profile/keys/key.h"
#include "stream/walk_chains.h"

enum {
	/// A thread that is followed leaves a record at each tick. After a longer silence its number is another's.
	LONGEST_SILENCE_NS = 4 * WAIT_TICK_NS,
	/// What a sample stands for if its event has no frequency.
	USUAL_SAMPLE_NS = 250000
};

struct named_chain {
	struct {
		uint64_t hash, view;
	} key;
	uint32_t stack;
};

struct lane_reader {
	struct lanes *lanes;
	const struct lanes_request *request;
	struct walk walk;
	size_t stretch_count;
	/// The pieces of a sum of waits come one after another, and have one cause.
	struct {
		const uint8_t *record;
		uint64_t sequence;
		uint32_t cause;
	} last;
	SET(struct named_chain) chains;
	/// Of a chain, from its leaf.
	VECTOR(uint32_t) names;
	struct text text;
};

static void lane_reader_release(struct lane_reader *reader)
{
	walk_release(&reader->walk);
	SET_RELEASE(&reader->chains);
	VECTOR_RELEASE(&reader->names);
	text_release(&reader->text);
}

void lanes_release(struct lanes *lanes)
{
	FOR_EACH(lane, lanes)
		VECTOR_RELEASE(&lane->stretches);
	SET_RELEASE(lanes);
	SET_RELEASE(&lanes->causes);
	SET_RELEASE(&lanes->stacks);
	SET_RELEASE(&lanes->texts);
	strings_release(&lanes->strings);
}

static struct stint_error *start_view(struct viewer *viewer, const struct recording *recording)
{
	viewer->event = recording_wait_event(recording);
	return NULL;
}

static struct stint_error *view_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	return terms.format->is_wait ? viewer_add_wait(viewer, entry, terms, sample) : viewer_add(viewer, entry, terms);
}

static struct stint_error *view_running_time(struct viewer *viewer, struct entry entry,
					     const struct running_time *running)
{
	const struct sample like = { 0, running->time, running->nanoseconds, running->pid, running->tid };
	TRY(viewer_find_spans(viewer, like.time, like.tid, like.period, false));
	return like.period ? viewer_add_unsampled_running(viewer, entry, like) : NULL;
}

/// Each event by itself, and each running time as a sample at UNSAMPLED_RUNNING_FRAME.
static const struct view lives_view = { .start = start_view,
					.take_sample = view_sample,
					.take_running_time = view_running_time };

static struct stint_error *add_text(struct lanes *lanes, const char *text, uint32_t *index)
{
	const char *kept = strings_intern(&lanes->strings, text, strlen(text));
	__auto_type known = kept ? SET_ADD(&lanes->texts, kept) : NULL;
	TRY_ALLOC(known);
	*index = known - lanes->texts.items;
	return NULL;
}

static struct stint_error *push_name(struct lane_reader *reader, const char *name)
{
	TRY_ALLOC(name && VECTOR_ADD(&reader->names));
	return add_text(reader->lanes, name, VECTOR_LAST(&reader->names));
}

static struct stint_error *name_place(struct lane_reader *reader, struct place place, bool is_return)
{
	if (!place.binary)
		return push_name(reader, UNKNOWN_NAME);
	const struct symbol *symbol = place_symbol(&place);
	unsigned wanted = reader->request->source;
	const struct source_frame *frame =
		wanted ? binary_source_at(place.binary, symbol, place.offset, is_return, wanted) : NULL;
	for (; frame && frame->inlined; frame = frame->caller)
		TRY(push_name(reader, binary_symbol_name(place.binary, frame->inlined)));
	if (symbol)
		return push_name(reader, binary_symbol_name(place.binary, symbol));
	const char *file = binary_short_name(place.binary);
	reader->text.count = 0;
	text_format(&reader->text, *file == '[' ? "%s" : "[%s]", file);
	return push_name(reader, text_string(&reader->text));
}

static struct stint_error *find_stack(struct lane_reader *reader, const struct observation *seen, uint32_t *stack)
{
	const struct window *window = reader->walk.window;
	struct words chain;
	TRY(walker_chain(reader->walk.slice.walker, window, seen, &chain));
	uint64_t hash = chain.count ? hash_bytes(chain.bytes, chain.count * sizeof(uint64_t)) : seen->sample.ip;
	uint64_t view = seen->task.space ? space_view(seen->task.space, seen->moment) : 0;
	struct named_chain *known = SET_ADD(&reader->chains, { hash, view });
	TRY_ALLOC(known);
	if (!known->stack) {
		reader->names.count = 0;
		struct chain_walk walk = chain.count ? chain_walk(chain) : chain_walk_of_leaf(&seen->sample);
		for (uint64_t address; chain_next(&walk, &address);)
			if (address != PREEMPTED_FRAME)
				TRY(name_place(reader, window_place(window, seen, walk.mode, address),
					       chain_at_return(&walk, seen->format)));
		while (reader->names.count) {
			uint32_t name = reader->names.items[--reader->names.count];
			const struct lane_stack *longer = SET_ADD(&reader->lanes->stacks, { known->stack, name });
			TRY_ALLOC(longer);
			known->stack = longer - reader->lanes->stacks.items + 1;
		}
	}
	*stack = known->stack;
	return NULL;
}

static struct stint_error *add_cause_text(struct lane_reader *reader, cause_namer *name, uint32_t *index)
{
	reader->text.count = 0;
	name(&reader->text, reader->walk.window, &reader->walk.seen);
	TRY_ALLOC(!reader->text.failed);
	return add_text(reader->lanes, text_string(&reader->text), index);
}

/// Leaves it in `last`.
static struct stint_error *find_cause(struct lane_reader *reader, const struct observation *seen)
{
	if (reader->last.record != seen->entry->record || reader->last.sequence != seen->entry->sequence) {
		const struct wait_cause *woken = window_woken(reader->walk.window, seen);
		struct lane_cause cause = { .key.waker_tid =
						    woken && woken->waker.kind == WAKER_THREAD ? woken->waker.tid : 0 };
		TRY(find_stack(reader, seen, &cause.key.stack));
		TRY(add_cause_text(reader, text_wait_object, &cause.key.object));
		TRY(add_cause_text(reader, text_waker, &cause.key.waker));
		const struct lane_cause *known = SET_ADD(&reader->lanes->causes, cause.key);
		TRY_ALLOC(known);
		reader->last.record = seen->entry->record;
		reader->last.sequence = seen->entry->sequence;
		reader->last.cause = known - reader->lanes->causes.items;
	}
	return NULL;
}

static struct stint_error *name_lane(struct lane_reader *reader, const struct observation *seen,
				     struct thread_lane *lane)
{
	struct lanes *lanes = reader->lanes;
	char buffer[COMM_BUFFER_SIZE];
	const char *name = comm_or_tid(seen->task.comm, seen->sample.tid, buffer);
	const char *line = reader->request->command_lines ? task_command_line(&seen->task, seen->moment) : NULL;
	if (strcmp(name, lanes->texts.items[lane->name].key) != 0)
		TRY(add_text(lanes, name, &lane->name));
	if (line && strcmp(line, lanes->texts.items[lane->command_line].key) != 0)
		TRY(add_text(lanes, line, &lane->command_line));
	return NULL;
}

/// The time that a sample stands for, which ends with it.
static struct lane_stretch stretch_of(const struct lane_reader *reader, const struct observation *seen)
{
	const struct window *window = reader->walk.window;
	const struct perf_event_attr *attr = &seen->format->attr;
	uint64_t since = window->terms ? window->terms[seen->entry - window->entries.items].since : 0;
	if (since)
		return (struct lane_stretch){ since, seen->sample.time + 1 };
	uint64_t length = seen->sample.period;
	if (!seen->format->is_wait && !clock_period_ns(attr))
		length = attr->freq && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : USUAL_SAMPLE_NS;
	return (struct lane_stretch){ seen->sample.time - MIN(length, seen->sample.time), seen->sample.time };
}

/// Extends WHOLE over PART, if the two are alike and at most GAP apart.
static bool join(struct lane_stretch *whole, const struct lane_stretch *part, uint64_t gap)
{
	if (whole->kind != part->kind || part->start > whole->end + gap || whole->start > part->end + gap)
		return false;
	whole->start = MIN(whole->start, part->start);
	whole->end = MAX(whole->end, part->end);
	return true;
}

static struct stint_error *add_stretch(struct lane_reader *reader, struct thread_lane *lane,
				       struct lane_stretch stretch)
{
	reader->stretch_count++;
	return VECTOR_PUSH(&lane->stretches, stretch) ? NULL : error_no_memory();
}

/// Makes it part of the lane's latest stretch, or else adds it.
static struct stint_error *cover(struct lane_reader *reader, struct thread_lane *lane, struct lane_stretch stretch,
				 uint64_t gap)
{
	if (lane->open && join(&lane->stretches.items[lane->open - 1], &stretch, gap))
		return NULL;
	TRY(add_stretch(reader, lane, stretch));
	lane->open = lane->stretches.count;
	return NULL;
}

static struct stint_error *take(struct lane_reader *reader, const struct observation *seen)
{
	struct lanes *lanes = reader->lanes;
	struct thread_lane *lane = SET_ADD(lanes, { seen->sample.pid, seen->sample.tid });
	TRY_ALLOC(lane);
	TRY(name_lane(reader, seen, lane));
	struct lane_stretch stretch = stretch_of(reader, seen);
	const uint64_t length = stretch.end - stretch.start;
	if (!seen->format->is_wait && seen->sample.ip != UNSAMPLED_RUNNING_FRAME) {
		stretch.kind = STRETCH_SAMPLED;
		// Samples are never quite evenly apart.
		return lane->is_followed ? NULL : cover(reader, lane, stretch, MIN(length, NS_PER_MS) / 2);
	}
	if ((lane->is_followed = lanes->has_every_wait))
		TRY(cover(reader, lane, stretch, LONGEST_SILENCE_NS));
	if (!seen->format->is_wait)
		return NULL;
	stretch.kind = sample_state(seen->format, &seen->sample) == STATE_BLOCKED ? STRETCH_BLOCKED : STRETCH_PREEMPTED;
	stretch.gaps_ns = MIN(length - MIN(seen->sample.period, length), UINT32_MAX);
	TRY(find_cause(reader, seen));
	stretch.cause = reader->last.cause;
	return add_stretch(reader, lane, stretch);
}

static struct stint_error *take_samples(struct lane_reader *reader, uint32_t running_event)
{
	const struct filter *filter = reader->request->filter;
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&reader->walk, &seen));
		if (!seen)
			return NULL;
		// The idle task is no thread of anyone's, and perf's sums of waits have no time.
		if (seen->sample.tid <= 0 || seen->sample.time >= FIRST_FALSE_TIME ||
		    !(seen->entry->event == running_event || seen->format->is_wait ||
		      seen->sample.ip == UNSAMPLED_RUNNING_FRAME) ||
		    (filter_picks_tasks(filter) && !filter_shows_task(filter, &seen->task)))
			continue;
		if (reader->stretch_count >= MOST_STRETCHES) {
			reader->lanes->cut_at = seen->sample.time;
			return NULL;
		}
		TRY(take(reader, seen));
	}
}

static struct stint_error *take_path(struct lanes *lanes, const struct path_visits *path)
{
	FOR_EACH(visit, path) {
		struct thread_lane *lane = SET_FIND(lanes, { visit->pid, visit->tid });
		const struct time_span *span = &visit->span;
		if (!lane || (lanes->cut_at && span->start > lanes->cut_at))
			continue;
		const struct lane_stretch stretch = { span->start, span->end,
						      MIN(span->end - span->start - span->nanoseconds, UINT32_MAX),
						      .kind = STRETCH_CRITICAL };
		TRY_ALLOC(VECTOR_PUSH(&lane->stretches, stretch));
	}
	return NULL;
}

static int compare_stretches(const void *first, const void *second, void *unused)
{
	const struct lane_stretch *a = first, *b = second;
	return COMPARE(a->start, b->start) ?: COMPARE(+a->kind, +b->kind) ?: COMPARE(+a->cause, +b->cause);
}

/// A long wait is told late, and may have drawn its running back over earlier running.
static void settle(struct thread_lane *lane)
{
	VECTOR_SORT(&lane->stretches, compare_stretches, NULL);
	size_t kept = 0, running = SIZE_MAX;
	FOR_EACH(stretch, &lane->stretches) {
		if (stretch->kind == STRETCH_SAMPLED && lane->is_followed)
			continue;
		stretch->kind = stretch->kind == STRETCH_SAMPLED ? STRETCH_RUNNING : stretch->kind;
		if (running < kept && join(&lane->stretches.items[running], stretch, 0))
			continue;
		running = stretch->kind == STRETCH_RUNNING ? kept : running;
		lane->stretches.items[kept++] = *stretch;
	}
	lane->stretches.count = kept;
}

struct stint_error *lanes_read(struct lanes *lanes, struct stream *stream, const struct lanes_request *request)
{
	const struct recording *recording = stream_recording(stream);
	const struct filter *filter = request->filter;
	uint32_t empty;
	TRY(add_text(lanes, "", &empty));
	lanes->has_every_wait =
		recording_has_running_times(recording) && filter->times.count < 2 && !filter->cpus.count;
	TRY(lanes->has_every_wait ? stream_set_view(stream, &lives_view) : stream_join_cores(stream));
	stream_time_cuts(stream)->slot_ns = 1;
	SCOPED(lane_reader) reader = { lanes, request };
	walk_begin(&reader.walk, stream,
		   &(struct walk_options){ { .time_order = true }, MEND_NOTHING, filter, .keeps_hidden = true });
	TRY(take_samples(&reader, recording_cpu_event(recording)));
	TRY(take_path(lanes, request->path));
	FOR_EACH(lane, lanes)
		settle(lane);
	return NULL;
}
