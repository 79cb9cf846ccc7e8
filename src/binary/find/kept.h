// Copies that were kept for a recording: in its archive, or by its recorder under CACHE/.stint. A copy's name is made
// from what the recording says of the binary, so whatever has that name is the right file. rewrite/archive.h defines
// the names, which stored archives depend on.
#pragma once

#include "base/tar.h"
#include "binary/elf/elf_file.h"
#include "binary/find/finder.h"

struct kept_name {
	char text[TAR_MOST_NAME_BYTES + 1];
};

/// The last parts of names.
#define KEPT_RUNTIME "elf"
#define KEPT_DEBUG "debug"
#define KEPT_PACKAGE "dwp"
#define KEPT_JIT_MAP "map"
/// An empty file: the process outlived the recording, and may have written its map since this was made.
#define KEPT_JIT_RUNNING "running"
#define KEPT_JIT_DUMP "dump"
#define KEPT_DOUBT "doubt"

/// A section that a reader may want, and the leaf of the debug file that has most of it.
extern const struct kept_debug_file {
	const char *section, *leaf;
} kept_debug_files[3];

/// A hash of all that the recording says of a file but its build id. It never changes.
uint64_t kept_key_of(const struct binary_identity *identity);

struct kept_name kept_name_of(const struct binary_identity *identity, const char *leaf);

/// The symbols of a kernel or module at the addresses where it ran, in the form of a JIT map.
struct kept_name kept_name_of_symbols(const struct binary_identity *identity);

/// The .dwo file that has the split unit with this id.
struct kept_name kept_name_of_unit(uint64_t id);

/// False if there is no whole copy. PATH gets words for messages.
MUST_USE bool kept_open(const struct finder *finder, struct kept_name name, struct file_part *part,
			char path[PATH_MAX]);

/// NULL if there is none.
struct elf_file *kept_open_elf(const struct finder *finder, struct kept_name name);

/// Takes over the doubt that there was of a binary when it was archived.
void kept_doubt(const struct finder *finder, const struct binary_identity *identity, struct verdict *verdict);

/// Adds to the cause for a binary that was not found, if the cache had a copy and dropped it.
void kept_explain_drop(const struct finder *finder, const struct binary_identity *identity, struct verdict *verdict);
