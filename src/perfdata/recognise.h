// Tells a recording from other files, without reading it.
#pragma once

#include "base/macros.h"

/// Whether PATH is a regular file that begins as a recording of any age or byte order, or is an archive of one.
bool file_is_recording(const char *path);
