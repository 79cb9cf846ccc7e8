#include "render/script/counts.h"

#include "count/stat_file.h"
#include "perfdata/features.h"
#include "stream/stream_reader.h"

#include <inttypes.h>

bool holds_counts(const struct stream *stream)
{
	const struct recording *recording = stream_recording(stream);
	if (has_feature(recording, FEATURE_STAT))
		return true;
	// A pipe lacks that feature, and so does a file that was made of one. Its events count, and none samples.
	FOR_EACH(event, &recording->events)
		if (event->attr.sample_period || event->attr.sample_type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER)
			return false;
	return recording->events.count;
}

struct stint_error *visit_rounds_of_counts(struct stream *stream, round_visitor *visit, void *context)
{
	SCOPED(stat_replay) replay = { .reader = stream_reader(stream) };
	for (;;) {
		bool found;
		TRY(stat_replay_next(&replay, &found));
		if (!found)
			return NULL;
		TRY(visit(context, &replay.tally));
	}
}

struct count_lines {
	int fd;
	bool is_headed;
};

static struct stint_error *write_round(void *context, const struct tally *tally)
{
	struct count_lines *lines = context;
	SCOPED(text) out = { 0 };
	if (!lines->is_headed)
		text_format(&out, "%3s %8s %15s %15s %15s %15s EVENT\n", "CPU", "THREAD", "VAL", "ENA", "RUN", "TIME");
	lines->is_headed = true;
	FOR_EACH(event, tally) {
		FOR_EACH(cell, &event->cells) {
			struct reading counted = counted_in_round(cell);
			text_format(&out, "%3d %8d %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " ", cell->cpu,
				    cell->tid, counted.value, counted.enabled_ns, counted.running_ns,
				    tally->elapsed_ns);
			text_name(&out, event->event.name, 0);
			text_char(&out, '\n');
		}
	}
	return text_flush(&out, lines->fd);
}

struct stint_error *write_counts(struct stream *stream, int fd)
{
	return visit_rounds_of_counts(stream, write_round, &(struct count_lines){ fd });
}
