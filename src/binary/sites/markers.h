// SDT markers: the places that a program's authors named for tracing, as its .note.stapsdt lists them.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "binary/elf/elf_file.h"

struct marker {
	const char *path, *provider, *name;
	/// As the assembler wrote them: "-4@%esi 8@16(%rsp)".
	const char *arguments;
	uint16_t machine;
	dev_t device;
	ino_t inode;
	/// Where it was linked, and where that is in the file.
	uint64_t address, offset;
	/// Where in the file the counter is that tells the program to pass this way, or 0.
	uint64_t semaphore_offset;
};

/// A zeroed one is empty.
struct markers {
	VECTOR_OF(struct marker);
	struct arena arena;
};

/// Adds those of a file. One that is not on a `nop` is left out, since a probe there could break an instruction.
MUST_USE struct stint_error *markers_read(const struct elf_file *elf, struct markers *markers);

/// Likewise, unless they were added already, by any path. A file that cannot be read as a program has none.
MUST_USE struct stint_error *markers_read_path(const char *path, struct markers *markers);

/// Adds those of the files that are now at the paths which the build-id cache knows. CACHE may be NULL.
MUST_USE struct stint_error *markers_read_cache(const char *cache, struct markers *markers);

void markers_release(struct markers *markers);
