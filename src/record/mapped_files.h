// The binaries that a recording maps, so that its samples can be named from the very builds that ran.
//
// A mapping is told by its build id. Where the kernel gave none, the file's own is filled in; a file without one gets a
// stamp. At the end, the files that samples hit are listed in the header and kept in the build-id cache. A file counts
// as hit if any sample has an address where any process mapped it: that needs no model of processes, and at worst
// keeps a file too many.
#pragma once

#include "base/notes.h"
#include "base/set.h"
#include "base/text.h"
#include "binary/binary.h"
#include "perfdata/records.h"

enum {
	HIT_PAGE_SHIFT = 12,
	RECENT_PAGES = 512,
};

/// The pages that samples have hit. A zeroed one is empty. Each thread has its own.
struct hit_pages {
	SET_OF(struct hit_page { uint64_t key; });
	uint64_t recent[RECENT_PAGES];
};

/// False if there is no memory.
static inline bool hit_pages_add(struct hit_pages *pages, uint64_t address)
{
	uint64_t page = address >> HIT_PAGE_SHIFT, *recent = &pages->recent[page % RECENT_PAGES];
	if (LIKELY(*recent == page))
		return true;
	*recent = page;
	return SET_ADD(pages, page);
}

struct mapped_files;

/// TRACKER is the attr that asks for mappings. CACHE may be NULL. ASKED has bits of enum asked_runtime.
MUST_USE struct stint_error *mapped_files_new(const struct perf_event_attr *tracker, const char *cache, unsigned asked,
					      struct mapped_files **out);
void mapped_files_free(struct mapped_files *mapped);
DEFINE_OWNED(mapped_files)

/// Appends an MMAP2 record of this time to OUT, with a build id or after a stamp if it needs one. Any thread may call.
MUST_USE struct stint_error *mapped_files_add_mapping(struct mapped_files *mapped, const uint8_t *record, uint64_t time,
						      struct text *out);

/// Says that a process began at this time, and appends the stamp that it may need. Any thread may call.
MUST_USE struct stint_error *mapped_files_see_fork(struct mapped_files *mapped, const struct task_record *fork,
						   uint64_t time, struct text *out);

void mapped_files_see_exec(struct mapped_files *mapped, int32_t pid, uint64_t time);

/// Goes on with the copies of files that may not last, and removes node's logs.
void mapped_files_end_pass(struct mapped_files *mapped);

/// How long the rings may be left alone, if files are to be found while their processes live.
int mapped_files_patience_ms(const struct mapped_files *mapped);

/// A new descriptor for a jitdump, or a mapped file that its path does not lead to, or -1. Any thread may call.
int mapped_files_open(struct mapped_files *mapped, const struct binary_identity *identity);

/// Marks the files that these pages are in, and empties PAGES.
void mapped_files_mark_hits(struct mapped_files *mapped, struct hit_pages *pages);

/// Empties PAGES and forgets where files were mapped, for a recording that never ends and so needs no list.
void mapped_files_forget_places(struct mapped_files *mapped, struct hit_pages *pages);

/// Marks every file that was mapped.
void mapped_files_mark_all(struct mapped_files *mapped);

/// Appends the body of FEATURE_BUILD_ID for the marked files, and forgets the mappings, ready for another recording.
void mapped_files_take_list(struct mapped_files *mapped, struct text *out);

/// Keeps every file that was ever marked, unless it is no longer the build that was mapped. Copying the kernel's
/// symbols takes tens of milliseconds, so the caller says whether that is worth it.
void mapped_files_fill_cache(struct mapped_files *mapped, const char *cache, bool with_kernel,
			     const struct notes *notes);

/// Keeps the maps and jitdumps of the processes that generated code. Some runtimes write theirs only as they exit.
/// CACHE may be NULL.
void mapped_files_keep_generated_names(struct mapped_files *mapped, const char *cache, const struct notes *notes);

/// Those of the runtimes that were asked for their names which ran.
unsigned mapped_files_asked_runtimes(const struct mapped_files *mapped);
