// Large constants that the build has put through gzip, to keep the program small.
#pragma once

#include "base/text.h"

/// Appends what BYTES hold, or marks OUT as failed. They are trusted.
void text_unpacked(struct text *out, const void *bytes, size_t size);
