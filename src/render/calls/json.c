#include "render/calls/calls.h"
#include "render/calls/histogram.h"
#include "render/json_members.h"

static void text_lengths(struct text *out, const struct logged_function *function)
{
	const struct timed_calls *calls = &function->calls;
	json_number(out, "count", calls->count);
	json_number(out, "total_ns", function->total_ns);
	json_known_number(out, "p50_ns", calls->count ? calls_percentile_ns(function, 50) : 0, calls->count);
	json_known_number(out, "p99_ns", calls->count ? calls_percentile_ns(function, 99) : 0, calls->count);
	json_known_number(out, "max_ns", calls->count ? VECTOR_LAST(calls)->nanoseconds : 0, calls->count);
	json_member(out, "histogram", "[");
	for (struct length_step step = { 0 }; histogram_next(function, &step);) {
		json_member(out, NULL, "{");
		json_number(out, "least_ns", step.least_ns);
		json_number(out, "below_ns", step.below_ns);
		json_number(out, "count", step.count);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_member(out, "slowest", "[");
	for (size_t i = 1; i <= MIN(calls->count, SLOWEST_CALLS_LISTED); i++) {
		const struct timed_call *call = &calls->items[calls->count - i];
		json_member(out, NULL, "{");
		json_number(out, "ns", call->nanoseconds);
		json_number(out, "tid", (uint32_t)call->tid);
		json_number(out, "start_ns", call->start);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void text_causes(struct text *out, const struct call_causes *causes)
{
	json_number(out, "slow_count", causes->slow_count);
	json_known_number(out, "slow_mean_ns", causes->slow_mean_ns, causes->slow_count);
	json_known_number(out, "ordinary_mean_ns", causes->ordinary_mean_ns, causes->ordinary_count);
	json_member(out, "causes", "[");
	FOR_EACH(cause, causes) {
		json_member(out, NULL, "{");
		json_words(out, "state", thread_state_name(cause->state));
		json_known_number(out, "slow_ns", cause->slow_ns, causes->slow_count);
		json_known_number(out, "ordinary_ns", cause->ordinary_ns, causes->ordinary_count);
		json_member(out, "path", "[");
		for (size_t i = 0; i < cause->depth; i++)
			json_words(out, NULL, cause->frames[i]);
		text_put(out, "]}");
	}
	text_char(out, ']');
}

void text_calls_json(struct text *out, const struct call_causes *causes, size_t count, const char *recording,
		     const struct strings *notes)
{
	text_char(out, '{');
	json_words(out, "recording", recording);
	json_member(out, "functions", "[");
	for (size_t i = 0; i < count; i++) {
		const struct logged_function *function = causes[i].function;
		json_member(out, NULL, "{");
		json_words(out, "name", function->described.name);
		json_words(out, "file", function->described.is_kernel ? NULL : function->described.file);
		text_lengths(out, function);
		json_number(out, "untimed", function->totals.unfinished + function->totals.lost);
		json_number(out, "cost_ns", function->totals.cost_ns);
		text_causes(out, &causes[i]);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_member(out, "notes", "[");
	FOR_EACH(words, notes)
		json_words(out, NULL, *words);
	text_put(out, "]}\n");
}
