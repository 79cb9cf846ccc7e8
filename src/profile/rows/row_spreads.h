// Gives rows the spread of their waits: those that count in Children, if the rows have that.
#pragma once

#include "profile/rows/row_parts.h"

/// The rows must be in the order in which they were made. FIRST_ROWS has the first of each class of contexts and then
/// their count, and FRAME_CLASSES each one's class of frames.
MUST_USE struct stint_error *add_row_spreads(struct rows *rows, const struct pile_order *order,
					     const uint32_t *first_rows, const uint32_t *frame_classes);
