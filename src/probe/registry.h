// The kernel's named probes, in tracefs. They belong to the whole machine, and stay until they are deleted.
#pragma once

#include "probe/definition.h"

/// Its arguments have only their names and values.
MUST_USE struct stint_error *probe_registry_read(const char *tracefs, struct probe_definitions *present);

/// Gives the definitions the names that they are to have. The places of one probe share an event where their arguments
/// agree. A name that is in use is an error, unless FORCE lets a number be put after it. Without
/// TRACEFS, only their own names are in use.
MUST_USE struct stint_error *probe_registry_name(const char *tracefs, struct probe_definitions *definitions,
						 bool force);

/// Adds all of them or none.
MUST_USE struct stint_error *probe_registry_add(const char *tracefs, const struct probe_definitions *definitions);

/// Deletes the event of a definition, with all of its places.
MUST_USE struct stint_error *probe_registry_delete(const char *tracefs, const struct probe_definition *definition);

/// Whether no earlier one of the list has its event.
bool probe_starts_event(const struct probe_definitions *definitions, const struct probe_definition *definition);

/// The kernel's syntax has no way to write a space or a #.
bool probe_can_spell_path(const char *path);
