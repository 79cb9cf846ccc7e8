// What can be probed, and what is: the texts of --funcs, --line, --vars and --list, in perf's layout.
#pragma once

#include "probe/definition.h"

/// Each FILTER has passed name_filter_check().
MUST_USE struct stint_error *text_probe_functions(struct text *out, struct probe_target *target, const char *filter,
						  bool demangles);
MUST_USE struct stint_error *text_probe_lines(struct text *out, struct probe_target *target, const char *range);
MUST_USE struct stint_error *text_probe_variables(struct text *out, struct probe_target *target, const char *point,
						  const char *filter, bool with_globals);

/// "  GROUP:EVENT (on WHERE in PATH with ARGUMENTS)".
void text_probe_event(struct text *out, const struct probe_definition *definition, const char *where);

/// Likewise for those that were read from the kernel, with their places as functions and offsets.
MUST_USE struct stint_error *text_present_probes(struct text *out, const struct probe_definitions *present,
						 const char *filter, const struct binary_search *search);

/// A glob of a filter may be of EVENT or of GROUP:EVENT.
bool probe_passes(const char *filter, const struct probe_definition *definition);
