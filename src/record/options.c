#include "record/options.h"

#include "base/spelling.h"
#include "base/words.h"
#include "perfdata/format.h"

#include <limits.h>
#include <strings.h>
#include <time.h>

struct named_value {
	const char *name;
	uint64_t value;
};

/// TABLE ends with a zeroed entry. NOUN is for the error.
static struct stint_error *look_up(const struct named_value *table, const char *word, const char *noun, uint64_t *value)
{
	struct spelling near = { .typed = word };
	SCOPED(text) names = { 0 };
	for (const struct named_value *entry = table; entry->name; entry++) {
		if (!strcasecmp(entry->name, word)) {
			*value = entry->value;
			return NULL;
		}
		spelling_offer(&near, entry->name);
		text_format(&names, "%s%s", names.count ? ", " : "", entry->name);
	}
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "there is no %s '%s'", noun, word);
	return near.nearest ? error_cure(error, "Did you mean %s?", near.nearest)
			    : error_cure(error, "Choose from %s.", text_string(&names));
}

struct stint_error *stack_size_round(uint64_t wanted, uint32_t *bytes)
{
	const uint32_t most = MOST_STACK_COPY_BYTES;
	if (!wanted || wanted > most)
		return error_new(STINT_ERROR_USAGE, "the stack size must be from 1 to %u bytes", most);
	*bytes = ALIGN_UP(wanted, 8);
	return NULL;
}

struct stint_error *call_graph_parse(const char *text, struct call_graph *graph)
{
	static const struct named_value modes[] = {
		{ "fp", CALL_GRAPH_FP },
		{ "dwarf", CALL_GRAPH_DWARF },
		{ "lbr", CALL_GRAPH_LBR },
		{ "auto", CALL_GRAPH_AUTO },
		{ "no", CALL_GRAPH_NONE },
		{ "none", CALL_GRAPH_NONE },
		{ 0 },
	};
	AUTO_FREE char *copy = strdup(text);
	TRY_ALLOC(copy);
	char *rest = copy;
	const char *word = trim(strsep(&rest, ","));
	if (rest && !strcasecmp(trim(rest), "defer"))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "the mode '%s' is not supported", text),
				  "Use fp, or auto for code without frame pointers.");
	uint64_t mode = 0, size;
	TRY(look_up(modes, word, "call graph mode", &mode));
	graph->mode = mode;
	if (!rest)
		return NULL;
	if (!string_to_u64(trim(rest), &size) || mode == CALL_GRAPH_NONE || mode == CALL_GRAPH_LBR)
		return error_cure(error_new(STINT_ERROR_USAGE, "cannot understand '%s'", text),
				  "Give auto[,BYTES], fp[,FRAMES], dwarf[,BYTES] or lbr.");
	if (mode != CALL_GRAPH_FP)
		return stack_size_round(size, &graph->stack_bytes);
	if (size > UINT16_MAX)
		return error_new(STINT_ERROR_USAGE, "a call chain has at most %u frames", UINT16_MAX);
	graph->most_frames = size;
	return NULL;
}

struct stint_error *branch_filter_parse(const char *text, uint64_t *branches)
{
	static const struct named_value filters[] = {
		{ "u", PERF_SAMPLE_BRANCH_USER },
		{ "k", PERF_SAMPLE_BRANCH_KERNEL },
		{ "hv", PERF_SAMPLE_BRANCH_HV },
		{ "any", PERF_SAMPLE_BRANCH_ANY },
		{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
		{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
		{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
		{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
		{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
		{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
		{ "cond", PERF_SAMPLE_BRANCH_COND },
		{ "stack", PERF_SAMPLE_BRANCH_CALL_STACK },
		{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
		{ "call", PERF_SAMPLE_BRANCH_CALL },
		{ "no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS },
		{ "no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES },
		{ "save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE },
		{ "hw_index", PERF_SAMPLE_BRANCH_HW_INDEX },
		{ "priv", BIT(18) }, // Older headers lack its name.
		{ 0 },
	};
	AUTO_FREE char *copy = strdup(text);
	TRY_ALLOC(copy);
	*branches = 0;
	for (char *rest = copy; rest;) {
		uint64_t bit = 0;
		TRY(look_up(filters, trim(strsep(&rest, ",")), "branch filter", &bit));
		*branches |= bit;
	}
	if (!(*branches & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*branches |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

struct stint_error *event_clock_parse(const char *text, struct event_clock *clock)
{
	static const struct named_value clocks[] = {
		{ "monotonic", CLOCK_MONOTONIC },
		{ "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
		{ "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", CLOCK_REALTIME },
		{ "real", CLOCK_REALTIME },
		{ "boottime", CLOCK_BOOTTIME },
		{ "boot", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
		{ 0 },
	};
	uint64_t id;
	bool known = string_to_u64(text, &id);
	if (!known)
		TRY(look_up(clocks, text + (strncasecmp(text, "CLOCK_", 6) ? 0 : 6), "clock", &id));
	for (const struct named_value *entry = clocks; entry->name; entry++) {
		if (entry->value == id) {
			*clock = (struct event_clock){ true, (clockid_t)id };
			return NULL;
		}
	}
	return error_cure(error_new(STINT_ERROR_USAGE, "events cannot use clock %s", text), "Try monotonic.");
}

static const struct named_value wait_means[] = {
	{ "bpf", WAITS_BY_BPF },
	{ "switch", WAITS_BY_SWITCH },
	{ "poll", WAITS_BY_POLL },
	{ 0 },
};

struct stint_error *wait_means_parse(const char *text, enum wait_means *means)
{
	uint64_t value = 0;
	TRY(look_up(wait_means, text, "means of seeing waits called", &value));
	*means = value;
	return NULL;
}

const char *wait_means_name(enum wait_means means)
{
	return wait_means[means - WAITS_BY_BPF].name;
}

struct stint_error *schedule_parse(const char *text, struct schedule *schedule)
{
	schedule->changes.count = 0;
	schedule->delayed = strcmp(text, "0") != 0;
	if (!schedule->delayed || !strcmp(text, "-1"))
		return NULL;
	AUTO_FREE char *copy = strdup(text);
	TRY_ALLOC(copy);
	bool valid = true;
	for (char *rest = copy; rest && valid;) {
		char *range = strsep(&rest, ",");
		const char *first = trim(strsep(&range, "-"));
		uint64_t start = 0, end = 0;
		valid = string_to_u64(first, &start) && start <= INT_MAX &&
			(!schedule->changes.count || start >= *VECTOR_LAST(&schedule->changes)) &&
			(range ? string_to_u64(trim(range), &end) && end > start && end <= INT_MAX : !rest);
		TRY_ALLOC(VECTOR_PUSH(&schedule->changes, start) && (!range || VECTOR_PUSH(&schedule->changes, end)));
	}
	return valid ? NULL
		     : error_cure(error_new(STINT_ERROR_USAGE, "'%s' is no delay", text),
				  "Give milliseconds, rising ranges such as 10-20,30-40, or -1 to wait for --control.");
}
