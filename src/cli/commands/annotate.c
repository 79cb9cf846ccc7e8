#include "base/numbers.h"
#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/commands/annotate_browser.h"
#include "cli/commands/dump.h"
#include "cli/flags/annotate_flags.h"
#include "cli/flags/input_flags.h"
#include "cli/flags/refusals.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "profile/collect/collect.h"
#include "render/report/listing.h"

struct annotate_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	struct annotator annotator;
	struct listing_style style;
	const char *symbol;
	enum choice group, browser;
	bool skip_missing, dump;
	double least_percent;
};

static void annotate_flags_release(struct annotate_flags *flags)
{
	annotator_release(&flags->annotator);
	sample_flags_release(&flags->samples);
}

static struct stint_error *choose_measure(const struct flag_use *use, struct listing_style *style,
					  enum listing_measure measure)
{
	if (!use->negated || style->measure == measure)
		style->measure = use->negated ? LISTING_PERCENT : measure;
	return NULL;
}

static struct stint_error *parse_samples(const struct flag_use *use, void *field)
{
	return choose_measure(use, field, LISTING_SAMPLES);
}

static struct stint_error *parse_periods(const struct flag_use *use, void *field)
{
	return choose_measure(use, field, LISTING_PERIOD);
}

#define FIELD(name) offsetof(struct annotate_flags, name)
#define NO_DATA_TYPES "Use `stint report --mem-mode` to see which data was accessed."
#define NO_STACKS "It adds frames to stacks, and annotate shows none. Give it to `stint report` or `stint flame`."
static const struct flag annotate_flag_table[] = {
	{ 's', "symbol", VALUE_REQUIRED, parse_text, FIELD(symbol), "The function to show", "NAME" },
	{ 0, "stdio2", VALUE_NONE, parse_stdio, FIELD(browser), "The same as --stdio" },
	{ 'n', "show-nr-samples", VALUE_NONE, parse_samples, FIELD(style), "Show samples, not shares" },
	{ 0, "show-total-period", VALUE_NONE, parse_periods, FIELD(style), "Show sums of periods, not shares" },
	{ 0, "percent-limit", VALUE_REQUIRED, parse_percent, FIELD(least_percent), "Leave out smaller functions",
	  "PERCENT" },
	{ 'l', "print-line", VALUE_NONE, parse_switch, FIELD(style.all_hot_lines),
	  "First list every sampled line, not only five" },
	{ 'P', "full-paths", VALUE_NONE, parse_switch, FIELD(samples.full_source_paths),
	  "The same as --full-source-path" },
	{ 0, "group", VALUE_NONE, parse_choice, FIELD(group), "Show a group's events side by side (on)" },
	{ 0, "skip-missing", VALUE_NONE, parse_switch, FIELD(skip_missing),
	  "Leave out functions whose code is missing" },
	{ 0, "skip-empty", VALUE_NONE, parse_nothing, 0, "Leave out events without samples (always)" },
	{ 'D', "dump-raw-trace", VALUE_NONE, parse_switch, FIELD(dump), DUMP_HELP },
	{ 'm', "modules", VALUE_NONE, parse_nothing, 0, "Name the kernel's modules (always)" },
	{ 0, "wakers", .refusal = NO_STACKS },
	{ 0, "objects", .refusal = NO_STACKS },
	{ 0, "data-type", .refusal = NO_DATA_TYPES },
	{ 0, "code-with-type", .refusal = NO_DATA_TYPES },
	{ 0, "type-stat", .refusal = NO_DATA_TYPES },
	{ 0, "insn-stat", .refusal = NO_DATA_TYPES },
	{ 0 },
};

static struct stint_error *annotate_flags_parse(char **argv, struct annotate_flags *flags)
{
	char **rest;
	TRY(flags_parse(&annotate_syntax, argv, flags, &rest));
	for (; *rest; rest++) {
		if (flags->symbol)
			return error_cure(
				error_new(STINT_ERROR_USAGE, "both '%s' and '%s' are named", flags->symbol, *rest),
				"Name one function, in quotes if it has spaces.");
		flags->symbol = *rest;
	}
	if (flags->annotator.search.strip && !flags->annotator.search.prefix)
		return error_new(STINT_ERROR_USAGE, "--prefix-strip needs --prefix");
	if (input_asks_for_header(&flags->samples))
		return error_cure(error_new(STINT_ERROR_USAGE, "annotate prints no header"),
				  "Use `stint report --header-only`.");
	flags->style.full_paths = flags->samples.full_source_paths;
	flags->style.colour = stdout_wants_colour(&flags->output);
	return NULL;
}

struct chosen {
	VECTOR_OF(const struct sampled_function *);
};

static struct stint_error *no_such_function(const struct sampled_functions *all, const char *name, const char *path)
{
	struct spelling near = { .typed = name };
	FOR_EACH(function, all)
		spelling_offer(&near, binary_symbol_name(function->binary, function->symbol));
	struct stint_error *error =
		error_new(STINT_ERROR_NOT_FOUND, "no sample of %s fell in a function called '%s'", path, name);
	return near.nearest ? error_cure(error, "Did you mean %s?", near.nearest)
			    : error_cure(error, "`stint report --no-children -g none` lists those that have samples. "
						"An inlined function is shown within its caller.");
}

/// Functions that no name or --dsos could tell apart are one choice, and are all shown.
static struct stint_error *require_one_choice(const struct sampled_functions *all, const struct chosen *chosen,
					      const char *name)
{
	SCOPED(strings) choices = { 0 };
	SCOPED(text) choice = { 0 };
	SCOPED(text) list = { 0 };
	FOR_EACH(function, chosen) {
		choice.count = 0;
		text_full_name(&choice, *function);
		text_format(&choice, "  in %s", binary_short_name((*function)->binary));
		size_t known = choices.count;
		TRY_ALLOC(strings_intern(&choices, text_string(&choice), choice.count));
		if (choices.count == known)
			continue;
		text_percent(&list, percent_of((*function)->sum.period, table_period(&all->rows, (*function)->table)),
			     8, false);
		text_put(&list, "  ");
		text_name(&list, text_string(&choice), 0);
		text_char(&list, '\n');
	}
	if (choices.count == 1)
		return NULL;
	TRY(text_flush(&list, STDERR_FILENO));
	return error_cure(error_new(STINT_ERROR_USAGE, "'%s' could be any of these %zu functions", name, choices.count),
			  "Give the whole name, or its file with --dsos.");
}

/// The functions that fit the name best or, without a name, all that are large enough.
static struct stint_error *choose(const struct annotate_flags *flags, const struct sampled_functions *all,
				  const char *path, struct chosen *chosen)
{
	enum name_fit best = FIT_SHORT;
	FOR_EACH(function, all) {
		enum name_fit fit = flags->symbol ? sampled_function_fit(function, flags->symbol) : FIT_FULL;
		bool large = percent_of(function->sum.period, table_period(&all->rows, function->table)) >=
			     flags->least_percent;
		chosen->count = fit > best ? 0 : chosen->count;
		best = MAX(best, fit);
		if (fit == best && (large || flags->symbol))
			TRY_ALLOC(VECTOR_PUSH(chosen, function));
	}
	if (!flags->symbol)
		return NULL;
	return chosen->count ? require_one_choice(all, chosen, flags->symbol)
			     : no_such_function(all, flags->symbol, path);
}

/// Says each thing once, however many functions it is true of.
static struct stint_error *note_once(struct strings *told, const struct notes *notes, struct text *message)
{
	size_t known = told->count;
	TRY_ALLOC(strings_intern(told, text_string(message), message->count));
	if (told->count > known)
		note(notes, NOTE_WARNING, "%s", text_string(message));
	message->count = 0;
	return NULL;
}

static struct stint_error *note_missing_code(const struct annotation *annotation,
					     const struct sampled_function *function, struct strings *told,
					     const struct notes *notes)
{
	SCOPED(text) message = { 0 };
	if (annotation->no_code) {
		const char *cure = stint_error_cure(annotation->no_code);
		text_format(&message, "%s: no instructions are shown, because %s. %s",
			    binary_short_name(function->binary), stint_error_message(annotation->no_code),
			    cure ? cure : "");
		TRY(note_once(told, notes, &message));
	}
	if (annotation->source_trouble) {
		text_format(&message, "%s. --prefix and --prefix-strip say where the sources are.",
			    annotation->source_trouble);
		TRY(note_once(told, notes, &message));
	}
	return NULL;
}

static struct stint_error *print_listings(struct annotate_flags *flags, const struct sampled_functions *all,
					  const struct chosen *chosen, const struct recording *recording)
{
	SCOPED(strings) told = { 0 };
	SCOPED(text) out = { 0 };
	FOR_EACH(function, chosen) {
		SCOPED(annotation) annotation = { 0 };
		TRY(annotation_build(&flags->annotator, *function, &annotation));
		if (annotation.no_code && flags->skip_missing)
			continue;
		TRY(note_missing_code(&annotation, *function, &told, recording->notes));
		TRY(text_listing(&out, &annotation, *function, &all->rows, recording, &flags->style));
		TRY(text_flush(&out, STDOUT_FILENO));
	}
	return NULL;
}

static struct stint_error *annotate(struct annotate_flags *flags)
{
	const char *text_flag = flags->style.all_hot_lines ? "--print-line"
				: flags->output.no_pager   ? "--no-pager"
							   : NULL;
	bool browses;
	TRY(browser_decide(flags->browser, text_flag, &browses));
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	TRY(stream_join_cores(stream));
	const struct recording *recording = stream_recording(stream);
	const struct filter *filter = &flags->samples.filter;
	struct collect_options options = { (browses ? BROWSER_DETAILS : DETAIL_ADDRESS) | filter_details(filter),
					   .filter = filter };
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream, &options, &profile));
	SCOPED(sampled_functions) all = { 0 };
	TRY(sampled_functions_build(&profile, recording, filter, grouping_for(flags->group, recording), &all));

	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	AUTO_VECTOR struct chosen chosen = { 0 };
	TRY(choose(flags, &all, recording->path, &chosen));
	if (!chosen.count)
		note(recording->notes, NOTE_INFO, "no function in %s is left to show", recording->path);
	if (browses && chosen.count) {
		const struct browser_options shown = { recording, .annotator = &flags->annotator,
						       .listing = flags->style };
		TRY(browse_function(shown, &all, chosen.items[0], flags->least_percent, &flags->output, flags->browser,
				    &browses));
		if (browses)
			return NULL;
	}
	stdout_begin(&flags->output);
	print_kept_notes();
	return print_listings(flags, &all, &chosen, recording);
}

static struct stint_error *command_annotate(char **argv, int *status)
{
	SCOPED(annotate_flags) flags = { 0 };
	TRY(annotate_flags_parse(argv, &flags));
	return stdout_end(flags.dump ? dump_recording(&flags.input, &flags.output) : annotate(&flags));
}

const struct command_syntax annotate_syntax = {
	"annotate",
	command_annotate,
	.summary = "Show a function's source and instructions, with their shares",
	.usage = "[FLAGS] [FUNCTION]",
	.examples = "stint annotate parse                  # one function\n"
		    "stint annotate 'json::parse(char*)'   # one of several with that short name\n"
		    "stint annotate --percent-limit 5      # all with at least 5% of the samples\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) },
					       { annotate_flag_table },
					       { listing_flag_table, FIELD(style) },
					       { browser_flag_table, FIELD(browser) },
					       { annotator_flag_table, FIELD(annotator) },
					       { sample_flag_table, FIELD(samples) },
					       { output_flag_table, FIELD(output) },
					       { 0 } },
	.operands = OPERANDS_WORDS,
	.everyday = "-i -n --percent-limit -l --asm-raw --stdio --no-source -M --prefix -d",
};
