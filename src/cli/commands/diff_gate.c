#include "cli/commands/diff_gate.h"

#include "profile/collect/collect.h"

static struct stint_error *open_again(const struct input_flags *input, struct sample_flags *samples,
				      const struct view *view, struct stream **stream)
{
	// All that there is to say of the recording has been said.
	static const struct notes silence;
	struct input_flags again = *input;
	again.notes = &silence;
	const struct view *asked = samples->view;
	samples->view = view;
	samples->filter.times.count = 0;
	struct stint_error *error = input_open_stream(&again, samples, stream);
	samples->view = asked;
	return error;
}

struct stint_error *gate_read_elapsed(struct gate *gate, const struct recording *recording,
				      const struct input_flags *input, struct sample_flags *samples)
{
	if (recording_wait_event(recording) == NO_EVENT)
		return NULL;
	const struct view *view = recording_has_wall_time(recording) ? &wall_view : &wait_view;
	SCOPED(thread_spans) spans = { 0 };
	if (view == &wall_view) {
		OWNED(stream) stream = NULL;
		TRY(open_again(input, samples, view, &stream));
		TRY(thread_spans_read(stream, &samples->filter, &spans));
	}
	OWNED(stream) stream = NULL;
	TRY(open_again(input, samples, view, &stream));
	struct collect_options options = { ELAPSED_DETAILS | filter_details(&samples->filter), SIZE_MAX,
					   .filter = &samples->filter };
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream, &options, &profile));
	return gate_add_elapsed(gate, &profile, &spans, &samples->filter);
}

struct stint_error *gate_decide(const struct gate *gate, const struct comparison *table, enum gate_verdict *verdict,
				struct text *reason)
{
	*verdict = gate_judge(gate, reason);
	TRY_ALLOC(!reason->failed);
	for (size_t profile = 1; profile < table->profile_count && *verdict == VERDICT_PASSES; profile++) {
		bool any = false;
		FOR_EACH(event, &table->tables)
			any |= event->shown[profile].samples > 0 ||
			       (event->is_bytes && !event->totals[profile].samples);
		if (!any)
			return error_cure(error_new(STINT_ERROR_NOT_FOUND,
						    "no sample is left in %s for --fail-above to judge",
						    gate->runs.items[profile].path),
					  "Check the names in the filters.");
	}
	return NULL;
}
