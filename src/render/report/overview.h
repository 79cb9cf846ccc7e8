// The tables of the one screen that `stint profile` prints.
#pragma once

#include "profile/overview.h"

void text_overview(struct text *out, const struct overview *overview, bool colour);

/// The title of a part of the screen, after an empty line.
void text_heading(struct text *out, const char *heading, bool colour);

/// A note, indented and wrapped.
void text_remark(struct text *out, const char *words);
