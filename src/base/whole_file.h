// A file that appears whole or not at all. While it grows it has no name, so not even a kill leaves a trace.
// It replaces whatever has its name: what a user names goes through perfdata/destination.h, which asks first.
#pragma once

#include "base/text.h"

#include <signal.h>

struct whole_file {
	int fd;
	/// For messages too.
	char *path;
	/// Its name for now, if it has one.
	struct text draft;
};

#define NO_WHOLE_FILE ((struct whole_file){ .fd = -1 })

/// Begins one that is to replace PATH itself, even if that is a link. MODE is as for open().
MUST_USE struct stint_error *whole_file_create(const char *path, mode_t mode, struct whole_file *file);

/// Does all of publishing that needs room on the disk, and gives it a hidden name. Hold signals until it is published.
MUST_USE struct stint_error *whole_file_stage(struct whole_file *file);
void whole_file_unstage(struct whole_file *file);

/// Puts it in the place of whatever had its name. It stays open.
MUST_USE struct stint_error *whole_file_publish(struct whole_file *file);
void whole_file_release(struct whole_file *file);

/// Appends a pattern for mkstemp() or mkdtemp(), of a hidden name in the folder of PATH.
void text_draft_pattern(struct text *out, const char *path);

/// While one lasts, signals to this thread wait, so that none ends the process while a draft has a name.
struct held_signals {
	sigset_t before;
};

struct held_signals hold_signals(void);
void held_signals_release(struct held_signals *held);
