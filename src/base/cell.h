// Output with a separator between its cells ends up in spreadsheets, which run a cell that looks like a formula.
#pragma once

#include "base/text.h"

/// Each works on what the text holds from START on, and does nothing if SEPARATOR is NULL.

/// Puts ' before whatever a spreadsheet could take for a formula or for an opening quote: at START, on each line, and
/// after each separator, which for a spreadsheet may also be a comma or a semicolon.
void cells_defuse(struct text *text, size_t start, const char *separator);

/// Makes a name one harmless cell. As in perf, a dot stands in for the separator.
void cell_seal(struct text *text, size_t start, const char *separator);
