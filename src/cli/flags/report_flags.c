#include "cli/flags/report_flags.h"

#include "cli/commands.h"
#include "cli/flags/annotate_flags.h"
#include "cli/flags/refusals.h"

#include <ctype.h>

static struct stint_error *parse_graph_word(struct graph_flags *graph, const char *word, bool *had_number)
{
	static const char *const styles[] = { "none", "graph", "fractal", "flat", "folded" };
	static const char *const values[] = { "percent", "period", "count" };
	static const char *const orders[] = { "caller", "callee" };
	static const char *const keys[] = { "function", "srcline", "address" };
	int index;
	if ((index = index_of_word(word, styles, COUNT_OF(styles))) >= 0) {
		graph->options.style = index;
	} else if ((index = index_of_word(word, values, COUNT_OF(values))) >= 0) {
		graph->options.value = index;
	} else if ((index = index_of_word(word, orders, COUNT_OF(orders))) >= 0) {
		graph->order = index;
		graph->has_order = true;
	} else if ((index = index_of_word(word, keys, COUNT_OF(keys))) >= 0) {
		graph->key = index;
	} else if (isdigit((unsigned char)*word) || *word == '.') {
		if (*had_number)
			return parse_unsigned(&(struct flag_use){ .text = word }, &graph->options.most_entries);
		graph->has_threshold = *had_number = true;
		return parse_percent(&(struct flag_use){ .text = word }, &graph->options.least_percent);
	} else {
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is not supported", word),
				  "Give graph, fractal, flat, folded or none; a percentage; caller or callee; "
				  "function, srcline or address; percent, period or count.");
	}
	return NULL;
}

struct stint_error *parse_graph(const struct flag_use *use, void *field)
{
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(&(struct flag_use){ .text = use->negated ? "none" : use->text }, &words));
	bool had_number = false;
	FOR_EACH(word, &words)
		TRY(parse_graph_word(field, *word, &had_number));
	return NULL;
}

static struct stint_error *parse_duration(const struct flag_use *use, void *field)
{
	static const char *const units[] = { "", "ns", "us", "ms", "s" };
	static const uint64_t sizes[] = { 1, 1, NS_PER_US, NS_PER_MS, NS_PER_SECOND };
	char *end;
	double number = strtod(use->text, &end);
	int unit = index_of_word(end + strspn(end, " "), units, COUNT_OF(units));
	double ns = unit < 0 ? 0 : number * (double)sizes[unit];
	if (!(ns >= 1 && ns < (double)INT64_MAX))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a length of time such as 100ms", use->text);
	*(uint64_t *)field = (uint64_t)ns;
	return NULL;
}

static struct stint_error *parse_wait_count(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, field));
	return *(unsigned *)field ? NULL : error_new(STINT_ERROR_USAGE, "it must be at least 1");
}

static struct stint_error *parse_parallelisms(const struct flag_use *use, void *field)
{
	TRY(ranges_parse(field, use->text));
	return ranges_allow(field, 0) ? error_new(STINT_ERROR_USAGE, "at least 1 thread runs in any sample") : NULL;
}

static struct stint_error *parse_pattern(const struct flag_use *use, void *field)
{
	TRY(caller_pattern_check(use->text));
	return parse_text(use, field);
}

static struct stint_error *parse_socket(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, &(unsigned){ 0 }));
	return parse_text(use, field);
}

static struct stint_error *parse_widths(const struct flag_use *use, void *field)
{
	struct column_widths *widths = field;
	*widths = (struct column_widths){ 0 };
	AUTO_FREE char *copy = strdup(use->text);
	TRY_ALLOC(copy);
	char *rest = copy;
	for (size_t i = 0; rest && i < COUNT_OF(widths->items); i++) {
		uint64_t width;
		if (!string_to_u64(trim(strsep(&rest, ",")), &width) || width > UINT16_MAX)
			return error_new(STINT_ERROR_USAGE, "'%s' is not a list of widths such as 0,12,40", use->text);
		widths->items[i] = width;
	}
	return NULL;
}

static struct stint_error *parse_pretty(const struct flag_use *use, void *field)
{
	static const char *const words[] = { "normal", "raw" };
	int index = index_of_word(use->text, words, COUNT_OF(words));
	*(bool *)field = index == 1;
	return index < 0 ? error_new(STINT_ERROR_USAGE, "'%s' is not normal or raw", use->text) : NULL;
}

#define FIELD(name) offsetof(struct report_flags, name)
static const struct flag report_flag_table[] = {
	{ 's', "sort", VALUE_REQUIRED, parse_text, FIELD(sort), "Tell rows apart by these keys (comm,dso,symbol)",
	  "KEYS" },
	{ 'F', "fields", VALUE_REQUIRED, parse_text, FIELD(fields), "Show these columns", "KEYS" },
	{ 0, "children", VALUE_NONE, parse_choice, FIELD(children), "Add callees' time to their callers (on)" },
	{ 'g', "call-graph", VALUE_UNLESS_DASH, parse_graph, FIELD(graph),
	  "graph|fractal|flat|folded|none, PERCENT, caller|callee, srcline|address", "STYLE", .implied = "graph",
	  .negatable = true },
	{ 'G', "inverted", VALUE_NONE, parse_switch, FIELD(inverted), "The same as -g caller" },
	{ 'n', "show-nr-samples", VALUE_NONE, parse_switch, FIELD(show_samples), "Add the number of samples" },
	{ 0, "show-total-period", VALUE_NONE, parse_switch, FIELD(show_period), "Add the sum of periods" },
	{ 0, "show-cpu-utilization", VALUE_NONE, parse_switch, FIELD(show_modes),
	  "Add the kernel's and the user's share" },
	{ 0, "showcpuutilization", VALUE_NONE, parse_switch, FIELD(show_modes), "The same" },
	{ 't', "field-separator", VALUE_REQUIRED, parse_text, FIELD(separator), "Put this between columns", "TEXT" },
	{ 0, "percent-limit", VALUE_REQUIRED, parse_percent, FIELD(least_percent), "Hide what is smaller", "PERCENT" },
	{ 0, "percentage", VALUE_REQUIRED, parse_relative, FIELD(relative), "Shares of all samples, or of those shown",
	  "absolute|relative" },
	{ 0, "latency", VALUE_NONE, parse_switch, FIELD(by_latency), "Order rows by their share of elapsed time" },
	{ 0, "parallelism", VALUE_REQUIRED, parse_parallelisms, FIELD(samples.filter.parallelisms),
	  "Only while so many threads ran, such as 1-2", "LIST" },
	{ 'H', "hierarchy", VALUE_NONE, parse_switch, FIELD(hierarchy), "Nest the rows by their keys" },
	{ 0, "group", VALUE_NONE, parse_choice, FIELD(group), "Show events side by side (on, for a recorded group)" },
	{ 'b', "branch-stack", VALUE_NONE, parse_choice, FIELD(branches), "Count the branches in the samples" },
	{ 0, "mem-mode", VALUE_NONE, parse_switch, FIELD(memory), "Count memory accesses, by their cost" },
	WEIGHT_FLAG(FIELD(samples)),
	{ 0, "raw-trace", VALUE_NONE, parse_switch, FIELD(raw_fields), "Show tracepoints' fields as they are stored" },
	{ 0, "time-quantum", VALUE_REQUIRED, parse_duration, FIELD(time_slot_ns), "The slot of the time key (100ms)",
	  "TIME" },
	{ 0, "longest", VALUE_REQUIRED, parse_wait_count, FIELD(longest), "List the N longest single waits", "N" },
	{ 0, "stats", VALUE_NONE, parse_switch, FIELD(stats), "Count the records of each type" },
	{ 'D', "dump-raw-trace", VALUE_NONE, parse_switch, FIELD(dump), "Print every record" },
	{ 0, "skip-empty", VALUE_NONE, parse_choice, FIELD(skips_empty),
	  "With --stats, leave out what has no records (on)" },
	{ 'p', "parent", VALUE_REQUIRED, parse_pattern, FIELD(callers.parent),
	  "Add a column for the caller that matches", "REGEX" },
	{ 'x', "exclude-other", VALUE_NONE, parse_switch, FIELD(samples.filter.only_with_parent),
	  "Only samples that have such a caller" },
	{ 0, "ignore-callees", VALUE_REQUIRED, parse_pattern, FIELD(callers.ignored_callees),
	  "Count what these functions call as their own", "REGEX" },
	{ 0, "symbol-filter", VALUE_REQUIRED, parse_text, FIELD(name_part),
	  "Only rows of functions with this in their names", "TEXT" },
	{ 0, "socket-filter", VALUE_REQUIRED, parse_socket, FIELD(socket), "Only samples on this socket's CPUs", "N" },
	{ 'w', "column-widths", VALUE_REQUIRED, parse_widths, FIELD(widths),
	  "Make the columns so wide; 0 fits the contents", "N,..." },
	{ 0, "group-sort-idx", VALUE_REQUIRED, parse_unsigned, FIELD(leading_member),
	  "Order a group's rows by this event, from 0", "N" },
	{ 0, "branch-history", VALUE_NONE, parse_switch, FIELD(samples.branch_history),
	  "Begin each call chain with the branches that led there" },
	{ 'T', "threads", VALUE_NONE, parse_switch, FIELD(thread_counts), "Add each thread's counts, from record -s" },
	{ 0, "pretty", VALUE_REQUIRED, parse_pretty, FIELD(raw_counts),
	  "Those with a line for each thread, or for each count", "normal|raw" },
	{ 0, "tasks", VALUE_NONE, parse_switch, FIELD(tasks), "Print the tree of threads" },
	{ 0, "mmaps", VALUE_NONE, parse_switch, FIELD(mappings), "Print that with each one's mappings" },
	{ 'U', "hide-unresolved", VALUE_NONE, parse_switch, FIELD(samples.filter.only_named),
	  "Only samples and callers in functions that have names" },
	{ 'm', "modules", VALUE_NONE, parse_nothing, 0, "Name the kernel's modules (always)" },
	{ 0, "total-cycles", .refusal = "Use -b --sort cycles,symbol_from." },
	{ 0, "addr2line-style", .refusal = OWN_LINE_READER },
	{ 0, "disable-order", .refusal = "Records are always taken in the order of time. -D shows them as stored." },
	{ 0, "samples", .refusal = "Use `stint script --symbols` to see a function's samples." },
	{ 0, "show-ref-call-graph", .refusal = "Record each event with its own call chains." },
	{ 0 },
};

const struct command_syntax report_syntax = {
	"report",
	command_report,
	.summary = "Show where the time went",
	.usage = "[FLAGS] [PART OF A FUNCTION'S NAME]",
	.examples = "stint report                          # functions, with what they call\n"
		    "stint report --no-children            # where the samples fell, and who called\n"
		    "stint report --sort tid,dso -g none   # by thread and file\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) },
					       { browser_flag_table, FIELD(browser) },
					       { report_flag_table },
					       { annotator_flag_table, FIELD(annotator) },
					       { listing_flag_table, FIELD(listing) },
					       { sample_flag_table, FIELD(samples) },
					       { switch_flag_table, FIELD(samples) },
					       { output_flag_table, FIELD(output) },
					       { 0 } },
	.operands = OPERANDS_WORDS,
	.everyday = "-i --stdio -s --children -g -n --percent-limit --view -d --pid --time",
	.text_details = text_column_topics,
};

void report_flags_begin(struct report_flags *flags)
{
	*flags = (struct report_flags){ .graph.options = { GRAPH_TREE, .least_percent = 0.5 },
					.least_percent = -1,
					.time_slot_ns = 100 * NS_PER_MS };
}

struct stint_error *report_flags_check(const struct report_flags *flags)
{
	if (flags->hierarchy && (flags->fields || flags->children == CHOICE_YES))
		return error_new(STINT_ERROR_USAGE, "--hierarchy cannot be used with %s",
				 flags->fields ? "--fields" : "--children");
	if (flags->longest && (flags->sort || flags->fields || flags->separator || flags->hierarchy))
		return error_cure(error_new(STINT_ERROR_USAGE, "--longest lists waits, and has no columns to choose"),
				  "For a table, use -F +waits,wait_max,wait_p99.");
	if (flags->longest && (flags->name_part || flags->socket || flags->callers.parent ||
			       flags->callers.ignored_callees || flags->samples.filter.only_with_parent))
		return error_cure(error_new(STINT_ERROR_USAGE, "--longest lists waits, and has no rows to choose"),
				  "Choose waits with -S, -d, -c or -C.");
	if (flags->samples.branch_history && flags->branches == CHOICE_YES)
		return error_new(STINT_ERROR_USAGE, "--branch-history cannot be used with -b");
	if (flags->memory && flags->branches == CHOICE_YES)
		return error_new(STINT_ERROR_USAGE, "--mem-mode cannot be used with -b");
	if (flags->samples.weight && (flags->memory || flags->branches == CHOICE_YES))
		return error_new(STINT_ERROR_USAGE, "--weight cannot be used with %s",
				 flags->memory ? "--mem-mode" : "-b");
	return check_separator(flags->separator);
}

void report_flags_release(struct report_flags *flags)
{
	annotator_release(&flags->annotator);
	sample_flags_release(&flags->samples);
}
