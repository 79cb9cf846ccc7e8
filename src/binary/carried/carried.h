// The names and lines that a recording carries for its own samples, so that it reads the same without its binaries.
//
// They answer first, since they were made from the files that ran and are quick to read. Files are sought only for a
// place that they do not cover. The section is CARRIED_VERSION and one zstd frame, which holds a pool of texts, each
// with a NUL, and then entries to its end. All numbers are LEB128. A pool, an entry and each part of an entry begin
// with their size in bytes. A text is 1 more than its offset in the pool, or 0 for none. An entry's parts:
//
//   keys      the texts of carried_key(), for each binary that has these symbols
//   trouble   the texts of a struct binary_trouble
//   layout    for each segment: flags, offset, address, size in the file and in memory, alignment
//   symbols   for each: start less the one before (which wraps), size, name. Where they overlap, the later wins.
//   places    for each: offset less the one before, the size of its frames, and those. A frame is a name, a file and a
//             line. The first has the innermost line alone; then come inlined functions outwards, and the real one.
//   dump      of a jitdump: whether it is timed in cycles, its machine, and for each change its time less the one
//             before, address, size and offset
//   facts     see code_facts.h
//
// Readers pass over further parts. Every later release must read each version that was ever written.
#pragma once

#include "binary/carried/code_facts.h"
#include "binary/dwarf/debug_info.h"
#include "binary/jit/jit_dump.h"

#include <pthread.h>

enum {
	CARRIED_VERSION = 1,
	CARRIED_KEY_BYTES = 192,
};

struct carried_place {
	uint64_t key;
	const uint8_t *frames;
	size_t size;
};

struct carried_entry {
	const struct carried_names *all;
	struct binary_trouble trouble;
	struct cursor layout_part, symbols_part, places_part, dump_part, facts_part;

	/// Held while it loads. Nothing below changes afterwards.
	pthread_mutex_t lock;
	atomic_bool loaded;
	struct symbols symbols;
	SET(struct carried_place) places;
	struct code_facts facts;
	/// Interns the frames of its places. NULL if there are none.
	struct source *source;
};

struct carried_binary {
	const char *key;
	size_t entry;
};

/// A zeroed one is empty. It must not move.
struct carried_names {
	struct text bytes;
	struct cursor pool;
	VECTOR(struct carried_entry) entries;
	SET(struct carried_binary) binaries;
};

/// It needs releasing even after a failure. A section that is damaged, or too new, gets a note and is left out.
MUST_USE struct stint_error *carried_names_read(struct carried_names *names, struct cursor section,
						const struct notes *notes);
void carried_names_release(struct carried_names *names);

/// What the recording says of a binary, as one text. It ends with the build id.
const char *carried_key(const struct binary_identity *identity, char key[CARRIED_KEY_BYTES]);

/// NULL if there is none.
struct carried_entry *carried_entry_for(const struct carried_names *names, const struct binary_identity *identity);

/// The entry of a binary that has one, with its symbols and places read. Any thread may ask.
const struct carried_entry *binary_carried(struct binary *binary);

/// Fills an empty dump with the changes alone.
MUST_USE struct stint_error *carried_dump(const struct carried_entry *entry, struct jit_dump *dump);

/// As debug_info_at(), for an offset.
void carried_frames_at(const struct carried_entry *entry, uint64_t offset, unsigned wanted,
		       struct debug_frames *frames);
