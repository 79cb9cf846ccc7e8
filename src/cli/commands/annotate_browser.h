// `annotate` on a terminal: the browser, opened on one function, with a table of the others behind it.
#pragma once

#include "cli/terminal.h"

/// OPTIONS needs only its recording, annotator and listing. SHOWN is as for browse().
MUST_USE struct stint_error *browse_function(struct browser_options options, const struct sampled_functions *all,
					     const struct sampled_function *first, double least_percent,
					     const struct output_flags *output, enum choice choice, bool *shown);
