// The arguments with which a process runs its program.
//
// They travel as RECORD_EVENT_TYPE. After the magic number come the time and the pid as LEB128, and then the line with
// a NUL. It holds from that time until the process's next exec, and in the processes that it forks meanwhile.
#pragma once

#include "perfdata/records.h"

#include "base/text.h"

/// "stintar1"
#define COMMAND_LINE_MAGIC 0x317261746e697473ULL

struct command_line_record {
	uint64_t time;
	int32_t pid;
	/// Spaces part the arguments. It may hold any other byte.
	const char *line;
};

void encode_command_line(struct text *out, const struct command_line_record *command);

/// Also false for a RECORD_EVENT_TYPE of another kind.
MUST_USE bool decode_command_line(const uint8_t *record, struct command_line_record *out);
