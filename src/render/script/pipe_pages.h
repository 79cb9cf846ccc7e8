// Writes much text to a pipe by giving it pages.
//
// write() takes a new page for each 4 KiB and fills it under the lock that the pipe's reader needs. vmsplice() only
// hands over references. A reader may pass those on and keep them for any time, so a byte that was given is never
// written again: a page that is full leaves our address space, and a fresh one takes its place. That is cheap only for
// huge pages. Without them, and for what is no pipe, this is write().
#pragma once

#include "base/text.h"

/// A zeroed one has written nothing.
struct pipe_pages {
	char *mapping, *page;
	/// How much of the page has been given.
	size_t used;
	/// What went through write() before the first page.
	size_t opening_bytes;
	bool is_refused;
};

/// As text_flush(). FD is the same in each call.
MUST_USE struct stint_error *pipe_pages_flush(struct pipe_pages *pages, struct text *text, int fd);

void pipe_pages_release(struct pipe_pages *pages);
