// Puts the preload, which travels within stint, where the dynamic linker can load it.
//
// The file stays, under a name that its contents give it, since a process that outlives the recorder starts others with
// it. A path in /proc would leave nothing behind, but would lead to whichever process has the recorder's pid next.
#pragma once

#include "base/error.h"
#include "base/text.h"

MUST_USE struct stint_error *store_preload(struct text *path);
