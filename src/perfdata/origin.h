// Tells a recording that was made into this very file from one that came from elsewhere, and may name any path.
//
// Nothing in a recording can prove that, so the mark is an extended attribute. It holds the file's inode and birth
// time, which a sender cannot know. It survives a move within the file system, and no copy.
//
// On a file system without such attributes, only the run that made a recording knows it for its own.
#pragma once

#include "perfdata/recording.h"

/// A file system without such attributes leaves the file unmarked.
void origin_mark(int fd);

bool origin_is_here(const struct recording *recording);
