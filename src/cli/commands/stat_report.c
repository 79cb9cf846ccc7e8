// `stat report`: the counts in a file, shown as they would have been live.
#include "cli/commands/stat.h"
#include "cli/messages.h"
#include "cli/owner.h"
#include "perfdata/features.h"

static void describe_command_line(const struct recording *recording, struct text *subject)
{
	struct cursor body = feature_body(recording, FEATURE_CMDLINE);
	text_char(subject, '\'');
	for (uint32_t count = cursor_u32(&body), i = 0; i < count && !body.overrun; i++)
		text_format(subject, "%s%s", i ? " " : "", feature_string(&body));
	text_char(subject, '\'');
}

/// The flags win over what the file says.
static struct stint_error *settle_display(struct stat_display_flags *display, struct stat_replay *replay)
{
	const struct recording *recording = reader_recording(replay->reader);
	struct sheet_options *sheet = &display->sheet;
	if (!display->aggregation_given)
		sheet->aggregation = replay->config.aggregation;
	sheet->unscaled |= replay->config.unscaled;
	if (sheet->aggregation == BY_NOTHING)
		return NULL;
	bool by_thread = sheet->aggregation == BY_THREAD, possible = false;
	FOR_EACH(event, &replay->tally)
		FOR_EACH(cell, &event->cells)
			possible |= (by_thread ? cell->tid : cell->cpu) >= 0;
	if (!possible)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s does not hold counts for each %s", recording->path,
					    by_thread ? "thread" : "CPU"),
				  "Record with %s.", by_thread ? "-p or -t" : "-a or -C");
	if (by_thread || sheet->aggregation == BY_CPU)
		return NULL;
	if (sheet->aggregation == BY_CLUSTER)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "a recording does not say where the clusters are"),
				  "Give --per-cluster while counting.");
	struct topology *topology = &replay->tally.topology;
	TRY(topology_of_recording(recording, topology));
	return sheet->aggregation == BY_CACHE ? topology_add_recorded_caches(recording, topology, sheet->cache_level)
					      : NULL;
}

struct stint_error *stat_report(struct stat_flags *flags)
{
	struct stat_display_flags *display = &flags->display;
	struct reader_options reading = { flags->data_path, printed_notes(display->quiet, display->verbosity) };
	TRY(check_owner(flags->data_path, flags->force));
	OWNED(reader) reader = NULL;
	TRY(reader_open(&reading, &reader));
	TRY(check_opened_owner(reader_recording(reader), flags->force));
	display->source = flags->data_path;
	SCOPED(stat_replay) replay = { .reader = reader };
	bool found;
	TRY(stat_replay_next(&replay, &found));
	if (!found)
		return error_cure(
			error_new(STINT_ERROR_NOT_FOUND, "%s holds no counts", reader_recording(reader)->path),
			"`stint stat record` writes counts; `stint report` reads samples.");
	TRY(settle_display(display, &replay));

	SCOPED(stat_output) output = { 0 };
	TRY(stat_output_open(&output, display));
	TRY(stat_output_begin(&output));
	while (found) {
		if (replay.config.interval_ms)
			TRY(stat_output_interval(&output, &replay.tally));
		TRY(stat_replay_next(&replay, &found));
	}
	SCOPED(sheet) sheet = { .options = display->sheet };
	TRY(sheet_add(&sheet, &replay.tally, SPAN_WHOLE));
	SCOPED(text) subject = { 0 };
	if (!strcmp(flags->data_path, "-"))
		text_put(&subject, "'pipe'");
	else
		describe_command_line(reader_recording(reader), &subject);
	return stat_output_totals(&output, &sheet, &(struct stat_totals){ .subject = text_string(&subject) });
}
