// The page of a recording, for other commands than `flame`.
#pragma once

#include "base/error.h"
#include "base/notes.h"

/// As `stint flame -i RECORDING -o PAGE`, but what it has to say of the recording goes to NOTES, which may be NULL.
MUST_USE struct stint_error *write_page_of(const char *recording, const char *page, const struct notes *notes);
