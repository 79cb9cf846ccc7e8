// Keeps what stint's recorders have put into the cache within a size, by dropping what was used longest ago.
//
//   CACHE/.stint/used/MARK     a recorder added this file. Its time of change is the file's last use.
//   CACHE/.stint/dropped/MARK  the file was dropped, at that time
//
// A MARK is the file's path in the cache, by way of .build-id or .stint, with + for each slash. It holds the file's
// inode, size and time, so it lapses when perf or a user replaces the file. What has no mark is never dropped: perf's
// entries, those of `buildid-cache -a` and `archive --unpack`, and those of the release. perf leaves `probes` beside a
// binary that it takes up, which saves that too. It leaves nothing beside kallsyms or a vdso, so those get no mark.
//
// A mark is locked while it is used or dropped. And a recorder holds a lock on the range of times from its start on, in
// the folder of marks, so that no other run drops what it has counted on.
#pragma once

#include "base/error.h"
#include "base/notes.h"

// In these, PATH is CACHE/.build-id/ab/cdef/LEAF or CACHE/.stint/NAME. What fails leaves a file unmarked.

/// For a file that a recorder has just written.
void cache_mark(const char *cache, const char *path);
void cache_unmark(const char *cache, const char *path);

/// Call it before looking for the file. False if that has no mark.
bool cache_mark_use(const char *cache, const char *path);

/// When it was dropped, in seconds since 1970, or 0.
time_t cache_dropped_at(const char *cache, const char *path);

/// While it lasts, nothing that is used from its start on is dropped.
struct cache_hold {
	int fd;
	uint64_t since_ns;
};

/// CACHE may be NULL, for both. The first writes nothing, so it cannot lock a new cache. The second makes its folders.
struct cache_hold cache_hold(const char *cache);
void cache_hold_make_firm(const char *cache, struct cache_hold *hold);
void cache_hold_release(struct cache_hold *hold);

/// Whether any run may have added a file since the hold began. It is quick.
bool cache_has_grown(const char *cache, const struct cache_hold *hold);

/// Drops marked files until they fit in MOST_BYTES, or all that are left are held. It tells NOTES what went.
MUST_USE struct stint_error *cache_trim(const char *cache, uint64_t most_bytes, const struct cache_hold *own,
					const struct notes *notes);
