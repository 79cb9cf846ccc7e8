// Makes room for an output, without losing what has its name.
//
// stint knows its own results by a checksum in the last six digits of their time of change. One that was edited, or is
// on a file system with coarser times, is kept like any other file. Claims on a name do not reach across machines.
#pragma once

#include "base/error.h"
#include "base/notes.h"

/// Fails if what is at PATH could not be renamed or replaced.
MUST_USE struct stint_error *aside_require_movable(const char *path);

/// Moves PATH to the first of PATH.old, PATH.old.1 and so on that is free. If it ROTATES, a recording there is deleted
/// to make way, unless a run has it open.
MUST_USE struct stint_error *aside_move(const char *path, bool rotates, const struct notes *notes);

/// Tells aside_move() that a recording is open, for as long as FD is.
void aside_protect(int fd);
