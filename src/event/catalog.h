// Every event that has a name on a machine. Whether the kernel will open one is another matter.
#pragma once

#include "event/event.h"

enum event_kind {
	KIND_HARDWARE,
	KIND_SOFTWARE,
	KIND_TOOL,
	KIND_CACHE,
	/// Named in sysfs.
	KIND_PMU,
	/// Named by the maker's tables, or by libpfm.
	KIND_VENDOR,
	KIND_TRACEPOINT,
	/// In programs, and so not for catalog_fill() to find.
	KIND_MARKER,
	KIND_COUNT,
};

struct catalog_entry {
	enum event_kind kind;
	/// What to give to -e.
	const char *name;
	const char *pmu;
	/// Each of these may be NULL: another name, a sentence, the event as terms, and its scale with its unit.
	const char *alias, *meaning, *encoding, *scale_and_unit;
};

/// A zeroed one is empty.
struct catalog {
	/// By kind, then by name.
	VECTOR_OF(struct catalog_entry);
	/// Owns the strings.
	struct event_list machine;
};

/// KINDS has a bit for each kind that is wanted. Asking for tracepoints without a readable tracefs is an error, after
/// which the catalog holds the other kinds.
MUST_USE struct stint_error *catalog_fill(struct catalog *catalog, const struct event_roots *roots, uint64_t kinds);

void catalog_release(struct catalog *catalog);
