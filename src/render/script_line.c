#include "render/script_line.h"

#include "render/numbers.h"
#include "render/record_text.h"
#include "render/script_extras.h"

enum {
	COMM_WIDTH = 16,
	ID_WIDTH = 7,
	MISC_WIDTH = 6,
	SECONDS_WIDTH = 5,
	PERIOD_WIDTH = 10
};

enum {
	FRAME_FIELDS = FIELD_IP | FIELD_SYMBOL | FIELD_SYMBOL_OFFSET | FIELD_FILE | FIELD_FILE_OFFSET
};

static void make_opening(struct text *out, const struct opening_key *key)
{
	unsigned fields = key->form->fields;
	char buffer[COMM_BUFFER_SIZE];
	out->count = 0;
	if (fields & FIELD_COMM) {
		text_name(out, comm_or_tid(key->comm, key->tid, buffer), key->form->chain ? 0 : COMM_WIDTH);
		text_char(out, ' ');
	}
	if (fields & FIELD_PID) {
		text_signed(out, key->pid, ID_WIDTH);
		text_char(out, fields & FIELD_TID ? '/' : ' ');
	}
	if (fields & FIELD_TID) {
		text_signed(out, key->tid, fields & FIELD_PID ? -ID_WIDTH : ID_WIDTH);
		text_char(out, ' ');
	}
}

static void text_misc(struct text *out, const uint8_t *record)
{
	static const char modes[PERF_RECORD_MISC_CPUMODE_MASK + 1][2] = { "", "K", "U", "H", "G", "g" };
	size_t start = out->count;
	text_put(out, modes[record_mode(record)]);
	uint32_t type = record_type(record);
	// One bit means data, exec or leaving, by the record's type.
	if (record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT) {
		if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
			text_char(out, 'M');
		else if (type == PERF_RECORD_COMM)
			text_char(out, 'E');
		else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
			text_put(out, record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
	}
	text_repeat(out, ' ', (ptrdiff_t)(start + MISC_WIDTH - out->count));
}

static void text_guest(struct text *out, unsigned fields, const struct task *task)
{
	if (fields & FIELD_MACHINE)
		text_format(out, "VM:%5d ", task->machine_pid);
	if (fields & FIELD_VCPU)
		text_format(out, "VCPU:%03d ", task->vcpu);
}

static inline void text_line_start(struct text *out, struct script_worker *worker, const struct event_form *form,
				   const struct observation *seen)
{
	const struct sample *sample = &seen->sample;
	struct opening_key *last = &worker->opening_key;
	if (last->comm != seen->task.comm || last->form != form || last->pid != sample->pid ||
	    last->tid != sample->tid) {
		*last = (struct opening_key){ seen->task.comm, form, sample->pid, sample->tid };
		make_opening(&worker->opening, last);
	}
	if (UNLIKELY(seen->task.machine_pid))
		text_guest(out, form->fields, &seen->task);
	text_bytes(out, worker->opening.items, worker->opening.count);
	if (form->fields & FIELD_CPU) {
		text_put(out, sample->cpu < 0 ? "[-" : "[");
		text_decimal(out, llabs(sample->cpu), sample->cpu < 0 ? 2 : 3, '0');
		text_put(out, "] ");
	}
	if (form->fields & FIELD_MISC)
		text_misc(out, sample->record);
	if (form->fields & FIELD_TIME) {
		text_seconds(out, sample->time - MIN(sample->time, worker->plan->time_origin), SECONDS_WIDTH,
			     worker->plan->options->nanoseconds);
		text_put(out, ": ");
	}
}

static inline struct stint_error *text_chain(struct text *out, struct script_worker *worker,
					     const struct window *window, const struct observation *seen,
					     unsigned fields)
{
	text_char(out, '\n');
	size_t start = out->count;
	struct words chain = seen->sample.chain;
	TRY(unwinder_complete(&worker->unwinder, window_setting(window, seen), seen->entry->sequence, &chain));
	struct chain_walk walk = chain_walk(chain);
	const struct space *space = NULL;
	uint64_t address, view = 0;
	uint16_t mode = UINT16_MAX;
	for (size_t left = worker->plan->options->most_frames; left && chain_next(&walk, &address); left--) {
		if (UNLIKELY(walk.mode != mode)) {
			space = timeline_space(window->timeline, &seen->task, mode = walk.mode);
			view = space_view(space, seen->moment);
		}
		unsigned role = fields & FRAME_SOURCE && chain_at_return(&walk, seen->format) ? FRAME_AT_RETURN : 0;
		const struct frame_text *frame =
			frame_text_of(&worker->frames, space, view, seen->moment, address, fields | role);
		TRY_ALLOC(frame);
		text_frame(out, frame);
	}
	if (walk.broken)
		out->count = start;
	return NULL;
}

static inline struct stint_error *text_ip(struct text *out, struct script_worker *worker, const struct event_form *form,
					  const struct window *window, const struct observation *seen)
{
	unsigned fields = (form->fields & FRAME_FIELDS) | (form->chain ? form->source : 0);
	const struct space *space = timeline_space(window->timeline, &seen->task, seen->sample.mode);
	const struct frame_text *leaf = frame_text_of(&worker->frames, space, space_view(space, seen->moment),
						      seen->moment, seen->sample.ip, fields);
	TRY_ALLOC(leaf);
	if (fields & FIELD_SYMBOL)
		TRY(shortfall_count(&worker->shortfall, leaf->binary, seen->sample.mode, leaf->named, 1));
	if (form->chain)
		return text_chain(out, worker, window, seen, fields);
	// On the sample's own line, a frame has a space for its tab, and no newline.
	size_t start = out->count;
	text_frame(out, leaf);
	TRY_ALLOC(!out->failed);
	out->items[start] = ' ';
	out->count--;
	return NULL;
}

static inline struct stint_error *text_sample(struct text *out, struct script_worker *worker,
					      const struct event_form *form, const struct window *window,
					      const struct observation *seen)
{
	struct extra_fields more;
	bool has_more = form->fields & (FIELDS_BEFORE_IP | FIELDS_AFTER_IP);
	if (has_more) {
		more = (struct extra_fields){ window, seen, form->fields, worker->plan->printer };
		if (!sample_decode_extras(seen->format, &seen->sample, &more.extras)) {
			worker->shortfall.damaged++;
			return NULL;
		}
	}
	text_line_start(out, worker, form, seen);
	if (form->fields & FIELD_PERIOD) {
		text_decimal(out, seen->sample.period, PERIOD_WIDTH, ' ');
		text_char(out, ' ');
	}
	text_bytes(out, form->label.items, form->label.count);
	if (has_more)
		text_fields_before_ip(out, &more);
	if (form->fields & FIELD_IP)
		TRY(text_ip(out, worker, form, window, seen));
	if (has_more)
		text_fields_after_ip(out, &more);
	if (UNLIKELY(form->fields & FIELD_LINE) && !form->chain) {
		struct place place = window_place(window, seen, seen->sample.mode, seen->sample.ip);
		text_place_line(out, &place, form->source);
	}
	text_char(out, '\n');
	return NULL;
}

/// A record that is about a task is printed as that task's, whoever's doing it was.
static void attribute_record(const struct window *window, struct observation *seen)
{
	const uint8_t *record = seen->sample.record;
	struct comm_record comm;
	struct task_record task;
	struct mmap_record mmap;
	uint32_t type = record_type(record);
	if (type == PERF_RECORD_COMM && decode_comm(record, &comm))
		seen->task = timeline_task_beside(window->timeline, &seen->task, comm.pid, comm.tid, seen->moment);
	else if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) && decode_task(record, &task))
		seen->task = timeline_task_beside(window->timeline, &seen->task, task.pid, task.tid, seen->moment);
	else if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) && decode_mmap(record, &mmap))
		seen->task = timeline_task_beside(window->timeline, &seen->task, mmap.pid, mmap.tid, seen->moment);
	if (!seen->format->attr.sample_id_all) {
		seen->sample.pid = seen->task.pid;
		seen->sample.tid = seen->task.tid;
	}
}

static void text_other_record(struct text *out, struct script_worker *worker, const struct event_form *form,
			      const struct window *window, struct observation seen)
{
	attribute_record(window, &seen);
	text_line_start(out, worker, form, &seen);
	text_record(out, seen.sample.record);
}

static inline bool is_shown(const struct filter *filter, const struct window *window, const struct observation *seen)
{
	const struct sample *sample = &seen->sample;
	if (filter_picks_tasks(filter)) {
		struct task task = seen->task;
		task.pid = sample->pid;
		if (!filter_shows_task(filter, &task))
			return false;
	}
	if (!filter_picks_places(filter))
		return true;
	struct place place = window_place(window, seen, sample->mode, sample->ip);
	return filter_shows_place(filter, place.binary, filter->symbols.count ? place_symbol(&place) : NULL);
}

/// As in perf, other records are printed whatever the time and the task, since they explain the samples that are.
static inline bool is_printed(const struct script_plan *plan, const struct window *window,
			      const struct observation *seen)
{
	const struct filter *filter = plan->options->filter;
	if (UNLIKELY(record_type(seen->sample.record) != PERF_RECORD_SAMPLE))
		return ranges_allow(&filter->cpus, (uint32_t)seen->sample.cpu) &&
		       filter_shows_vcpu(filter, &seen->task);
	return filter_spans(filter, &seen->sample) && plan->forms.items[seen->entry->event].fields &&
	       is_shown(filter, window, seen);
}

uint64_t first_printed_time(const struct script_plan *plan, const struct window *window)
{
	struct observation seen = { 0 };
	for (size_t i = 0; i < window->entries.count; i++)
		if (window_observe(window, i, &seen) && seen.sample.time && is_printed(plan, window, &seen))
			return seen.sample.time;
	return UINT64_MAX;
}

struct stint_error *text_script_lines(struct text *out, struct script_worker *worker, const struct window *window,
				      size_t first, size_t end)
{
	struct observation seen = { 0 };
	worker->opening_key.form = NULL;
	for (size_t index = first; index < end; index++) {
		uint64_t coming = window_look_ahead(window, index, end);
		const struct frame_text *pair = frame_text_slot(&worker->frames, 0, coming);
		__builtin_prefetch(pair);
		__builtin_prefetch(&pair[1].length);
		if (UNLIKELY(!window_observe(window, index, &seen))) {
			worker->shortfall.damaged++;
			continue;
		}
		const struct event_form *form = &worker->plan->forms.items[seen.entry->event];
		if (!is_printed(worker->plan, window, &seen))
			continue;
		if (UNLIKELY(record_type(seen.sample.record) != PERF_RECORD_SAMPLE))
			text_other_record(out, worker, form, window, seen);
		else
			TRY(text_sample(out, worker, form, window, &seen));
	}
	return worker->opening.failed ? error_no_memory() : NULL;
}

void script_worker_free(struct script_worker *worker)
{
	if (!worker)
		return;
	shortfall_release(&worker->shortfall);
	text_release(&worker->opening);
	frame_texts_release(&worker->frames);
	unwinder_release(&worker->unwinder);
	free(worker);
}
