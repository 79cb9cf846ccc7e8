#include "analysis/run.h"

#include <fnmatch.h>

/// What one of the recording's events is to the analysis.
struct binding {
	bool is_needed;
	unsigned event;
	/// Shorter data lacks one of the fields.
	size_t least_size;
	const struct trace_field *fields[MOST_NEEDED_FIELDS];
};

struct runner {
	const struct analysis *analysis;
	const struct analysis_report *report;
	void *state;
	struct analysis_run run;
	struct walk walk;
	VECTOR(struct binding) bindings;
};

static void runner_release(struct runner *runner)
{
	walk_release(&runner->walk);
	VECTOR_RELEASE(&runner->bindings);
	strings_release(&runner->run.strings);
	call_stacks_release(&runner->run.stacks);
}

static struct stint_error *unfit(const struct runner *runner, struct stint_error *error)
{
	return error_cure(error, "Record with `stint %s record`.", runner->analysis->name);
}

static struct stint_error *bind_fields(const struct runner *runner, const struct recorded_event *event,
				       struct binding *binding)
{
	const char *path = runner->run.recording->path;
	uint64_t lacking = (runner->analysis->sample_fields | PERF_SAMPLE_TIME) & ~event->attr.sample_type;
	if (lacking)
		return unfit(runner,
			     error_new(STINT_ERROR_UNSUPPORTED, "the samples of %s in %s lack %s", event->name, path,
				       lacking & PERF_SAMPLE_TIME  ? "their time"
				       : lacking & PERF_SAMPLE_CPU ? "their CPU"
								   : "some of their data"));
	const char *const *names = runner->analysis->events[binding->event].fields;
	if (*names && !event->trace)
		return unfit(runner, error_new(STINT_ERROR_DAMAGED,
					       "%s lacks the format of %s, which is at the end of a file that was not "
					       "cut short",
					       path, event->name));
	for (size_t i = 0; i < MOST_NEEDED_FIELDS && names[i]; i++) {
		const struct trace_field *field = binding->fields[i] = trace_field_named(event->trace, names[i]);
		if (!field || !(event->attr.sample_type & PERF_SAMPLE_RAW))
			return unfit(runner, error_new(STINT_ERROR_UNSUPPORTED, "%s in %s has no field %s", event->name,
						       path, names[i]));
		binding->least_size = MAX(binding->least_size, (size_t)field->offset + field->size);
	}
	return NULL;
}

static struct stint_error *bind_event(struct runner *runner, const struct recorded_event *event,
				      struct binding *binding)
{
	// A tracepoint that was recorded twice would count twice.
	for (const struct recorded_event *other = runner->run.recording->events.items; other < event; other++)
		if (event->trace && other->trace && other->trace->id == event->trace->id)
			return NULL;
	// The event's own name may have modifiers, or be one that the user chose.
	SCOPED(text) name = { 0 };
	if (event->trace)
		text_format(&name, "%s:%s", event->trace->system, event->trace->name);
	else
		text_put(&name, event->name);
	TRY_ALLOC(!name.failed);
	const struct needed_event *needed = runner->analysis->events;
	for (unsigned i = 0; i < MOST_NEEDED_EVENTS && needed[i].name; i++) {
		if (fnmatch(needed[i].name, text_string(&name), 0))
			continue;
		*binding = (struct binding){ true, i };
		runner->run.events_present |= BIT(i);
		return bind_fields(runner, event, binding);
	}
	return NULL;
}

/// A pipe may tell of more events at any time.
static struct stint_error *bind_new_events(struct runner *runner)
{
	const struct recording *recording = runner->run.recording;
	for (size_t i = runner->bindings.count; i < recording->events.count; i++) {
		struct binding *binding = VECTOR_ADD(&runner->bindings);
		TRY_ALLOC(binding);
		TRY(bind_event(runner, &recording->events.items[i], binding));
	}
	return NULL;
}

static struct stint_error *begin(struct runner *runner)
{
	TRY(bind_new_events(runner));
	const struct needed_event *needed = runner->analysis->events;
	for (unsigned i = 0; i < MOST_NEEDED_EVENTS && needed[i].name; i++)
		if (needed[i].need == EVENT_REQUIRED && !(runner->run.events_present & BIT(i)))
			return unfit(runner, error_new(STINT_ERROR_NOT_FOUND, "%s has no %s events",
						       runner->run.recording->path, needed[i].name));
	return runner->report->begin ? runner->report->begin(runner->state, &runner->run) : NULL;
}

static struct stint_error *take_window(struct runner *runner)
{
	struct analysis_run *run = &runner->run;
	TRY(walk_slice(&runner->walk, 0, 0, runner->walk.window->entries.count, &run->slice));
	struct slice slice = run->slice;
	for (struct observation seen = { 0 }; slice_next(&slice, &seen);) {
		if (UNLIKELY(record_type(seen.entry->record) != PERF_RECORD_SAMPLE)) {
			TRY(runner->report->take_record(runner->state, run, &seen));
			continue;
		}
		const struct binding *binding = &runner->bindings.items[seen.entry->event];
		if (!binding->is_needed)
			continue;
		// A copy of the whole cursor would be read wider than it was written, which stalls the processor.
		struct cursor raw = sample_raw(seen.format, &seen.sample);
		const struct occurrence occurrence = { binding->event,
						       &seen,
						       { raw.at, raw.end, .overrun = raw.overrun,
							 .swapped = raw.swapped },
						       binding->fields };
		if (UNLIKELY(cursor_left(&occurrence.raw) < binding->least_size))
			slice.walker->shortfall.damaged++;
		else
			TRY(runner->report->take(runner->state, run, &occurrence));
	}
	return NULL;
}

enum {
	TAKE_WINDOW,
	WRITE_EARLIER_ROWS,
	WINDOW_TASKS
};

/// Meanwhile the stream reads the next window.
static struct stint_error *work(void *context, size_t task, unsigned worker)
{
	struct runner *runner = context;
	if (task == TAKE_WINDOW)
		return take_window(runner);
	runner->run.tables->write_earlier(runner->run.tables);
	return NULL;
}

struct stint_error *analysis_run(const struct analysis *analysis, const struct analysis_report *report, void *state,
				 struct stream *stream, const struct filter *filter, struct table_sink *tables)
{
	struct analysis own = *analysis;
	if (report->events) {
		own.events = report->events;
		own.sample_fields = 0;
	}
	SCOPED(runner) runner = { &own, report, state, { tables, stream, stream_recording(stream), filter } };
	walk_begin(&runner.walk, stream,
		   &(struct walk_options){ .needs = { .time_order = true,
						      .other_records = report->other_records,
						      .of_waits = report->of_waits },
					   .filter = report->filters_itself ? NULL : filter });
	TRY(walk_next_window(&runner.walk));
	TRY(begin(&runner));
	while (runner.walk.window) {
		TRY(bind_new_events(&runner));
		TRY(workers_run(stream_workers(stream), WINDOW_TASKS, work, &runner));
		TRY(tables->flush(tables, true));
		TRY(walk_next_window(&runner.walk));
	}
	runner.run.slice = (struct slice){ 0 };
	if (report->end)
		TRY(report->end(state, &runner.run));
	return tables->flush(tables, false);
}
