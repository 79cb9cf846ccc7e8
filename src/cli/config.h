// perf's settings: /etc/perfconfig and then ~/.perfconfig, or only the file that PERF_CONFIG names.
//
//   [call-graph]             # a section; [report "browser"] has a subsection
//       record-mode = auto   ; the setting call-graph.record-mode, which may also be written so, outside any section
#pragma once

#include "base/arena.h"
#include "base/text.h"

#define SYSTEM_CONFIG "/etc/perfconfig"

struct setting {
	/// SECTION.KEY, in lower case but for a subsection. A key with no value has "true".
	const char *name, *value;
	/// FILE:LINE
	const char *origin;
	/// Where its value is written in the file. That of a bare key is empty, and follows the key.
	size_t value_start, value_end;
	bool is_bare;
	/// Its file belongs neither to this user nor to root.
	bool is_foreign;
};

/// A line that is more than a comment.
struct section_line {
	/// The section that is open at its end, with a dot after it.
	const char *section;
	/// Where its line end is in the file.
	size_t end;
};

/// In the order of the files. A zeroed one is empty.
struct config {
	VECTOR_OF(struct setting);
	VECTOR(struct section_line) lines;
	struct arena strings;
};

/// What PERF_CONFIG names, or NULL.
const char *config_chosen_path(void);

/// ~/.perfconfig, which is kept in BUFFER. NULL without a home.
const char *config_user_path(struct text *buffer);

/// Adds the settings of the user's files. One that is not there has none.
MUST_USE struct stint_error *config_read(struct config *config);
MUST_USE struct stint_error *config_read_file(struct config *config, const char *path);

/// The two halves of config_read_file().
MUST_USE struct stint_error *config_load(const char *path, struct text *contents);
MUST_USE struct stint_error *config_parse(struct config *config, const char *path, struct text *contents);

void config_release(struct config *config);

/// The last setting of this name, or NULL.
const struct setting *config_find(const struct config *config, const char *name);
