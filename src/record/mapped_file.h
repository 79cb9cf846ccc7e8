// One binary that a recording maps: the ways to reach it, holding it open, and keeping a copy.
#pragma once

#include "perfdata/records.h"

#include <limits.h>
#include <sys/stat.h>

#define KERNEL_NAME "[kernel.kallsyms]"
#define VDSO_NAME "[vdso]"

/// In the order in which they are tried. All but the first go through /proc, and work only while the process lives.
enum way {
	BY_PATH,
	BY_ROOT,
	BY_PROGRAM,
	BY_MAPPING,
	BY_DESCRIPTOR,
	NO_WAY,
};

struct mapped_file {
	struct mapped_key {
		/// Interned. The second is the name of the copy of a file that is known by its stamp, or NULL.
		const char *path, *kept_name;
		struct build_id id;
	} key;
	uint16_t mode;
	/// Its latest mapping, and its status if it has a stamp.
	struct mmap_record mapping;
	struct stat status;
	/// Some way has led to it.
	bool reached;
	/// The file itself, if its path leads elsewhere, as for one that is deleted or in a container. Otherwise -1.
	int held_fd;
	/// Likewise, the debug file that its container has for it.
	int held_debug_fd;
	/// The file or a copy, in case that its path and its process fail us. Otherwise -1.
	int spare_fd;
	bool spare_is_copy;
	bool in_use, hit, ever_hit;
};

/// The first way that leads to a mapping's device and inode, with its PATH and the file's STATUS.
enum way way_to_inode(const struct mmap_record *mapping, char path[PATH_MAX], struct stat *status);

/// Its size is 0 if the file has none, or cannot be read.
struct build_id build_id_at(const char *path);

/// False only if the file can be read, and is not ELF.
bool may_be_elf_at(const char *path);

/// Whether `spare_fd` has the build that was mapped.
bool mapped_file_has_spare(const struct mapped_file *file);

/// The first way that leads to the file now, with its PATH.
enum way mapped_file_find(const struct mapped_file *file, char path[PATH_MAX]);

/// Opens it at PATH, and the debug file that its process would find. Gives how many of the two it holds.
size_t mapped_file_hold(struct mapped_file *file, const char *path);

/// Copies it into the build-id cache, unless it is no longer the build that was mapped.
MUST_USE struct stint_error *mapped_file_keep(const struct mapped_file *file, const char *cache, bool with_kernel);
