// node and .NET list the names of the code that they generate only if their environment asks for it.
#pragma once

#include "base/notes.h"
#include "kernel/environment.h"

/// Bits.
enum asked_runtime {
	ASKED_NODE = 1 << 0,
	ASKED_DOTNET = 1 << 1,
};

/// Asks every such runtime that COMMAND may start, but for one that the user has told what to list. ASKED gets those
/// whose lists are there for us alone.
MUST_USE struct stint_error *runtime_variables_set(char *const *command, struct environment *environment,
						   unsigned *asked);

/// The runtime of a process that maps PATH, or 0.
unsigned asked_runtime_at(const char *path);

/// Whether a command line has one of node's own flags for its lists.
bool asks_node_for_names(const char *words);

/// Says in one line what was set for the runtimes that ran, if any did.
void runtime_variables_tell(unsigned ran, const struct notes *notes);
