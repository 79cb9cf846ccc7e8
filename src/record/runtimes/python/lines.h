// The line of an instruction, by a code object's table. That has had three formats.
#pragma once

#include "base/cursor.h"

/// MINOR is 12 for 3.12, and OFFSET counts bytes of bytecode. 0 if the instruction has no line.
uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset);
