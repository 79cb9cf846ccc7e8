#include "render/script/script.h"

#include "perfdata/features.h"
#include "render/script/single_lines.h"
#include "render/script/slices.h"

/// A slice's text should fit the processor's cache, and a pipe.
enum {
	LINES_PER_SLICE = 2048,
	CHAINS_PER_SLICE = 128,
	MOST_DRAFT_BYTES = 20 << 20
};

enum {
	FLAGS_WIDTH = 24
};

struct script {
	struct slice_writer writer;
	struct script_plan plan;
	struct walk walk;
	bool any_chains;
	struct script_worker *workers[MOST_WORKERS];
	/// How many of the window's entries are in drafts.
	size_t drafted;
	/// They come before all that is yet to be written.
	VECTOR(struct slice_draft) drafts;
	size_t draft_bytes;
};

static void script_release(struct script *script)
{
	for (size_t i = 0; i < MOST_WORKERS; i++)
		script_worker_free(script->workers[i]);
	FOR_EACH(form, &script->plan.forms)
		text_release(&form->label);
	VECTOR_RELEASE(&script->plan.forms);
	FOR_EACH(draft, &script->drafts)
		slice_draft_release(draft);
	VECTOR_RELEASE(&script->drafts);
	walk_release(&script->walk);
	slice_writer_release(&script->writer);
}

/// A pipe may bring more events as it goes.
static struct stint_error *plan_new_events(struct script *script, const struct recording *recording)
{
	struct script_plan *plan = &script->plan;
	size_t longest = 0;
	FOR_EACH(event, &recording->events)
		longest = MAX(longest, text_name_length(event->name));
	while (plan->forms.count < recording->events.count) {
		const struct recorded_event *event = &recording->events.items[plan->forms.count];
		struct event_form *form = VECTOR_ADD(&plan->forms);
		TRY_ALLOC(form);
		bool chains = plan->options->most_frames;
		TRY(fields_for_event(&plan->options->fields, recording, event, chains, &form->fields));
		form->terse = plan->options->terse;
		form->chain = chains && form->fields & FIELD_IP && (has_chains(&event->attr) || event->is_wait);
		form->source =
			plan->options->source & ((form->chain ? SOURCE_INLINES : 0) |
						 (form->fields & FIELD_LINE ? SOURCE_LINES | SOURCE_FULL_PATHS : 0));
		if (form->fields & FIELD_EVENT) {
			text_name(&form->label, event->name, (int)longest);
			text_put(&form->label, ": ");
		}
		// Only a hardware trace has any, so their column stays empty.
		text_repeat(&form->label, ' ', form->fields & FIELD_FLAGS ? FLAGS_WIDTH : 0);
		TRY_ALLOC(!form->label.failed);
		script->any_chains |= form->chain;
		plan->any_symbols |= form->fields & (FIELD_SYMBOL | FIELD_BRANCH_SYMBOLS | FIELD_LINE);
	}
	return NULL;
}

/// FIRST and END count from the entries that are in drafts.
static struct stint_error *format_entries(struct script *script, size_t first, size_t end, unsigned worker,
					  struct text *out, struct blanks *blanks)
{
	if (!script->workers[worker]) {
		TRY_ALLOC(script->workers[worker] = cache_alloc(sizeof(struct script_worker)));
		script->workers[worker]->plan = &script->plan;
	}
	struct slice slice;
	TRY(walk_slice(&script->walk, worker, script->drafted + first, script->drafted + end, &slice));
	script->workers[worker]->blanks = blanks;
	return text_script_lines(out, script->workers[worker], slice);
}

static struct stint_error *format_slice(void *context, size_t first, size_t end, unsigned worker, struct text *out)
{
	return format_entries(context, first, end, worker, out, NULL);
}

static size_t slice_size(const struct script *script)
{
	size_t size = script->any_chains ? CHAINS_PER_SLICE : LINES_PER_SLICE;
	// The writer of a pipe sets the pace, so more text in hand would only cost memory.
	return script->walk.window->recording->piped ? size / 2 : size;
}

/// A slice for each worker.
struct drafting {
	struct script *script;
	size_t entries, slice_size;
	struct slice_draft *drafts;
};

static struct stint_error *draft_slice(void *context, size_t number, unsigned worker)
{
	const struct drafting *drafting = context;
	size_t first = number * drafting->slice_size;
	SCOPED(slice_draft) draft = { 0 };
	TRY(format_entries(drafting->script, first, MIN(first + drafting->slice_size, drafting->entries), worker,
			   &draft.text, &draft.blanks));
	draft_move(&drafting->drafts[number], &draft);
	return NULL;
}

/// Waiting for more of a pipe would hold the drafts back for any time.
static bool may_draft(const struct script *script)
{
	return stream_is_preloading(script->walk.stream) && script->draft_bytes < MOST_DRAFT_BYTES &&
	       stream_is_repeatable(script->walk.stream);
}

static struct stint_error *add_drafts(struct script *script)
{
	struct drafting drafting = { script, .slice_size = slice_size(script) };
	drafting.entries = MIN(script->walk.window->entries.count - script->drafted,
			       workers_count(script->writer.workers) * drafting.slice_size);
	size_t count = howmany(drafting.entries, drafting.slice_size);
	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(VECTOR_ADD(&script->drafts));
	drafting.drafts = script->drafts.items + script->drafts.count - count;
	TRY(workers_run(script->writer.workers, count, draft_slice, &drafting));
	for (size_t i = 0; i < count; i++)
		script->draft_bytes += draft_bytes(&drafting.drafts[i]);
	script->drafted += drafting.entries;
	return NULL;
}

static struct stint_error *write_drafts(struct script *script)
{
	if (!script->drafts.count)
		return NULL;
	SCOPED(text) text = { 0 };
	SCOPED(file_texts) files = { 0 };
	FOR_EACH(draft, &script->drafts) {
		TRY(text_draft(&text, draft, &files, stream_shortfall(script->walk.stream)));
		slice_draft_release(draft);
		TRY(pipe_pages_flush(&script->writer.pages, &text, script->writer.fd));
	}
	script->drafts.count = 0;
	return NULL;
}

static struct stint_error *write_window(struct script *script)
{
	const size_t count = script->walk.window->entries.count;
	for (script->drafted = 0; script->drafted < count && may_draft(script);)
		TRY(add_drafts(script));
	if (script->drafted == count)
		return NULL;
	TRY(write_drafts(script));
	return write_slices(&script->writer, count - script->drafted, slice_size(script), format_slice, script);
}

struct stint_error *write_script(struct stream *stream, const struct script_options *options, int fd)
{
	// Until a line has a time, every relative time is 0.
	SCOPED(script) script = { { stream_workers(stream), fd },
				  { options,
				    .time_origin = options->relative_times || options->delta_times ? UINT64_MAX : 0 } };
	TRY(plan_new_events(&script, stream_recording(stream)));
	// There the first moment is no sample's, and --time counts from it too.
	struct cursor times = feature_body(stream_recording(stream), FEATURE_SAMPLE_TIME);
	if (options->relative_times && cursor_left(&times) && recording_has_running_times(stream_recording(stream)))
		script.plan.time_origin = cursor_u64(&times);
	walk_begin(&script.walk, stream,
		   &(struct walk_options){ { true, script.plan.any_symbols, options->other_records,
					     field_choice_needs_of_waits(&options->fields) },
					   MEND_NOTHING,
					   options->filter });
	SCOPED(single_lines) singly = { &script.plan, &script.walk, fd };
	for (;;) {
		OWNED(stint_error) error = walk_next_window(&script.walk);
		const struct window *window = script.walk.window;
		if (!window)
			return write_drafts(&script) ?: TAKE(error);
		TRY(plan_new_events(&script, window->recording));
		if (script.plan.time_origin == UINT64_MAX)
			script.plan.time_origin = first_printed_time(&script.plan, window);
		TRY(needs_single_lines(&script.plan) ? write_single_lines(&singly) : write_window(&script));
	}
}
