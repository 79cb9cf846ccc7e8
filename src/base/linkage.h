// All that depends on how the program was linked. linkage.c loads libraries when they are first needed, so that other
// commands start without them. The static file has the same objects, but src/static/linkage.c in place of that one.
#pragma once

#include "base/text.h"

#include <sys/types.h>

bool linkage_is_static(void);

/// A function or a variable of the library with this soname, which then stays loaded. NULL if either is missing.
/// The static file has only the names that src/static/linkage.c lists.
void *linkage_find(const char *library, const char *name);

/// Sets the member of OWNER that is named as a function of the library, and tells whether that was found.
#define LINKAGE_FIND(owner, library, name) ((owner)->name = linkage_find(library, #name))

/// The static file cannot load the C library's name services, and so knows only the users of /etc/passwd.
bool linkage_find_user(const char *name, uid_t *user);

/// Appends the licences of stint and of all that is built into it.
void text_notices(struct text *out);
