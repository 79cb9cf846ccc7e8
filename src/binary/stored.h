// The symbols that simpleperf and hiperf store in a recording, for each file that its samples fell in.
#pragma once

#include "binary/symbols.h"

struct stored_file {
	const char *path;
	enum stored_form form;
	/// Its whole description, which is parsed again when its symbols are wanted.
	struct cursor entry;
};

/// In the order of their paths. It does not change once made, so any thread may use it.
struct stored_files {
	VECTOR_OF(struct stored_file);
	struct arena paths;
};

/// FILES is zeroed. It needs releasing even after a failure. Damage ends the list, and is no error.
MUST_USE struct stint_error *stored_files_index(struct stored_files *files, const struct binary_search *search);
void stored_files_release(struct stored_files *files);

/// Leaves SYMBOLS empty if the recording has none for this binary.
MUST_USE struct stint_error *stored_symbols_read(const struct stored_files *files, const struct binary_search *search,
						 const struct binary_identity *identity, struct symbols *symbols);
