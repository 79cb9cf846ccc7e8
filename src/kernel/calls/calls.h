// The system calls of the architecture that we were built for.
#pragma once

#include "base/text.h"
#include "kernel/calls/shapes.h"

enum call_shape call_shape(uint64_t number);

/// Empty for one that is newer than the build.
const char *call_name(uint64_t number);

/// One that is newer than the build is `system call N`.
void text_call_name(struct text *out, uint64_t number);
