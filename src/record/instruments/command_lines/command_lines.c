// --cmdlines: reads the arguments of each process from /proc, as soon as a record tells of its exec.
//
// The record comes before the kernel has laid the arguments out, so a reading may have to be repeated. And the process
// may exec again at any time, so a reading counts only once the next pass over the rings has shown no earlier exec.
// kernel/existing reads those of the processes that were there before.
#include "perfdata/command_lines.h"
#include "base/clock.h"
#include "record/instruments/instrument.h"

enum {
	RETRY_NS = 200 * NS_PER_US,
	/// Arguments that are still empty then stay so.
	GIVE_UP_AFTER_NS = NS_PER_SECOND,
};

struct recent_exec {
	int32_t key;
	/// On the recording's clock.
	uint64_t time;
	/// On ours.
	uint64_t heard;
	/// Empty until it is read.
	struct text line;
};

struct command_lines {
	const struct event_layouts *layouts;
	struct backlog *backlog;
	SET(struct recent_exec) execs;
};

static struct stint_error *plan(struct record_options *options, struct instrument_needs *needs)
{
	struct sampling_options *sampling = &options->sampling;
	if (sampling->command_lines == PREFER_DEFAULT)
		sampling->command_lines = sampling->waits.means ? PREFER_YES : PREFER_NO;
	needs->is_wanted = sampling->command_lines == PREFER_YES;
	if (needs->is_wanted)
		sampling->times = PREFER_YES;
	return NULL;
}

static struct stint_error *open_lines(const struct instrument_setting *setting, void **state)
{
	instrument_hear_tasks_at_once(setting);
	struct command_lines *lines = *state = calloc(1, sizeof(*lines));
	TRY_ALLOC(lines);
	lines->layouts = setting->layouts;
	return NULL;
}

static void close_lines(void *state)
{
	struct command_lines *lines = state;
	FOR_EACH(exec, &lines->execs)
		text_release(&exec->line);
	SET_RELEASE(&lines->execs);
	free(lines);
}

static struct instrument_rings connect_backlog(void *state, struct backlog *backlog)
{
	((struct command_lines *)state)->backlog = backlog;
	return (struct instrument_rings){ 0 };
}

static struct stint_error *see(void *state, const uint8_t *record, bool *is_kept)
{
	struct command_lines *lines = state;
	struct comm_record comm;
	if (record_type(record) != PERF_RECORD_COMM || !decode_comm(record, &comm) || !comm.exec || comm.pid <= 0)
		return NULL;
	struct recent_exec *exec = SET_ADD(&lines->execs, comm.pid);
	TRY_ALLOC(exec);
	exec->time = MAX(exec->time, side_band_time(lines->layouts, record));
	exec->heard = monotonic_ns();
	exec->line.count = 0;
	return NULL;
}

static struct stint_error *end_pass(void *state)
{
	struct command_lines *lines = state;
	for (size_t i = lines->execs.count; i--;) {
		struct recent_exec *exec = &lines->execs.items[i];
		if (exec->line.count) {
			// Just after the exec, which ends the line before.
			const struct command_line_record command = { exec->time + 1, exec->key,
								     text_string(&exec->line) };
			encode_command_line(backlog_records(lines->backlog), &command);
		} else if (task_read_command_line(exec->key, &exec->line) &&
			   (exec->line.count || monotonic_ns() - exec->heard < GIVE_UP_AFTER_NS)) {
			continue;
		}
		text_release(&exec->line);
		SET_REMOVE(&lines->execs, exec);
	}
	return NULL;
}

static uint64_t patience_ns(const void *state)
{
	const struct command_lines *lines = state;
	return lines->execs.count ? RETRY_NS : UINT64_MAX;
}

const struct instrument command_lines_instrument = {
	.flag = "--cmdlines",
	.plan = plan,
	.open = open_lines,
	.connect = connect_backlog,
	.see = see,
	.end_pass = end_pass,
	.patience_ns = patience_ns,
	.close = close_lines,
};
