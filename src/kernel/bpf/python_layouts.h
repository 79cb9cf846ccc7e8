// Where CPython keeps what we read, on 64-bit machines. It needs no C library.
//
// Up to 3.12 the offsets are those of each version's own headers. From 3.13 the runtime begins with _Py_DebugOffsets,
// whose own layout changes with each version, so the table has the places in that.
#pragma once

#include "kernel/bpf/python_probe.h"

#include <stdbool.h>

enum {
	PYTHON_OLDEST = 9,
	PYTHON_FIRST_PUBLISHED = 13,
	PYTHON_NEWEST = 15,
	/// So many words at the start of the runtime hold all that it publishes.
	PYTHON_PUBLISHED_WORDS = 128,
};

/// "xdebugpy". The version and whether it is free-threaded follow.
#define PYTHON_COOKIE 0x7970677562656478ULL

static inline struct python_layout python_old_layout(unsigned minor)
{
	// clang-format off
	static const struct python_layout layouts[] = {
		{ 9, .first_interpreter = 32, .runtime_gil = 352, .first_thread = 8, .thread_id = 176,
		  .current_frame = 24, .frame_bytes = 112, .previous = 24, .code = 32, .instruction = 104,
		  .code_bytes = 128, .name = 112, .file = 104, .table = 120, .first_line = 40, .bytecode = 48,
		  .ascii_letters = 48, .other_letters = 72 },
		{ 10, .first_interpreter = 32, .runtime_gil = 352, .first_thread = 8, .thread_id = 176,
		  .current_frame = 24, .frame_bytes = 104, .previous = 24, .code = 32, .instruction = 96,
		  .code_bytes = 128, .name = 112, .file = 104, .table = 120, .first_line = 40, .bytecode = 48,
		  .ascii_letters = 48, .other_letters = 72 },
		{ 11, .first_interpreter = 40, .runtime_gil = 360, .first_thread = 16, .thread_id = 152,
		  .current_frame = 8, .c_frame = 56, .c_frame_previous = 16,
		  .frame_bytes = 72, .previous = 48, .code = 32, .instruction = 56, .owner = 68,
		  .code_bytes = 144, .name = 128, .file = 112, .table = 136, .first_line = 72, .bytecode = 184,
		  .ascii_letters = 48, .other_letters = 72 },
		{ 12, .first_interpreter = 40, .interpreter_gil = 384, .first_thread = 72, .thread_id = 136,
		  .c_frame = 56, .frame_bytes = 72, .previous = 8, .instruction = 56, .owner = 70,
		  .code_bytes = 144, .name = 128, .file = 112, .table = 136, .first_line = 68, .bytecode = 192,
		  .ascii_letters = 40, .other_letters = 56 },
	};
	// clang-format on
	struct python_layout layout = layouts[minor - PYTHON_OLDEST];
	layout.next_thread = layout.gil_holder = layout.type = 8;
	layout.thread_interpreter = 16;
	layout.state = 32;
	layout.kind_shift = 2;
	return layout;
}

static inline struct python_layout python_published_layout(unsigned minor, const __u64 *words)
{
	// Which word holds each. The members that follow one of these are in the same order in all versions.
	static const struct {
		__u8 ceval_gil, next_thread, thread_id, previous, file, type, state;
	} all_places[] = { { 14, 21, 24, 29, 35, 45, 68 },
			   { 15, 24, 27, 32, 40, 51, 78 },
			   { 15, 24, 30, 40, 48, 59, 90 } };
	const __typeof__(*all_places) at = all_places[minor - PYTHON_FIRST_PUBLISHED];
	const __u64 *thread = words + at.next_thread, *frame = words + at.previous, *code = words + at.file;
	bool is_free = words[2], has_copies = is_free && minor >= 14;
	return (struct python_layout){
		minor,
		.first_interpreter = words[5],
		.next_interpreter = words[8],
		.first_thread = words[9],
		.interpreter_gil = words[at.ceval_gil],
		.gil_holder = words[at.ceval_gil + 4] - words[at.ceval_gil + 1],
		.next_thread = thread[0],
		.thread_interpreter = thread[1],
		.current_frame = thread[2],
		.thread_id = words[at.thread_id],
		.frame_bytes = frame[3],
		.previous = frame[0],
		.code = frame[1],
		.instruction = frame[2],
		.owner = frame[4],
		.copy = has_copies ? frame[6] : 0,
		.code_bytes = code[8],
		.file = code[0],
		.name = code[2],
		.table = code[3],
		.first_line = code[4],
		.bytecode = code[8],
		.copies = has_copies ? code[9] : 0,
		.type = words[at.type],
		.state = words[at.state],
		.kind_shift = has_copies ? 8 : 2,
		.ascii_letters = words[at.state + 2],
		.other_letters = words[at.state + 2] + 16,
	};
}

/// The minor version that RUNTIME, the first PYTHON_PUBLISHED_WORDS of _PyRuntime, tells; or 0.
static inline unsigned python_published_version(const __u64 *runtime)
{
	return runtime[0] == PYTHON_COOKIE ? runtime[1] >> 16 & 0xff : 0;
}

/// False for a version that we do not know.
static inline bool python_find_layout(unsigned minor, const __u64 *runtime, struct python_layout *out)
{
	// Nothing is fixed before the first release candidate.
	bool is_published = python_published_version(runtime) == minor && (runtime[1] & 0xf0) >= 0xc0;
	if (minor < PYTHON_OLDEST || minor > PYTHON_NEWEST || (minor >= PYTHON_FIRST_PUBLISHED && !is_published))
		return false;
	*out = is_published && minor >= PYTHON_FIRST_PUBLISHED ? python_published_layout(minor, runtime)
							       : python_old_layout(minor);
	// The holder, two counters, and twice a condition and a mutex.
	out->gil_bytes = out->gil_holder + 200;
	return true;
}
