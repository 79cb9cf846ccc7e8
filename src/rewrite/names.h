// Puts into a recording the names and lines that its samples need: see binary/carried/carried.h.
#pragma once

#include "binary/carried/carried_write.h"
#include "stream/stream.h"

/// Reads the whole of a stream whose search is for_carrying(), and appends the body of FEATURE_NAMES. It warns of
/// binaries that give no names, unless NOTES is NULL.
MUST_USE struct stint_error *names_gather(struct stream *stream, const struct notes *notes, struct text *section);

/// For a file or directory that was just recorded with the section empty. NOTES is as above.
MUST_USE struct stint_error *names_add_in_place(const char *path, const struct binary_search *search,
						const struct notes *notes);
