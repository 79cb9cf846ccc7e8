// Whether the file now at a recorded path is the one that ran, where no build id settles it.
//
// The inode and its generation must match, and the file must not have been overwritten during the recording or touched
// after it. It cannot be told if the file was made meanwhile, its file system renumbers files, or the recording is a
// pipe. perf 6.1 reads build ids when it finishes, so a program that was replaced by then has its successor's id, which
// the inode's times give away.
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/find/finder.h"

/// False, with a cause, if it is another file. True, with a doubt, if that cannot be told.
bool may_be_same_file(const struct finder *finder, const struct binary_identity *identity, const struct elf_file *file,
		      struct verdict *verdict);

/// perf 6.1 reads build ids when it finishes, from whatever is then at each path. True, with a cause, if FILE has the
/// recorded id but took the place of the mapped file before that.
bool has_id_of_successor(const struct finder *finder, const struct binary_identity *identity,
			 const struct elf_file *file, struct verdict *verdict);

/// Whether the file at PATH, which has this status, has the device and inode that the kernel gave for a mapping.
bool has_mapped_inode(const char *path, const struct stat *status, uint32_t major, uint32_t minor, uint64_t inode);

/// The kernel adds this to the path of a mapped file that has been removed or replaced.
#define DELETED_SUFFIX " (deleted)"
