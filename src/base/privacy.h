// Who may read what is made from a file.
#pragma once

#include "base/macros.h"

#include <sys/stat.h>

/// The permissions that a file of GROUP in FOLDER may have, if nobody is to read it who cannot read SOURCE. The folders
/// above SOURCE count, but for those that FOLDER is in too. Of a pipe or "-" nothing is known, so that is private.
mode_t privacy_allowed_mode(const char *source, const char *folder, gid_t group);
