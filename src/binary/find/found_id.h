// The build ids of a recording's binaries, where the recording itself does not say.
#pragma once

#include "binary/binary.h"

/// The recorded id, or else that of the file or kernel on this machine which is known to be the one that ran. Its size
/// is 0 if there is none.
struct build_id binary_find_build_id(struct binary *binary);

/// The binaries in the order in which they were added; NULL past the last.
struct binary *binaries_at(struct binaries *store, size_t position);
