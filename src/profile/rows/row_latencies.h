// Gives rows their latency: the part of the elapsed time that their samples stand for.
#pragma once

#include "profile/rows/row_parts.h"

/// Sets the unit and the totals, once the rows have the totals of all periods.
MUST_USE struct stint_error *begin_latencies(struct rows *rows, size_t events);

/// The arguments are as for add_row_spreads().
MUST_USE struct stint_error *add_row_latencies(struct rows *rows, const struct pile_order *order,
					       const uint32_t *first_rows, const uint32_t *frame_classes);
