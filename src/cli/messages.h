// Everything that stint says on standard error: errors, the library's notes, and a progress bar.
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/text.h"

/// Prints the error, with its cure, and frees it.
void print_error(struct stint_error *error);

/// Prints a line of `record` or `stat` at once and with no prefix, for the programs that watch for it.
void print_announcement(const char *words);

/// Where the library's notes go. QUIET drops all but warnings; details need VERBOSE.
const struct notes *printed_notes(bool quiet, bool verbose);

/// From now on the details go to the end of this file.
MUST_USE struct stint_error *send_details_to(const char *path);

/// How many of them have said that a recording is cut, unfinished or damaged.
unsigned damage_notes(void);

/// From now on notes are kept, up to a limit, until print_kept_notes() or an error prints them.
void keep_notes(void);
void text_kept_notes(struct text *out);
void print_kept_notes(void);

/// Keeps the progress bar away, for when other output has the terminal.
void hide_progress(void);
