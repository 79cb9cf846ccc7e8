// One row of an analysis's table, as a line.
#pragma once

#include "analysis/table.h"
#include "base/text.h"

/// Nothing if no column has a title.
void text_table_titles(struct text *out, const struct table_shape *shape);

void text_table_row(struct text *out, const struct table_shape *shape, const union table_cell *cells);
void json_table_row(struct text *out, const struct table_shape *shape, const union table_cell *cells);
