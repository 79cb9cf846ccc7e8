// The flags that say how code and its source are found and shown, for every command that annotates.
#pragma once

#include "cli/flags/flags.h"

/// For a struct annotator.
extern const struct flag annotator_flag_table[];

/// For a struct listing_style.
extern const struct flag listing_flag_table[];
