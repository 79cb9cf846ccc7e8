// Reads the memory of a process that is running. It is never stopped, so what is read may be changing, and is
// untrusted.
#pragma once

#include "base/macros.h"

/// A descriptor that stays with the program that the process runs now, whatever becomes of its pid; or -1 and errno.
int target_memory_open(int32_t pid);

/// All SIZE bytes, or false. Nothing can be read once the program has ended.
MUST_USE bool target_memory_read(int fd, uint64_t address, void *bytes, size_t size);

/// What would let this user read a process that refused, in a whole sentence.
const char *target_memory_cure(void);
