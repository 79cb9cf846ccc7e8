// Keeps mapped files within reach in case they are deleted, replaced or overwritten before the recording ends.
//
// A descriptor outlasts the first two, but keeps its file system from being unmounted. So it is held for long only on
// the file systems of / and /tmp. A file that is not the system's, nor in the cache, is copied to memory a slice at a
// time, and then the copy takes its place. One thread at a time.
#pragma once

#include "record/mapped_file.h"

struct spare_files {
	/// The build-id cache, or NULL. Without one nothing is copied.
	const char *cache;
	dev_t lasting_devices[2];
	/// Half of the limit on descriptors, whose other half is left for the recording.
	int most_descriptor;
	size_t system_files, other_files;
	/// The second is 0 until it is first needed.
	uint64_t copied_bytes, most_bytes;
	/// The files that wait to be copied, by their indexes.
	VECTOR(size_t) waiting;
	/// The one that has `done` bytes in `copy_fd`, unless that is -1.
	size_t copying;
	int copy_fd;
	off_t done;
};

void spare_files_init(struct spare_files *spares, const char *cache);

/// FILE, at INDEX in its list, has just been found at its path. IS_NEW says that it was mapped during the recording.
void spare_files_add(struct spare_files *spares, struct mapped_file *file, size_t index, bool is_new);

/// Copies for about a millisecond. FILES is the list.
void spare_files_go_on(struct spare_files *spares, struct mapped_file *files);

static inline bool spare_files_are_busy(const struct spare_files *spares)
{
	return spares->waiting.count || spares->copy_fd >= 0;
}

void spare_files_release(struct spare_files *spares);
