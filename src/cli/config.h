// perf's settings: /etc/perfconfig and then ~/.perfconfig, or only the file that PERF_CONFIG names.
//
//   [call-graph]             # a section; [report "browser"] has a subsection
//       record-mode = auto   ; the setting call-graph.record-mode, which may also be written so, outside any section
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

struct setting {
	/// SECTION.KEY, in lower case but for a subsection. A key with no value has "true".
	const char *name, *value;
	/// FILE:LINE
	const char *origin;
};

/// In the order of the files. A zeroed one is empty.
struct config {
	VECTOR_OF(struct setting);
	struct arena strings;
};

/// Adds the settings of the user's files. One that is not there has none.
MUST_USE struct stint_error *config_read(struct config *config);
MUST_USE struct stint_error *config_read_file(struct config *config, const char *path);
void config_release(struct config *config);

/// The last setting of this name, or NULL.
const struct setting *config_find(const struct config *config, const char *name);
