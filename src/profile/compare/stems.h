// What is left of a function's name without the parts that change from one build or run to the next.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/// Appends a compiled function's name without a compiler's suffix, such as .isra.0 or .cold, or Rust's hash.
void text_compiled_stem(struct text *out, const char *name);

/// The same for a frame with a symbol. A generated function loses its tier, its folder, its line and its addresses, as
/// V8, the JVM, .NET and Python write them.
void text_stem(struct text *out, const struct frame *frame);
