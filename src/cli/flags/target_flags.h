// The flags that choose what is measured: -p, -t, -u, -a, -C and -G.
#pragma once

#include "cli/flags/flags.h"
#include "kernel/target.h"

/// Describes a struct target_options.
extern const struct flag target_flag_table[];
