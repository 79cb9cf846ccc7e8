// How what was read of a Python thread gets to the thread that unwinds: as notes among the records of the backlog.
// They never reach the file.
#pragma once

#include "kernel/bpf/python_probe.h"
#include "perfdata/encode.h"

/// "stintpy1"
#define PYTHON_NOTE_MAGIC 0x317970746e697473ULL

/// A message of python_probe.h follows.
struct python_note {
	uint64_t magic;
	int32_t pid, tid;
	/// On the recording's clock. A stack belongs to the nearest sample of its thread that has the same registers.
	uint64_t time;
};

static inline void encode_python_note(struct text *out, int32_t pid, int32_t tid, uint64_t time, const void *message,
				      size_t size)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	text_bytes(out, &(struct python_note){ PYTHON_NOTE_MAGIC, pid, tid, time }, sizeof(struct python_note));
	text_bytes(out, message, size);
	encode_record_end(out, start);
}
