// The times of stint's own records that change a timeline. They have no trailer.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// False, with TIME as it was, unless the record is a command line, or a stamp of a file or of generated code.
bool own_record_time(const uint8_t *record, uint64_t *time);
