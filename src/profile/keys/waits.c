// The keys of a wait's cause, and the measures of how long a row's single waits were.
#include "profile/spread.h"
#include "stream/causes.h"

static bool is_blocked(const struct key_sample *sample)
{
	return sample_state(sample->seen->format, &sample->seen->sample) == STATE_BLOCKED;
}

static uint64_t extract_waker(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	if (!text_waker(bytes, sample->window, sample->seen) && is_blocked(sample))
		text_put(bytes, UNKNOWN_NAME);
	return 0;
}

static uint64_t extract_waker_thread(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const struct wait_cause *cause = window_woken(sample->window, sample->seen);
	if (cause && cause->waker.kind == WAKER_THREAD)
		text_format(bytes, "%d:", cause->waker.tid);
	return extract_waker(key, sample, bytes);
}

static uint64_t extract_object(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	if (sample_state(sample->seen->format, &sample->seen->sample) == STATE_PREEMPTED)
		text_put(bytes, "a CPU");
	else if (!text_wait_object(bytes, sample->window, sample->seen) && is_blocked(sample))
		text_put(bytes, UNKNOWN_NAME);
	return 0;
}

const struct column waker_key = {
	"waker", "Woken by", .needs.of_waits = NEEDS_WAKERS, .extract = extract_waker, .format = format_text,
};
const struct column waker_thread_key = {
	"waker_tid",	       "Woken by Tid:Command", .needs.of_waits = NEEDS_WAKERS, .extract = extract_waker_thread,
	.format = format_text,
};
const struct column object_key = {
	"on",
	"Waited on",
	.needs.of_waits = NEEDS_OBJECTS,
	.extract = extract_object,
	.format = format_text,
	.is_ragged = true,
};

static uint64_t count_of(const struct measures *measures)
{
	return measures->spread ? measures->spread->count : 0;
}

static uint64_t longest_of(const struct measures *measures)
{
	return measures->spread ? measures->spread->longest_ns : 0;
}

static uint64_t p99_of(const struct measures *measures)
{
	return measures->spread ? measures->spread->p99_ns : 0;
}

#define OF_SPREAD TOPIC_MEASURES, .needs.of_waits = NEEDS_LENGTHS, .is_count = true
const struct column waits_measure = { "waits", "Waits", OF_SPREAD, .extract = extract_lengths, .measure = count_of };
const struct column longest_wait_measure = {
	"wait_max", "Max ms", OF_SPREAD, .trait_of = &waits_measure, .measure = longest_of, .is_duration = true,
};
const struct column wait_p99_measure = {
	"wait_p99", "P99 ms", OF_SPREAD, .trait_of = &waits_measure, .measure = p99_of, .is_duration = true,
};
