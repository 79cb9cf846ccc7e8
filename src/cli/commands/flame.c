#include "cli/commands/flame.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/named_input.h"
#include "cli/result_file.h"
#include "perfdata/features.h"
#include "perfdata/waits.h"
#include "profile/named/named_folded.h"
#include "render/flame/flame.h"
#include "rewrite/distinct.h"

/// For a recording that does not say how long it is.
#define BLIND_SLOT_NS (5 * NS_PER_MS)

struct flame_flags {
	struct named_flags named;
	const char *output, *baseline, *folded, *title;
	bool svg;
};

static void flame_flags_release(struct flame_flags *flags)
{
	named_flags_release(&flags->named);
}

#define FIELD(name) offsetof(struct flame_flags, name)
static const struct flag flame_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output),
	  "Write this page or .svg picture, or - for a pipe (flame.html)", "FILE" },
	{ 0, "svg", VALUE_NONE, parse_switch, FIELD(svg), "Write a picture, whatever the file is called" },
	{ 0, "baseline", VALUE_REQUIRED, parse_text, FIELD(baseline), "Colour by the change since this one", "FILE" },
	{ 0, "folded", VALUE_REQUIRED, parse_text, FIELD(folded), "Read folded stacks instead of a recording", "FILE" },
	{ 0, "title", VALUE_REQUIRED, parse_text, FIELD(title), "Head it with this (the command that was recorded)",
	  "TEXT" },
	{ 0 },
};

/// A flame, with what it points to.
struct drawing {
	struct flame flame;
	struct named_profile named;
	struct text title, facts;
};

static void drawing_release(struct drawing *drawing)
{
	named_profile_release(&drawing->named);
	text_release(&drawing->title);
	text_release(&drawing->facts);
}

static void add_fact(struct drawing *drawing, const char *opening, const char *fact)
{
	if (fact && *fact)
		text_format(&drawing->facts, "%s%s%s", drawing->facts.count ? " · " : "", opening, fact);
}

static struct stint_error *read_folded(const struct flame_flags *flags, struct drawing *drawing)
{
	// Flags are only ever stored into zeroed memory.
	static const struct sample_flags no_flags;
	if (flags->named.input.path || flags->named.event ||
	    memcmp((const char *)&flags->named.samples, (const char *)&no_flags, sizeof(no_flags)) != 0)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "-i, --view and the filters cannot be used with --folded"),
			"Give them to `stint export --format folded` instead.");
	if (flags->baseline)
		TRY(named_add_folded(&drawing->named, flags->baseline, input_notes(&flags->named.input)));
	text_put(&drawing->title, strcmp(flags->folded, "-") ? basename(flags->folded) : "Folded stacks");
	return named_add_folded(&drawing->named, flags->folded, input_notes(&flags->named.input));
}

/// The kernel names a thread by the first 15 bytes of its program's name.
static bool names_a_thread(const struct named_profile *named, const char *word)
{
	FOR_EACH(thread, &named->threads)
		if (*thread->key.name &&
		    (!strncmp(thread->key.name, basename(word), 15) || starts_with(thread->key.name, word)))
			return true;
	return false;
}

/// The title is the command that was recorded. In the recorder's own, that follows -- or begins with a sampled program.
/// Its arguments may hold secrets.
static void describe(const struct stream *stream, bool with_arguments, struct drawing *drawing)
{
	const struct recording *recording = stream_recording(stream);
	struct cursor words = feature_body(recording, FEATURE_CMDLINE);
	bool begun = false;
	const char *before = "";
	for (uint32_t i = 0, count = cursor_u32(&words); i < count && cursor_left(&words); i++) {
		const char *word = feature_string(&words);
		bool is_output = !strcmp(before, "-o") || !strcmp(before, "--output");
		begun |= !strcmp(before, "--") || (i > 1 && !is_output && names_a_thread(&drawing->named, word));
		if (begun && (with_arguments || !drawing->title.count))
			text_format(&drawing->title, "%s%s", drawing->title.count ? " " : "", word);
		before = word;
	}
	if (drawing->title.count)
		add_fact(drawing, "", basename(recording->path));
	else
		text_put(&drawing->title, basename(recording->path));
	add_fact(drawing, "on ", feature_text(recording, FEATURE_HOSTNAME));
	// Whoever is sent the page has not seen the warning.
	const struct census *census = stream_census(stream);
	if (census->lost_records || census->lost_samples)
		add_fact(drawing, "", "some samples were lost");
	if (damage_notes())
		add_fact(drawing, "", "only a part was recorded");
}

/// A slot that is no wider than the page will want. Narrower ones only cost memory.
static uint64_t time_slot_for(const struct recording *recording, const struct filter *filter)
{
	if (!recording_samples_have(recording, PERF_SAMPLE_TIME))
		return 0;
	struct cursor body = feature_body(recording, FEATURE_SAMPLE_TIME);
	uint64_t first = cursor_u64(&body), last = cursor_u64(&body);
	last = last ? last : FIRST_FALSE_TIME;
	if (filter->times.count == 1) {
		first = MAX(first, filter->times.items->first);
		last = MIN(last, filter->times.items->last);
	}
	if (!first || last <= first || last >= FIRST_FALSE_TIME - 1)
		return BLIND_SLOT_NS;
	return round_number_from((last - first) / FLAME_SLOTS + 1);
}

static const struct named_event *sampled_event(const struct named_profile *named, size_t weight)
{
	return &named->events.items[named->weights.items[weight].event];
}

static struct stint_error *require_same_unit(const struct named_event *before, const struct named_event *after)
{
	size_t length = strcspn(before->name, ":");
	if (before->is_time ? after->is_time
			    : length == strcspn(after->name, ":") && !strncmp(before->name, after->name, length))
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_USAGE, "the baseline's %s cannot be compared with %s", before->name, after->name),
		"Name an event that both have with --event, or record them alike.");
}

/// The flags of the baseline. They borrow all but its spans of time, which differ if they were given as shares.
struct baseline_flags {
	struct named_flags named;
};

static void baseline_flags_release(struct baseline_flags *flags)
{
	VECTOR_RELEASE(&flags->named.samples.filter.times);
}

static struct stint_error *read_recordings(struct flame_flags *flags, struct drawing *drawing)
{
	struct named_profile *named = &drawing->named;
	struct flame *flame = &drawing->flame;
	SCOPED(baseline_flags) before = { flags->named };
	before.named.input.path = flags->baseline;
	OWNED(stream) stream = NULL;
	OWNED(stream) baseline = NULL;
	TRY(input_open_stream(&flags->named.input, &flags->named.samples, &stream));
	if (flags->baseline)
		TRY(input_open_stream(&before.named.input, &before.named.samples, &baseline));
	const struct recording *recording = stream_recording(stream);
	if (!flags->named.samples.view && !flags->named.event && !flags->named.samples.weight &&
	    recording_has_wall_time(recording) && (!baseline || recording_has_wall_time(stream_recording(baseline)))) {
		flags->named.samples.view = before.named.samples.view = &wall_view;
		TRY(stream_set_view(stream, &wall_view));
		if (baseline)
			TRY(stream_set_view(baseline, &wall_view));
	}
	// Two runs share neither their times nor their threads' ids, and their programs may be named differently.
	bool explored = !flags->svg && !baseline;
	flame->wall = view_mixes_states(flags->named.samples.view);
	flame->rooted = !flags->svg || !baseline;
	flame->time_slot_ns = explored ? time_slot_for(recording, &flags->named.samples.filter) : 0;
	stream_time_cuts(stream)->joins_full_slots = true;
	struct named_plan plan = {
		.details = (explored ? DETAIL_PROCESS | DETAIL_THREAD : 0) | (flame->time_slot_ns ? DETAIL_TIME : 0),
		.time_slot_ns = flame->time_slot_ns,
		.thread_roots = flame->rooted,
		.one_event = !explored,
		.waits_apart = true,
	};
	if (baseline)
		TRY(named_read(baseline, &before.named, &plan, named));
	size_t earlier = named->weights.count;
	TRY(named_read(stream, &flags->named, &plan, named));
	describe(stream, flags->named.command_lines, drawing);
	return earlier && earlier < named->weights.count
		       ? require_same_unit(sampled_event(named, 0), sampled_event(named, earlier))
		       : NULL;
}

static const char *source_of(const struct flame_flags *flags)
{
	return flags->folded ? flags->folded : input_path(&flags->named.input);
}

static struct stint_error *draw(struct flame_flags *flags)
{
	TRY(require_distinct(source_of(flags), flags->output));
	if (flags->baseline)
		TRY(require_distinct(flags->baseline, flags->output));
	SCOPED(drawing) drawing = { .named.naming = flags->baseline ? BY_NAME : BY_FILE };
	TRY(flags->folded ? read_folded(flags, &drawing) : read_recordings(flags, &drawing));
	TRY(named_settle(&drawing.named));
	add_fact(&drawing, "against ", flags->baseline ? basename(flags->baseline) : NULL);
	drawing.flame.named = &drawing.named;
	drawing.flame.title = flags->title ? flags->title : text_string(&drawing.title);
	drawing.flame.facts = text_string(&drawing.facts);
	TRY_ALLOC(!drawing.title.failed && !drawing.facts.failed);
	SCOPED(destination) result = NO_DESTINATION;
	TRY(result_begin((struct output_request){ flags->output, .sources = { source_of(flags), flags->baseline },
						  .notes = printed_notes(flags->named.input.quiet,
									 flags->named.input.verbosity) },
			 &result));
	return result_end(&result, (flags->svg ? write_flame_svg : write_flame_page)(&drawing.flame, result.file.fd));
}

struct stint_error *write_page_of(const char *recording, const char *page, const struct notes *notes)
{
	static const struct notes silence;
	SCOPED(flame_flags) flags = { .named.input = { recording, .force = true, .notes = notes ? notes : &silence },
				      .output = page };
	return draw(&flags);
}

static bool has_ending(const char *path, const char *ending)
{
	const char *dot = strrchr(path, '.');
	return dot && !strcasecmp(dot, ending);
}

static struct stint_error *command_flame(char **argv, int *status)
{
	SCOPED(flame_flags) flags = { 0 };
	TRY(flags_parse(&flame_syntax, argv, &flags, NULL));
	if (!flags.output)
		flags.output = flags.svg ? "flame.svg" : "flame.html";
	static const char *const other_formats[] = { ".png", ".pdf", ".jpg", ".jpeg", ".gif", ".gz", ".svgz", ".json" };
	for (size_t i = 0; i < COUNT_OF(other_formats); i++)
		if (has_ending(flags.output, other_formats[i]))
			return error_cure(error_new(STINT_ERROR_USAGE, "cannot draw %s", flags.output),
					  "Name a .html or .svg file.");
	flags.svg |= has_ending(flags.output, ".svg");
	flags.named.input.stdin_is_taken = flags.baseline && !strcmp(flags.baseline, "-");
	if (flags.named.input.stdin_is_taken && !strcmp(source_of(&flags), "-"))
		return error_new(STINT_ERROR_USAGE, "standard input cannot be both the baseline and the profile");
	TRY(draw(&flags));
	if (strcmp(flags.output, "-") != 0)
		note(input_notes(&flags.named.input), NOTE_INFO, "wrote %s", flags.output);
	return NULL;
}

const struct command_syntax flame_syntax = {
	"flame",
	command_flame,
	.summary = "Draw a flame graph, as a page or a picture",
	.usage = "[FLAGS]",
	.examples = "stint flame                            # flame.html, a page that works offline\n"
		    "stint flame -o flame.svg               # a static picture\n"
		    "stint flame --baseline perf.data.old   # what changed\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(named.input) },
					       { flame_flag_table },
					       { named_flag_table, FIELD(named) },
					       { sample_flag_table, FIELD(named.samples) },
					       { 0 } },
	.everyday = "-i -o --baseline --folded --title -e --view --pid --time",
};
