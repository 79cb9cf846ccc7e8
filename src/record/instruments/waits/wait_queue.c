#include "record/instruments/waits/wait_queue.h"

#include "base/words.h"
#include "kernel/bpf/wait_probe.h"
#include "record/instruments/waits/wait_wakings.h"

enum {
	WORD = sizeof(uint64_t)
};

static void held_notes_release(struct held_notes *notes)
{
	VECTOR_RELEASE(notes);
	text_release(&notes->details);
}

void wait_queue_release(struct wait_queue *queue)
{
	held_notes_release(&queue->held);
	held_notes_release(&queue->spare);
	FOR_EACH(copy, &queue->copies)
		text_release(&copy->frames);
	SET_RELEASE(&queue->copies);
	text_release(&queue->waker_chain);
	VECTOR_RELEASE(&queue->order);
	VECTOR_RELEASE(&queue->spare_order);
}

static struct stint_error *hold(struct held_notes *notes, const struct wait_note *note,
				const struct wait_details *details)
{
	size_t offset = notes->details.count;
	if (details)
		wait_details_pack(&notes->details, details);
	TRY_ALLOC(VECTOR_PUSH(notes, (struct queued_note){ *note, offset, notes->details.count - offset }));
	return notes->details.failed ? error_no_memory() : NULL;
}

static struct stint_error *hold_packed(struct held_notes *notes, const struct wait_note *note, const void *details,
				       size_t size)
{
	TRY_ALLOC(VECTOR_PUSH(notes, (struct queued_note){ *note, notes->details.count, size }));
	text_bytes(&notes->details, details, size);
	return notes->details.failed ? error_no_memory() : NULL;
}

static const char *packed_details(const struct held_notes *notes, const struct queued_note *queued)
{
	return queued->size ? notes->details.items + queued->offset : NULL;
}

bool note_of_switch(const struct event_layouts *layouts, const uint8_t *record, struct wait_note *note)
{
	if (record_type(record) != PERF_RECORD_SWITCH && record_type(record) != PERF_RECORD_SWITCH_CPU_WIDE)
		return false;
	struct record_trailer trailer = record_trailer(event_of_record(layouts, record), record);
	uint16_t misc = record_misc(record);
	*note = (struct wait_note){ trailer.time, WAIT_NOTE_RETURNED, STATE_RUNNING,
				    trailer.pid,  trailer.tid,	      trailer.cpu };
	if (misc & PERF_RECORD_MISC_SWITCH_OUT) {
		note->kind = WAIT_NOTE_LEFT;
		note->state = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_PREEMPTED : STATE_BLOCKED;
	}
	return true;
}

static struct stint_error *take_note(struct wait_queue *queue, const uint8_t *record)
{
	struct wait_note note;
	struct cursor body = record_body(record);
	memcpy(&note, body.at, sizeof(note));
	body.at += sizeof(note);
	if (note.kind == WAIT_NOTE_DRAINED) {
		queue->drained = MAX(queue->drained, note.time);
		return NULL;
	}
	if (note.kind == WAIT_NOTE_CUT)
		queue->horizon = MAX(queue->horizon, note.time);
	return hold_packed(&queue->held, &note, body.at, cursor_left(&body));
}

static struct stint_error *keep_waker_copy(struct wait_queue *queue, uint64_t number, uint64_t time,
					   struct words frames)
{
	struct waker_copy *copy = SET_ADD(&queue->copies, number);
	TRY_ALLOC(copy);
	copy->time = time;
	copy->frames.count = 0;
	text_bytes(&copy->frames, frames.bytes, frames.count * WORD);
	return copy->frames.failed ? error_no_memory() : NULL;
}

static void forget_old_copies(struct wait_queue *queue)
{
	for (size_t i = queue->copies.count; i--;) {
		struct waker_copy *copy = &queue->copies.items[i];
		if (copy->time + WAKER_MEMORY_NS < queue->horizon) {
			text_release(&copy->frames);
			SET_REMOVE(&queue->copies, copy);
		}
	}
}

static void add_copied_frames(struct wait_queue *queue, struct cause *cause)
{
	const struct waker_copy *copy = SET_FIND(&queue->copies, cause->waker_copy);
	struct text *chain = &queue->waker_chain;
	chain->count = cause->waker_copy = 0;
	text_bytes(chain, cause->waker.chain.bytes, cause->waker.chain.count * WORD);
	if (copy && copy->frames.count)
		text_bytes(chain, copy->frames.items, copy->frames.count);
	else
		encode_u64(chain, TRUNCATED_FRAME);
	cause->waker.chain = text_words(chain);
}

/// A polled stack has the time at which the read began for its address.
static struct stint_error *take_stack(struct wait_queue *queue, const struct recorded_event *event,
				      const uint8_t *record)
{
	struct sample sample;
	if (!sample_decode(event, record, &sample))
		return NULL;
	struct wait_note note = { sample.time, WAIT_NOTE_STACK, .pid = sample.pid, .tid = sample.tid };
	if (event->layout.addr) {
		note.kind = WAIT_NOTE_POLLED;
		note.since = load_u64(record + event->layout.addr);
	}
	if (event->attr.sample_type & PERF_SAMPLE_CGROUP)
		note.cgroup = load_u64(sample.rest.end - WORD);
	// It has only [truncated] if there was nothing to start from.
	size_t first = first_user_frame(sample.chain);
	bool has_frames = first && first < sample.chain.count && word_at(sample.chain, first) != TRUNCATED_FRAME;
	const struct words chain = { sample.chain.bytes + first * WORD, has_frames ? sample.chain.count - first : 0 };
	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		return keep_waker_copy(queue, number_of_waking(&sample), sample.time, chain);
	if (event->attr.sample_type & PERF_SAMPLE_RAW) {
		struct cursor raw = cursor_part(&sample.rest, cursor_u32(&sample.rest));
		uint64_t number = cursor_u64(&raw);
		if (number != PROBE_STACK_COPIED)
			return keep_waker_copy(queue, number, sample.time, chain);
	}
	return hold(&queue->held, &note, &(struct wait_details){ chain });
}

bool note_of_change(const struct event_layouts *layouts, const uint8_t *record, struct wait_note *note)
{
	uint32_t type = record_type(record);
	struct comm_record comm;
	struct task_record task;
	struct mmap_record mmap;
	if (type == PERF_RECORD_COMM && decode_comm(record, &comm))
		*note = (struct wait_note){ 0, comm.exec ? WAIT_NOTE_EXECUTED : WAIT_NOTE_RENAMED, .pid = comm.pid,
					    comm.tid };
	else if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) && decode_task(record, &task))
		*note = (struct wait_note){ 0, type == PERF_RECORD_FORK ? WAIT_NOTE_BORN : WAIT_NOTE_ENDED,
					    .pid = task.pid, task.tid, .parent_tid = task.parent_tid };
	else if (type == PERF_RECORD_MMAP2 && decode_mmap(record, &mmap) && !starts_with(mmap.path, "//anon"))
		*note = (struct wait_note){ 0, WAIT_NOTE_MAPPED, .pid = mmap.pid, .address = mmap.start,
					    .length = mmap.length };
	else
		return false;
	note->time = side_band_time(layouts, record);
	return true;
}

static struct stint_error *take_record(struct wait_queue *queue, const uint8_t *record, struct text *out)
{
	uint32_t type = record_type(record);
	struct wait_note note;
	if (type == RECORD_WAIT_NOTE)
		return take_note(queue, record);
	if (type == PERF_RECORD_SAMPLE && event_of_record(queue->layouts, record)->is_wait)
		return take_stack(queue, event_of_record(queue->layouts, record), record);
	if (note_of_change(queue->layouts, record, &note))
		TRY(hold(&queue->held, &note, NULL));
	if (queue->reads_switches && note_of_switch(queue->layouts, record, &note)) {
		TRY(hold(&queue->held, &note, NULL));
		if (!queue->keeps_switches)
			return NULL;
	}
	text_bytes(out, record, record_size(record));
	return NULL;
}

/// Drops the notes that were due.
static struct stint_error *keep_later_notes(struct wait_queue *queue)
{
	struct held_notes old = queue->held;
	queue->held = queue->spare;
	queue->spare = old;
	queue->held.count = queue->held.details.count = 0;
	FOR_EACH(queued, &old)
		if (queued->note.time > queue->horizon)
			TRY(hold_packed(&queue->held, &queued->note, packed_details(&old, queued), queued->size));
	return NULL;
}

struct stint_error *wait_queue_add_round(struct wait_queue *queue, const struct text *records, struct text *out)
{
	TRY_ALLOC(!queue->waker_chain.failed);
	TRY(keep_later_notes(queue));
	forget_old_copies(queue);
	queue->horizon = MAX(queue->horizon, queue->drained);
	FOR_EACH_RECORD(record, records)
		TRY(take_record(queue, record, out));
	queue->order.count = queue->next = 0;
	FOR_EACH(queued, &queue->held)
		if (queued->note.time <= queue->horizon)
			TRY_ALLOC(VECTOR_PUSH(&queue->order,
					      (struct word_pair){ queued->note.time, queued - queue->held.items }));
	TRY_ALLOC(VECTOR_RESERVE(&queue->spare_order, queue->order.count));
	struct word_pair *sorted = queue->order.items, *spare = queue->spare_order.items;
	sort_by_word(&sorted, &spare, queue->order.count);
	if (sorted != queue->order.items)
		memcpy(queue->order.items, sorted, queue->order.count * sizeof(*sorted));
	return NULL;
}

const struct wait_note *wait_queue_next(struct wait_queue *queue, struct wait_details *details)
{
	if (queue->next == queue->order.count)
		return NULL;
	const struct queued_note *queued = &queue->held.items[queue->order.items[queue->next++].value];
	*details = wait_details_unpack(packed_details(&queue->held, queued), queued->size);
	if (details->cause.waker_copy)
		add_copied_frames(queue, &details->cause);
	return &queued->note;
}
