// Names threads for the screen: pool-1 and pool-2 are both pool-N, and one cc1 is told from another by its arguments.
#pragma once

#include "profile/overview/overview.h"

/// Who a thread was. Equal names and lines have equal addresses.
struct identity {
	const char *name, *line;
	int32_t pid, tid;
};

/// Zero it, set `names`, and meet every thread before any is named.
struct cast {
	struct strings *names;
	SET(struct cast_name {
		const char *key;
		/// With N for each number.
		const char *pattern;
	}) known;
	SET(struct cast_pattern {
		const char *key;
		size_t names;
	}) patterns;
	SET(struct cast_line {
		struct {
			const char *name;
			const char *line;
		} key;
	}) lines;
	int32_t first_pid;
	bool has_processes;
};

/// Makes the identity's name and line some of `names`.
MUST_USE struct stint_error *cast_meet(struct cast *cast, struct identity *identity);

/// For a thread that was recorded. A stranger that once ended a wait is no reason for a pid in every row.
void cast_count_process(struct cast *cast, int32_t pid);

/// The name that stands for it, and for those that differ only in a number.
const char *cast_folded_name(const struct cast *cast, const struct identity *identity);

/// The threads behind a row. A zeroed one has none.
struct troupe {
	struct identity first;
	bool has_names, has_lines, has_processes;
};

void troupe_add(struct troupe *troupe, const struct identity *identity);

/// 0 if they are of several processes.
int32_t troupe_pid(const struct troupe *troupe);

/// Leaves `threads` alone.
MUST_USE struct stint_error *cast_describe(const struct cast *cast, const struct troupe *troupe,
					   struct thread_group *out);

void cast_release(struct cast *cast);
