#include "cli/named_input.h"

#include "base/text.h"
#include "profile/collect.h"

const struct flag named_flag_table[] = {
	{ 'e', "event", VALUE_REQUIRED, parse_text, offsetof(struct named_flags, event), "Only this event", "NAME" },
	{ 0 },
};

/// A name may be given without its modifiers, as cycles for cycles:u.
static struct stint_error *find_event(const struct recording *recording, const char *name, uint32_t *index)
{
	SCOPED(text) names = { 0 };
	*index = NO_EVENT;
	FOR_EACH(event, &recording->events) {
		const char *rest = starts_with(event->name, name) ? event->name + strlen(name) : NULL;
		if (rest && (!*rest || (*index == NO_EVENT && (*rest == ':' || *rest == '/'))))
			*index = event - recording->events.items;
		if (rest && !*rest)
			return NULL;
		text_format(&names, "%s%s", names.count ? ", " : "", event->name);
	}
	if (*index != NO_EVENT)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no event '%s'", recording->path, name), "It has %s.",
			  text_string(&names));
}

static uint32_t first_sampled_event(const struct profile *profile, const struct recording *recording)
{
	uint32_t first = NO_EVENT, last = 0;
	FOR_EACH(context, &profile->contexts) {
		first = MIN(first, context->key.event);
		last = MAX(last, context->key.event);
	}
	if (first < last)
		note(recording->notes, NOTE_INFO, "this is %s alone; --event chooses another, such as %s",
		     recording->events.items[first].name, recording->events.items[last].name);
	return first;
}

struct stint_error *named_read(struct stream *stream, const struct named_flags *flags, const struct named_plan *plan,
			       struct named_profile *named)
{
	if (input_asks_for_header(&flags->samples))
		return error_cure(error_new(STINT_ERROR_USAGE, "there is no place for a header here"),
				  "Use `stint report --header-only`.");
	const struct recording *recording = stream_recording(stream);
	const struct filter *filter = &flags->samples.filter;
	bool wall = flags->samples.view == VIEW_WALL;
	struct named_request request = { filter, NO_EVENT, plan->thread_roots, wall, wall && plan->waits_apart };
	if (flags->event && flags->samples.view)
		return error_new(STINT_ERROR_USAGE, "--view chooses its own events, so it cannot be used with --event");
	if (flags->event)
		TRY(find_event(recording, flags->event, &request.event));
	bool chains = recording_has_chains(recording);
	struct collect_options options = {
		.details =
			plan->details | DETAIL_COMM | filter_details(filter) | (request.waits_apart ? DETAIL_STATE : 0),
		.most_frames = chains ? input_most_frames(&flags->samples) : 0,
		.source = input_source(&flags->samples, chains, false),
		.time_slot_ns = plan->time_slot_ns,
		.filter = filter,
	};
	SCOPED(profile) profile = { 0 };
	SCOPED(shortfall) shortfall = { 0 };
	TRY(profile_collect(stream, &options, &profile, &shortfall));
	if (plan->one_event && !flags->event)
		request.event = first_sampled_event(&profile, recording);
	size_t earlier = named->weights.count;
	TRY(named_add_profile(named, &profile, recording, &request));

	const struct census *census = stream_census(stream);
	census_note_losses(census, recording->notes);
	if (named->weights.count == earlier)
		note(recording->notes, NOTE_INFO,
		     census->by_type[PERF_RECORD_SAMPLE] ? "no sample in %s is left to show" : "%s has no samples",
		     recording->path);
	return shortfall_note(&shortfall, recording->notes);
}

void named_flags_release(struct named_flags *flags)
{
	sample_flags_release(&flags->samples);
}
