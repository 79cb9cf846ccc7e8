// Finds and loads the map or the jitdump that names a process's generated code.
#pragma once

#include "base/part.h"
#include "binary/find/finder.h"

/// The dump if IDENTITY has one, else the map. False if it is not to be had, with a cause whose cure is CURE unless
/// there is a better one. PATH gets words for messages.
MUST_USE bool jit_file_open(const struct finder *finder, const struct binary_identity *identity, const char *cure,
			    struct verdict *verdict, struct file_part *part, char path[PATH_MAX]);

/// With the binary's lock held. NULL if it has no symbols.
const struct symbols *jit_symbols_load(struct binary *binary);
