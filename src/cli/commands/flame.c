#include "cli/commands/flame.h"

#include "cli/commands.h"
#include "cli/commands/flame_readings.h"
#include "cli/messages.h"
#include "cli/result_file.h"
#include "profile/named/named_folded.h"
#include "rewrite/distinct.h"

#include <errno.h>

static void flame_flags_release(struct flame_flags *flags)
{
	named_flags_release(&flags->named);
	word_list_release(&flags->source_folders);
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
	{ 0, "source", VALUE_NONE, parse_choice, FIELD(source),
	  "Put the sampled lines and instructions in a page (on)" },
	{ 0, "source-dir", VALUE_REQUIRED, parse_words, FIELD(source_folders),
	  "Let a page quote any file under these folders, whoever made the recording", "DIR,..." },
	{ 0, "prefix", VALUE_REQUIRED, parse_existing_path, FIELD(search.prefix),
	  "Look for sources under this folder, and allow them", "DIR" },
	{ 0, "prefix-strip", VALUE_REQUIRED, parse_unsigned, FIELD(search.strip),
	  "Drop this many folders from their paths first", "N" },
	{ 0, "timeline", VALUE_NONE, parse_choice, FIELD(timeline),
	  "Put each thread's running and waits in a page (on)" },
	{ 0 },
};

static void flame_drawing_release(struct flame_drawing *drawing)
{
	named_profile_release(&drawing->named);
	text_release(&drawing->title);
	text_release(&drawing->facts);
	VECTOR_RELEASE(&drawing->flame.readings);
	VECTOR_RELEASE(&drawing->path);
	lanes_release(&drawing->lanes);
	line_sums_release(&drawing->lines);
	stream_free(drawing->stream);
}

static struct stint_error *read_folded(const struct flame_flags *flags, struct flame_drawing *drawing)
{
	// Flags are only ever stored into zeroed memory.
	static const struct sample_flags no_flags;
	if (flags->named.input.path || flags->named.event ||
	    memcmp((const char *)&flags->named.samples, (const char *)&no_flags, sizeof(no_flags)) != 0)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "-i, --view and the filters cannot be used with --folded"),
			"Give them to `stint export --format folded` instead.");
	for (int i = 0; i <= drawing->flame.compared; i++)
		TRY_ALLOC(VECTOR_ADD(&drawing->flame.readings));
	if (flags->baseline)
		TRY(named_add_folded(&drawing->named, flags->baseline, input_notes(&flags->named.input)));
	text_put(&drawing->title, strcmp(flags->folded, "-") ? basename(flags->folded) : "Folded stacks");
	return named_add_folded(&drawing->named, flags->folded, input_notes(&flags->named.input));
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
	SCOPED(flame_drawing) drawing = { .flame = { .compared = flags->baseline,
						     .notes = input_notes(&flags->named.input) },
					  .named.naming = flags->baseline ? BY_NAME : BY_FILE };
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
				      .output = page,
				      .is_fresh = true };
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
	if (flags.search.strip && !flags.search.prefix)
		return error_new(STINT_ERROR_USAGE, "--prefix-strip needs --prefix");
	FOR_EACH(folder, &flags.source_folders)
		if (access(*folder, X_OK))
			return error_system(errno, "--source-dir: cannot enter %s", *folder);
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
	.everyday = "-i -o --baseline --folded --title --no-source -e --view --pid --time",
};
