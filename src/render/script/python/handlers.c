// Which of a script's functions each record goes to, and with what arguments.
#include "render/script/counts.h"
#include "render/script/python/child.h"
#include "render/script/python/dictionaries.h"
#include "render/script/python/labels.h"

enum {
	/// From event_name to common_callchain.
	COMMON_PARAMETERS = 8,
	UNHANDLED_PARAMETERS = 3
};

struct event_handler {
	enum handler_kind {
		HANDLER_UNSOUGHT,
		HANDLER_NONE,
		HANDLER_OF_SAMPLES,
		HANDLER_OF_TRACEPOINT,
		HANDLER_OF_UNHANDLED,
		HANDLER_OF_COUNTS,
	} kind;
	/// SYSTEM__NAME or stat__NAME.
	const char *name;
	/// It has a last parameter for the sample's dictionary.
	bool takes_sample;
	const struct trace_field *pid, *preempt_count, *flags, *lock_depth;
};

struct script_run {
	struct python_child child;
	struct dictionaries dictionaries;
	struct walk walk;
	VECTOR(struct event_handler) handlers;
	struct arena names;
};

static void script_run_release(struct script_run *run)
{
	dictionaries_release(&run->dictionaries);
	walk_release(&run->walk);
	VECTOR_RELEASE(&run->handlers);
	arena_release(&run->names);
}

static struct stint_error *script_has(struct script_run *run, const char *handler, bool *has)
{
	int count;
	TRY(python_child_count_parameters(&run->child, handler, &count));
	*has = count != NO_HANDLER;
	return NULL;
}

static char *join_names(struct script_run *run, const char *first, const char *second)
{
	SCOPED(text) name = { 0 };
	text_format(&name, "%s__%s", first, second);
	return name.failed ? NULL : arena_string(&run->names, name.items, name.count);
}

static struct stint_error *handler_of(struct script_run *run, size_t event, struct event_handler **handler)
{
	while (run->handlers.count <= event)
		TRY_ALLOC(VECTOR_PUSH(&run->handlers, (struct event_handler){ 0 }));
	*handler = &run->handlers.items[event];
	return NULL;
}

/// As in perf, the script hears of them only if it has imported Core's functions.
static struct stint_error *define_labels(struct script_run *run, const char *event, const char *field,
					 const struct print_term *labels)
{
	struct pickler *out = &run->child.calls;
	bool are_flags = labels->kind == TERM_FLAGS, wanted;
	const char *of_field = are_flags ? "define_flag_field" : "define_symbolic_field";
	const char *of_value = are_flags ? "define_flag_value" : "define_symbolic_value";
	TRY(script_has(run, of_value, &wanted));
	if (wanted)
		TRY(script_has(run, of_field, &wanted));
	for (size_t i = 0; wanted && i <= labels->names.count; i++) {
		python_call_begin(&run->child, i ? of_value : of_field, (struct call_origin){ 0 });
		pickle_name(out, event);
		pickle_name(out, field);
		if (i) {
			pickle_unsigned(out, labels->names.items[i - 1].value);
			pickle_string(out, labels->names.items[i - 1].name);
		} else if (are_flags) {
			pickle_string(out, labels->text ? labels->text : "");
		}
		TRY(python_call_end(&run->child));
	}
	return NULL;
}

static struct stint_error *seek_tracepoint_handler(struct script_run *run, const struct trace_format *format,
						   struct event_handler *handler)
{
	TRY_ALLOC(handler->name = join_names(run, format->system, format->name));
	handler->pid = trace_field_named(format, "common_pid");
	handler->preempt_count = trace_field_named(format, "common_preempt_count");
	handler->flags = trace_field_named(format, "common_flags");
	handler->lock_depth = trace_field_named(format, "common_lock_depth");
	FOR_EACH(field, &format->fields) {
		const struct print_term *labels = labels_of_field(format, field);
		if (labels)
			TRY(define_labels(run, handler->name, field->name, labels));
	}
	int count;
	TRY(python_child_count_parameters(&run->child, handler->name, &count));
	handler->kind = HANDLER_OF_TRACEPOINT;
	handler->takes_sample = count == COMMON_PARAMETERS + (int)format->fields.count + 1;
	if (count != NO_HANDLER)
		return NULL;
	TRY(python_child_count_parameters(&run->child, "trace_unhandled", &count));
	handler->kind = count == NO_HANDLER ? HANDLER_NONE : HANDLER_OF_UNHANDLED;
	handler->takes_sample = count == UNHANDLED_PARAMETERS + 1;
	return NULL;
}

static struct stint_error *seek_handler(struct script_run *run, const struct recorded_event *event,
					struct event_handler *handler)
{
	if (event->trace)
		return seek_tracepoint_handler(run, event->trace, handler);
	bool has;
	TRY(script_has(run, "process_event", &has));
	handler->kind = has ? HANDLER_OF_SAMPLES : HANDLER_NONE;
	handler->takes_sample = true;
	return NULL;
}

static void pickle_field(struct pickler *out, const struct trace_field *field, struct cursor raw)
{
	if (field->kind == TRACE_STRING)
		pickle_letters(out, trace_string(field, raw));
	else if (field->kind == TRACE_ARRAY)
		pickle_bytearray(out, trace_bytes(field, raw));
	else if (field->is_signed)
		pickle_signed(out, (int64_t)trace_number(field, raw));
	else
		pickle_unsigned(out, trace_bits(field, raw));
}

/// A handler of its own gets as parameters what trace_unhandled() gets as a dictionary.
static struct stint_error *pickle_tracepoint(struct script_run *run, const struct event_handler *handler,
					     const struct trace_format *format, const struct observation *seen,
					     struct cursor raw)
{
	struct pickler *out = &run->child.calls;
	bool keyed = handler->kind == HANDLER_OF_UNHANDLED;
	pickle_name(out, handler->name);
	pickle_again(out, SLOT_CONTEXT);
	if (keyed) {
		pickle_op(out, PICKLE_DICT);
		pickle_op(out, PICKLE_MARK);
	}
	static const char keys[][16] = { "common_cpu", "common_s", "common_ns", "common_pid" };
	int64_t numbers[] = { seen->sample.cpu, (int64_t)(seen->sample.time / NS_PER_SECOND),
			      (int64_t)(seen->sample.time % NS_PER_SECOND),
			      handler->pid ? (int32_t)trace_bits(handler->pid, raw) : seen->sample.tid };
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (keyed)
			pickle_name(out, keys[i]);
		pickle_signed(out, numbers[i]);
	}
	if (keyed)
		pickle_name(out, "common_comm");
	pickle_comm(out, seen);
	if (keyed)
		pickle_name(out, "common_callchain");
	TRY(pickle_chain(&run->dictionaries, &run->walk, seen));
	FOR_EACH(field, &format->fields) {
		if (keyed)
			pickle_name(out, field->name);
		pickle_field(out, field, raw);
	}
	if (keyed)
		pickle_op(out, PICKLE_SET_ALL);
	return NULL;
}

static uint8_t byte_of(const struct trace_field *field, struct cursor raw)
{
	return field ? trace_bits(field, raw) : 0;
}

static struct stint_error *call_for_sample(struct script_run *run, const struct observation *seen)
{
	const struct recorded_event *event = &run->walk.window->recording->events.items[seen->entry->event];
	struct event_handler *handler;
	TRY(handler_of(run, seen->entry->event, &handler));
	if (handler->kind == HANDLER_UNSOUGHT)
		TRY(seek_handler(run, event, handler));
	struct sample_extras extras;
	if (handler->kind == HANDLER_NONE || !walker_extras(run->walk.slice.walker, seen, &extras))
		return NULL;
	dictionaries_forget_if_full(&run->dictionaries);
	struct place place = window_place(run->walk.window, seen, seen->sample.mode, seen->sample.ip);
	bool is_traced = handler->kind != HANDLER_OF_SAMPLES;
	python_call_begin(&run->child,
			  handler->kind == HANDLER_OF_TRACEPOINT ? handler->name
			  : is_traced				 ? "trace_unhandled"
								 : "process_event",
			  (struct call_origin){ place.binary, place.offset, byte_of(handler->preempt_count, extras.raw),
						byte_of(handler->flags, extras.raw),
						byte_of(handler->lock_depth, extras.raw) });
	if (is_traced)
		TRY(pickle_tracepoint(run, handler, event->trace, seen, extras.raw));
	if (handler->takes_sample)
		TRY(pickle_sample(&run->dictionaries, &run->walk, seen, &extras, is_traced));
	return python_call_end(&run->child);
}

static void pickle_cpu_and_task(struct pickler *out, const struct sample *sample)
{
	pickle_signed(out, sample->cpu);
	pickle_signed(out, sample->pid);
	pickle_signed(out, sample->tid);
}

static struct stint_error *call_for_switch(struct python_child *child, const struct observation *seen)
{
	struct pickler *out = &child->calls;
	const uint8_t *record = seen->sample.record;
	struct cursor body = record_body(record);
	bool names_other = record_type(record) == PERF_RECORD_SWITCH_CPU_WIDE;
	bool leaving = record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT;
	int32_t guest = seen->task.machine_pid;
	python_call_begin(child, "context_switch", (struct call_origin){ 0 });
	pickle_unsigned(out, seen->sample.time);
	pickle_cpu_and_task(out, &seen->sample);
	pickle_signed(out, names_other ? (int32_t)cursor_u32(&body) : -1);
	pickle_signed(out, names_other ? (int32_t)cursor_u32(&body) : -1);
	pickle_signed(out, guest ? guest : -1);
	pickle_bool(out, leaving);
	pickle_bool(out, leaving && record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	pickle_signed(out, guest);
	pickle_signed(out, guest ? seen->task.vcpu : -1);
	return python_call_end(child);
}

static struct stint_error *call_for_throttling(struct python_child *child, const struct observation *seen)
{
	const uint8_t *record = seen->sample.record;
	struct cursor body = record_body(record);
	python_call_begin(child, record_type(record) == PERF_RECORD_THROTTLE ? "throttle" : "unthrottle",
			  (struct call_origin){ 0 });
	// Its time, id and stream id.
	for (int i = 0; i < 3; i++)
		pickle_unsigned(&child->calls, cursor_u64(&body));
	pickle_cpu_and_task(&child->calls, &seen->sample);
	return python_call_end(child);
}

static struct stint_error *find_wanted_records(struct script_run *run, uint64_t *types)
{
	static const struct {
		char handler[16];
		uint64_t types;
	} kinds[] = {
		{ "context_switch", BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE) },
		{ "throttle", BIT(PERF_RECORD_THROTTLE) },
		{ "unthrottle", BIT(PERF_RECORD_UNTHROTTLE) },
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		bool has;
		TRY(script_has(run, kinds[i].handler, &has));
		*types |= has ? kinds[i].types : 0;
	}
	return NULL;
}

static struct stint_error *call_for_records(struct script_run *run, struct stream *stream,
					    const struct script_options *options)
{
	struct walk_options walk = { { .time_order = true }, MEND_NOTHING, options->filter };
	TRY(find_wanted_records(run, &walk.needs.other_records));
	walk_begin(&run->walk, stream, &walk);
	for (;;) {
		const struct observation *seen;
		// A pipe's next window may be long in coming.
		if (run->walk.slice.index == run->walk.slice.end)
			TRY(python_child_flush(&run->child));
		TRY(walk_next(&run->walk, &seen));
		if (!seen)
			return NULL;
		uint32_t type = record_type(seen->sample.record);
		if (type == PERF_RECORD_SAMPLE)
			TRY(call_for_sample(run, seen));
		else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
			TRY(call_for_throttling(&run->child, seen));
		else
			TRY(call_for_switch(&run->child, seen));
	}
}

/// perf replaces only colons, so that no `def` can name the handler of task-clock. Its spelling is tried first.
static struct stint_error *seek_count_handler(struct script_run *run, const char *event, struct event_handler *handler)
{
	static const char replaced[][12] = { ":", ":-/.=," };
	char *name = join_names(run, "stat", event);
	TRY_ALLOC(handler->name = name);
	bool has = false;
	for (size_t i = 0; !has && i < COUNT_OF(replaced); i++) {
		for (char *at = name; (at = strpbrk(at, replaced[i]));)
			*at = '_';
		TRY(script_has(run, name, &has));
	}
	handler->kind = has ? HANDLER_OF_COUNTS : HANDLER_NONE;
	return NULL;
}

static struct stint_error *call_for_round(void *context, const struct tally *tally)
{
	struct script_run *run = context;
	struct pickler *out = &run->child.calls;
	FOR_EACH(event, tally) {
		struct event_handler *handler;
		TRY(handler_of(run, event - tally->items, &handler));
		if (handler->kind == HANDLER_UNSOUGHT)
			TRY(seek_count_handler(run, event->event.name, handler));
		if (handler->kind == HANDLER_NONE)
			continue;
		FOR_EACH(cell, &event->cells) {
			struct reading counted = counted_in_round(cell);
			python_call_begin(&run->child, handler->name, (struct call_origin){ 0 });
			pickle_signed(out, cell->cpu);
			pickle_signed(out, cell->tid);
			pickle_unsigned(out, tally->elapsed_ns);
			pickle_unsigned(out, counted.value);
			pickle_unsigned(out, counted.enabled_ns);
			pickle_unsigned(out, counted.running_ns);
			TRY(python_call_end(&run->child));
		}
	}
	bool has;
	TRY(script_has(run, "stat__interval", &has));
	if (!has)
		return NULL;
	python_call_begin(&run->child, "stat__interval", (struct call_origin){ 0 });
	pickle_unsigned(out, tally->elapsed_ns);
	TRY(python_call_end(&run->child));
	return python_child_flush(&run->child);
}

struct stint_error *run_python_script(struct stream *stream, const struct script_options *options,
				      const struct python_script *script, int *status)
{
	SCOPED(script_run) run = { .dictionaries = { &run.child.calls, options } };
	TRY(python_child_start(&run.child, stream_recording(stream), script));
	struct stint_error *error = holds_counts(stream) ? visit_rounds_of_counts(stream, call_for_round, &run)
							 : call_for_records(&run, stream, options);
	return python_child_end(&run.child, error, status);
}
