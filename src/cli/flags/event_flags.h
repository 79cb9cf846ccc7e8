// Parsers for the flags that `record` and `stat` share. The field of each is a struct event_list.
#pragma once

#include "cli/flags/flags.h"

flag_parser parse_events;

/// Applies to the tracepoints of the latest parse_events().
flag_parser parse_filter;
