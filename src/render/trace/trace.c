#include "render/trace/trace.h"

#include "base/digits.h"
#include "perfdata/features.h"
#include "render/trace/syscall_text.h"
#include "render/trace/trace_events.h"
#include "render/trace/trace_summary.h"

#include <inttypes.h>
#include <sys/utsname.h>

enum {
	/// Results begin this far from the start of the call's name.
	CALL_COLUMNS = 70,
	FLUSH_BYTES = 128 << 10,
};

struct tracing {
	const struct trace_style *style;
	struct walk walk;
	struct slice slice;
	struct syscall_table *table;
	bool is_chosen[CALL_NUMBERS];
	SET(struct { int32_t key; }) spared;
	struct syscall_reader reader;
	struct syscall_sums sums;
	struct syscall_texts calls;
	struct event_texts events;

	struct text out;
	uint64_t first_time, shown;
	/// The thread of the last line, and its text.
	struct {
		int32_t tid;
		const char *comm;
		struct text text;
	} thread;
};

static void tracing_release(struct tracing *tracing)
{
	walk_release(&tracing->walk);
	free(tracing->table);
	SET_RELEASE(&tracing->spared);
	syscall_reader_release(&tracing->reader);
	syscall_sums_release(&tracing->sums);
	syscall_texts_release(&tracing->calls);
	event_texts_release(&tracing->events);
	text_release(&tracing->out);
	text_release(&tracing->thread.text);
}

static bool is_full(const struct tracing *tracing)
{
	return tracing->style->most_events && tracing->shown >= tracing->style->most_events;
}

/// WIDTH is that of the whole milliseconds.
static char *put_milliseconds(char *at, uint64_t ns, unsigned width)
{
	uint64_t us = (ns + NS_PER_US / 2) / NS_PER_US;
	at = put_decimal(at, us / 1000, width, ' ');
	*at++ = '.';
	return put_digits(at, us % 1000, 3);
}

static void text_thread(struct tracing *tracing, int32_t tid, const char *comm)
{
	struct text *text = &tracing->thread.text;
	if (!text->count || tracing->thread.tid != tid || tracing->thread.comm != comm) {
		tracing->thread.tid = tid;
		tracing->thread.comm = comm;
		text->count = 0;
		if (comm && !tracing->style->hides_comms)
			text_name(text, comm, 0);
		else if (!tracing->style->hides_comms)
			text_format(text, ":%d", tid);
		text_format(text, "%s%d ", tracing->style->hides_comms ? "" : "/", tid);
	}
	text_bytes(&tracing->out, text->items, text->count);
}

/// All before what happened. A TIME of 0 and a NULL DURATION are unknown.
static void text_head(struct tracing *tracing, uint64_t time, const uint64_t *duration, int32_t cpu)
{
	struct text *out = &tracing->out;
	if (!tracing->first_time && !tracing->style->has_full_times)
		tracing->first_time = time;
	// A call is shown at its end, so it may have begun before the one on the first line.
	if (time && time < tracing->first_time)
		text_format(out, "%10.3f", -(double)(tracing->first_time - time) / NS_PER_MS);
	char *at = text_room(out, (size_t)4 * DIGITS_SLACK);
	if (!at)
		return;
	if (!time)
		at = stpcpy(at, "         ?");
	else if (time >= tracing->first_time)
		at = put_milliseconds(at, time - tracing->first_time, 6);
	if (tracing->style->shows_cpus)
		at = cpu < 0 ? stpcpy(at, " [  ?]") : stpcpy(put_decimal(stpcpy(at, " ["), cpu, 3, '0'), "]");
	at = stpcpy(at, " (");
	text_end_at(out, duration ? stpcpy(put_milliseconds(at, *duration, 2), " ms): ") : stpcpy(at, "         ): "));
}

/// Ends the line that began at START with the sample's stack, or takes it back if that is too shallow.
static struct stint_error *end_line(struct tracing *tracing, size_t start, const struct observation *seen)
{
	const struct trace_style *style = tracing->style;
	size_t frames = 0;
	text_char(&tracing->out, '\n');
	if (seen && has_chains(&seen->format->attr))
		TRY(text_trace_stack(&tracing->out, &tracing->slice, seen, style->most_frames ?: SIZE_MAX, &frames));
	if (frames < style->least_frames)
		tracing->out.count = start;
	else
		tracing->shown++;
	return NULL;
}

/// As in perf, a thread's number is followed by its name.
static void text_named_result(struct tracing *tracing, const struct traced_syscall *call,
			      const struct observation *seen)
{
	text_syscall_result(&tracing->out, &tracing->calls, call);
	int64_t tid = call->stored.result;
	if (!seen || syscall_of(tracing->table, call->stored.number)->result_form != FORM_PID || tid <= 0 ||
	    tid > INT32_MAX)
		return;
	const char *comm = tasks_find(&tracing->walk.window->timeline->tasks, -1, (int32_t)tid, seen->moment).comm;
	if (comm) {
		text_put(&tracing->out, " (");
		text_name(&tracing->out, comm, 0);
		text_char(&tracing->out, ')');
	}
}

/// SEEN may be NULL for a call that is unfinished.
static struct stint_error *show_call(struct tracing *tracing, const struct traced_syscall *call,
				     const struct observation *seen)
{
	const struct syscall_options *wanted = tracing->style->syscalls;
	const struct stored_syscall *stored = &call->stored;
	const uint64_t duration = stored->duration_ns;
	if (tracing->style->hides_lines || duration < wanted->least_ns ||
	    (wanted->only_failures && !syscall_error(stored->result)))
		return NULL;
	struct text *out = &tracing->out;
	size_t start = out->count;
	text_head(tracing, call->start, stored->state == SYSCALL_RETURNED ? &duration : NULL, call->cpu);
	text_thread(tracing, call->tid, call->comm);
	size_t name = out->count;
	if (stored->state == SYSCALL_BEGAN_EARLIER)
		text_put(out, " ... [continued]: ");
	text_syscall(out, &tracing->calls, call);
	if (stored->state == SYSCALL_BEGAN_EARLIER)
		text_char(out, ')');
	text_repeat(out, ' ', MAX(CALL_COLUMNS - (ptrdiff_t)(out->count - name), 1));
	if (stored->state == SYSCALL_UNFINISHED || stored->state == SYSCALL_NEVER_RETURNS) {
		text_put(out, stored->state == SYSCALL_UNFINISHED ? "..." : "= ?");
	} else {
		text_put(out, "= ");
		text_named_result(tracing, call, seen);
	}
	return end_line(tracing, start, seen);
}

static struct stint_error *take_event(struct tracing *tracing, const struct observation *seen)
{
	const struct trace_style *style = tracing->style;
	const struct perf_event_attr *attr = &seen->format->attr;
	bool is_major = attr_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
	bool is_fault = is_major || attr_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MIN);
	if (is_fault && style->faults && !(style->faults & BIT(attr->config)))
		return NULL;
	if (style->has_summary) {
		struct syscall_thread_sum *thread =
			syscall_sums_thread(&tracing->sums, seen->sample.tid, seen->task.comm);
		TRY_ALLOC(thread);
		thread->events++;
		thread->major_faults += is_major;
		thread->minor_faults += is_fault && !is_major;
	}
	if (style->hides_lines)
		return NULL;
	size_t start = tracing->out.count;
	text_head(tracing, seen->sample.time, is_fault ? &(uint64_t){ 0 } : NULL, seen->sample.cpu);
	text_thread(tracing, seen->sample.tid, seen->task.comm);
	TRY(is_fault ? text_page_fault(&tracing->out, &tracing->slice, seen)
		     : text_event(&tracing->out, &tracing->events, tracing->walk.window, seen,
				  style->uses_print_formats));
	return end_line(tracing, start, seen);
}

/// An entry gets a line only if no exit will come.
static struct stint_error *take_entry(struct tracing *tracing, struct traced_syscall *call,
				      const struct observation *seen)
{
	if (!syscall_of(tracing->table, call->stored.number)->never_returns)
		return NULL;
	SET_REMOVE(&tracing->reader.open, SET_FIND(&tracing->reader.open, call->tid));
	call->stored.state = SYSCALL_NEVER_RETURNS;
	return show_call(tracing, call, seen);
}

static bool is_chosen(const struct tracing *tracing, const struct traced_syscall *call)
{
	return tracing->is_chosen[MIN(call->stored.number, CALL_NUMBERS - 1)];
}

static struct stint_error *take_sample(struct tracing *tracing, const struct observation *seen)
{
	if (SET_FIND(&tracing->spared, seen->sample.pid))
		return NULL;
	struct traced_syscall call;
	enum syscall_reading reading = syscall_reader_take(&tracing->reader, seen, &call);
	bool sums = tracing->style->has_summary, is_whole = reading != READ_DAMAGE;
	TRY_ALLOC(reading != READ_NO_MEMORY);
	if (reading == READ_OTHER_EVENT)
		return take_event(tracing, seen);
	if (reading == READ_ENTRY && is_chosen(tracing, &call))
		return take_entry(tracing, &call, seen);
	if (reading == READ_SUM && sums && is_chosen(tracing, &call))
		TRY(syscall_sums_add_stored(&tracing->sums, &call, &is_whole));
	tracing->slice.walker->shortfall.damaged += !is_whole;
	if (reading != READ_CALL || !is_chosen(tracing, &call))
		return NULL;
	if (sums && call.stored.state == SYSCALL_RETURNED && !call.stored.is_summed)
		TRY(syscall_sums_add_call(&tracing->sums, &call));
	return show_call(tracing, &call, seen);
}

static void take_loss(struct tracing *tracing, const uint8_t *record)
{
	uint64_t count = record_lost_count(record);
	if (!count)
		return;
	syscall_reader_forget(&tracing->reader);
	if (!tracing->style->hides_lines)
		text_format(&tracing->out, "LOST %" PRIu64 " events!\n", count);
}

static struct stint_error *take_window(struct tracing *tracing, int fd)
{
	const struct window *window = tracing->walk.window;
	TRY(syscall_reader_bind(&tracing->reader, window->recording));
	TRY(walk_slice(&tracing->walk, 0, 0, window->entries.count, &tracing->slice));
	for (struct observation seen = { 0 }; !is_full(tracing) && slice_next(&tracing->slice, &seen);) {
		if (LIKELY(record_type(seen.entry->record) == PERF_RECORD_SAMPLE))
			TRY(take_sample(tracing, &seen));
		else
			take_loss(tracing, seen.entry->record);
		if (tracing->out.count >= FLUSH_BYTES)
			TRY(text_flush(&tracing->out, fd));
	}
	return text_flush(&tracing->out, fd);
}

static struct stint_error *begin(struct tracing *tracing, const struct recording *recording)
{
	const struct trace_style *style = tracing->style;
	TRY(syscall_reader_bind(&tracing->reader, recording));
	bool has_calls = false, has_events = false;
	FOR_EACH(binding, &tracing->reader.bindings)
		has_calls |= binding->source != SOURCE_OF_NO_CALLS;
	FOR_EACH(event, &recording->events)
		has_events |= !event->attr.freq && !attr_is_software(&event->attr, PERF_COUNT_SW_DUMMY);
	if (!has_calls && !has_events && !style->own_pid)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "%s has no system calls, page faults or tracepoints",
					    recording->path),
				  "Record with `stint trace record`, or read it with `stint report`.");
	TRY(syscall_table_new(has_calls ? feature_text(recording, FEATURE_ARCH) : NULL, &tracing->table));
	TRY(syscall_choice_check(&style->syscalls->choice, tracing->table));
	for (size_t i = 0; i < CALL_NUMBERS; i++)
		tracing->is_chosen[i] = !style->hides_syscalls &&
					syscall_is_chosen(&style->syscalls->choice, &tracing->table->calls[i]);
	tracing->calls.table = tracing->table;
	tracing->sums.is_total = style->sums_threads_together;
	// Only the enums of system calls are the same in every kernel.
	struct utsname system = { 0 };
	uname(&system);
	if (!strcmp(feature_text(recording, FEATURE_OSRELEASE) ?: "", system.release))
		tracing->events.enums = &tracing->calls.enums;
	FOR_EACH(pid, &style->syscalls->spared)
		TRY_ALLOC(SET_ADD(&tracing->spared, *pid));
	TRY_ALLOC(!style->own_pid || SET_ADD(&tracing->spared, style->own_pid));
	return NULL;
}

struct stint_error *write_trace(struct stream *stream, const struct trace_style *style, int fd)
{
	SCOPED(tracing) tracing = { style };
	walk_begin(&tracing.walk, stream,
		   &(struct walk_options){ .needs = { .time_order = true, .other_records = BIT(PERF_RECORD_LOST) } });
	TRY(walk_next_window(&tracing.walk));
	TRY(begin(&tracing, stream_recording(stream)));
	while (tracing.walk.window && !is_full(&tracing)) {
		TRY(take_window(&tracing, fd));
		TRY(is_full(&tracing) ? NULL : walk_next_window(&tracing.walk));
	}
	FOR_EACH(open, &tracing.reader.open)
		if (open->is_open && is_chosen(&tracing, &open->call) && !is_full(&tracing))
			TRY(show_call(&tracing, &open->call, NULL));
	if (style->has_summary)
		text_trace_summary(&tracing.out, &tracing.sums, tracing.table, style);
	return text_flush(&tracing.out, fd);
}
