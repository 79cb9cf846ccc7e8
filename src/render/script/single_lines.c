#include "render/script/single_lines.h"

#include "count/sheet.h"

enum {
	FLUSH_BYTES = 64 << 10
};

bool needs_single_lines(const struct script_plan *plan)
{
	FOR_EACH(form, &plan->forms)
		if (form->fields & FIELDS_OF_SINGLE_LINES)
			return true;
	return plan->options->delta_times || plan->options->event_files.count || plan->options->last_functions.count;
}

void single_lines_release(struct single_lines *lines)
{
	script_worker_free(lines->worker);
	text_release(&lines->out);
	FOR_EACH(text, &lines->event_texts)
		text_release(text);
	VECTOR_RELEASE(&lines->event_texts);
	place_code_release(&lines->code);
	SET_RELEASE(&lines->shown);
	VECTOR_RELEASE(&lines->periods);
	unwinder_release(&lines->scout.unwinder);
}

/// Lowers MOST to the frames up to the first that --stop-bt names.
static struct stint_error *limit_frames(struct single_lines *lines, const struct observation *seen, size_t *most)
{
	const struct window *window = lines->walk->window;
	struct words chain;
	TRY(walker_unwind(&lines->scout, window, seen, &chain));
	struct chain_walk walk = chain_walk(chain);
	uint64_t address;
	for (size_t count = 1; count < *most && chain_next(&walk, &address); count++) {
		struct place place = window_place(window, seen, walk.mode, address);
		const struct symbol *symbol = place_symbol(&place);
		FOR_EACH(name, &lines->plan->options->last_functions)
			if (symbol && !strcmp(*name, binary_symbol_name(place.binary, symbol)))
				*most = count;
	}
	return NULL;
}

static void text_instruction(struct text *out, struct cursor bytes, uint64_t fields)
{
	// It goes before the newline.
	out->count--;
	if (fields & FIELD_INSTRUCTION_LENGTH)
		text_format(out, " ilen: %zu", cursor_left(&bytes));
	if (fields & FIELD_INSTRUCTION && cursor_left(&bytes)) {
		text_put(out, " insn:");
		for (const uint8_t *at = bytes.at; at < bytes.end; at++) {
			text_char(out, ' ');
			text_hex(out, *at, 2, '0');
		}
	}
	text_char(out, '\n');
}

/// A thread shows a line only when it comes to it.
static struct stint_error *text_source_code(struct text *out, struct single_lines *lines, int32_t tid,
					    const struct place *place)
{
	const struct source_line *line = place_source_line(place);
	struct shown_source *shown = SET_ADD(&lines->shown, tid);
	TRY_ALLOC(shown);
	if (!line || line == shown->line)
		return NULL;
	shown->line = line;
	SCOPED(text) source = { 0 };
	if (text_place_source(&source, &lines->code, place, line)) {
		text_char(out, '|');
		text_signed(out, (int64_t)line->number, -8);
		text_char(out, ' ');
		text_name(out, text_string(&source), 0);
		text_char(out, '\n');
	}
	return source.failed ? error_no_memory() : NULL;
}

static void text_ratio(struct text *out, const struct ratio *ratio)
{
	static const char prefixes[][2] = { "", "K", "M", "G" };
	double value = ratio->value;
	size_t prefix = 0;
	for (; ratio->is_rate && value >= 1000 && prefix + 1 < COUNT_OF(prefixes); prefix++)
		value /= 1000;
	text_format(out, "\tmetric: %8.*f%s %s%s\n", ratio->style == RATIO_THREE_DECIMALS ? 3 : 2, value,
		    ratio->style == RATIO_PERCENT ? "%" : "", prefixes[prefix], ratio->unit);
}

/// The ratios that `stat` would show for what a group counted since its last reading.
static struct stint_error *text_metrics(struct text *out, struct single_lines *lines, const struct observation *seen)
{
	const struct recording *recording = lines->walk->window->recording;
	SCOPED(tally) tally = { 0 };
	for (size_t i = 0; i < recording->events.count; i++) {
		const struct recorded_event *event = &recording->events.items[i];
		if (event->leader != seen->format->leader)
			continue;
		struct event member = { event->name, event->attr, .origin = i, .scale = 1, .unit = "" };
		TRY(tally_add_event(&tally, &member, true));
		// A group's members all ran for the same time.
		struct cell cell = { -1, -1, .total = { lines->periods.items[i], 1, 1 } };
		TRY_ALLOC(VECTOR_PUSH(&VECTOR_LAST(&tally)->cells, cell));
	}
	SCOPED(sheet) sheet = { 0 };
	TRY(sheet_add(&sheet, &tally, SPAN_WHOLE));
	sheet_finish(&sheet);
	FOR_EACH(row, &sheet) {
		if (!row->ratio.known)
			continue;
		text_line_opening(out, lines->worker, seen);
		text_ratio(out, &row->ratio);
	}
	return NULL;
}

static struct stint_error *text_code(struct text *out, struct single_lines *lines, const struct observation *seen,
				     uint64_t fields)
{
	struct place place = window_place(lines->walk->window, seen, seen->sample.mode, seen->sample.ip);
	if (fields & (FIELD_INSTRUCTION | FIELD_INSTRUCTION_LENGTH))
		text_instruction(out, place_instruction(&lines->code, &place), fields);
	return fields & FIELD_SOURCE_CODE ? text_source_code(out, lines, seen->sample.tid, &place) : NULL;
}

/// The samples that were made from one reading of a group follow each other, and share its record.
static struct stint_error *note_period(struct text *out, struct single_lines *lines, const struct observation *seen,
				       bool shows_metrics)
{
	const struct entries *entries = &lines->walk->window->entries;
	lines->periods.items[seen->entry->event] = seen->sample.period;
	if (seen->entry != VECTOR_LAST(entries) && seen->entry[1].record == seen->entry->record)
		return NULL;
	if (shows_metrics)
		TRY(text_metrics(out, lines, seen));
	memset(lines->periods.items, 0, lines->periods.count * sizeof(*lines->periods.items));
	return NULL;
}

static struct stint_error *text_entry(struct single_lines *lines, struct script_options *options, size_t index)
{
	const struct window *window = lines->walk->window;
	struct observation seen = { 0 };
	bool is_sample = window_observe(window, index, &seen) && record_type(seen.sample.record) == PERF_RECORD_SAMPLE;
	uint32_t event = window->entries.items[index].event;
	struct event_file *file =
		is_sample && event < options->event_files.count ? &options->event_files.items[event] : NULL;
	struct text *out = file ? &lines->event_texts.items[file->shared_with] : &lines->out;
	if (is_sample && lines->plan->forms.items[event].chain && options->last_functions.count)
		TRY(limit_frames(lines, &seen, &options->most_frames));
	size_t start = out->count;
	struct slice slice;
	TRY(walk_slice(lines->walk, 0, index, index + 1, &slice));
	TRY(text_script_lines(out, lines->worker, slice));
	bool is_printed = out->count > start;
	uint64_t fields = is_printed && is_sample ? lines->plan->forms.items[event].fields : 0;
	if (fields)
		TRY(text_code(out, lines, &seen, fields));
	if (is_sample)
		TRY(note_period(out, lines, &seen, fields & FIELD_METRIC));
	if (is_printed && options->delta_times && seen.sample.time)
		lines->plan->time_origin = seen.sample.time;
	if (file)
		options->event_files.items[file->shared_with].samples += is_printed;
	return out->count < FLUSH_BYTES ? NULL : text_flush(out, file ? file->fd : lines->fd);
}

struct stint_error *write_single_lines(struct single_lines *lines)
{
	const struct script_options *given = lines->plan->options;
	if (!lines->worker) {
		TRY_ALLOC(lines->worker = cache_alloc(sizeof(struct script_worker)));
		lines->worker->plan = lines->plan;
	}
	while (lines->event_texts.count < given->event_files.count)
		TRY_ALLOC(VECTOR_PUSH(&lines->event_texts, (struct text){ 0 }));
	while (lines->periods.count < lines->plan->forms.count)
		TRY_ALLOC(VECTOR_PUSH(&lines->periods, 0));
	struct stint_error *error = NULL;
	for (size_t i = 0; !error && i < lines->walk->window->entries.count; i++) {
		// Each line may have its own number of frames.
		struct script_options options = *given;
		lines->plan->options = &options;
		error = text_entry(lines, &options, i);
		lines->plan->options = given;
	}
	TRY(error);
	for (size_t i = 0; i < given->event_files.count; i++)
		TRY(text_flush(&lines->event_texts.items[i], given->event_files.items[i].fd));
	return text_flush(&lines->out, lines->fd);
}
