// What is told of a Python thread, by whoever reads it: the BPF program, the recorder, or code in the process itself.
//
// A stack names its code objects by key. The names and lines of each are sent once, ahead of the first such stack.
#pragma once

#include <linux/types.h>

enum {
	PYTHON_MOST_FRAMES = 512,
	PYTHON_MOST_PROCESSES = 1 << 13,
	PYTHON_NAME_BYTES = 512,
	PYTHON_FILE_BYTES = 1024,
	/// The lines of a longer table are not known.
	PYTHON_TABLE_BYTES = 28 << 10,
	/// All that is read of a frame, a code object and a string's head lies within so many bytes.
	PYTHON_HEAD_BYTES = 256,
};

/// Offsets of members in CPython's structs. Those that a version lacks are 0.
struct python_layout {
	/// 12 for 3.12.
	__u32 minor;
	/// In the runtime.
	__u32 first_interpreter, runtime_gil;
	/// In an interpreter. It has a pointer to its GIL.
	__u32 next_interpreter, first_thread, interpreter_gil;
	/// In a GIL.
	__u32 gil_holder, gil_bytes;
	/// In a thread's state. `c_frame` leads to a list on the C stack, with an item for each entry into the loop.
	__u32 next_thread, thread_interpreter, thread_id, current_frame, c_frame, c_frame_previous;
	/// In a frame. `owner` is `is_entry` in 3.11, and `copy` chooses among the threads' copies of the bytecode.
	__u32 frame_bytes, previous, code, instruction, owner, copy;
	/// In a code object. Up to 3.10, `bytecode` is a pointer to a bytes object.
	__u32 code_bytes, name, file, table, first_line, bytecode, copies;
	/// In any object. Its size, or a string's length, comes next.
	__u32 type;
	/// In a string, and where the letters begin in one of ASCII and in any other.
	__u32 state, kind_shift, ascii_letters, other_letters;
};

struct python_process {
	/// The address of _PyRuntime.
	__u64 runtime;
	struct python_layout layout;
};

struct python_frame {
	__u64 address;
	/// The code object, and a hash of that address and of what tells it from another that lay there.
	__u64 code, key;
	/// Where the bytecode that it runs begins.
	__u64 bytecode;
	/// For the outermost frame of an entry into the interpreter's loop: an address in that native frame. Otherwise,
	/// and before 3.11, 0.
	__u64 anchor;
	/// In the bytecode, and the length of that if the code object tells.
	__u32 offset, length;
};

enum python_message_kind {
	PYTHON_STACK,
	PYTHON_CODE,
};

struct python_stack {
	__u32 kind, depth;
	/// The registers of the sample at whose instant it was read. Both are 0 if it was read later.
	__u64 pc, stack_pointer;
	/// The thread's state, the GIL that it uses, and the state of the thread that holds that, or 0.
	__u64 thread, gil, holder;
	/// The outermost frames are missing.
	__u64 is_cut;
	/// From the leaf. Only `depth` of them are sent.
	struct python_frame frames[PYTHON_MOST_FRAMES];
};

struct python_string {
	/// Of all letters, and of one.
	__u32 bytes, width;
};

struct python_code {
	__u32 kind, table_bytes;
	__u64 key, address, bytecode;
	__u32 length, first_line;
	struct python_string name_shape, file_shape;
	__u8 name[PYTHON_NAME_BYTES], file[PYTHON_FILE_BYTES];
	/// Only `table_bytes` are sent.
	__u8 table[PYTHON_TABLE_BYTES];
};

/// What a process shares with its forks and loses by an exec, so that a worker is known from its first instruction.
struct python_program {
	__u64 code_start, code_end, stack_start;
};

/// The one entry of a map of the BPF program's.
struct python_settings {
	/// The inode of our pid namespace, or 0 for the first one.
	__u32 namespace;
	/// A relative of a recorded process may not be recorded, so the scheduler's hooks ask the map `recorded`.
	__u32 is_choosy;
};
