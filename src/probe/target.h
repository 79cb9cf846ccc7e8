// What probes are put in, with the debug information that says where. Each part is read when it is first needed.
#pragma once

#include "base/notes.h"
#include "binary/dwarf/source_files.h"
#include "probe/btf_variables.h"
#include "probe/debug.h"

struct probe_options {
	/// -x, -m and -k. Without any, it is the running kernel.
	const char *file, *module, *vmlinux;
	/// The vmlinux need not be the one that runs.
	bool is_offline;
	bool no_inlines;
	unsigned most_sites;
	/// Where the sources are now, or NULL.
	const char *sources;
	struct binary_search search;
};

/// Set `options` in a zeroed one.
struct probe_target {
	const struct probe_options *options;
	struct program *program;
	/// NULL if there is none, or it cannot be read, which `no_dwarf` then explains.
	struct dwarf *dwarf;
	struct stint_error *no_dwarf;
	struct kernel_types *kernel_types;
	const char *module_of_types;
	struct source_files sources;
	struct arena arena;
};

MUST_USE struct stint_error *probe_target_open(struct probe_target *target);
void probe_target_release(struct probe_target *target);

/// Sets `dwarf` if there is any. Unless WANTED is NULL it fails without, and says that WANTED, such as "lines", need
/// it.
MUST_USE struct stint_error *probe_target_read_dwarf(struct probe_target *target, const char *wanted);

/// The text of a source file, which is valid until the next call.
MUST_USE struct stint_error *probe_target_source(struct probe_target *target, const char *path,
						 const struct source_file **out);

uint16_t probe_target_machine(const struct probe_target *target);
