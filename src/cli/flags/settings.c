#include "cli/flags/settings.h"

#include "cli/flags/top_flags.h"
#include "cli/messages.h"

#define YES "true"
#define NO "false"
#define ANNOTATORS "annotate,report,top"
#define PAGER_SECTION "pager."

#define REPORT_FIELD(name) offsetof(struct report_flags, name)
#define TREE_RULE(setting, parser, field)                                                                             \
	{ setting, "report", .parse = (parser), .offset = REPORT_FIELD(field) },                                      \
	{                                                                                                             \
		setting, "top", .parse = (parser), .offset = offsetof(struct top_flags, report) + REPORT_FIELD(field) \
	}

// The rules of one setting stand together. A value that only repeats our default has no flag, since that flag may ask
// for more: --group joins events that were not recorded as a group.
// clang-format off
static const struct setting_rule rules[] = {
	{ "annotate.demangle", ANNOTATORS, "--no-demangle", NO },
	{ "annotate.demangle_kernel", ANNOTATORS, "--demangle-kernel", YES },
	{ "annotate.disassembler_style", ANNOTATORS, "--disassembler-style" },
	{ "annotate.hide_src_code", ANNOTATORS, "--no-source", YES },
	{ "annotate.objdump", ANNOTATORS, "--objdump", .is_path = true, .is_program = true },
	{ "annotate.show_nr_samples", "annotate", "--show-nr-samples", YES },
	{ "annotate.show_total_period", "annotate", "--show-total-period", YES },
	{ "buildid-cache.debuginfod", "buildid-cache", "--debuginfod", .is_program = true },
	{ "buildid.dir", "stint", "--buildid-dir", .is_path = true },
	TREE_RULE("call-graph.order", parse_graph, graph),
	TREE_RULE("call-graph.print-limit", parse_unsigned, graph.options.most_entries),
	TREE_RULE("call-graph.print-type", parse_graph, graph),
	TREE_RULE("call-graph.sort-key", parse_graph, graph),
	TREE_RULE("call-graph.threshold", parse_percent, graph.options.least_percent),
	{ "core.vendor-tables", "list,stat", "--vendor-tables", .is_path = true },
	{ "diff.compute", "diff", "--compute" },
	{ "diff.order", "diff", "--order" },
	{ "hist.percentage", "report,top,diff", "--percentage" },
	{ "record.build-id", "record", NULL, "cache" },
	{ "record.build-id", "record", "--no-buildid-cache", "no-cache" },
	{ "record.build-id", "record", "--no-buildid", "skip" },
	{ "record.build-id", "record", "--buildid-mmap", "mmap" },
	{ "report.children", "report", "--no-children", NO },
	{ "report.group", "report", "--no-group", NO },
	{ "report.percent-limit", "report", "--percent-limit" },
	{ "report.skip-empty", "report", "--no-skip-empty", NO },
	{ "report.sort_order", "report", .parse = parse_text, .offset = REPORT_FIELD(default_keys) },
	{ "stat.big-num", "stat", "--no-big-num", NO },
	{ "stat.no-csv-summary", "stat", "--no-csv-summary", YES },
	{ "top.children", "top", "--no-children", NO },
	{ "trace.add_events", "trace", "--event" },
	{ "trace.no_inherit", "trace", "--no-inherit", YES },
	{ "trace.tracepoint_beautifiers", "trace", NULL, "libbeauty" },
	{ "trace.tracepoint_beautifiers", "trace", "--libtraceevent_print", "libtraceevent" },
	{ "tui.annotate", "annotate", "--stdio", NO },
	{ "tui.report", "report", "--stdio", NO },
	{ "tui.top", "top", "--stdio", NO },
	// Every recorder obeys it: see cache_limit().
	{ "buildid.max-size", "" },
	// These matter only with -g: see record_flags_configure().
	{ "call-graph.dump-size", "" },
	{ "call-graph.record-mode", "" },
	{ "record.call-graph", "" },
	{ "top.call-graph", "" },
};
// clang-format on

#define FOR_EACH_RULE(rule) for (const struct setting_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)

/// They are kept to the end, since flags point into them.
static struct config *settings(void)
{
	static struct config config;
	static bool is_read;
	OWNED(stint_error) error = is_read ? NULL : config_read(&config);
	is_read = true;
	if (error) {
		config.count = 0;
		note(printed_notes(false, false), NOTE_WARNING, "%s, so no setting is used. %s",
		     stint_error_message(error), stint_error_cure(error) ?: "");
	}
	return &config;
}

static bool has_command(const struct setting_rule *rule, const char *name)
{
	size_t length = strlen(name);
	for (const char *at = rule->commands; (at = strstr(at, name)); at += length)
		if ((at == rule->commands || at[-1] == ',') && strchr(",", at[length]))
			return true;
	return false;
}

static struct stint_error *read_truth(const char *value, bool *truth)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
	int index = index_of_word(value, words, COUNT_OF(words));
	*truth = index % 2;
	return index < 0 ? error_new(STINT_ERROR_USAGE, "'%s' is not true or false", value) : NULL;
}

static struct stint_error *match_value(const struct setting_rule *rule, const char *value, bool *matches)
{
	if (!strcmp(rule->when, YES) || !strcmp(rule->when, NO)) {
		TRY(read_truth(value, matches));
		*matches = *matches == !strcmp(rule->when, YES);
		return NULL;
	}
	*matches = !strcasecmp(value, rule->when);
	SCOPED(text) known = { 0 };
	FOR_EACH_RULE(other)
	{
		if (strcmp(other->setting, rule->setting) != 0)
			continue;
		if (!strcasecmp(value, other->when))
			return NULL;
		text_format(&known, "%s%s", known.count ? ", " : "", other->when);
	}
	return error_new(STINT_ERROR_USAGE, "'%s' is none of %s", value, text_string(&known));
}

static struct stint_error *apply_rule(const struct setting_rule *rule, const struct setting *setting, rule_taker *take,
				      void *context)
{
	bool matches = true;
	if (rule->when)
		TRY(match_value(rule, setting->value, &matches));
	if (!matches || (!rule->flag && !rule->parse))
		return NULL;
	if (rule->is_program && setting->is_foreign) {
		note(printed_notes(false, false), NOTE_WARNING, "%s: %s is passed over, since the file is not yours",
		     setting->origin, setting->name);
		return NULL;
	}
	const char *text = rule->when ? NULL : setting->value, *home = getenv("HOME");
	if (rule->is_path && home && starts_with(setting->value, "~/"))
		TRY_ALLOC(text = arena_format(&settings()->strings, "%s%s", home, setting->value + 1));
	return take(context, rule, text);
}

struct stint_error *settings_apply(const struct command_syntax *syntax, rule_taker *take, void *context)
{
	const struct config *config = settings();
	FOR_EACH_RULE(rule)
	{
		const struct setting *setting = config_find(config, rule->setting);
		// An empty value takes back what an earlier file said.
		if (setting && *setting->value && has_command(rule, *syntax->name ? syntax->name : "stint"))
			TRY(error_within(apply_rule(rule, setting, take, context), "%s: %s", setting->origin,
					 setting->name));
	}
	return NULL;
}

struct stint_error *settings_forgo_pager(const char *command, bool *off)
{
	SCOPED(text) name = { 0 };
	text_format(&name, PAGER_SECTION "%s", command);
	const struct setting *setting = config_find(settings(), text_string(&name));
	bool pages = true;
	if (setting && *setting->value)
		TRY(error_within(read_truth(setting->value, &pages), "%s: %s", setting->origin, setting->name));
	*off = !pages;
	return NULL;
}

bool setting_is_used(const char *name)
{
	FOR_EACH_RULE(rule)
	if (!strcmp(rule->setting, name))
		return true;
	return starts_with(name, PAGER_SECTION);
}

void text_used_settings(struct text *out)
{
	FOR_EACH_RULE(rule)
	if (rule == rules || strcmp(rule->setting, rule[-1].setting) != 0)
		text_format(out, "%s, ", rule->setting);
	text_put(out, PAGER_SECTION "COMMAND");
}
