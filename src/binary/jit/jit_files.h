// Finds and loads the map or the jitdump that names a process's generated code.
#pragma once

#include "base/part.h"
#include "binary/find/finder.h"
#include "binary/jit/jit_dump.h"

/// The dump if IDENTITY has one, else the map. False if it is not to be had, with a cause whose cure is CURE unless
/// there is a better one. PATH gets words for messages.
MUST_USE bool jit_file_open(const struct finder *finder, const struct binary_identity *identity, const char *cure,
			    struct verdict *verdict, struct file_part *part, char path[PATH_MAX]);

/// With the binary's lock held. NULL if it has no symbols.
const struct symbols *jit_symbols_load(struct binary *binary);

/// Opens the dump of a binary again.
MUST_USE bool jit_dump_open(const struct binary *binary, struct file_part *part);

/// The machine of the code in a binary's DUMP: its own word, or else the recording's.
uint16_t jit_dump_machine(const struct binary *binary, const struct jit_dump *dump);
