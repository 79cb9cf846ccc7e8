// Which recording a command reads when none is named.
#pragma once

#include "base/notes.h"

#define DEFAULT_RECORDING "perf.data"

/// "-" if a recording comes on standard input, else DEFAULT_RECORDING. It takes nothing from standard input, which
/// under ssh, cron or a shell's loop may be a pipe that is idle, empty or meant for another. The first answer stays.
const char *default_input(const struct notes *notes);
