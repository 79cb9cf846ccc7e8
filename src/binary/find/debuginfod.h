// Fetches files by build id from the servers that DEBUGINFOD_URLS names. Any thread may ask.
//
// libdebuginfod is loaded when first needed, since linking it would add 5 ms to every start.
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "base/notes.h"

#include <stdatomic.h>

enum {
	/// Servers that send nothing for so long are not asked again, unless DEBUGINFOD_TIMEOUT sets another time.
	DEBUGINFOD_PATIENCE_SECONDS = 5
};

enum debuginfod_file {
	DEBUGINFOD_DEBUG_FILE,
	DEBUGINFOD_EXECUTABLE,
};

struct debuginfod;

/// OUT gets NULL if no server is named. A download ends soon after CANCELLED is set. GIVEN_UP, which
/// may be NULL, is shared by those who are not to wait for the same servers again.
MUST_USE struct stint_error *debuginfod_new(const struct notes *notes, const atomic_bool *cancelled,
					    atomic_bool *given_up, struct debuginfod **out);
void debuginfod_free(struct debuginfod *servers);

/// The path of a local copy, from malloc(), or NULL. NAME is for the user. Accepts NULL for SERVERS.
char *debuginfod_fetch(struct debuginfod *servers, enum debuginfod_file file, const struct build_id *id,
		       const char *name);
