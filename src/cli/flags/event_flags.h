// Parsers for the flags that `record` and `stat` share. The field of each is a struct event_list.
#pragma once

#include "cli/flags/flags.h"

struct event_list;

/// Where the machine has no tracefs, root gets one that is attached nowhere and ends with the process.
void provide_tracefs(struct event_list *events);

#define VENDOR_TABLES_HELP "Add Intel's or Arm's JSON from this folder"

/// The makers' tables in FOLDER are read only if a name is unknown without them. NULL stands for the setting's.
MUST_USE struct stint_error *add_typed_events(struct event_list *events, const char *text, const char *folder);

flag_parser parse_events;

/// Applies to the tracepoints of the latest parse_events().
flag_parser parse_filter;
