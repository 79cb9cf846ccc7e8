// What `mem` and `c2c` share: `record` with the events and fields of memory accesses.
#pragma once

#include "cli/flags/syntax.h"
#include "event/memory_events.h"

extern const struct command_syntax mem_syntax, mem_record_syntax, c2c_record_syntax;

/// For a struct memory_request: load, store or both.
flag_parser parse_access_types;
