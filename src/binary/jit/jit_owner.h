// Whose a perf-PID.map is, and which of its versions counts. Process ids are used again, a runtime may write its map
// anew, and nothing in a map says whose it is or when its lines held.
#pragma once

#include "base/part.h"
#include "binary/find/finder.h"
#include "binary/find/process_view.h"

/// Whether the recorded process is still running on this machine. If so, VIEW is of it.
bool jit_process_runs(const struct finder *finder, int32_t pid, struct process_view *view);

/// False, with a cause, if the times of the map at PART show it to be another process's.
bool jit_map_may_be_own(const struct finder *finder, const struct binary_identity *identity,
			const struct file_part *part, struct verdict *verdict);

/// Adds to KEPT, the recorder's copy of a map, what the process has written since. PATH gets words for messages.
MUST_USE struct stint_error *jit_map_refresh(const struct finder *finder, const struct binary_identity *identity,
					     struct file_part *kept, char path[PATH_MAX]);
