#include "perfdata/omissions.h"

#include "perfdata/features.h"

#include <inttypes.h>

/// A directory's header is whole from the start, but gains the times of its samples only at the end.
static bool is_unfinished_directory(const struct recording *recording)
{
	return has_feature(recording, FEATURE_DIR_FORMAT) && !has_feature(recording, FEATURE_SAMPLE_TIME);
}

void omit_rest_of_file(struct omissions *omissions, const struct recording *recording, struct input *input,
		       uint64_t unread, uint64_t offset, const char *cause)
{
	uint64_t missing = input->extent.promised_end - MIN(input->extent.promised_end, input->extent.end);
	uint64_t left = input_abandon(input) + unread;
	omissions->any_damage = true;
	SCOPED(text) message = { 0 };
	text_format(&message, "%s %s at byte %" PRIu64, input->path, cause, offset);
	if (input->extent.unfinished || is_unfinished_directory(recording))
		text_put(&message, ", as its recorder did not finish it");
	if (left)
		text_format(&message, "; %" PRIu64 " more byte%s had to be left out", left, plural(left));
	if (missing)
		text_format(&message, "; %" PRIu64 " bytes of records and the feature sections are missing", missing);
	input->extent = (struct data_extent){ .end = input->extent.end };
	if (omissions->any_record)
		note(recording->notes, NOTE_DAMAGE, "%s. Every record before that was read.", text_string(&message));
	else if (!omissions->damage)
		omissions->damage =
			error_new(STINT_ERROR_DAMAGED, "%s. No record comes before that", text_string(&message));
}

static void note_skipped(const struct omissions *omissions, const struct notes *notes)
{
	uint64_t count = omissions->skipped.unknown;
	if (count)
		note(notes, NOTE_INFO, "skipped %" PRIu64 " record%s of an unknown type, the first of type %u", count,
		     plural(count), omissions->skipped.first_unknown_type);
	count = omissions->skipped.orphaned;
	if (count)
		note(notes, NOTE_DAMAGE, "left out %" PRIu64 " record%s whose id belongs to no event", count,
		     plural(count));
	count = omissions->skipped.short_samples;
	if (count)
		note(notes, NOTE_DAMAGE, "left out %" PRIu64 " sample%s too short for the event's fields", count,
		     plural(count));
	if (omissions->skipped.aux_bytes)
		note(notes, NOTE_INFO, "skipped %" PRIu64 " bytes of hardware (AUX) trace, which stint does not decode",
		     omissions->skipped.aux_bytes);
}

/// A pipe or a directory can stop between two records with no other sign of it.
static void note_missing_end(const struct omissions *omissions, const struct recording *recording)
{
	bool is_directory = has_feature(recording, FEATURE_DIR_FORMAT);
	if (is_directory ? is_unfinished_directory(recording) : recording->piped && omissions->bookends.open > 0)
		note(recording->notes, NOTE_DAMAGE,
		     "%s ends early, as it was cut or its recorder did not finish it. Every record in it was read.",
		     recording->path);
	else if (is_directory && omissions->part_bytes < omissions->bookends.part_bytes)
		note(recording->notes, NOTE_DAMAGE,
		     "%s lacks %" PRIu64 " bytes of records, as some of its files data.N are cut off or missing",
		     recording->path, omissions->bookends.part_bytes - omissions->part_bytes);
}

struct stint_error *omissions_conclude(struct omissions *omissions, const struct recording *recording)
{
	if (!omissions->any_damage)
		note_missing_end(omissions, recording);
	note_skipped(omissions, recording->notes);
	return omissions->any_record ? NULL : TAKE(omissions->damage);
}
