// What a binary must take along to be named in the same way on another machine.
#pragma once

#include "binary/find/kept.h"

/// One file. It is `part` if that is open, and otherwise the bytes.
struct baggage_item {
	struct kept_name name;
	/// Where it came from, for messages.
	const char *path;
	struct file_part part;
	const void *bytes;
	size_t size;
};

/// The item lasts only for the call. The same name may come again, for the same contents.
struct baggage_taker {
	struct stint_error *(*take)(void *context, const struct baggage_item *item);
	void *context;
};

/// Hands over what can be found, which FOUND says was anything. Of the files that DWARF is spread over, that is those
/// which earlier questions about the source have opened.
MUST_USE struct stint_error *binary_baggage(struct binary *binary, const struct baggage_taker *taker, bool *found);
