// Puts rows in order. Each column is turned into words that sort as it does, so no two rows are ever compared.
#pragma once

#include "profile/rows/rows.h"

/// Sorts some of the rows of ROWS, or their like, by table and then by COLUMNS: measures falling, keys rising.
MUST_USE struct stint_error *order_rows(const struct rows *rows, const struct columns *columns, struct row *list,
					size_t count);
