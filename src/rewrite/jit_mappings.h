// Puts mappings of ELF files in the place of the code that jitdumps describe, as `perf inject --jit` does.
#pragma once

#include "base/whole_file.h"
#include "rewrite/additions.h"
#include "stream/stream.h"

struct dumped_process {
	int32_t key;
	/// Of its first function.
	uint64_t time;
};

/// A zeroed one is empty. Its owner sets `interrupt_is_held` before preparing it.
struct jit_mappings {
	SET_OF(struct dumped_process);
	bool (*interrupt_is_held)(void);
	/// The paths of the new files, each with its NUL. Until those are kept, signals are held.
	struct text created;
	struct held_signals held;
	bool holds;
};

/// Reads the whole stream, writes the files, and adds their mappings.
MUST_USE struct stint_error *jit_mappings_prepare(struct jit_mappings *mappings, struct stream *stream,
						  struct additions *additions, const struct notes *notes);

/// Fails once an interrupt is waiting for the release.
MUST_USE struct stint_error *jit_mappings_check_interrupt(const struct jit_mappings *mappings);

/// For when an output names the files. Without this, the release removes those that are new.
void jit_mappings_keep(struct jit_mappings *mappings);

/// Whether a record is a mapping of anonymous code, which would cover those.
bool jit_mappings_replace(const struct jit_mappings *mappings, const struct record *record);

void jit_mappings_release(struct jit_mappings *mappings);
