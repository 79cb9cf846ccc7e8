// The outside of an archive: a tar file with a version, one recording, and the files that name its samples.
// rewrite/archive.h defines the layout. Every later release must read each version that was ever written.
#pragma once

#include "base/tar.h"
#include "perfdata/recording.h"

/// The member that holds the version, as a decimal number and a newline.
#define ARCHIVE_MARK "stint-archive"
#define ARCHIVE_VERSION 2
/// That of one in which no member is compressed.
#define ARCHIVE_PLAIN_VERSION 1

/// The recording is this member. Those of a directory's other files add their suffixes to it.
#define ARCHIVE_RECORDING "recording/data"

/// Sets the recording's `archive` if FD is a tar file, and gives the member to start with. Otherwise gives NULL.
MUST_USE struct stint_error *archive_open(struct recording *recording, int fd, const struct tar_member **first);
