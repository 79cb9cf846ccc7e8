#include "cli/commands/profile_screen.h"

#include "cli/commands/flame.h"
#include "cli/shell_word.h"
#include "render/overview/heap_screen.h"
#include "stream/causes.h"

#include <sys/ioctl.h>

enum {
	USUAL_COLUMNS = 80,
	LEAST_COLUMNS = 70,
	MOST_COLUMNS_USED = 160,
	USUAL_ROWS = 40,
};

static void keep_remark(void *context, enum note_level level, const char *message)
{
	struct remarks *remarks = context;
	pthread_mutex_lock(&remarks->lock);
	// The recorder may have said more exactly why stacks were not caught.
	bool is_told = false;
	FOR_EACH(kept, &remarks->kept)
		is_told |= starts_with(message, UNSAMPLED_WAIT_NAME) && strstr(*kept, UNSAMPLED_WAIT_NAME);
	if (level >= remarks->least && !is_told)
		strings_intern(&remarks->kept, message, strlen(message));
	pthread_mutex_unlock(&remarks->lock);
}

void remarks_init(struct remarks *remarks, enum note_level least)
{
	*remarks = (struct remarks){ { keep_remark, .context = remarks }, least, PTHREAD_MUTEX_INITIALIZER };
}

void remarks_release(struct remarks *remarks)
{
	strings_release(&remarks->kept);
}

void text_remarks(struct text *out, const struct remarks *remarks, const struct screen_style *style)
{
	if (remarks->kept.count)
		text_heading(out, "Worth knowing", style->colour);
	FOR_EACH(remark, &remarks->kept)
		text_remark(out, *remark, style);
}

static size_t size_from(const char *variable, size_t of_terminal, size_t usual)
{
	const char *text = getenv(variable);
	uint64_t size;
	return text && string_to_u64(text, &size) && size ? size : of_terminal ?: usual;
}

struct screen_style style_of_stdout(const struct output_flags *flags)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		size = (struct winsize){ 0 };
	size_t columns = size_from("COLUMNS", size.ws_col, USUAL_COLUMNS);
	// The prompt takes a row.
	return (struct screen_style){ MIN(MAX(columns, LEAST_COLUMNS), MOST_COLUMNS_USED),
				      size_from("LINES", size.ws_row, USUAL_ROWS) - 1, stdout_wants_colour(flags) };
}

static struct stint_error *read_view(struct screen_flags *flags, const struct view *view, struct stream **stream,
				     struct profile *profile)
{
	flags->samples.view = view;
	flags->samples.filter.times.count = 0;
	TRY(input_open_stream(&flags->input, &flags->samples, stream));
	if (view == &wall_view)
		stream_add_cause_frames(*stream, NEEDS_WAKERS, false);
	return overview_collect(*stream, &flags->samples.filter, profile);
}

/// The overview tells what matters to it. Of the readers' notes, as of the recorder's, only warnings are kept.
static struct stint_error *read_overview(struct screen_flags *flags, bool is_fresh, struct path_room room,
					 struct remarks *remarks, struct overview *overview)
{
	flags->input.notes = &remarks->notes;
	OWNED(stream) stream = NULL;
	SCOPED(profile) wall = { 0 };
	TRY(read_view(flags, &wall_view, &stream, &wall));
	TRY(stream_note_missing(stream, MISSING_ANYTHING & ~(is_fresh ? MISSING_LOST | MISSING_CALLERS : 0)));
	OWNED(stream) second = NULL;
	SCOPED(profile) critical = { 0 };
	// The critical view takes --tid away from the filter, but the other tables are still of that thread.
	size_t tids = flags->samples.filter.tids.count;
	if (overview_wants_chain(stream, &wall, &flags->samples.filter))
		TRY(read_view(flags, &critical_view, &second, &critical));
	flags->samples.filter.tids.count = tids;
	remarks->least = MIN(remarks->least, NOTE_INFO);
	return overview_build(&(struct overview_sources){ stream, &flags->samples.filter, &wall, &critical, room },
			      overview);
}

/// One without a file is left out.
struct step {
	const char *command, *file, *purpose;
};

enum {
	STEPS = 3
};

static void text_next_steps(struct text *out, const struct step *steps, const struct screen_style *style)
{
	SCOPED(text) lines = { 0 };
	size_t ends[STEPS + 1] = { 0 }, width = 0;
	for (size_t i = 0; i < STEPS; i++) {
		text_put(&lines, steps[i].command);
		text_shell_word(&lines, steps[i].file ?: "");
		ends[i + 1] = lines.count;
		width = MAX(width, ends[i + 1] - ends[i]);
	}
	for (size_t i = 0; i < STEPS && !lines.failed; i++) {
		if (!steps[i].file)
			continue;
		int length = (int)(ends[i + 1] - ends[i]);
		text_format(out, "  %.*s", length, lines.items + ends[i]);
		if (width + strlen("    # ") + strlen(steps[i].purpose) <= style->columns)
			text_format(out, "%*s  # %s", (int)width - length, "", steps[i].purpose);
		text_char(out, '\n');
	}
}

/// Gives the first step: to open the page that it writes of a fresh recording, or else to make one.
static struct step write_page(const char *path, bool is_fresh, struct remarks *remarks, struct text *page)
{
	text_format(page, "%s.html", path);
	OWNED(stint_error) no_page = is_fresh ? write_page_of(path, text_string(page), NULL) : NULL;
	if (no_page)
		note(&remarks->notes, NOTE_WARNING, "there is no flame graph: %s", stint_error_message(no_page));
	bool has_page = is_fresh && !no_page;
	return (struct step){ has_page ? "xdg-open " : "stint flame -i ", has_page ? text_string(page) : path,
			      "the flame graph" };
}

static void text_footer(struct text *out, const struct remarks *remarks, const struct step *steps,
			const struct screen_style *style)
{
	text_remarks(out, remarks, style);
	text_heading(out, "Next", style->colour);
	text_next_steps(out, steps, style);
}

static const struct path_room unlimited = { SIZE_MAX, SIZE_MAX, SIZE_MAX };

static struct stint_error *text_time_screen(struct text *out, struct screen_flags *flags, bool is_fresh,
					    struct remarks *remarks)
{
	const char *path = flags->input.path;
	const struct screen_style style = style_of_stdout(&flags->output);
	SCOPED(overview) overview = { 0 };
	TRY(read_overview(flags, is_fresh, flags->json ? unlimited : screen_path_room(&style), remarks, &overview));
	SCOPED(text) page = { 0 };
	struct step steps[STEPS] = {
		write_page(path, is_fresh, remarks, &page),
		{ "stint report --view wall -i ", path, "every function" },
		{ "stint annotate -i ", NULL, "the hottest lines" },
	};
	if (overview.chain.count)
		steps[1] = (struct step){ "stint report --view critical -i ", path, "the whole path" };
	else if (overview.waits.count && overview.waits.items->waker_kind == WAKER_THREAD)
		steps[1] = (struct step){ "stint report --view wait --wakers -i ", path, "whole stacks" };
	if (overview.functions.count && overview.functions.items->key.file && overview.threads == 1)
		steps[2].file = path;
	SCOPED(text) footer = { 0 };
	text_footer(&footer, remarks, steps, &style);
	if (flags->json)
		text_overview_json(out, &overview, path, &remarks->kept);
	else
		text_overview(out, &overview, &style, &footer);
	return NULL;
}

static struct stint_error *text_heap_screen(struct text *out, struct screen_flags *flags, bool is_fresh,
					    struct remarks *remarks)
{
	const char *path = flags->input.path;
	const struct screen_style style = style_of_stdout(&flags->output);
	flags->input.notes = &remarks->notes;
	flags->samples.view = &heap_parts_view;
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	SCOPED(heap_overview) overview = { 0 };
	TRY(heap_overview_build(stream, &flags->samples.filter, flags->json ? unlimited : heap_screen_path_room(&style),
				&overview));
	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	SCOPED(text) page = { 0 };
	const struct step steps[STEPS] = {
		write_page(path, is_fresh, remarks, &page),
		{ "stint report --view leaked -s srcline -i ", path, "the leaks' lines" },
		{ "stint report --view peak -s srcline -i ", path, "the peak's lines" },
	};
	SCOPED(text) footer = { 0 };
	text_footer(&footer, remarks, steps, &style);
	if (flags->json)
		text_heap_overview_json(out, &overview, path, &remarks->kept);
	else
		text_heap_overview(out, &overview, &style, &footer);
	return NULL;
}

static struct stint_error *find_subject(const struct screen_flags *flags, bool *is_of_heap)
{
	// The screen's own reading says all that there is to say.
	static const struct notes silence;
	struct input_flags input = flags->input;
	input.notes = &silence;
	OWNED(reader) reader = NULL;
	TRY(input_open_reader(&input, &reader));
	*is_of_heap = recording_heap_event(reader_recording(reader)) != NO_EVENT;
	return NULL;
}

struct stint_error *print_screen(struct screen_flags *flags, bool is_fresh, struct remarks *remarks)
{
	bool is_of_heap = flags->heap.is_on;
	TRY(is_of_heap || is_fresh ? NULL : find_subject(flags, &is_of_heap));
	SCOPED(text) screen = { 0 };
	text_put(&screen, is_fresh && !flags->json ? "\n" : "");
	TRY((is_of_heap ? text_heap_screen : text_time_screen)(&screen, flags, is_fresh, remarks));
	return text_flush(&screen, STDOUT_FILENO);
}
