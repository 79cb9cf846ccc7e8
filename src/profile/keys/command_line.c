// The key `cmdline`: the arguments with which the process ran its program, or else the thread's name.
// The trait's number says whether they are known.
#include "profile/keys/key.h"

static uint64_t extract_command_line(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const struct task *task = &sample->seen->task;
	const char *line = task_command_line(task, sample->seen->moment);
	char buffer[COMM_BUFFER_SIZE];
	if (line)
		text_put(bytes, line);
	else
		text_format(bytes, "[%s]", comm_or_tid(task->comm, task->tid, buffer));
	return line != NULL;
}

const struct column command_line_key = {
	"cmdline", "Command Line", .extract = extract_command_line, .format = format_text, .is_ragged = true,
};
