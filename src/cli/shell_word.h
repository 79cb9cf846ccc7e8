// Words in the commands that stint suggests.
#pragma once

#include "base/text.h"

/// As a shell would take it back.
void text_shell_word(struct text *out, const char *word);
