// Packs a recording and the files that name its samples into one ustar file. Its members:
//
//   stint-archive                  the version of this layout and a newline: 2, or 1 if nothing is compressed
//   recording/data, data.N         the recording, unchanged; the second are the other files of a directory
//   BINARY/elf                     the file that ran
//   BINARY/debug, symtab, frames   the files with the most DWARF, symbols and .debug_frame, where those are others
//   BINARY/dwp, unit/ID/dwo        split DWARF: a package, or the unit with that id
//   BINARY/symbols-START           the symbols of a kernel or module that was mapped at START, as a JIT map
//   BINARY/doubt                   the warning that there was of these names, which readers repeat
//   jit/PID-TOKEN/map, dump        a process's JIT map and jitdump; TOKEN is the recorder's, a guest's pid, or 0
//
// Any but the first may be a zstd frame, with .zst after its name. Each is compressed by itself, so that a reader
// unpacks only what it needs. BINARY is build-id/ID, or file/KEY where the recording has no id: see kept_key_of() in
// binary/find/kept.c. Every number but PID is in lower-case hexadecimal.
#pragma once

#include "stream/stream.h"

struct archive_options {
	struct stream_options input;
	/// "-" is standard output.
	const char *output;
	/// A file that lists build ids to leave out, or NULL.
	const char *excluded;
	/// zstd's, or 0 for none.
	unsigned level;
	bool any_owner;
};

struct archive_summary {
	/// Beside the recording.
	size_t files;
	uint64_t bytes;
};

/// A binary that cannot be found is left out, with a warning.
MUST_USE struct stint_error *archive_write(const struct archive_options *options, struct archive_summary *summary);
