#include "record/instruments/python/gil.h"

#include "kernel/tasks.h"
#include "record/instruments/waits/wait_notes.h"

enum {
	/// BPF reads the holder as a wait begins, and the recorder as it finds one.
	SLACK_NS = 500 * NS_PER_US,
	/// An older stack of the holder's says too little of what it does.
	STALE_CHAIN_NS = 50 * NS_PER_MS,
};

bool gil_see_stack(struct watched_python_thread *thread, const struct python_stack *stack, uint64_t time)
{
	if (!stack->depth)
		return true;
	thread->gil = stack->gil;
	thread->thread.state = stack->thread;
	if (!stack->holder || stack->holder == stack->thread)
		return true;
	if (!thread->holders && !(thread->holders = calloc(HOLDERS_KEPT, sizeof(*thread->holders))))
		return false;
	thread->holders[thread->holder_count++ % HOLDERS_KEPT] = (struct gil_holder){ time, stack->holder };
	return true;
}

static struct watched_python_thread *find_holder(const struct watched_python *process,
						 const struct watched_python_thread *waiter,
						 const struct wait_note *note)
{
	uint64_t state = 0, least = UINT64_MAX;
	for (size_t i = 0; i < MIN(waiter->holder_count, HOLDERS_KEPT); i++) {
		const struct gil_holder *holder = &waiter->holders[i];
		uint64_t gap = MAX(holder->time, note->since) - MIN(holder->time, note->since);
		if (holder->time + SLACK_NS >= note->since && holder->time <= note->time + SLACK_NS && gap < least) {
			state = holder->state;
			least = gap;
		}
	}
	// A state that was freed may be another thread's by now.
	FOR_EACH(thread, &process->threads)
		if (state && thread->thread.state == state && (!thread->ended || thread->ended > note->since))
			return thread;
	return NULL;
}

static void blame_holder(const struct watched_python *process, const struct watched_python_thread *waiter,
			 const struct wait_note *note, struct cause *cause)
{
	struct watched_python_thread *holder = find_holder(process, waiter, note);
	struct task_status status;
	if (!holder)
		return;
	if (!*holder->name && task_read_status(holder->key, &status))
		memcpy(holder->name, status.name, sizeof(holder->name));
	cause->waker = (struct waker){ WAKER_THREAD, process->key, holder->key, holder->name };
	cause->waking = note->time;
	if (holder->chain_time + STALE_CHAIN_NS > note->since && holder->chain_time < note->time + STALE_CHAIN_NS)
		cause->waker.chain = text_words(&holder->chain);
}

static bool is_its_gil(const struct watched_python *process, const struct watched_python_thread *thread,
		       struct wait_object object)
{
	const struct python_layout *layout = &process->process.layout;
	uint64_t gil = layout->runtime_gil ? process->process.runtime + layout->runtime_gil : thread ? thread->gil : 0;
	return object.kind == OBJECT_LOCK && gil && object.number - gil < layout->gil_bytes;
}

/// False if it is to stay as it is.
static bool rewrite_note(const struct watched_pythons *pythons, const uint8_t *record, struct text *out)
{
	struct cursor body = record_body(record);
	struct wait_note note;
	memcpy(&note, cursor_take(&body, 1, sizeof(note)), sizeof(note));
	const struct watched_python *process = SET_FIND(pythons, note.pid);
	if (!process)
		return false;
	const struct watched_python_thread *thread = SET_FIND(&process->threads, note.tid);
	struct wait_details details = wait_details_unpack(body.at, cursor_left(&body));
	struct cause *cause = &details.cause;
	if (note.kind == WAIT_NOTE_CALLED &&
	    is_its_gil(process, thread, (struct wait_object){ note.count, note.subject })) {
		note.count = OBJECT_GIL;
		note.subject = 0;
	} else if (is_its_gil(process, thread, cause->object)) {
		cause->object = (struct wait_object){ OBJECT_GIL, 0, "" };
		if (thread && cause->waker.kind != WAKER_THREAD)
			blame_holder(process, thread, &note, cause);
	} else {
		return false;
	}
	encode_detailed_note(out, &note, &details);
	return true;
}

static bool keep_chain(const struct watched_pythons *pythons, const struct recorded_event *event, const uint8_t *record)
{
	struct sample sample;
	if (event->is_wait || !sample_decode(event, record, &sample))
		return true;
	const struct watched_python *process = SET_FIND(pythons, sample.pid);
	struct watched_python_thread *thread = process ? SET_FIND(&process->threads, sample.tid) : NULL;
	size_t first = first_user_frame(sample.chain);
	if (!thread || !first)
		return true;
	thread->chain_time = sample.time;
	thread->chain.count = 0;
	text_bytes(&thread->chain, sample.chain.bytes + (first - 1) * sizeof(uint64_t),
		   (sample.chain.count - first + 1) * sizeof(uint64_t));
	return !thread->chain.failed;
}

struct stint_error *gil_rewrite_round(struct watched_pythons *pythons, const struct event_layouts *layouts,
				      const struct text *records, struct text *out)
{
	FOR_EACH_RECORD(record, records) {
		if (record_type(record) == PERF_RECORD_SAMPLE)
			TRY_ALLOC(keep_chain(pythons, event_of_record(layouts, record), record));
		if (record_type(record) != RECORD_WAIT_NOTE || !rewrite_note(pythons, record, out))
			text_bytes(out, record, record_size(record));
	}
	return out->failed ? error_no_memory() : NULL;
}
