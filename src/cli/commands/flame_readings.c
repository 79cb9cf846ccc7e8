#include "cli/commands/flame_readings.h"

#include "cli/messages.h"
#include "perfdata/features.h"
#include "perfdata/origin.h"
#include "perfdata/waits.h"
#include "profile/compare/comparison.h"

/// For a recording that does not say how long it is. The profile widens it if need be.
#define BLIND_SLOT_NS (5 * NS_PER_MS)

/// Slots widen to save memory while there are more than so many. A recording without a length may be endless.
enum {
	FEW_SLOTS = 100,
	FEW_BLIND_SLOTS = 10
};

/// The kernel names a thread by the first 15 bytes of its program's name.
static bool names_a_thread(const struct named_profile *named, const char *word)
{
	FOR_EACH(thread, &named->threads)
		if (*thread->key.name &&
		    (!strncmp(thread->key.name, basename(word), 15) || starts_with(thread->key.name, word)))
			return true;
	return false;
}

/// The title is the command that was recorded. In the recorder's own, that follows -- or begins with a sampled program.
/// Its arguments may hold secrets.
static void describe(const struct stream *stream, bool with_arguments, struct flame_drawing *drawing)
{
	const struct recording *recording = stream_recording(stream);
	struct cursor words = feature_body(recording, FEATURE_CMDLINE);
	bool begun = false;
	const char *before = "";
	for (uint32_t i = 0, count = cursor_u32(&words); i < count && cursor_left(&words); i++) {
		const char *word = feature_string(&words);
		bool is_output = !strcmp(before, "-o") || !strcmp(before, "--output");
		begun |= !strcmp(before, "--") || (i > 1 && !is_output && names_a_thread(&drawing->named, word));
		if (begun && (with_arguments || !drawing->title.count))
			text_format(&drawing->title, "%s%s", drawing->title.count ? " " : "", word);
		before = word;
	}
	if (drawing->title.count)
		add_fact(drawing, "", basename(recording->path));
	else
		text_put(&drawing->title, basename(recording->path));
	add_fact(drawing, "on ", feature_text(recording, FEATURE_HOSTNAME));
	// Whoever is sent the page has not seen the warning.
	const struct census *census = stream_census(stream);
	if (census->lost_records || census->lost_samples)
		add_fact(drawing, "", "some samples were lost");
	if (damage_notes())
		add_fact(drawing, "", "only a part was recorded");
}

/// A slot that is no wider than the page will want. Narrower ones only cost memory.
static struct named_slots time_slots_for(const struct recording *recording, const struct filter *filter)
{
	if (!recording_samples_have(recording, PERF_SAMPLE_TIME))
		return (struct named_slots){ 0 };
	struct cursor body = feature_body(recording, FEATURE_SAMPLE_TIME);
	uint64_t first = cursor_u64(&body), last = cursor_u64(&body);
	last = last ? last : FIRST_FALSE_TIME;
	if (filter->times.count == 1) {
		first = MAX(first, filter->times.items->first);
		last = MIN(last, filter->times.items->last);
	}
	if (!first || last <= first || last >= FIRST_FALSE_TIME - 1)
		return (struct named_slots){ BLIND_SLOT_NS, FEW_BLIND_SLOTS };
	return (struct named_slots){ round_number_from((last - first) / FLAME_SLOTS + 1), FEW_SLOTS };
}

static const struct named_event *sampled_event(const struct named_profile *named, size_t weight)
{
	return &named->events.items[named->weights.items[weight].event];
}

static struct stint_error *require_same_unit(const struct named_event *before, const struct named_event *after)
{
	size_t length = strcspn(before->name, ":");
	if (before->is_time ? after->is_time
			    : length == strcspn(after->name, ":") && !strncmp(before->name, after->name, length))
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_USAGE, "the baseline's %s cannot be compared with %s", before->name, after->name),
		"Name an event that both have with --event, or record them alike.");
}

/// Another reading than the first. Its flags borrow all but their spans of time, which opening it fills in.
struct rereading {
	struct named_flags flags;
	struct stream *stream;
};

static struct rereading rereading_like(const struct named_flags *flags)
{
	struct rereading reading = { *flags };
	reading.flags.samples.filter.times = (struct ranges){ 0 };
	return reading;
}

static void rereading_release(struct rereading *reading)
{
	stream_free(reading->stream);
	VECTOR_RELEASE(&reading->flags.samples.filter.times);
}

/// A page goes without a view that the recording, or the flags, do not suit.
static struct stint_error *unless_unsuited(struct stint_error *error)
{
	if (!error || stint_error_code(error) != STINT_ERROR_USAGE)
		return error;
	stint_error_free(error);
	return NULL;
}

/// The first reading has said all that there is to say.
static struct stint_error *read_again(struct rereading *reading, const struct view *view, const struct stream *first)
{
	static const struct notes silence;
	reading->flags.input.notes = &silence;
	reading->flags.samples.view = view;
	TRY(input_open_stream(&reading->flags.input, &reading->flags.samples, &reading->stream));
	stream_borrow_binaries(reading->stream, first);
	return NULL;
}

static uint64_t grain_of(const struct view *view, const struct recording *recording)
{
	return !view		   ? 0
	       : view->needs_heap  ? MAX(recording->heap.grain, 1)
	       : view->needs_waits ? wait_grain(recording)
				   : 0;
}

static struct stint_error *add_reading(struct stream *stream, const struct named_flags *flags,
				       const struct named_plan *plan, struct flame_drawing *drawing)
{
	stream_time_cuts(stream)->joins_full_slots = true;
	stream_time_cuts(stream)->path = plan->time_slot_ns ? &drawing->path : NULL;
	TRY(named_read(stream, flags, plan, &drawing->named));
	drawing->flame.time_slot_ns = drawing->named.slots.width_ns;
	const struct flame_reading reading = { flags->samples.view,
					       grain_of(flags->samples.view, stream_recording(stream)) };
	return VECTOR_PUSH(&drawing->flame.readings, reading) ? NULL : error_no_memory();
}

static struct stint_error *add_view(const struct named_flags *flags, const struct view *view,
				    const struct named_plan *plan, struct flame_drawing *drawing)
{
	SCOPED(rereading) reading = rereading_like(flags);
	TRY(read_again(&reading, view, drawing->stream));
	return add_reading(reading.stream, &reading.flags, plan, drawing);
}

static struct stint_error *add_timeline(const struct named_flags *flags, struct flame_drawing *drawing)
{
	const struct recording *recording = stream_recording(drawing->stream);
	if (recording_cpu_event(recording) == NO_EVENT && recording_wait_event(recording) == NO_EVENT)
		return NULL;
	SCOPED(rereading) reading = rereading_like(flags);
	reading.flags.samples.wakers = reading.flags.samples.objects = false;
	TRY(read_again(&reading, NULL, drawing->stream));
	const struct lanes_request request = { &reading.flags.samples.filter, &drawing->path, flags->command_lines,
					       input_source(&flags->samples, true, false) };
	TRY(lanes_read(&drawing->lanes, reading.stream, &request));
	drawing->flame.lanes = &drawing->lanes;
	return NULL;
}

static void allow_source(const struct flame_flags *flags, struct flame_drawing *drawing)
{
	const struct recording *recording = stream_recording(drawing->stream);
	struct flame *flame = &drawing->flame;
	flame->source.lines = &drawing->lines;
	flame->source.search = flags->search;
	flame->source.rules = (struct source_rules){ flags->is_fresh || origin_is_here(recording),
						     &flags->source_folders, flags->search.prefix };
	flame->source.recorded_ns = recording->modified_ns;
}

/// NULL for each event by itself.
static const struct view *usual_view(const struct recording *recording)
{
	if (recording_has_wall_time(recording))
		return &wall_view;
	bool is_of_heap = recording_heap_event(recording) != NO_EVENT && recording_cpu_event(recording) == NO_EVENT;
	return is_of_heap ? &allocated_view : NULL;
}

struct stint_error *read_recordings(struct flame_flags *flags, struct flame_drawing *drawing)
{
	struct named_profile *named = &drawing->named;
	struct flame *flame = &drawing->flame;
	struct sample_flags *samples = &flags->named.samples;
	SCOPED(rereading) baseline = rereading_like(&flags->named);
	baseline.flags.input.path = flags->baseline;
	TRY(input_open_stream(&flags->named.input, samples, &drawing->stream));
	if (flags->baseline)
		TRY(input_open_stream(&baseline.flags.input, &baseline.flags.samples, &baseline.stream));
	struct stream *stream = drawing->stream;
	const struct recording *recording = stream_recording(stream);
	const bool is_open_choice = !samples->view && !flags->named.event && !samples->weight;
	const struct view *usual = is_open_choice ? usual_view(recording) : NULL;
	if (usual && (!baseline.stream || usual_view(stream_recording(baseline.stream)) == usual)) {
		samples->view = baseline.flags.samples.view = usual;
		TRY(stream_set_view(stream, usual));
		if (baseline.stream)
			TRY(stream_set_view(baseline.stream, usual));
	}
	// Two runs share neither their times nor their threads' ids, and their programs may be named differently.
	const bool explored = !flags->svg && !baseline.stream;
	flame->rooted = !flags->svg || !baseline.stream;
	if (explored)
		named->slots = time_slots_for(recording, &samples->filter);
	flame->time_slot_ns = named->slots.width_ns;
	const struct named_plan plan = {
		.details = (explored ? DETAIL_PROCESS | DETAIL_THREAD : 0) | (flame->time_slot_ns ? DETAIL_TIME : 0),
		.time_slot_ns = flame->time_slot_ns,
		.thread_roots = flame->rooted,
		.one_event = !explored,
		.waits_apart = true,
		.lines = explored && flags->source != CHOICE_NO ? &drawing->lines : NULL,
	};
	if (baseline.stream)
		TRY(add_reading(baseline.stream, &baseline.flags, &plan, drawing));
	size_t earlier = named->weights.count;
	TRY(add_reading(stream, &flags->named, &plan, drawing));
	describe(stream, flags->named.command_lines, drawing);
	if (earlier && earlier < named->weights.count)
		return require_same_unit(sampled_event(named, 0), sampled_event(named, earlier));
	flame->heap = &recording->heap;
	if (plan.lines)
		allow_source(flags, drawing);
	if (!explored)
		return NULL;
	const bool wants_timeline = flame->time_slot_ns && flags->timeline != CHOICE_NO;
	// A pipe was copied to a file if its view needed that, but that copy cannot be opened again.
	if (!stream_is_repeatable(stream) || strcmp(recording->path, input_path(&flags->named.input)) != 0) {
		if (wants_timeline)
			note(flame->notes, NOTE_INFO,
			     "the page of a pipe has no timeline or further views; save the recording, and name it "
			     "with -i");
		return NULL;
	}
	for (size_t i = 0; is_open_choice && view_at(i); i++)
		if (view_at(i)->title && view_at(i) != usual)
			TRY(unless_unsuited(add_view(&flags->named, view_at(i), &plan, drawing)));
	return wants_timeline ? unless_unsuited(add_timeline(&flags->named, drawing)) : NULL;
}
