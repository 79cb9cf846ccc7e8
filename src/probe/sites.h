// From a probe's point to the places in the code that it means.
#pragma once

#include "probe/target.h"

struct probe_site {
	struct code_site code;
	/// The function in whose code it is, and how far into that.
	struct program_symbol symbol;
	uint64_t into;
};

struct probe_sites {
	VECTOR_OF(struct probe_site);
};

/// Comes before the others. It opens the target, and in Go takes a name such as main.work for a function, not a file.
MUST_USE struct stint_error *probe_point_settle(struct probe_target *target, struct probe_point *point);

/// Finds at least one, and each is the start of an instruction. With READS_VARIABLES, a site moves from the entry of a
/// function that was not optimised to where its parameters are in place.
MUST_USE struct stint_error *probe_sites_find(struct probe_target *target, const struct probe_point *point,
					      bool reads_variables, struct probe_sites *sites);

/// The statements of the point's functions or files, whatever its line or pattern. HEADS gets each function once, or
/// each file with the line 0.
MUST_USE struct stint_error *probe_statements_find(struct probe_target *target, const struct probe_point *point,
						   struct code_sites *heads, struct code_sites *statements);

/// The variables at a site, from DWARF or BTF. They are of use until the next call.
MUST_USE struct stint_error *probe_site_variables(struct probe_target *target, const struct probe_site *site,
						  bool at_return, struct variables *variables);

static inline bool is_glob(const char *name)
{
	return strpbrk(name, "*?[");
}
