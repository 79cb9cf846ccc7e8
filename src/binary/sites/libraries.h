// The files whose code a process runs, or a command will.
#pragma once

#include "base/text.h"
#include "base/words.h"

#include <sys/types.h>

/// Each adds paths that we can open, the program's first.
MUST_USE struct stint_error *list_files_of_process(pid_t pid, struct strings *paths);
/// It has the libraries that the program is linked with, but not those that it loads later.
MUST_USE struct stint_error *list_files_of_command(const char *command, struct strings *paths);

/// False unless a process has a file's code at ADDRESS.
bool find_code_in_process(pid_t pid, uint64_t address, struct text *path, uint64_t *offset);
