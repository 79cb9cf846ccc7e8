#include "cli/flags/input_flags.h"

#include "base/file.h"
#include "cli/cache_folder.h"
#include "cli/default_input.h"
#include "cli/flags/refusals.h"
#include "cli/heap.h"
#include "cli/messages.h"
#include "rewrite/spool.h"
#include "stream/event_names.h"
#include "stream/passes/calls_view.h"

#include <errno.h>

enum {
	MOST_LIST_BYTES = 16 << 20
};

const struct flag input_flag_table[] = {
	{ 'i', "input", VALUE_REQUIRED, parse_text, offsetof(struct input_flags, path),
	  "Read this recording, or - for a pipe (perf.data)", "FILE" },
	{ 'f', "force", VALUE_NONE, parse_switch, offsetof(struct input_flags, force), FORCE_HELP },
	{ 'v', "verbose", VALUE_NONE, parse_level, offsetof(struct input_flags, verbosity), "Say more" },
	{ 'q', "quiet", VALUE_NONE, parse_switch, offsetof(struct input_flags, quiet), "Print no comments or notes" },
	{ 0 },
};

const char *input_path(const struct input_flags *flags)
{
	if (flags->path)
		return flags->path;
	return flags->stdin_is_taken ? DEFAULT_RECORDING : default_input(input_notes(flags));
}

const struct notes *input_notes(const struct input_flags *flags)
{
	return flags->notes ? flags->notes : printed_notes(flags->quiet, flags->verbosity);
}

struct stint_error *input_open_reader(const struct input_flags *flags, struct reader **out)
{
	TRY(check_owner(input_path(flags), flags->force));
	TRY(reader_open_named(&(struct reader_options){ input_path(flags), input_notes(flags) }, out));
	return check_opened_owner(reader_recording(*out), flags->force);
}

/// Adds the names in a file, one a line.
static struct stint_error *read_names(const char *path, struct word_list *names)
{
	SCOPED(text) contents = { 0 };
	TRY(file_read_all(path, MOST_LIST_BYTES, &contents));
	char *rest = (char *)text_string(&contents);
	if (strlen(rest) != contents.count)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not plain text", path), "Save it as UTF-8.");
	rest += byte_order_mark_length(rest, contents.count);
	size_t before = names->count;
	for (char *line; (line = strsep(&rest, "\r\n"));) {
		AUTO_FREE char *name = strdup(trim(line));
		TRY_ALLOC(name && (!*name || VECTOR_PUSH(names, TAKE(name))));
	}
	return names->count > before ? NULL : error_new(STINT_ERROR_USAGE, "%s names nothing", path);
}

/// Up to the first comma that is not among a function's parameters or a template's arguments.
static size_t function_name_length(const char *text)
{
	size_t at = 0, depth = 0;
	while (text[at] && (depth || text[at] != ',')) {
		if (starts_with(text + at, "operator")) {
			at += strlen("operator");
			at += strspn(text + at, "<>=-");
			continue;
		}
		depth += text[at] == '(' || text[at] == '<';
		depth -= depth && (text[at] == ')' || text[at] == '>');
		at++;
	}
	return depth ? strcspn(text, ",") : at;
}

static struct stint_error *add_names(const char *text, bool of_functions, struct word_list *names)
{
	const char *scheme = "file://";
	const size_t before = names->count;
	for (size_t length; *text; text += length + (text[length] == ',')) {
		length = of_functions ? function_name_length(text) : strcspn(text, ",");
		AUTO_FREE char *copy = strndup(text, length);
		AUTO_FREE char *name = copy ? strdup(trim(copy)) : NULL;
		TRY_ALLOC(name);
		if (starts_with(name, scheme))
			TRY(read_names(name + strlen(scheme), names));
		else
			TRY_ALLOC(!*name || VECTOR_PUSH(names, TAKE(name)));
	}
	// Most often a script's variable was empty, and every sample would be a wrong answer.
	return names->count > before ? NULL : error_new(STINT_ERROR_USAGE, "the list is empty");
}

struct stint_error *parse_names(const struct flag_use *use, void *field)
{
	return add_names(use->text, false, field);
}

static struct stint_error *parse_functions(const struct flag_use *use, void *field)
{
	return add_names(use->text, true, field);
}

static struct stint_error *parse_ranges(const struct flag_use *use, void *field)
{
	return ranges_parse(field, use->text);
}

static struct stint_error *parse_most_frames(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, field));
	++*(unsigned *)field;
	return NULL;
}

struct stint_error *parse_existing_path(const struct flag_use *use, void *field)
{
	return access(use->text, R_OK) ? error_system(errno, "cannot read %s", use->text) : parse_text(use, field);
}

static struct stint_error *parse_view(const struct flag_use *use, void *field)
{
	return view_find(use->text, field);
}

static struct stint_error *parse_length(const struct flag_use *use, void *field)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	static const double unit_ns[] = { 1, NS_PER_US, NS_PER_MS, NS_PER_SECOND };
	char *end;
	double number = strtod(use->text, &end);
	int unit = index_of_word(end + strspn(end, " "), units, COUNT_OF(units));
	double nanoseconds = unit < 0 ? 0 : number * unit_ns[unit] + 0.5;
	if (!(nanoseconds >= 1 && nanoseconds < (double)INT64_MAX))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a time with its unit, such as 5ms or 200us",
				 use->text);
	*(uint64_t *)field = (uint64_t)nanoseconds;
	return NULL;
}

#define VIEW_NAME(name, help) #name "|"
#define LAST_VIEW_NAME(name, help) #name
#define VIEW_HELP(name, help) help ", "
#define LAST_VIEW_HELP(name, help) "or " help

#define FIELD(name) offsetof(struct sample_flags, name)
const struct flag sample_flag_table[] = {
	{ 0, "view", VALUE_REQUIRED, parse_view, FIELD(view), "Show " VIEWS(VIEW_HELP, LAST_VIEW_HELP),
	  VIEWS(VIEW_NAME, LAST_VIEW_NAME) },
	{ 0, "slower-than", VALUE_REQUIRED, parse_length, FIELD(calls.slow_ns),
	  "A timed call is slow if it takes this long, such as 5ms", "TIME" },
	{ 0, "calls-of", VALUE_REQUIRED, parse_text, FIELD(calls.function), "Of the timed calls, only this function's",
	  "NAME" },
	{ 0, "wakers", VALUE_NONE, parse_switch, FIELD(wakers), "Continue each wait's stack with that of who woke it" },
	{ 0, "objects", VALUE_NONE, parse_switch, FIELD(objects),
	  "Add a frame for the file, peer or lock of each wait" },
	{ 0, "interpreter-frames", VALUE_NONE, parse_switch, FIELD(interpreter_frames),
	  "Show the interpreter's own frames among Python's" },
	{ 'c', "comms", VALUE_REQUIRED, parse_names, FIELD(comms),
	  "Only threads with these names or globs (or file://LIST)", "NAMES" },
	{ 'd', "dsos", VALUE_REQUIRED, parse_names, FIELD(files), "Only samples in these files", "NAMES" },
	{ 'S', "symbols", VALUE_REQUIRED, parse_functions, FIELD(symbols), "Only samples in these functions", "NAMES" },
	{ 0, "pid", VALUE_REQUIRED, parse_ranges, FIELD(filter.pids), "Only these processes", "PID,..." },
	{ 0, "tid", VALUE_REQUIRED, parse_ranges, FIELD(filter.tids), "Only these threads", "LIST" },
	{ 0, "machine-pid", VALUE_REQUIRED, parse_ranges, FIELD(filter.machines),
	  "Only the guests of these hypervisors; 0 is the host", "LIST" },
	{ 0, "only-host", VALUE_NONE, parse_switch, FIELD(filter.only_host), "Only samples outside guests" },
	{ 0, "only-guests", VALUE_NONE, parse_switch, FIELD(filter.only_guests), "Only samples in guests" },
	{ 0, "vcpu", VALUE_REQUIRED, parse_ranges, FIELD(filter.vcpus), "Only these VCPUs of guests", "LIST" },
	{ 'C', "cpu", VALUE_REQUIRED, parse_ranges, FIELD(filter.cpus), "Only these CPUs", "LIST" },
	{ 0, "time", VALUE_REQUIRED, parse_text, FIELD(times), "Only START,END in seconds, or a slice: 10%/2, 0%-10%",
	  "SPAN" },
	{ 0, "max-stack", VALUE_REQUIRED, parse_most_frames, FIELD(most_frames), "Use only the innermost N frames",
	  "N" },
	{ 0, "ns", VALUE_NONE, parse_switch, FIELD(nanoseconds), "Show times to the nanosecond" },
	{ 0, "header", VALUE_NONE, parse_switch, FIELD(header), "First say how and where it was recorded" },
	{ 0, "header-only", VALUE_NONE, parse_switch, FIELD(header_only), "Say only that" },
	{ 'I', "show-info", VALUE_NONE, parse_switch, FIELD(topology), "Add the machine's topology to the header" },
	{ 0, "symfs", VALUE_REQUIRED, parse_existing_path, FIELD(symfs), "Look for binaries under this folder", "DIR" },
	{ 0, "kallsyms", VALUE_REQUIRED, parse_existing_path, FIELD(kallsyms), "Name the kernel from this list",
	  "FILE" },
	{ 'k', "vmlinux", VALUE_REQUIRED, parse_existing_path, FIELD(vmlinux), "Name the kernel from this image",
	  "FILE" },
	{ 0, "ignore-vmlinux", VALUE_NONE, parse_switch, FIELD(ignores_vmlinux), "Look for no image of the kernel" },
	GUEST_FLAGS(FIELD(guests)),
	{ 0, "demangle", VALUE_NONE, parse_choice, FIELD(demangle), "Show C++ and Rust names as in the source (on)" },
	{ 0, "demangle-kernel", VALUE_NONE, parse_switch, FIELD(demangles_kernel), "The kernel's too" },
	{ 0, "inline", VALUE_NONE, parse_choice, FIELD(inlines), "Show inlined functions in call chains (on)" },
	{ 0, "full-source-path", VALUE_NONE, parse_switch, FIELD(full_source_paths),
	  "Show source files with their folders" },
	{ 0, "workers", VALUE_REQUIRED, parse_unsigned, FIELD(workers), "Use this many threads (one for each CPU)",
	  "N" },
	{ 0, "itrace",
	  .refusal = NO_HARDWARE_TRACES " Turn them into samples with perf's own `inject --itrace` first." },
	{ 0, "addr2line", .refusal = OWN_LINE_READER },
	{ 0, "unwind-style", .refusal = OWN_UNWINDER },
	{ 0, "stitch-lbr", .refusal = "Record whole stacks with -g instead." },
	{ 0 },
};

const struct flag switch_flag_table[] = {
	{ 0, "switch-on", VALUE_REQUIRED, parse_text, FIELD(switches.on), "Only what follows a sample of this event",
	  "NAME" },
	{ 0, "switch-off", VALUE_REQUIRED, parse_text, FIELD(switches.off), "Only until a sample of this one", "NAME" },
	{ 0, "show-on-off-events", VALUE_NONE, parse_switch, FIELD(switches.are_shown), "Show those samples too" },
	{ 0 },
};

enum grouping grouping_for(enum choice group, const struct recording *recording)
{
	if (group == CHOICE_NO)
		return GROUPING_NONE;
	FOR_EACH(event, &recording->events)
		if (event->group_size > 1)
			return GROUPING_RECORDED;
	return group == CHOICE_YES ? GROUPING_ALL : GROUPING_RECORDED;
}

static int compare_words(const void *a, const void *b, void *unused)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct name_list names_of(struct word_list *words)
{
	VECTOR_SORT(words, compare_words, NULL);
	return (struct name_list){ words->items, words->count };
}

static struct stint_error *settle_weight(struct sample_flags *flags, const struct recording *recording)
{
	if (flags->view)
		return error_cure(error_new(STINT_ERROR_USAGE, "a view has weights of its own"), "Leave out --view.");
	TRY(trace_choice_parse(flags->weight, recording, &flags->weight_field));
	return trace_choice_check(&flags->weight_field, recording, true);
}

/// The view goes on to other threads, which the filter must not hide.
static struct stint_error *take_anchor(struct sample_flags *flags)
{
	struct ranges *tids = &flags->filter.tids;
	if (!flags->view || !flags->view->has_anchor || !tids->count)
		return NULL;
	if (tids->count > 1 || tids->items->first != tids->items->last || tids->items->first - 1 >= INT32_MAX)
		return error_cure(error_new(STINT_ERROR_USAGE, "--tid: a path is that of one thread"),
				  "Give one number, or leave it out for the path of the whole command.");
	flags->anchor = (int32_t)tids->items->first;
	tids->count = 0;
	return NULL;
}

/// A caller that brings its own log reads both views.
static struct stint_error *check_call_choice(const struct sample_flags *flags)
{
	if (flags->calls.slow_ns && !flags->calls.log && flags->view != &slow_view)
		return error_cure(error_new(STINT_ERROR_USAGE, "--slower-than chooses among timed calls"),
				  "Add --view slow.");
	if (flags->calls.function && !view_is_of_calls(flags->view))
		return error_cure(error_new(STINT_ERROR_USAGE, "--calls-of chooses among timed calls"),
				  "Add --view calls or --view slow.");
	return NULL;
}

static struct stint_error *check_conflicts(const struct sample_flags *flags)
{
	if (flags->ignores_vmlinux && flags->vmlinux)
		return error_cure(error_new(STINT_ERROR_USAGE, "--ignore-vmlinux does not work with --vmlinux"),
				  "Leave out one of them.");
	// A wait is told of at its end, and an allocation long before it is freed.
	if ((flags->switches.on || flags->switches.off) && flags->view && flags->view != &cpu_view)
		return error_cure(error_new(STINT_ERROR_USAGE, "this view cannot be switched on and off by events"),
				  "Find their times with `stint script`, and give those to --time.");
	return NULL;
}

struct stint_error *input_open_stream(const struct input_flags *input, struct sample_flags *flags, struct stream **out)
{
	TRY(check_owner(input_path(input), input->force || input->live));
	struct stream_options options = {
		.path = input_path(input),
		.search = { flags->symfs, flags->kallsyms, flags->vmlinux, cache_folder(), .debuginfod = true,
			    .ignores_vmlinux = flags->ignores_vmlinux, .demangles_kernel = flags->demangles_kernel,
			    .guests = flags->guests, .servers_given_up = servers_given_up(),
			    .names = flags->demangle == CHOICE_NO ? NAMES_MANGLED
				     : input->verbosity		  ? NAMES_LONG
								  : NAMES_SHORT },
		.workers = flags->workers,
		.notes = input_notes(input),
		.view = flags->view,
		.live = input->live,
		.calls = flags->calls,
		.hides_interpreters = !flags->interpreter_frames,
		.adds_branches = flags->branch_history,
	};
	tune_heap();
	if (input->live) {
		options.search.open_held = input->live->open_held;
		options.search.holder = input->live->holder;
	}
	TRY(take_anchor(flags));
	TRY(check_call_choice(flags));
	TRY(check_conflicts(flags));
	SCOPED(spool) spool = NO_SPOOL;
	if (view_reads_twice(flags->view) && !input->live)
		TRY(spool_input(&spool, &options.path, input->force));
	TRY(stream_open(&options, out));
	TRY(check_opened_owner(stream_recording(*out), input->force || input->live));
	stream_time_cuts(*out)->ranges = &flags->filter.times;
	stream_time_cuts(*out)->anchor = flags->anchor;
	stream_time_cuts(*out)->switches = flags->switches;
	flags->filter.comms = names_of(&flags->comms);
	FOR_EACH(comm, &flags->comms)
		flags->filter.comms.has_globs |= strpbrk(*comm, "*?[") != NULL;
	flags->filter.files = names_of(&flags->files);
	flags->filter.symbols = names_of(&flags->symbols);
	FOR_EACH(symbol, &flags->symbols)
		flags->filter.symbols.has_signatures |= strchr(*symbol, '(') != NULL;
	const struct recording *recording = stream_recording(*out);
	if (input_cause_frames(flags))
		TRY(require_waits(recording));
	stream_add_cause_frames(*out, input_cause_frames(flags), true);
	if (flags->times)
		TRY(error_within(filter_set_times(&flags->filter, flags->times, flags->relative_times, recording),
				 "--time"));
	// For what was held, one time is a moment and not a start.
	if (flags->times && flags->view && flags->view->needs_heap && flags->view->surveyor &&
	    !strpbrk(flags->times, ",%"))
		FOR_EACH(span, &flags->filter.times)
			span->last = span->first;
	TRY(stream_survey(*out));
	if (flags->weight)
		TRY(error_within(settle_weight(flags, recording), "--weight"));
	return filter_check(&flags->filter, recording);
}

void sample_flags_release(struct sample_flags *flags)
{
	word_list_release(&flags->comms);
	word_list_release(&flags->files);
	word_list_release(&flags->symbols);
	filter_release(&flags->filter);
}
