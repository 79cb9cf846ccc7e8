// What x86-64 code says of its own frames, for a walk that has the stack pointer and has lost the frame pointer.
#pragma once

#include "binary/binary.h"

/// How far the stack pointer is below the frame pointer at the instruction that covers OFFSET. False unless that is the
/// same on every path from the prologue, which it is not after alloca() or a realignment of the stack.
MUST_USE bool binary_frame_bytes(struct binary *binary, uint64_t offset, uint64_t *bytes);
