#include "render/report/diff.h"
#include "cli/commands.h"
#include "cli/commands/diff_gate.h"
#include "cli/commands/dump.h"
#include "cli/exit_status.h"
#include "cli/flags/refusals.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "profile/collect/collect.h"
#include "rewrite/spool.h"

#include <math.h>

struct diff_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	struct diff_style style;
	const char *sort, *method;
	bool children, dump;
	enum choice marks;
	/// Negative if it was not given.
	double most_rise;
	VECTOR(char *) paths;
	struct field_keys fields;
};

static void diff_flags_release(struct diff_flags *flags)
{
	sample_flags_release(&flags->samples);
	VECTOR_RELEASE(&flags->paths);
	field_keys_release(&flags->fields);
}

static struct stint_error *parse_method(const char *text, struct change_method *method)
{
	static const char *const names[] = { "delta-abs", "delta", "ratio", "wdiff", "time" };
	const char *weights = strchrnul(text, ':');
	size_t length = weights - text;
	for (method->kind = 0; method->kind < COUNT_OF(names); method->kind++)
		if (length == strlen(names[method->kind]) && !strncasecmp(text, names[method->kind], length))
			break;
	if (!strcasecmp(text, "cycles"))
		return error_cure(
			error_new(STINT_ERROR_UNSUPPORTED, "stint does not compare the cycles of basic blocks"),
			"Use `stint report -b --sort cycles,symbol_from` on each.");
	if (method->kind == COUNT_OF(names) || (method->kind != CHANGE_WEIGHTED && *weights))
		return error_new(STINT_ERROR_USAGE, "'%s' is not delta, delta-abs, ratio, wdiff:W1,W2 or time", text);
	if (method->kind != CHANGE_WEIGHTED)
		return NULL;
	SCOPED(word_list) words = { 0 };
	if (*weights)
		TRY(parse_words(&(struct flag_use){ .text = weights + 1 }, &words));
	if (words.count == 2 && string_to_u64(words.items[0], &method->weights[0]) && method->weights[0] &&
	    string_to_u64(words.items[1], &method->weights[1]) && method->weights[1])
		return NULL;
	return error_new(STINT_ERROR_USAGE, "wdiff needs two whole weights above 0, as in wdiff:1,2");
}

/// Unlike a share, it may be over 100.
static struct stint_error *parse_rise(const struct flag_use *use, void *field)
{
	char *end;
	double percent = *(double *)field = strtod(use->text, &end);
	if (end == use->text || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
		return error_new(STINT_ERROR_USAGE, "'%s' is not a percentage such as 5", use->text);
	return NULL;
}

#define FIELD(name) offsetof(struct diff_flags, name)
#define NO_BLOCKS "stint does not compare branch records. Use `stint report -b` on each."
#define NO_HEADER "Use `stint report --header-only`."
static const struct flag diff_flag_table[] = {
	{ 'c', "compute", VALUE_REQUIRED, parse_text, FIELD(method),
	  "delta-abs, delta, ratio, wdiff:W1,W2 or time (delta-abs)", "METHOD" },
	{ 0, "children", VALUE_NONE, parse_switch, FIELD(children),
	  "Add callees' time to their callers, with -c time" },
	{ 0, "fail-above", VALUE_REQUIRED, parse_rise, FIELD(most_rise),
	  "Exit with 3 if running or elapsed time grew by more than this", "PERCENT" },
	{ 's', "sort", VALUE_REQUIRED, parse_text, FIELD(sort), "Tell rows apart by these keys (dso,symbol)", "KEYS" },
	WEIGHT_FLAG(FIELD(samples)),
	{ 'o', "order", VALUE_REQUIRED, parse_unsigned, FIELD(style.order),
	  "Sort by the change in this recording, or 0 for the baseline (1)", "N" },
	{ 'b', "baseline-only", VALUE_NONE, parse_switch, FIELD(style.baseline_only),
	  "Only the baseline's rows that have a match" },
	{ 'p', "period", VALUE_NONE, parse_switch, FIELD(style.periods), "Add the sums of periods" },
	{ 'F', "formula", VALUE_NONE, parse_switch, FIELD(style.formulas), "Add how each change was computed" },
	{ 0, "marks", VALUE_NONE, parse_choice, FIELD(marks), "Mark changes beyond noise (on, but not with -q or -t)" },
	{ 0, "json", VALUE_NONE, parse_switch, FIELD(style.json), "Print JSON, with the marks and totals" },
	{ 0, "markdown", VALUE_NONE, parse_switch, FIELD(style.markdown),
	  "Print a Markdown table, for a pull request" },
	{ 't', "field-separator", VALUE_REQUIRED, parse_text, FIELD(style.separator), "Put this between columns",
	  "TEXT" },
	{ 0, "percent-limit", VALUE_REQUIRED, parse_percent, FIELD(style.least_percent),
	  "Hide what is smaller in every recording", "PERCENT" },
	{ 0, "percentage", VALUE_REQUIRED, parse_relative, FIELD(style.method.relative),
	  "Shares of all samples, or of those shown", "absolute|relative" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(input.verbosity), "Say more" },
	{ 'q', "quiet", VALUE_NONE, parse_switch, FIELD(input.quiet), "Print no comments or notes" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(input.force), FORCE_HELP },
	// perf's diff has -c for the method, and so -C for these.
	{ 'C', "comms", VALUE_REQUIRED, parse_names, FIELD(samples.comms), "Only threads with these names or globs",
	  "NAMES" },
	{ 0, "stdio", VALUE_NONE, parse_nothing, 0, "Print text (always)" },
	{ 'i', "input", .refusal = "Name the recordings, as in `stint diff old.data new.data`." },
	{ 'D', "dump-raw-trace", VALUE_NONE, parse_switch, FIELD(dump), DUMP_HELP },
	{ 'm', "modules", VALUE_NONE, parse_nothing, 0, "Name the kernel's modules (always)" },
	{ 0, "header", .refusal = NO_HEADER },
	{ 0, "header-only", .refusal = NO_HEADER },
	{ 'I', "show-info", .refusal = NO_HEADER },
	{ 0, "cycles-hist", .refusal = NO_BLOCKS },
	{ 0, "stream", .refusal = NO_BLOCKS },
	{ 0 },
};

static struct stint_error *read_words(char **argv, struct diff_flags *flags)
{
	char **rest;
	TRY(flags_parse(&diff_syntax, argv, flags, &rest));
	for (; *rest; rest++)
		TRY_ALLOC(VECTOR_PUSH(&flags->paths, *rest));
	// As in perf, a single name is that of the newer recording.
	char *newer = flags->paths.count ? flags->paths.items[0] : "perf.data";
	if (flags->paths.count < 2) {
		flags->paths.count = 0;
		TRY_ALLOC(VECTOR_PUSH(&flags->paths, "perf.data.old") && VECTOR_PUSH(&flags->paths, newer));
	}
	return NULL;
}

static struct stint_error *settle_style(struct diff_flags *flags)
{
	struct diff_style *style = &flags->style;
	const char *method = flags->method ? flags->method : flags->children ? "time" : "delta-abs";
	TRY(error_within(parse_method(method, &style->method), "--compute"));
	if (style->order >= flags->paths.count)
		return error_new(STINT_ERROR_USAGE, "--order: there are only recordings 0 to %zu",
				 flags->paths.count - 1);
	TRY(check_separator(style->separator));
	if (style->json + style->markdown + !!style->separator > 1)
		return error_new(STINT_ERROR_USAGE, "give only one of --json, --markdown and -t");
	if (style->json && style->formulas)
		return error_new(STINT_ERROR_USAGE, "JSON has no place for --formula");
	style->paths = flags->paths.items;
	style->quiet = flags->input.quiet;
	style->list_files = flags->input.verbosity || flags->paths.count > 2;
	style->marks = flags->marks == CHOICE_UNSAID ? !style->quiet && !style->separator : flags->marks == CHOICE_YES;
	style->colour = stdout_wants_colour(&flags->output) && !style->separator;
	return NULL;
}

/// Fields are looked for in the BASELINE.
static struct stint_error *settle_keys(struct diff_flags *flags, const struct recording *baseline, struct columns *keys)
{
	flags->fields.recording = baseline;
	bool adds = !flags->sort || *flags->sort == '+';
	TRY(columns_parse(keys, adds ? "dso,symbol" : "", NULL));
	if (flags->sort)
		TRY(error_within(columns_parse(keys, flags->sort + adds, &flags->fields), "--sort"));
	if (!keys->count)
		return error_new(STINT_ERROR_USAGE, "no key is named");
	const struct filter *filter = &flags->samples.filter;
	for (size_t i = 0; i < keys->count; i++) {
		const struct column *key = keys->items[i];
		if (key->topic != TOPIC_GENERAL || key == &time_key)
			return error_new(STINT_ERROR_USAGE, "--sort: recordings cannot be compared by %s", key->name);
		// A key that a filter holds to one value is not shown, unless that would leave none.
		bool is_constant = (key == &comm_key && name_list_is_one(&filter->comms)) ||
				   (key == &file_key && name_list_is_one(&filter->files)) ||
				   (key == &symbol_key && name_list_is_one(&filter->symbols));
		if (is_constant && !flags->children && flags->style.hidden.count + 1 < keys->count)
			columns_add(&flags->style.hidden, key);
	}
	return NULL;
}

/// GATE is NULL without --fail-above.
static struct stint_error *add_recording(struct diff_flags *flags, struct comparison *comparison, struct gate *gate)
{
	const char *path = flags->input.path = flags->paths.items[comparison->added];
	unsigned earlier_damage = damage_notes();
	SCOPED(spool) spool = NO_SPOOL;
	if (gate)
		TRY(spool_input(&spool, &flags->input.path, flags->input.force));
	flags->samples.filter.times.count = 0;
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	TRY(stream_join_cores(stream));
	const struct recording *recording = stream_recording(stream);
	if (!comparison->added) {
		TRY(settle_keys(flags, recording, &comparison->keys));
		if (gate)
			gate_begin(gate, comparison);
	}
	TRY(columns_check(&comparison->keys, recording));
	if (flags->children && !recording_has_chains(recording))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "the samples in %s have no call chains", recording->path),
			"Record with -g to use --children.");
	const struct filter *filter = &flags->samples.filter;
	struct collect_options options = {
		.details = columns_details(&comparison->keys) | filter_details(filter) |
			   (gate ? gate_details(gate, recording) : 0),
		.most_frames = flags->children ? input_most_frames(&flags->samples) : 0,
		.source = input_source(&flags->samples, flags->children, columns_need_lines(&comparison->keys)),
		.columns = &comparison->keys,
		.weight_field = input_weight(&flags->samples),
		.mending = MEND_SPARINGLY,
		.ignores_names = !columns_show_places(&comparison->keys) && !filter_picks_places(filter),
		.filter = filter,
	};
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream, &options, &profile));
	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	TRY(comparison_add(comparison, &profile, recording, filter));
	if (!gate)
		return NULL;
	struct gate_run run = { path, .is_partial = damage_notes() > earlier_damage };
	TRY(gate_add(gate, run, &profile, recording, stream_census(stream), filter));
	return gate_read_elapsed(gate, recording, &flags->input, &flags->samples);
}

/// As in perf, --time may give each recording its own span, between colons.
static struct stint_error *add_recordings(struct diff_flags *flags, struct comparison *comparison, struct gate *gate)
{
	AUTO_FREE char *spans = strdup(flags->samples.times ? flags->samples.times : "");
	TRY_ALLOC(spans);
	size_t colons = 0;
	for (const char *at = spans; *at; at++)
		colons += *at == ':';
	if (colons && colons + 1 != flags->paths.count)
		return error_new(STINT_ERROR_USAGE, "--time: give one span, or one for each of the %zu recordings",
				 flags->paths.count);
	for (char *rest = spans; comparison->added < flags->paths.count;) {
		const char *span = colons ? strsep(&rest, ":") : spans;
		flags->samples.times = *span ? span : NULL;
		TRY(add_recording(flags, comparison, gate));
	}
	flags->samples.times = NULL;
	return NULL;
}

static struct stint_error *command_diff(char **argv, int *status)
{
	SCOPED(diff_flags) flags = { .style.order = 1, .most_rise = -1 };
	TRY(read_words(argv, &flags));
	if (flags.dump)
		return stdout_end(dump_recordings(&flags.input, &flags.output, flags.paths.items, flags.paths.count));
	TRY(settle_style(&flags));
	SCOPED(comparison) comparison = { .name_cell = text_compared_cell,
					  .children = flags.children,
					  .profile_count = flags.paths.count };
	bool judges = flags.most_rise >= 0;
	if (judges && flags.samples.weight)
		return error_new(STINT_ERROR_USAGE, "--fail-above judges time, so it cannot be used with --weight");
	SCOPED(gate) gate = { flags.most_rise,
			      .judges_elapsed = !flags.samples.view || flags.samples.view->needs_waits };
	TRY(add_recordings(&flags, &comparison, judges ? &gate : NULL));
	SCOPED(text) reason = { 0 };
	enum gate_verdict verdict = VERDICT_PASSES;
	OWNED(stint_error) unjudged = judges ? gate_decide(&gate, &comparison, &verdict, &reason) : NULL;
	if (judges && !unjudged) {
		flags.style.verdict = verdict == VERDICT_PASSES	  ? "passes"
				      : verdict == VERDICT_SLOWER ? "fails"
								  : "unknown";
		flags.style.reason = text_string(&reason);
	}
	stdout_begin(&flags.output);
	// The verdict stands even if the reader of the table has gone.
	TRY(stdout_end(write_diff(&comparison, &flags.style, STDOUT_FILENO)));
	if (verdict != VERDICT_PASSES) {
		note(input_notes(&flags.input), NOTE_WARNING, "%s", text_string(&reason));
		*status = verdict == VERDICT_SLOWER ? EXIT_SLOWER : EXIT_PARTIAL;
	}
	return TAKE(unjudged);
}

const struct command_syntax diff_syntax = {
	"diff",
	command_diff,
	.summary = "Compare recordings",
	.usage = "[FLAGS] [BASELINE [RECORDING...]]",
	.examples = "stint diff                                  # perf.data.old against perf.data\n"
		    "stint diff --children old.data new.data     # which callers take more time\n"
		    "stint diff --fail-above 5 old.data new.data # for CI\n",
	.groups = (const struct flag_group[]){ { diff_flag_table },
					       { sample_flag_table, FIELD(samples) },
					       { output_flag_table, FIELD(output) },
					       { 0 } },
	.operands = OPERANDS_FILES,
	.everyday = "-c --children --fail-above --markdown -s -b -p --percent-limit -d -S",
};
