// `probe`: makes events of functions, lines and markers.
#include "base/spelling.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "event/tracepoints.h"
#include "probe/listings.h"
#include "probe/name_filter.h"
#include "probe/registry.h"

struct texts {
	VECTOR_OF(const char *);
};

struct probe_flags {
	struct probe_options options;
	struct texts added, defined, deleted, points;
	const char *listed, *functions, *lines, *filter;
	unsigned namespace_pid, verbosity;
	bool force, dry_run, quiet, externs, demangles, for_boot;
	struct output_flags output;
	struct arena arena;
};

static void probe_flags_release(struct probe_flags *flags)
{
	VECTOR_RELEASE(&flags->added);
	VECTOR_RELEASE(&flags->defined);
	VECTOR_RELEASE(&flags->deleted);
	VECTOR_RELEASE(&flags->points);
	arena_release(&flags->arena);
}

static struct stint_error *parse_another(const struct flag_use *use, void *field)
{
	return VECTOR_PUSH((struct texts *)field, use->text) ? NULL : error_no_memory();
}

#define FIELD(name) offsetof(struct probe_flags, name)
#define USUAL_FUNCTIONS "!_*"
static const struct flag probe_flag_table[] = {
	{ 'x', "exec", VALUE_REQUIRED, parse_text, FIELD(options.file), "Probe this program or library", "FILE" },
	{ 'a', "add", VALUE_REQUIRED, parse_another, FIELD(added), "Add a probe", "PROBE" },
	{ 'd', "del", VALUE_REQUIRED, parse_another, FIELD(deleted), "Delete the probes that fit", "FILTER" },
	{ 'l', "list", VALUE_UNLESS_DASH, parse_text, FIELD(listed), "List the probes that there are", "FILTER", "*" },
	{ 'F', "funcs", VALUE_UNLESS_DASH, parse_text, FIELD(functions), "List the functions", "FILTER", "" },
	{ 'L', "line", VALUE_REQUIRED, parse_text, FIELD(lines), "Show the lines that can be probed", "RANGE" },
	{ 'V', "vars", VALUE_REQUIRED, parse_another, FIELD(points), "Show the variables that can be read", "POINT" },
	{ 'D', "definition", VALUE_REQUIRED, parse_another, FIELD(defined), "Print what the kernel would get",
	  "PROBE" },
	{ 0, "bootconfig", VALUE_NONE, parse_switch, FIELD(for_boot),
	  "Print that for the kernel's boot configuration" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(force), "Number an event whose name is taken" },
	{ 'n', "dry-run", VALUE_NONE, parse_switch, FIELD(dry_run), "Add and delete nothing" },
	{ 'm', "module", VALUE_REQUIRED, parse_text, FIELD(options.module), "Probe this loaded module", "NAME" },
	{ 'k', "vmlinux", VALUE_REQUIRED, parse_text, FIELD(options.vmlinux), "The kernel, with its DWARF", "FILE" },
	{ 's', "source", VALUE_REQUIRED, parse_text, FIELD(options.sources), "Look for source files here", "DIR" },
	{ 0, "symfs", VALUE_REQUIRED, parse_text, FIELD(options.search.symfs), "Look for debug files under this",
	  "DIR" },
	{ 0, "target-ns", VALUE_REQUIRED, parse_unsigned, FIELD(namespace_pid), "-x is as this process sees it",
	  "PID" },
	{ 0, "no-inlines", VALUE_NONE, parse_switch, FIELD(options.no_inlines), "Leave out inlined copies" },
	{ 0, "max-probes", VALUE_REQUIRED, parse_unsigned, FIELD(options.most_sites), "Places a probe may have (128)",
	  "N" },
	{ 0, "externs", VALUE_NONE, parse_switch, FIELD(externs), "With --vars, show globals too" },
	{ 0, "filter", VALUE_REQUIRED, parse_text, FIELD(filter), "For --funcs (" USUAL_FUNCTIONS ") and --vars",
	  "FILTER" },
	{ 0, "demangle", VALUE_NONE, parse_switch, FIELD(demangles), "Demangle the names of --funcs (on)" },
	{ 0, "demangle-kernel", VALUE_NONE, parse_switch, FIELD(demangles), "The same" },
	{ 'q', "quiet", VALUE_NONE, parse_switch, FIELD(quiet), "Print only warnings and errors" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(verbosity), "Say more" },
	{ 0, "cache", .refusal = "Probes are not cached. `stint list sdt` shows the markers of the build-id cache." },
	{ 0, "range", .refusal = "Give --vars each line that --line numbers." },
	{ 0 },
};

/// The words after the flags are one probe. As for perf, the first may be the absolute path of its file.
static struct stint_error *take_operands(struct probe_flags *flags, char **words)
{
	if (*words && **words == '/' && !strpbrk(*words, ":;") && !flags->options.file && !flags->options.module)
		flags->options.file = *words++;
	SCOPED(text) joined = { 0 };
	for (char **word = words; *word; word++)
		text_format(&joined, "%s%s", word > words ? " " : "", *word);
	const char *probe = arena_string(&flags->arena, text_string(&joined), joined.count);
	TRY_ALLOC(probe && !joined.failed && (!*words || VECTOR_PUSH(&flags->added, probe)));
	return NULL;
}

static struct stint_error *settle_flags(struct probe_flags *flags)
{
	struct probe_options *options = &flags->options;
	bool changes = flags->added.count || flags->deleted.count;
	int tasks = changes + !!flags->defined.count + !!flags->points.count + !!flags->listed + !!flags->functions +
		    !!flags->lines;
	if (tasks != 1)
		return error_cure(error_new(STINT_ERROR_USAGE,
					    tasks ? "probe does one thing at a time" : "probe has nothing to do"),
				  "Give a probe to add, or one of --del, --list, --funcs, --line, --vars and -D.");
	if (options->file && (options->module || options->vmlinux))
		return error_new(STINT_ERROR_USAGE, "-x is for a program, and -m and -k are for the kernel");
	if (flags->for_boot && (!flags->defined.count || options->file))
		return error_new(STINT_ERROR_USAGE, "--bootconfig needs -D, with a probe of the kernel");
	if (options->module && strchr(options->module, '/'))
		return error_cure(error_new(STINT_ERROR_USAGE, "-m takes the name of a module, and no file"),
				  "Load the module, and give its name.");
	if (flags->namespace_pid && (!options->file || *options->file != '/'))
		return error_new(STINT_ERROR_USAGE, "--target-ns needs -x with an absolute path");
	if (flags->namespace_pid)
		TRY_ALLOC(options->file =
				  arena_format(&flags->arena, "/proc/%u/root%s", flags->namespace_pid, options->file));
	options->is_offline = !changes;
	options->search.cache = cache_folder();
	options->search.debuginfod = true;
	options->search.servers_given_up = servers_given_up();
	options->search.notes = printed_notes(flags->quiet, flags->verbosity);
	return NULL;
}

static struct stint_error *define_all(struct probe_target *target, const struct texts *probes,
				      struct probe_definitions *definitions)
{
	FOR_EACH(probe, probes)
		TRY(probe_define(target, *probe, definitions));
	return NULL;
}

/// The places of one event are one list.
static void text_boot_configuration(struct text *out, const struct probe_definitions *definitions)
{
	const char *event = NULL;
	FOR_EACH(definition, definitions) {
		SCOPED(text) piece = { 0 };
		if (event && !strcmp(event, definition->event))
			text_put(&piece, ", '");
		else
			text_format(&piece, "ftrace.event.kprobes.%s.probes = '", definition->event);
		text_put(out, event && strcmp(event, definition->event) != 0 ? "\n" : "");
		text_format(&piece, "%s%s", definition->place, definition->is_return ? "%return" : "");
		text_probe_arguments(&piece, definition);
		text_name(out, text_string(&piece), 0);
		text_char(out, '\'');
		out->failed |= piece.failed;
		event = definition->event;
	}
	text_char(out, '\n');
}

static struct stint_error *text_definitions(struct text *out, struct probe_target *target,
					    const struct probe_flags *flags)
{
	SCOPED(probe_definitions) definitions = { 0 };
	TRY(define_all(target, &flags->defined, &definitions));
	TRY(probe_registry_name(NULL, &definitions, true));
	if (flags->for_boot) {
		text_boot_configuration(out, &definitions);
		return NULL;
	}
	FOR_EACH(definition, &definitions) {
		if (definition->path && !probe_can_spell_path(definition->path))
			return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
						    "the kernel's syntax cannot spell the path '%s'", definition->path),
					  "Add the probe with --add, which needs no spelling of it.");
		SCOPED(text) line = { 0 };
		text_probe_definition(&line, definition, definition->path);
		text_name(out, text_string(&line), 0);
		text_char(out, '\n');
	}
	return NULL;
}

static struct stint_error *text_answer(struct text *out, const struct probe_flags *flags, struct probe_target *target)
{
	const char *filter = flags->listed ?: flags->filter ?: flags->functions ? USUAL_FUNCTIONS : "*";
	filter = flags->functions && *flags->functions ? flags->functions : filter;
	TRY(name_filter_check(filter));
	if (flags->functions)
		return text_probe_functions(out, target, filter, flags->demangles);
	if (flags->lines)
		return text_probe_lines(out, target, flags->lines);
	FOR_EACH(point, &flags->points)
		TRY(text_probe_variables(out, target, *point, filter, flags->externs));
	if (!flags->listed)
		return text_definitions(out, target, flags);
	const char *tracefs;
	SCOPED(probe_definitions) present = { 0 };
	TRY(tracefs_find(NULL, &tracefs));
	TRY(probe_registry_read(tracefs, &present));
	return text_present_probes(out, &present, filter, &flags->options.search);
}

static void announce(const struct probe_flags *flags, struct text *words)
{
	if (!flags->quiet)
		print_announcement(text_string(words));
	words->count = 0;
}

/// One probe that is in use does not hold up the others.
static struct stint_error *delete_probes(const struct probe_flags *flags, const char *tracefs, const char *filter,
					 int *status)
{
	SCOPED(probe_definitions) present = { 0 };
	SCOPED(near_names) near = { .typed = filter };
	SCOPED(text) words = { 0 };
	TRY(name_filter_check(filter));
	TRY(probe_registry_read(tracefs, &present));
	bool fits_any = false;
	FOR_EACH(definition, &present) {
		words.count = 0;
		text_format(&words, "%s:%s", definition->group, definition->event);
		near_names_offer(&near, strchr(filter, ':') ? text_string(&words) : definition->event);
		if (!probe_passes(filter, definition) || !probe_starts_event(&present, definition))
			continue;
		fits_any = true;
		struct stint_error *error = flags->dry_run ? NULL : probe_registry_delete(tracefs, definition);
		if (error) {
			print_error(error);
			*status = EXIT_FAILURE;
			continue;
		}
		words.count = 0;
		text_format(&words, "%s event: %s:%s", flags->dry_run ? "Would remove" : "Removed", definition->group,
			    definition->event);
		announce(flags, &words);
	}
	// Scripts delete what they are about to add, whether or not it is there.
	if (fits_any || flags->added.count || !strcmp(filter, "*"))
		return NULL;
	return near_names_cure(&near, error_new(STINT_ERROR_NOT_FOUND, "no probe fits %s", filter),
			       "`stint probe --list` shows those that there are.");
}

static struct stint_error *add_probes(const struct probe_flags *flags, const char *tracefs,
				      struct probe_definitions *definitions)
{
	TRY(probe_registry_name(tracefs, definitions, flags->force));
	if (!flags->dry_run)
		TRY(probe_registry_add(tracefs, definitions));
	SCOPED(text) words = { 0 };
	text_format(&words, "%s new event%s:", flags->dry_run ? "Would add" : "Added", plural(definitions->count));
	announce(flags, &words);
	FOR_EACH(definition, definitions) {
		text_probe_event(&words, definition, definition->typed);
		announce(flags, &words);
	}
	const struct probe_definition *last = VECTOR_LAST(definitions);
	text_format(&words, "Record it with: stint record -e %s:%s -- COMMAND", last->group, last->event);
	if (!flags->dry_run)
		announce(flags, &words);
	return NULL;
}

static struct stint_error *command_probe(char **argv, int *status)
{
	SCOPED(probe_flags) flags = { .options.most_sites = 128, .demangles = true };
	char **words;
	TRY(flags_parse(&probe_syntax, argv, &flags, &words));
	TRY(take_operands(&flags, words));
	TRY(settle_flags(&flags));
	SCOPED(probe_target) target = { &flags.options };
	if (!flags.added.count && !flags.deleted.count) {
		SCOPED(text) out = { 0 };
		TRY(text_answer(&out, &flags, &target));
		stdout_begin(&flags.output);
		return stdout_end(text_flush(&out, STDOUT_FILENO));
	}
	// A probe that is wrong leaves the old ones as they were.
	SCOPED(probe_definitions) definitions = { 0 };
	const char *tracefs;
	TRY(define_all(&target, &flags.added, &definitions));
	TRY(tracefs_find(NULL, &tracefs));
	FOR_EACH(filter, &flags.deleted)
		TRY(delete_probes(&flags, tracefs, *filter, status));
	return definitions.count ? add_probes(&flags, tracefs, &definitions) : NULL;
}

const struct command_syntax probe_syntax = {
	"probe",
	command_probe,
	.summary = "Make an event of a function, a line or a marker",
	.usage = "[FLAGS] [[GROUP:]EVENT=]POINT [[NAME=]ARGUMENT[:TYPE]]...",
	.examples = "stint probe -x ./shop -L sell                 # the lines that can be probed\n"
		    "stint probe -x ./shop 'sell:3 order->price'   # adds probe_shop:sell_L3\n"
		    "stint probe 'vfs_read%return $retval'         # in the kernel\n"
		    "stint probe --del 'probe_shop:*'\n",
	.groups = (const struct flag_group[]){ { probe_flag_table }, { 0 } },
	.operands = OPERANDS_WORDS,
	.everyday = "-x -a -d -l -F -L -V -D -f",
	.details =
		"A POINT is `FUNCTION[@FILE]`, alone or with `:LINE`, `+OFFSET`, `%return` or `;PATTERN`; `FILE:LINE` "
		"or "
		"`FILE;PATTERN`; an address, as in `0x1240`; or a marker, `sdt_PROVIDER:NAME`. A function may be a "
		"glob. "
		"Its lines count from the one with its name. A pattern is a glob of a whole line, without spaces. A "
		"backslash makes the next sign part of a name.\n"
		"An ARGUMENT is a variable, with any `->MEMBER`, `.MEMBER` and `[INDEX]`; `$params` or `$vars` for "
		"all; "
		"`$retval`; a marker's `arg1` and so on; or what the kernel takes, such as `%di`, `+8(%sp)` and "
		"`@SYMBOL`. A TYPE is `string`, "
		"`ustring`, or `u`, `s` or `x` with any of 8, 16, 32 and 64. `@user` after an argument of the kernel's "
		"reads the user's memory.\n"
		"A RANGE is a function or a file, with any `:FIRST`, `:FIRST-LAST` or `:FIRST+COUNT`. A FILTER is "
		"globs, "
		"joined by `!`, `&`, `|` and parentheses.\n",
};
