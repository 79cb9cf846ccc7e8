// The build-id cache, in perf's layout. CACHE is its folder, usually ~/.debug, which is made when first needed.
//
//   CACHE/NAME/ID/elf        a copy of the binary; or debug, vdso or kallsyms
//   CACHE/.build-id/ab/cdef  a relative link to that folder; in old caches, to the file
//
// Files appear whole or not at all, so any number of processes may use a cache at once. A file may be a hard link to
// a binary that was overwritten since: whoever reads one must check its build id.
#pragma once

#include "base/arena.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/part.h"
#include "base/vector.h"

/// Holds what has no build id, under the names of kept.h. perf does not look there.
#define CACHE_KEPT_FOLDER ".stint"

/// $PERF_BUILDID_DIR, or else ~/.debug, which is written in BUFFER. NULL if there is neither.
const char *cache_usual_folder(char buffer[PATH_MAX]);

/// Keeps the ELF file at SOURCE under NAME, the absolute path by which the recording knows it. Fails if it has no build
/// id, or another than EXPECTED. That is NULL for a file that the user adds, which is pinned. It is quick if the cache
/// has the build already.
MUST_USE struct stint_error *cache_add_file(const char *cache, const char *source, const char *name,
					    const struct build_id *expected);

/// As cache_add_file(), but replaces what the cache has.
MUST_USE struct stint_error *cache_update_file(const char *cache, const char *source, const char *name);

/// Keeps a copy of the regular file FD, as far as it goes now, under a name from kept.h.
MUST_USE struct stint_error *cache_keep(const char *cache, const char *name, int fd);

/// The same for a member of an archive, which no limit drops.
MUST_USE struct stint_error *cache_keep_member(const char *cache, const char *name, const struct file_part *part);

struct elf_file;

/// Keeps a member of an archive, which has a build id. What the cache has already is trusted more, and stays.
MUST_USE struct stint_error *cache_add_member(const char *cache, const struct elf_file *elf, const char *name);

/// Keeps the running kernel's symbols, which takes some 30 ms the first time. Fails if their addresses are hidden.
MUST_USE struct stint_error *cache_add_kallsyms(const char *cache);

MUST_USE struct stint_error *cache_add_vdso(const char *cache);
MUST_USE struct stint_error *cache_add_narrow_vdso(const char *cache);

/// Whether a failure to keep something was the cache's, as when it is read-only or full. Accepts NULL.
bool cache_is_at_fault(const struct stint_error *error);

/// Mends a cache that perf or an earlier version left open: other users lose what they cannot read where it came from.
void cache_close_what_is_private(const char *cache);

/// No limit will drop what the cache has of the build: see cache_limit.h.
void cache_pin(const char *cache, const struct build_id *id);

/// Where LEAF is or would be. False if that is too long.
MUST_USE bool cache_leaf_path(const char *cache, const struct build_id *id, const char *leaf, char path[PATH_MAX]);

/// Where the cache has LEAF (elf, debug, vdso or kallsyms) for a build. False if it has none.
MUST_USE bool cache_find(const char *cache, const struct build_id *id, const char *leaf, char path[PATH_MAX]);

struct cache_entry {
	struct build_id id;
	/// An absolute path, [kernel.kallsyms] or [vdso].
	const char *name;
};

struct cache_entries {
	VECTOR_OF(struct cache_entry);
	struct arena names;
};

/// Sorted by build id.
MUST_USE struct stint_error *cache_list(const char *cache, struct cache_entries *entries);
void cache_entries_release(struct cache_entries *entries);

/// Fails with STINT_ERROR_NOT_FOUND if the cache lacks the build.
MUST_USE struct stint_error *cache_remove(const char *cache, const struct build_id *id);

/// Removes every build of NAME, or everything if that is NULL, and lists what went.
MUST_USE struct stint_error *cache_purge(const char *cache, const char *name, struct cache_entries *removed);
