// Tells what has a name, without reading it through: what would be lost if an output took its place.
#pragma once

#include "base/macros.h"

enum occupant {
	OCCUPANT_NONE,
	OCCUPANT_EMPTY_FILE,
	OCCUPANT_EMPTY_FOLDER,
	/// Of any age or byte order. A directory is one if it holds nothing else.
	OCCUPANT_RECORDING,
	OCCUPANT_ARCHIVE,
	/// A file that stint marked for this user, or for any if this is root, and that has not changed since.
	OCCUPANT_RESULT,
	OCCUPANT_OTHER_FOLDER,
	/// A link too, and whatever cannot be read.
	OCCUPANT_OTHER,
};

enum occupant recognise(const char *path);

/// Whether PATH names one of the files of a recording's directory.
bool is_part_of_recording(const char *path);

/// Marks a file as stint's own result, until it is next written.
void mark_as_result(int fd);

/// Removes a file, or the files of a recording's directory and then that. False if it is still there.
bool remove_recording(const char *path);

/// Whether PATH is a regular file that begins as a recording of any age or byte order, or is an archive of one.
bool file_is_recording(const char *path);

/// Whether the first bytes of a stream, however few have come, are those of a recording or a tar file.
bool begins_as_recording(const uint8_t *head, size_t size);
