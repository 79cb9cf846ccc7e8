// The one way to create an output that a user names. docs/recordings.md has the rules; in short:
//
// - The name is claimed from the opening to the release, so that no two runs use it at once.
// - The output grows without a name until it is published, so a failure or a signal leaves all as it was.
// - It replaces only an empty file or an earlier result. Anything else is refused, or moved to NAME.old.
// - The only thing ever deleted is the recording before the last, at NAME.old, and not while it is open.
#pragma once

#include "base/file.h"
#include "base/notes.h"
#include "base/whole_file.h"

enum output_kind {
	/// What can be made again: a page, an export, counts.
	OUTPUT_RESULT,
	/// This and an archive can be read only by their owner.
	OUTPUT_RECORDING,
	OUTPUT_ARCHIVE,
	/// A new version of a file that the caller reads once it has opened this. It keeps the owner and the mode.
	OUTPUT_EDIT,
};

struct output_request {
	/// "-" is standard output.
	const char *path;
	enum output_kind kind;
	/// A recording's directory, with the file `data`.
	bool directory;
	/// It is published early, and grows under its name. An empty file or an earlier result is then written in
	/// place, for whoever has it open.
	bool live;
	/// A result that is added to the file. Any number of runs may do so at once.
	bool append;
	/// If another run has the name, take a new one such as perf-2.data instead of failing.
	bool yields;
	/// It will be moved at the end, so it yields to whatever has the name too.
	bool passing;
	/// The name is not the user's choice, so a link there is moved aside like any file.
	bool ignores_links;
	/// The paths of what a result is made from, or NULL. It is as private as each, and at most `most_mode` unless
	/// 0.
	const char *sources[2];
	mode_t most_mode;
	/// Told of anything that is moved to an unusual place.
	const struct notes *notes;
	/// Asked while a pipe has no reader or takes nothing. May be NULL.
	stop_check *asked_to_stop;
};

struct destination {
	struct output_request request;
	/// Its path is the one at the end of the links. In a directory, its descriptor is that of `data`.
	struct whole_file file;
	/// As it was given, or the one that it took instead.
	struct text name;
	int claim;
	/// Standard output, a FIFO or a device; and one of those that takes only the pipe format.
	bool special, stream;
	/// A regular file that was there already, and is written in place; and one that was reached by a descriptor.
	bool borrowed, by_descriptor;
	/// It holds only our own result, which a later one may replace.
	bool is_marked;
	bool published;
	/// The name of a directory that has not been published.
	struct text draft_folder;
};

#define NO_DESTINATION ((struct destination){ .file.fd = -1, .claim = -1 })

/// Whatever would stop the publishing is found now. After an error too, DESTINATION must be released.
MUST_USE struct stint_error *destination_open(const struct output_request *request, struct destination *destination);

/// Gives the output its name. Call it again at the end of a live one, which puts that back if it was deleted.
MUST_USE struct stint_error *destination_publish(struct destination *destination);

/// Adds bytes at the end.
MUST_USE struct stint_error *destination_write(const struct destination *destination, const void *bytes, size_t size);

/// Moves a published file to a name that nothing has. If something has, it only clears MOVED.
MUST_USE struct stint_error *destination_move(const struct destination *destination, const char *path, bool *moved);

/// Creates data.NUMBER in a directory.
MUST_USE struct stint_error *destination_add_part(struct destination *destination, size_t number, int *fd);

/// Removes what was never published.
void destination_release(struct destination *destination);
