#include "perfdata/own_time.h"

#include "perfdata/command_lines.h"

bool own_record_time(const uint8_t *record, uint64_t *time)
{
	struct file_stamp file;
	struct jit_stamp process;
	struct command_line_record command;
	if (record_type(record) != RECORD_EVENT_TYPE)
		return false;
	if (decode_file_stamp(record, &file))
		*time = file.time;
	else if (decode_jit_stamp(record, &process))
		*time = process.time;
	else if (decode_command_line(record, &command))
		*time = command.time;
	else
		return false;
	return true;
}
