// What every search for a binary's files shares: where to look, and how the recording's machine relates to this one.
// It does not change once made, so any thread may use it.
#pragma once

#include "base/arena.h"
#include "binary/binary.h"
#include "binary/find/debuginfod.h"

enum likeness {
	LIKENESS_UNKNOWN,
	LIKENESS_SAME,
	LIKENESS_OTHER,
};

struct finder {
	/// `symfs` is "" if there is none, and has no slash at its end.
	struct binary_search search;
	/// The user says that the files under `symfs` are those that ran.
	bool has_symfs;
	/// The pid of the hypervisor whose guest it searches for, or 0.
	int32_t guest;
	/// The recording's host name and kernel release, against this machine's.
	enum likeness host, release;
	/// The recording was last written since this machine started, as far as is known.
	bool since_boot;
	/// NULL if no server is to be asked.
	struct debuginfod *servers;
	/// Set when nothing more is wanted, to end slow work.
	atomic_bool cancelled;
	struct arena strings;
};

/// FINDER is zeroed, and must not move. It needs releasing even after a failure.
MUST_USE struct stint_error *finder_init(struct finder *finder, const struct binary_search *search);
void finder_release(struct finder *finder);

/// The flag that gave `symfs`.
static inline const char *finder_root_flag(const struct finder *finder)
{
	return finder->guest ? "--guestmount" : "--symfs";
}

/// Whether the running kernel is the build that KERNEL was. It is not, unless that is all but certain.
bool finder_runs_kernel(const struct finder *finder, const struct binary_identity *kernel);

/// The build id of KERNEL, which may be NULL, from wherever the recording gives it.
struct build_id finder_kernel_build_id(const struct finder *finder, const struct binary_identity *kernel);

/// Why a binary lacks names, or why they are in doubt. The first word on each stands. A zeroed one has none.
struct verdict {
	struct binary_trouble trouble;
	struct arena words;
};

static inline void verdict_release(struct verdict *verdict)
{
	arena_release(&verdict->words);
}

PRINTF_LIKE(3, 4) void verdict_cause(struct verdict *verdict, const char *cure, const char *format, ...);
PRINTF_LIKE(2, 3) void verdict_doubt(struct verdict *verdict, const char *format, ...);

/// Takes the cause and the cure from an error, and frees it. False for NULL.
bool verdict_failure(struct verdict *verdict, struct stint_error *error);
