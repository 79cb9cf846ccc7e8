// node and .NET list the names of the code that they generate only if their environment asks for it.
//
// The lists stay in /tmp if the cache cannot be written, if a script asked for them too, or if node's program has
// another name. .NET's jitdump names its precompiled framework, but not in a single-file program.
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

/// Whether a process of an asked RUNTIME still has what we set, and nothing of the user's that asks for the same. A
/// script may have changed either.
bool lists_only_for_us(unsigned runtime, int32_t pid, const char *arguments);

/// Says in one line what was set for the runtimes that ran, if any did.
void runtime_variables_tell(unsigned ran, const struct notes *notes);
