// One zstd frame with a checksum, to and from files and memory.
//
// A few bytes can claim to hold gigabytes. So no reader takes more out of a frame than squeezed_room() allows, and a
// writer stores as it is what would shrink further.
#pragma once

#include "base/part.h"
#include "base/text.h"

enum {
	USUAL_SQUEEZE_LEVEL = 3,
	MOST_SQUEEZE_LEVEL = 22,
};

/// The most that a frame of SIZE bytes may hold.
static inline uint64_t squeezed_room(uint64_t size)
{
	return 1000 * size + (1 << 20);
}

/// Writes a frame of the part at the start of FD, and gives its SIZE. NAME is the part's, for errors.
MUST_USE struct stint_error *squeeze_part(const struct file_part *part, const char *name, unsigned level, int fd,
					  uint64_t *size);

/// Writes what a frame holds at the offset of OUT, and sets its size. One that IS_CUT gives what it has.
MUST_USE struct stint_error *unsqueeze_part(const struct file_part *part, const char *name, bool is_cut,
					    struct file_part *out);

/// These append to OUT.
MUST_USE struct stint_error *squeeze_bytes(const void *bytes, size_t size, struct text *out);
MUST_USE struct stint_error *unsqueeze_bytes(const void *bytes, size_t size, struct text *out);
