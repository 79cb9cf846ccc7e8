// The features by which a recording describes the machine that made it.
#pragma once

#include "event/event.h"
#include "perfdata/writer.h"

/// Sets its name, kernel, CPUs, topology, memory and PMUs, with our version and COMMAND_LINE, which ends with NULL.
MUST_USE struct stint_error *write_machine_features(struct writer *writer, char *const *command_line);

/// Sets which node has each block of physical memory, if the kernel says.
MUST_USE struct stint_error *write_memory_blocks(struct writer *writer);

/// Sets which CPUs share each cache, if the kernel says.
MUST_USE struct stint_error *write_caches(struct writer *writer);

/// Appends the body of FEATURE_TRACING_DATA for the list's tracepoints, or nothing if it has none.
MUST_USE struct stint_error *encode_tracing_data(const struct event_list *events, struct text *out);
