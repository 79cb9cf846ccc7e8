// From the names that the user typed to the functions that are timed, and the places of their probes.
#pragma once

#include "base/words.h"
#include "binary/sites/boundaries.h"
#include "binary/sites/program.h"
#include "kernel/target.h"
#include "perfdata/calls.h"
#include "record/options.h"

/// For struct uprobe_set.
struct planned_sites {
	VECTOR(uint64_t) offsets, cookies;
};

struct planned_function {
	struct timed_function described;
	/// The rest is for user code. The program holds its file open.
	const struct program *program;
	bool is_go;
	/// Where each of its copies starts in the file.
	VECTOR(uint64_t) starts;
	/// Probes in its callers can take the place of the second.
	struct planned_sites entries, exits;
};

struct probed_file {
	/// NULL if it is no program.
	struct program *program;
	/// Without its folder.
	const char *name;
};

/// A zeroed one is empty.
struct call_plan {
	VECTOR(struct planned_function) functions;
	/// All that were searched.
	VECTOR(struct probed_file) files;
	struct program *kernel;
	struct binaries *binaries;
	struct strings strings;
};

/// Each name is sought in the files of the options, or else in the target's program, its libraries and the kernel. The
/// first that has it counts.
MUST_USE struct stint_error *call_plan_make(struct call_plan *plan, const struct record_options *options,
					    const struct target *target);
void call_plan_release(struct call_plan *plan);

/// As union site_cookie has it.
uint64_t cookie_of_boundary(const struct planned_function *function, const struct boundary *boundary);
