// Folded stacks, which most flame-graph tools read: a line for each stack, as in "app;main;parse 1250000".
#pragma once

#include "base/text.h"
#include "render/export/export.h"

/// Appends a name as one frame: as text_utf8_name() does, and with a colon for each semicolon.
void text_folded_name(struct text *out, const char *name);
