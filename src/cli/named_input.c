#include "cli/named_input.h"

#include "base/text.h"
#include "event/core_kinds.h"
#include "perfdata/waits.h"
#include "profile/collect/collect.h"
#include "profile/keys/columns.h"

const struct flag named_flag_table[] = {
	{ 'e', "event", VALUE_REQUIRED, parse_text, offsetof(struct named_flags, event), "Only this event", "NAME" },
	WEIGHT_FLAG(offsetof(struct named_flags, samples)),
	{ 0, "cmdlines", VALUE_NONE, parse_switch, offsetof(struct named_flags, command_lines),
	  "Name threads by their command lines, secrets and all" },
	{ 0 },
};

/// A name may be given without its modifiers, as cycles for cycles:u, and cpu_atom/cycles/ for cpu_atom/cycles:u/.
static bool is_short_for(const char *given, const char *name)
{
	size_t length = strlen(given) - ends_with(given, "/");
	return !strncmp(name, given, length) && (name[length] == ':' || name[length] == '/');
}

static uint32_t event_called(const struct recording *recording, const char *given, bool on_any_core)
{
	uint32_t found = NO_EVENT;
	SCOPED(text) name = { 0 };
	for (uint32_t index = 0; index < recording->events.count; index++) {
		name.count = 0;
		(on_any_core ? text_name_on_any_core : text_put)(&name, recording->events.items[index].name);
		if (!strcmp(text_string(&name), given))
			return index;
		if (found == NO_EVENT && is_short_for(given, text_string(&name)))
			found = index;
	}
	return found;
}

/// The name of a PMU picks one kind of core. Any other stands for them all.
static struct stint_error *find_event(struct stream *stream, const char *name, uint32_t *index)
{
	const struct recording *recording = stream_recording(stream);
	SCOPED(text) names = { 0 };
	FOR_EACH(event, &recording->events)
		text_format(&names, "%s%s", names.count ? ", " : "", event->name);
	*index = event_called(recording, name, false);
	if (*index != NO_EVENT && strchr(recording->events.items[*index].name, '/'))
		return NULL;
	TRY(stream_join_cores(stream));
	if ((*index = event_called(recording, name, false)) != NO_EVENT ||
	    (*index = event_called(recording, name, true)) != NO_EVENT)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no event '%s'", recording->path, name), "It has %s.",
			  text_string(&names));
}

struct naming_job {
	struct named_profile *named;
	const struct recording *recording;
	struct named_request request;
	/// Of the events that have samples. Waits are not the last if they are kept in any case.
	uint32_t first_event, last_event;
};

static void find_sampled_events(struct naming_job *job, const struct profile *profile)
{
	FOR_EACH(context, &profile->contexts) {
		job->first_event = MIN(job->first_event, context->key.event);
		if (!job->request.samples || context->key.state == STATE_RUNNING)
			job->last_event = MAX(job->last_event, context->key.event);
	}
}

static struct stint_error *name_batch(void *context, const struct profile *profile)
{
	struct naming_job *job = context;
	find_sampled_events(job, profile);
	return named_add_profile(job->named, profile, job->recording, &job->request);
}

static struct stint_error *name_samples(struct naming_job *job, struct stream *stream,
					const struct collect_options *options, bool takes_first_event)
{
	if (options->details & DETAIL_TIME) {
		TRY(profile_collect_batches(stream, options, name_batch, job));
		if (takes_first_event)
			named_keep_event(job->named, job->first_event);
	} else {
		SCOPED(profile) profile = { 0 };
		TRY(profile_collect(stream, options, &profile));
		find_sampled_events(job, &profile);
		job->request.event = takes_first_event ? job->first_event : job->request.event;
		TRY(named_add_profile(job->named, &profile, job->recording, &job->request));
	}
	const struct recorded_event *events = job->recording->events.items;
	if (takes_first_event && job->first_event < job->last_event)
		note(job->recording->notes, NOTE_INFO, "this is %s alone; --event chooses another, such as %s",
		     events[job->first_event].name, events[job->last_event].name);
	job->named->source_count++;
	return NULL;
}

struct stint_error *named_read(struct stream *stream, const struct named_flags *flags, const struct named_plan *plan,
			       struct named_profile *named)
{
	if (input_asks_for_header(&flags->samples))
		return error_cure(error_new(STINT_ERROR_USAGE, "there is no place for a header here"),
				  "Use `stint report --header-only`.");
	const struct recording *recording = stream_recording(stream);
	const struct filter *filter = &flags->samples.filter;
	bool wall = view_mixes_states(flags->samples.view);
	struct named_request request = { filter,
					 NO_EVENT,
					 plan->thread_roots,
					 wall,
					 wall && plan->waits_apart,
					 input_weight(&flags->samples),
					 plan->lines,
					 plan->samples };
	if (flags->event && flags->samples.view)
		return error_new(STINT_ERROR_USAGE, "--view chooses its own events, so it cannot be used with --event");
	TRY(flags->event ? find_event(stream, flags->event, &request.event) : stream_join_cores(stream));
	if (flags->event && request.weight_field &&
	    !chosen_field(request.weight_field, recording->events.items[request.event].trace))
		return error_new(STINT_ERROR_USAGE, "--weight: %s has no field '%s'", flags->event,
				 flags->samples.weight);
	bool chains = recording_has_chains(recording);
	const struct columns command_lines = { { &command_line_key }, 1 };
	struct collect_options options = {
		.details =
			plan->details | DETAIL_COMM | filter_details(filter) | (request.waits_apart ? DETAIL_STATE : 0),
		.most_frames = chains ? input_most_frames(&flags->samples) : 0,
		.source = input_source(&flags->samples, chains, false),
		.time_slot_ns = plan->time_slot_ns,
		.columns = flags->command_lines ? &command_lines : NULL,
		.weight_field = request.weight_field,
		.filter = filter,
	};
	if (plan->lines) {
		options.details |= LINE_SUMS_DETAILS;
		options.source |= LINE_SUMS_SOURCE | input_source(&flags->samples, true, false);
	}
	struct naming_job job = { named, recording, request, NO_EVENT };
	TRY(name_samples(&job, stream, &options, plan->one_event && !flags->event));

	const struct census *census = stream_census(stream);
	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	// Each source's weights come after those of the one before.
	if (!named->weights.count ||
	    named->events.items[VECTOR_LAST(&named->weights)->event].source + 1 != named->source_count)
		note(recording->notes, NOTE_INFO,
		     census->by_type[PERF_RECORD_SAMPLE] ? "no sample in %s is left to show" : "%s has no samples",
		     recording->path);
	return NULL;
}

void named_flags_release(struct named_flags *flags)
{
	sample_flags_release(&flags->samples);
}
