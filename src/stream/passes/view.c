#include "stream/passes/view.h"

#include "event/event.h"
#include "perfdata/waits.h"

enum {
	WORD = sizeof(uint64_t),
	/// A marker and a frame.
	MARK_WORDS = 2
};

static bool counts_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static unsigned fitness_for_cpu_time(const struct perf_event_attr *attr)
{
	if (!attr->sample_period)
		return 0;
	if (attr_is_clock(attr) || counts_cycles(attr))
		return 2;
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

uint32_t recording_cpu_event(const struct recording *recording)
{
	uint32_t best = NO_EVENT, most = 0;
	FOR_EACH(event, &recording->events) {
		if (fitness_for_cpu_time(&event->attr) > most) {
			most = fitness_for_cpu_time(&event->attr);
			best = event - recording->events.items;
		}
	}
	return best;
}

uint32_t recording_wait_event(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->is_wait)
			return event - recording->events.items;
	return NO_EVENT;
}

bool recording_has_running_times(const struct recording *recording)
{
	uint32_t index = recording_wait_event(recording);
	const struct recorded_event *event = index == NO_EVENT ? NULL : &recording->events.items[index];
	return event && event->attr.sample_type & PERF_SAMPLE_WEIGHT && !has_raw_waits(event);
}

/// Cycles say only how a known running time is shared, and not even that if they leave out the kernel's part of it.
static uint32_t event_of_wall_time(const struct recording *recording)
{
	uint32_t cycles = NO_EVENT;
	FOR_EACH(event, &recording->events) {
		const struct perf_event_attr *attr = &event->attr;
		if (attr->sample_period && attr_is_clock(attr))
			return event - recording->events.items;
		if (cycles == NO_EVENT && attr->sample_period && counts_cycles(attr) && !attr->exclude_kernel &&
		    !attr->exclude_user)
			cycles = event - recording->events.items;
	}
	return recording_has_running_times(recording) ? cycles : NO_EVENT;
}

bool recording_has_wall_time(const struct recording *recording)
{
	return recording_wait_event(recording) != NO_EVENT && event_of_wall_time(recording) != NO_EVENT;
}

static struct stint_error *refuse_as_time(const struct recording *recording)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "the samples of %s in %s cannot be turned into time",
				    recording->events.items[recording_cpu_event(recording)].name, recording->path),
			  "Use --view cpu and --view wait, or record with -e cpu-clock.");
}

static struct stint_error *check_events(const struct viewer *viewer, const struct recording *recording)
{
	if (viewer->view != VIEW_CPU && viewer->wait_event == NO_EVENT)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s holds no waits", recording->path),
				  "Record with --off-cpu, or use `stint profile`.");
	if (viewer->view != VIEW_WAIT && viewer->cpu_event == NO_EVENT)
		return error_cure(error_new(STINT_ERROR_USAGE, "no event in %s samples running code", recording->path),
				  "Record cycles or cpu-clock too.");
	return viewer->view == VIEW_WALL && !recording_has_wall_time(recording) ? refuse_as_time(recording) : NULL;
}

/// Of the samples that are made here.
static struct recorded_event made_format(bool is_wait)
{
	struct recorded_event format = { .is_wait = is_wait, .has_given_chains = true };
	format.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
				  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP;
	format.layout = sample_layout_of(&format.attr);
	return format;
}

struct stint_error *viewer_choose_events(struct viewer *viewer, struct recording *recording)
{
	viewer->cpu_event = recording_cpu_event(recording);
	viewer->wait_event = recording_wait_event(recording);
	viewer->running_format = made_format(false);
	viewer->waiting_format = made_format(true);
	if (!viewer->view)
		return NULL;
	TRY(check_events(viewer, recording));
	FOR_EACH(event, &recording->events)
		event->group_size = 1;
	if (viewer->view != VIEW_WALL)
		return NULL;
	recording->events.items[viewer->wait_event].name = WALL_EVENT_NAME;
	viewer->cpu_event = event_of_wall_time(recording);
	const struct perf_event_attr *attr = &recording->events.items[viewer->cpu_event].attr;
	if (attr_is_clock(attr))
		viewer->shares.clock_period_ns = attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
	return NULL;
}

bool viewer_is_needed(const struct viewer *viewer)
{
	return viewer->view || viewer->wait_event != NO_EVENT;
}

/// A record in made_format(). A sample without a chain gets its own address for one.
static const uint8_t *make_record(struct arena *arena, const struct sample *sample, uint64_t cgroup)
{
	bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;
	const uint64_t alone[] = { in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER, sample->ip };
	struct words chain = sample->chain;
	if (chain.count < MARK_WORDS)
		chain = (struct words){ (const uint8_t *)alone, COUNT_OF(alone) };
	struct {
		struct perf_event_header header;
		uint64_t ip;
		int32_t pid, tid;
		uint64_t time;
		int32_t cpu, unused;
		uint64_t depth;
	} head = { .ip = sample->ip, sample->pid, sample->tid, sample->time, sample->cpu };
	size_t fixed = sizeof(head) + sizeof(cgroup);
	head.depth = MIN(chain.count, (MOST_RECORD_BYTES - fixed) / WORD);
	head.header = (struct perf_event_header){ PERF_RECORD_SAMPLE, sample->mode, fixed + head.depth * WORD };
	uint8_t *record = arena_alloc(arena, head.header.size);
	if (record)
		store_u64(mempcpy(mempcpy(record, &head, sizeof(head)), chain.bytes, head.depth * WORD), cgroup);
	return record;
}

/// A copy of a sample's record with WAITING_FRAME before its chain, if that is whole and the record can hold more.
static const uint8_t *mark_waiting(struct arena *arena, const struct recorded_event *format, const uint8_t *record)
{
	const uint64_t mark[MARK_WORDS] = { PERF_CONTEXT_USER, WAITING_FRAME };
	size_t size = record_size(record);
	struct sample sample;
	if (!sample_decode(format, record, &sample) || !sample.chain.count || has_stack_copies(&format->attr) ||
	    size + sizeof(mark) > MOST_RECORD_BYTES)
		return record;
	uint8_t *marked = arena_alloc(arena, size + sizeof(mark));
	if (!marked)
		return NULL;
	size_t head = sample.chain.bytes - record;
	memcpy(mempcpy(mempcpy(marked, record, head), mark, sizeof(mark)), sample.chain.bytes, size - head);
	store_u64(marked + head - WORD, sample.chain.count + MARK_WORDS);
	store_u16(marked + offsetof(struct perf_event_header, size), size + sizeof(mark));
	return marked;
}

/// Makes `spans` those of the record with this time and thread. Without any of its own, a wait ends at its time, and a
/// sum is spread over a tick.
static struct stint_error *find_spans(struct viewer *viewer, uint64_t time, int32_t tid, uint64_t nanoseconds,
				      bool is_sum)
{
	if (viewer->spans_time != time || viewer->spans_tid != tid)
		viewer->spans.count = 0;
	viewer->spans_time = 0;
	uint64_t length = MIN(MAX(nanoseconds, is_sum ? WAIT_TICK_NS : 0), time);
	TRY_ALLOC(viewer->spans.count ||
		  spans_add(&viewer->spans, (struct time_span){ time - length, time, length }, false));
	return NULL;
}

static struct stint_error *take_spans(struct viewer *viewer, struct spans_record record)
{
	if (viewer->spans_time != record.time || viewer->spans_tid != record.tid)
		viewer->spans.count = 0;
	viewer->spans_time = record.time;
	viewer->spans_tid = record.tid;
	return spans_add_recorded(&viewer->spans, record) ? NULL : error_no_memory();
}

/// For a sample whose period lies in `spans`.
static struct stint_error *add_pieces(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				      uint64_t time)
{
	if (!cuts_anything(&viewer->cutter.cuts) || time >= FIRST_FALSE_TIME || !viewer->spans.count)
		return completed_add(&viewer->done, entry, terms);
	TRY(time_cutter_cut(&viewer->cutter, &viewer->spans, terms.period));
	FOR_EACH(piece, &viewer->cutter.pieces)
		TRY(completed_add(&viewer->done, entry,
				  (struct sample_terms){ piece->nanoseconds, terms.format, piece->time }));
	return NULL;
}

static struct stint_error *take_wait(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				     struct sample *sample)
{
	if (viewer->view == VIEW_CPU)
		return NULL;
	struct sample_extras extras;
	bool is_sum = !has_raw_waits(terms.format) && sample_decode_extras(terms.format, sample, &extras) &&
		      extras.weight > 1;
	if (has_raw_waits(terms.format)) {
		uint64_t cgroup;
		if (!decode_raw_wait(sample, &cgroup)) {
			viewer->damaged++;
			return NULL;
		}
		terms = (struct sample_terms){ sample->period, &viewer->waiting_format };
		TRY_ALLOC(entry.record = make_record(&viewer->done.records, sample, cgroup));
	}
	if (viewer->view == VIEW_WALL && sample->ip != PREEMPTED_FRAME)
		TRY_ALLOC(entry.record = mark_waiting(&viewer->done.records, terms.format, entry.record));
	if (viewer->view)
		entry.event = viewer->wait_event;
	TRY(find_spans(viewer, sample->time, sample->tid, terms.period, is_sum));
	return add_pieces(viewer, entry, terms, sample->time);
}

static struct stint_error *take_running(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					const struct sample *sample)
{
	if (viewer->view == VIEW_WAIT || entry.event != viewer->cpu_event)
		return NULL;
	entry.event = viewer->view == VIEW_WALL ? viewer->wait_event : viewer->cpu_event;
	if (viewer->view == VIEW_CPU)
		return completed_add(&viewer->done, entry, terms);
	// The idle task is no thread of anyone's.
	if (!sample->tid)
		return NULL;
	struct sample_extras extras;
	if (!has_chains(&terms.format->attr) && sample_decode_extras(terms.format, sample, &extras)) {
		terms.format = &viewer->running_format;
		TRY_ALLOC(entry.record = make_record(&viewer->done.records, sample, extras.cgroup));
	}
	TRY(completed_add(&viewer->done, entry, terms));
	return running_shares_add_sample(&viewer->shares, &viewer->done, sample);
}

static struct stint_error *take_running_time(struct viewer *viewer, struct entry entry,
					     const struct running_time *running)
{
	struct unsampled_running rest;
	TRY(find_spans(viewer, running->time, running->tid, MAX(running->nanoseconds, 1), true));
	TRY(running_shares_add_time(&viewer->shares, &viewer->done, running, &viewer->spans, &rest));
	if (!rest.nanoseconds)
		return NULL;
	struct sample sample = {
		UNSAMPLED_RUNNING_FRAME, running->time, rest.nanoseconds, running->pid, running->tid, rest.cpu,
		PERF_RECORD_MISC_USER,
	};
	entry.event = viewer->wait_event;
	TRY_ALLOC(entry.record = make_record(&viewer->done.records, &sample, 0));
	return add_pieces(viewer, entry, (struct sample_terms){ sample.period, &viewer->running_format }, sample.time);
}

static struct stint_error *take(struct viewer *viewer, const struct recording *recording, struct entry entry,
				const struct sample_terms *given)
{
	struct running_time running;
	if (record_type(entry.record) == RECORD_EVENT_TYPE && decode_running_time(entry.record, &running))
		return take_running_time(viewer, entry, &running);
	struct spans_record spans;
	if (record_type(entry.record) == RECORD_EVENT_TYPE && decode_spans(entry.record, &spans))
		return take_spans(viewer, spans);
	struct sample_terms terms = given ? *given : (struct sample_terms){ 0, &recording->events.items[entry.event] };
	struct sample sample;
	if (record_type(entry.record) != PERF_RECORD_SAMPLE || !sample_decode(terms.format, entry.record, &sample))
		return completed_add(&viewer->done, entry, terms);
	terms.period = sample.period = given ? given->period : sample.period;
	if (terms.format->is_wait)
		return take_wait(viewer, entry, terms, &sample);
	return viewer->view ? take_running(viewer, entry, terms, &sample) : completed_add(&viewer->done, entry, terms);
}

struct stint_error *viewer_run(struct viewer *viewer, const struct recording *recording, struct entries *entries,
			       const struct sample_terms *terms)
{
	completed_clear(&viewer->done);
	running_shares_begin_window(&viewer->shares);
	for (size_t i = 0; i < entries->count; i++)
		TRY(take(viewer, recording, entries->items[i], terms ? &terms[i] : NULL));
	entries_exchange(entries, &viewer->done.entries);
	return running_shares_lack_time(&viewer->shares) ? refuse_as_time(recording) : NULL;
}

void viewer_release(struct viewer *viewer)
{
	running_shares_release(&viewer->shares);
	time_cutter_release(&viewer->cutter);
	VECTOR_RELEASE(&viewer->spans);
	completed_release(&viewer->done);
}
