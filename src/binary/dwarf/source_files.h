// The text of the source files that debug information names.
#pragma once

#include "base/set.h"
#include "base/text.h"

enum {
	MOST_SOURCE_BYTES = 64 << 20
};

/// Where sources are now, if they have moved since the build.
struct source_search {
	/// Unless NULL, stands for the first `strip` folders of every absolute path, and may lead a relative one.
	const char *prefix;
	unsigned strip;
	/// Unless NULL, says why a file must not be read, if so.
	struct stint_error *(*check)(const void *context, const char *path);
	const void *context;
};

struct source_file {
	/// The path as it was interned with its lines.
	const char *key;
	/// Why it has no text, or NULL.
	struct stint_error *error;
	uint64_t modified_ns;
	/// Private.
	struct text contents;
	VECTOR(uint32_t) line_starts;
};

/// Each file is read once. A zeroed one is empty. One thread at a time.
struct source_files {
	SET_OF(struct source_file);
};

/// PROGRAM is the path of the binary that names it. Valid until the next call. NULL if there is no memory.
const struct source_file *source_files_get(struct source_files *files, const struct source_search *search,
					   const char *program, const char *path);
void source_files_release(struct source_files *files);

/// Appends a line, counted from 1, with spaces for its tabs and none at its end. False if there is no such line.
bool text_source_file_line(struct text *out, const struct source_file *file, uint64_t number);
