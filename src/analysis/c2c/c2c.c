#include "analysis/c2c/sharing.h"
#include "perfdata/features.h"

enum {
	/// A line with less than one in so many of the contended loads is shown only if all are.
	NEGLIGIBLE_PART = 1000
};

static const struct contention_kind kinds[] = {
	{ "tot", "Total HITMs", HITM_OUTCOMES, "Tot", "Hitm", "HITMs" },
	{ "lcl", "Local HITMs", BIT(LOAD_LOCAL_HITM), "Lcl", "Hitm", "HITMs" },
	{ "rmt", "Remote HITMs", BIT(LOAD_REMOTE_HITM), "Rmt", "Hitm", "HITMs" },
	{ "peer", "Peer Snoop", PEER_OUTCOMES, "Peer", "Snoop", "snoops" },
};

static struct stint_error *parse_display(const struct flag_use *use, void *field)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (!strcasecmp(use->text, kinds[i].word)) {
			*(const struct contention_kind **)field = &kinds[i];
			return NULL;
		}
	}
	return error_new(STINT_ERROR_USAGE, "'%s' is not tot, lcl, rmt or peer", use->text);
}

static struct stint_error *parse_coalescing(const struct flag_use *use, void *field)
{
	struct sharing *sharing = field;
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	sharing->coalescing.count = 0;
	FOR_EACH(word, &words) {
		int index = index_of_word(*word, COALESCE_WORDS, COALESCE_FIELDS);
		if (index < 0)
			return error_new(STINT_ERROR_USAGE, "'%s' is not pid, tid, iaddr or dso", *word);
		if (!coalesces_by(sharing, index))
			sharing->coalescing.fields[sharing->coalescing.count++] = index;
	}
	return NULL;
}

static struct stint_error *parse_callers(const struct flag_use *use, void *field)
{
	if (use->text && strcasecmp(use->text, "none") != 0)
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is not supported", use->text),
				  "A call chain is always one line here. Give none, or no value.");
	*(bool *)field = use->text || use->negated;
	return NULL;
}

#define FIELD(name) offsetof(struct sharing, name)
#define USE_ANNOTATE "Use `stint annotate` to see the instructions."
static const struct flag flags[] = {
	{ 'c', "coalesce", VALUE_REQUIRED, parse_coalescing, 0, "Tell rows apart by pid, tid, iaddr or dso (iaddr)",
	  "FIELDS" },
	{ 'd', "display", VALUE_REQUIRED, parse_display, FIELD(contention),
	  "Which contention counts (tot; peer on Arm)", "tot|lcl|rmt|peer" },
	{ 'N', "node-info", VALUE_NONE, parse_level, FIELD(node_detail), "Add each node's shares; -NN its CPUs" },
	{ 'g', "call-graph", VALUE_UNLESS_DASH, parse_callers, FIELD(hides_callers), "Show the main callers (on)",
	  "none", .negatable = true },
	{ 0, "double-cl", VALUE_NONE, parse_switch, FIELD(doubles_lines), "Take two adjacent lines as one" },
	{ 0, "full-symbols", VALUE_NONE, parse_switch, FIELD(full_symbols), "Cut no name short" },
	{ 0, "no-source", VALUE_NONE, parse_switch, FIELD(hides_source), "Leave out source lines" },
	{ 0, "show-all", VALUE_NONE, parse_switch, FIELD(shows_all), "Show lines with little or no contention too" },
	{ 0, "stats", VALUE_NONE, parse_switch, FIELD(only_totals), "Print only the totals" },
	{ 0, "stdio", VALUE_NONE, parse_nothing, 0, "Print text (always)" },
	{ 'M', "disassembler-style", .refusal = USE_ANNOTATE },
	{ 0, "objdump", .refusal = USE_ANNOTATE },
	{ 0 },
};

static struct stint_error *begin(void *state, struct analysis_run *run)
{
	struct sharing *sharing = state;
	const struct recording *recording = run->recording;
	if (!recording_samples_have(recording, PERF_SAMPLE_DATA_SRC) ||
	    !recording_samples_have(recording, PERF_SAMPLE_ADDR))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "the samples in %s have no memory accesses", recording->path),
			"Record with `stint c2c record`.");
	const char *architecture = feature_text(recording, FEATURE_ARCH) ?: "";
	bool is_arm = !strcmp(architecture, "aarch64") || !strcmp(architecture, "arm64");
	if (!sharing->contention)
		sharing->contention = is_arm ? &kinds[COUNT_OF(kinds) - 1] : kinds;
	if (!sharing->coalescing.count)
		sharing->coalescing = (struct coalescing){ { COALESCE_CODE }, 1 };
	sharing->line_bytes = feature_line_bytes(recording) << sharing->doubles_lines;
	return memory_nodes_read(recording, &sharing->nodes);
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	struct sharing *sharing = state;
	sharing_conclude(sharing);
	uint64_t least = MAX((contended_loads(sharing, &sharing->totals) + NEGLIGIBLE_PART - 1) / NEGLIGIBLE_PART, 1);
	size_t count = 0;
	FOR_EACH(line, &sharing->lines)
		count += sharing->shows_all || contended_loads(sharing, &line->counts) >= least;
	if (!sharing->only_totals)
		TRY(show_verdicts(sharing, count, run));
	show_totals(sharing, run);
	return sharing->only_totals ? NULL : show_line_tables(sharing, count, run);
}

static const struct analysis_report report = {
	"report",
	.summary = "Show the contended cache lines, and the code on each side",
	.examples = "stint c2c report              # the worst lines first\n"
		    "stint c2c report -c tid,iaddr # with a row for each thread\n",
	.details = "A HITM is a load that found its line modified in another core's cache.\n",
	.everyday = "-i -c -d -N --double-cl --full-symbols --stats --json",
	.flags = flags,
	.shared_flags = (const struct flag_loan[]){ { "vmlinux", 'k' },
						    { "kallsyms" },
						    { "symfs" },
						    { "pid" },
						    { "time" },
						    { "stitch-lbr" },
						    { 0 } },
	// The filters would hide the records of mappings too.
	.filters_itself = true,
	.other_records = BIT(PERF_RECORD_MMAP2),
	.state_size = sizeof(struct sharing),
	.begin = begin,
	.take = sharing_take,
	.take_record = sharing_take_mapping,
	.end = end,
	.release = sharing_release,
};

const struct analysis c2c_analysis = {
	"c2c",
	.summary = "Find false sharing: cache lines that cores contend for",
	.examples = "stint c2c record -- ./program  # needs Intel's PEBS or AMD's IBS\n"
		    "stint c2c report               # each line, its offsets and their code\n",
	.events = (const struct needed_event[]){ { "*", .need = EVENT_UNRECORDED }, { 0 } },
	.samples_memory = true,
	.reports = (const struct analysis_report *const[]){ &report, NULL },
};
