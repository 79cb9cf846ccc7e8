#include "render/script/script_line.h"

#include "base/numbers.h"
#include "render/script/record_text.h"
#include "render/script/script_extras.h"

enum {
	COMM_WIDTH = 16,
	TERSE_COMM_WIDTH = 8,
	ID_WIDTH = 7,
	MISC_WIDTH = 6,
	SECONDS_WIDTH = 5,
	PERIOD_WIDTH = 10,
	BATCH_LINES = 32
};

enum {
	FRAME_FIELDS = FIELD_IP | FIELD_SYMBOL | FIELD_SYMBOL_OFFSET | FIELD_FILE | FIELD_FILE_OFFSET
};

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

static void text_thread(struct text *out, const struct event_form *form, const struct opening_key *key)
{
	char buffer[COMM_BUFFER_SIZE];
	if (form->fields & FIELD_COMM) {
		const char *comm = comm_or_tid(key->comm, key->tid, buffer);
		char cut[TERSE_COMM_WIDTH + 1] = { 0 };
		if (form->terse)
			text_name(out, memcpy(cut, comm, strnlen(comm, TERSE_COMM_WIDTH)), TERSE_COMM_WIDTH);
		else
			text_name(out, comm, form->chain ? 0 : COMM_WIDTH);
		text_char(out, ' ');
	}
	if (form->fields & FIELD_PID) {
		text_signed(out, key->pid, ID_WIDTH);
		text_char(out, form->fields & FIELD_TID ? '/' : ' ');
	}
	if (form->fields & FIELD_TID) {
		text_signed(out, key->tid, form->fields & FIELD_PID ? -ID_WIDTH : ID_WIDTH);
		text_char(out, ' ');
	}
}

NEVER_INLINE void make_opening(struct line_opening *opening, const struct event_form *form,
			       const struct observation *seen)
{
	const struct opening_key *key = &opening->key;
	struct text *out = &opening->text;
	out->count = opening->middle.count = 0;
	if (key->machine_pid)
		text_guest(out, form->fields, &seen->task);
	text_thread(out, form, key);
	if (form->fields & FIELD_CPU && form->terse) {
		text_format(out, "%3d ", key->cpu);
	} else if (form->fields & FIELD_CPU) {
		text_put(out, key->cpu < 0 ? "[-" : "[");
		text_decimal(out, llabs(key->cpu), key->cpu < 0 ? 2 : 3, '0');
		text_put(out, "] ");
	}
	if (form->fields & FIELD_MISC)
		text_misc(out, seen->sample.record);
	if (form->fields & FIELD_TIME) {
		text_decimal(out, key->second, SECONDS_WIDTH, ' ');
		text_char(out, '.');
	}
	text_pad(out);
}

static inline bool same_opening(const struct opening_key *a, const struct opening_key *b)
{
	// With == the compiler joins neighbours through memory, and waits for that.
	return !((a->pid ^ b->pid) | (a->tid ^ b->tid) | (a->cpu ^ b->cpu) | (a->machine_pid ^ b->machine_pid) |
		 (a->vcpu ^ b->vcpu) | (a->event ^ b->event)) &&
	       a->comm == b->comm && a->second == b->second && a->kind == b->kind;
}

/// Up to the end of the time.
ALWAYS_INLINE struct line_opening *text_line_start(struct text *out, struct script_worker *worker,
						   const struct event_form *form, const struct observation *seen)
{
	const struct sample *sample = &seen->sample;
	uint64_t time = sample->time - MIN(sample->time, worker->plan->time_origin);
	uint64_t kind = form->fields & FIELD_MISC
				? (uint64_t)record_type(sample->record) << 16 | record_misc(sample->record)
				: 0;
	struct opening_key key = { seen->task.comm, time / NS_PER_SECOND, sample->pid,
				   sample->tid,	    sample->cpu,	  seen->task.machine_pid,
				   seen->task.vcpu, seen->entry->event,	  kind };
	struct line_opening *opening = &worker->openings[((uint32_t)key.tid + key.event * 61) % OPENING_SLOTS];
	if (UNLIKELY(!same_opening(&opening->key, &key) || !opening->text.items)) {
		opening->key = key;
		make_opening(opening, form, seen);
	}
	char *at = text_room(out, opening->text.count + TEXT_PADDING + DIGITS_SLACK);
	if (UNLIKELY(!at || opening->text.failed)) {
		out->failed = true;
		return opening;
	}
	at = put_padded(at, opening->text.items, opening->text.count);
	if (form->fields & FIELD_TIME)
		at = mempcpy(put_fraction(at, time % NS_PER_SECOND, worker->plan->options->nanoseconds), ": ",
			     strlen(": "));
	text_end_at(out, at);
	return opening;
}

NEVER_INLINE void make_middle(struct line_opening *opening, const struct event_form *form, uint64_t period)
{
	opening->period = period;
	opening->middle.count = 0;
	if (form->fields & FIELD_PERIOD) {
		text_decimal(&opening->middle, period, PERIOD_WIDTH, ' ');
		text_char(&opening->middle, ' ');
	}
	text_bytes(&opening->middle, form->label.items, form->label.count);
	text_pad(&opening->middle);
}

/// Then its query has no binary, so that nothing waits for the symbols.
static inline bool has_blank_leaf(const struct script_worker *worker, const struct observation *seen)
{
	return UNLIKELY(worker->blanks) && seen->sample.mode == PERF_RECORD_MISC_KERNEL;
}

NEVER_INLINE struct stint_error *leave_leaf_blank(const struct text *out, struct script_worker *worker,
						  const struct window *window, const struct observation *seen,
						  unsigned fields, enum blank_kind kind)
{
	struct place place = window_place(window, seen, PERF_RECORD_MISC_KERNEL, seen->sample.ip);
	return blanks_add(worker->blanks, out, place, fields, kind);
}

/// Takes the kernel's frames with which WALK begins, and as many from MOST.
NEVER_INLINE struct stint_error *leave_callers_blank(const struct text *out, struct script_worker *worker,
						     const struct window *window, const struct observation *seen,
						     struct chain_walk *walk, size_t *most, unsigned fields)
{
	uint64_t address;
	for (struct chain_walk next = *walk;
	     *most && chain_next(&next, &address) && next.mode == PERF_RECORD_MISC_KERNEL; *walk = next, --*most) {
		struct place place = window_place(window, seen, next.mode, address);
		place.address = true_address(place.binary, address);
		bool at_return = fields & FRAME_SOURCE && chain_at_return(&next, seen->format);
		TRY(blanks_add(worker->blanks, out, place, fields | (at_return ? FRAME_AT_RETURN : 0),
			       BLANK_CHAIN_FRAME));
	}
	return NULL;
}

static inline struct stint_error *text_leaf(struct text *out, struct script_worker *worker, char opening,
					    const struct window *window, const struct observation *seen,
					    const struct symbol_query *leaf, unsigned fields)
{
	text_char(out, opening);
	if (has_blank_leaf(worker, seen))
		return leave_leaf_blank(out, worker, window, seen, fields, BLANK_PLAIN_FRAME);
	text_plain_frame(out, &worker->files, &(struct place){ seen->sample.ip, leaf->binary, leaf->offset },
			 leaf->symbol, fields);
	return NULL;
}

static struct stint_error *text_frames(struct text *out, struct script_worker *worker, const struct window *window,
				       const struct observation *seen, const struct symbol_query *leaf, unsigned fields)
{
	text_char(out, '\n');
	struct words chain;
	TRY(walker_chain(worker->walker, window, seen, &chain));
	size_t start = out->count, most = worker->plan->options->most_frames;
	struct chain_walk walk = chain_walk(chain);
	// Leaves seldom repeat, and would crowd the callers out of the cache.
	if (!(fields & FRAME_SOURCE) && chain_skip_leaf(&walk, &seen->sample)) {
		TRY(text_leaf(out, worker, '\t', window, seen, leaf, fields));
		text_char(out, '\n');
		most--;
	}
	if (UNLIKELY(worker->blanks))
		TRY(leave_callers_blank(out, worker, window, seen, &walk, &most, fields));
	TRY(text_chain(out, &worker->chains, window, seen, &walk, most, fields));
	if (LIKELY(!walk.broken))
		return NULL;
	out->count = start;
	if (worker->blanks)
		blanks_drop_beyond(worker->blanks, out);
	walk = chain_walk_of_leaf(&seen->sample);
	return text_chain(out, &worker->chains, window, seen, &walk, 1, fields);
}

static inline struct stint_error *text_ip(struct text *out, struct script_worker *worker, const struct event_form *form,
					  const struct window *window, const struct observation *seen,
					  const struct symbol_query *leaf)
{
	unsigned fields = form->fields & FRAME_FIELDS;
	if (fields & FIELD_SYMBOL)
		TRY(has_blank_leaf(worker, seen) ? leave_leaf_blank(out, worker, window, seen, 0, BLANK_SAMPLE)
						 : walker_count_name(worker->walker, seen, leaf->binary, leaf->symbol));
	if (form->chain)
		return text_frames(out, worker, window, seen, leaf, fields | form->source);
	return text_leaf(out, worker, ' ', window, seen, leaf, fields);
}

static inline struct stint_error *text_sample(struct text *out, struct script_worker *worker,
					      const struct event_form *form, const struct window *window,
					      const struct observation *seen, const struct symbol_query *leaf)
{
	struct extra_fields more;
	bool has_more = form->fields & (FIELDS_BEFORE_IP | FIELDS_AFTER_IP);
	if (has_more) {
		more = (struct extra_fields){ window, seen, form->fields };
		if (!walker_extras(worker->walker, seen, &more.extras))
			return NULL;
	} else if (form->fields & FIELD_TRACE && UNLIKELY(sample_raw(seen->format, &seen->sample).overrun)) {
		worker->walker->shortfall.damaged++;
		return NULL;
	}
	struct line_opening *opening = text_line_start(out, worker, form, seen);
	if (opening->period != seen->sample.period || !opening->middle.count)
		make_middle(opening, form, seen->sample.period);
	text_padded(out, &opening->middle);
	if (form->fields & FIELD_TRACE)
		observed_trace_text(window, seen, out);
	if (has_more)
		text_fields_before_ip(out, &more);
	if (form->fields & FIELD_IP)
		TRY(text_ip(out, worker, form, window, seen, leaf));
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

void text_line_opening(struct text *out, struct script_worker *worker, const struct observation *seen)
{
	text_line_start(out, worker, &worker->plan->forms.items[seen->entry->event], seen);
}

static inline bool is_printed(const struct script_plan *plan, const struct observation *seen)
{
	return plan->forms.items[seen->entry->event].fields || record_type(seen->sample.record) != PERF_RECORD_SAMPLE;
}

uint64_t first_printed_time(const struct script_plan *plan, const struct window *window)
{
	struct observation seen = { 0 };
	for (size_t i = 0; i < window->entries.count; i++)
		if (window_observe(window, i, &seen) && seen.sample.time && is_printed(plan, &seen) &&
		    filter_shows_record(plan->options->filter, window, &seen))
			return seen.sample.time;
	return UINT64_MAX;
}

/// Records whose leaves are looked up together, before any of them is printed.
struct line_batch {
	struct observation seen[BATCH_LINES + 1];
	struct symbol_query leaves[BATCH_LINES];
	size_t count;
};

/// Takes the slice's next records that are printed. The first observation must be fit for slice_next().
static struct stint_error *fill_batch(struct line_batch *batch, struct script_worker *worker, struct slice *slice)
{
	const struct window *window = slice->window;
	for (batch->count = 0; batch->count < BATCH_LINES && slice_next(slice, &batch->seen[batch->count]);) {
		struct observation *seen = &batch->seen[batch->count];
		if (!is_printed(worker->plan, seen))
			continue;
		struct scene scene = window_scene(window, seen, seen->sample.mode, 0);
		const struct keyed_span *span = span_around(&worker->spans, &scene, seen->sample.ip);
		TRY_ALLOC(span);
		batch->leaves[batch->count++] =
			(struct symbol_query){ has_blank_leaf(worker, seen) ? NULL : span->binary,
					       seen->sample.ip - span->bias };
		window_observe_next(seen, seen + 1);
	}
	if (worker->plan->any_symbols)
		binaries_find_symbols(batch->leaves, batch->count);
	return NULL;
}

struct stint_error *text_script_lines(struct text *out, struct script_worker *worker, struct slice slice)
{
	const struct window *window = slice.window;
	worker->walker = slice.walker;
	struct line_batch batch;
	if (worker->spans.owners.count > MOST_OWNERS)
		span_cache_clear(&worker->spans);
	batch.seen[0] = (struct observation){ 0 };
	for (; slice.index < slice.end; batch.seen[0] = batch.seen[batch.count]) {
		TRY(fill_batch(&batch, worker, &slice));
		for (size_t i = 0; i < batch.count; i++) {
			const struct observation *seen = &batch.seen[i];
			const struct event_form *form = &worker->plan->forms.items[seen->entry->event];
			if (UNLIKELY(record_type(seen->sample.record) != PERF_RECORD_SAMPLE))
				text_other_record(out, worker, form, window, *seen);
			else
				TRY(text_sample(out, worker, form, window, seen, &batch.leaves[i]));
		}
	}
	return NULL;
}

void script_worker_free(struct script_worker *worker)
{
	if (!worker)
		return;
	for (size_t i = 0; i < OPENING_SLOTS; i++) {
		text_release(&worker->openings[i].text);
		text_release(&worker->openings[i].middle);
	}
	span_cache_release(&worker->spans);
	chain_texts_release(&worker->chains);
	file_texts_release(&worker->files);
	free(worker);
}
