// A program's DWARF through libdw, for the functions, lines and variables that probes name. libdw is loaded here and
// only here, so that other commands start without it. Addresses are those at which the program was linked.
#pragma once

#include "binary/sites/program.h"
#include "probe/fetch.h"

#include <elfutils/libdw.h>

// clang-format off
#define LIBDW_FUNCTIONS(X) \
	X(dwarf_aggregate_size) X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_begin) X(dwarf_cfi_addrframe) \
	X(dwarf_cfi_end) X(dwarf_child) X(dwarf_cu_die) X(dwarf_decl_line) X(dwarf_die_addr_die) X(dwarf_diename) \
	X(dwarf_end) X(dwarf_entrypc) X(dwarf_errmsg) X(dwarf_filesrc) X(dwarf_formaddr) X(dwarf_formref_die) \
	X(dwarf_formsdata) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_frame_cfa) X(dwarf_get_units) \
	X(dwarf_getcfi) X(dwarf_getcfi_elf) X(dwarf_getlocation) X(dwarf_getlocation_addr) X(dwarf_getlocation_attr) \
	X(dwarf_getsrc_die) X(dwarf_getsrcfiles) X(dwarf_getsrclines) X(dwarf_haspc) X(dwarf_lineaddr) \
	X(dwarf_linebeginstatement) X(dwarf_lineendsequence) X(dwarf_lineno) X(dwarf_lineprologueend) \
	X(dwarf_linesrc) X(dwarf_onesrcline) X(dwarf_peel_type) X(dwarf_ranges) X(dwarf_siblingof) X(dwarf_tag) \
	X(elf_begin) X(elf_end)
// clang-format on

enum {
	/// Of entries within entries. A damaged file cannot exhaust the stack.
	DEEPEST_SCOPE = 128
};

struct dwarf {
#define X(name) __typeof__(name) *name;
	LIBDW_FUNCTIONS(X)
#undef X
	const struct program *program;
	Dwarf *debug;
	Elf *runtime;
	Dwarf_CFI *cfi;
	VECTOR(Dwarf_Die) units;
	/// The function that was last found by an address, which the next address is likely in.
	Dwarf_Die recent;
	struct arena arena;
};

/// Gives NULL if the program has no DWARF. The program must outlive it.
MUST_USE struct stint_error *dwarf_open(const struct program *program, struct dwarf **out);
void dwarf_free(struct dwarf *dwarf);
DEFINE_OWNED(dwarf)

#define FOR_EACH_CHILD(dwarf, child, parent)                                                    \
	for (Dwarf_Die child, *at_ = (dwarf)->dwarf_child(parent, &child) ? NULL : &child; at_; \
	     at_ = (dwarf)->dwarf_siblingof(&child, &child) ? NULL : &child)

/// A constant attribute, or OTHERWISE.
uint64_t dwarf_number(const struct dwarf *dwarf, Dwarf_Die *die, unsigned name, uint64_t otherwise);

/// The entries that hold an address: its unit, the function, and then the blocks and inlined copies within that.
struct scopes {
	Dwarf_Die all[DEEPEST_SCOPE];
	size_t count;
};

/// UNIT may be NULL if it is not known. False if no function holds the address.
MUST_USE bool dwarf_scopes_at(struct dwarf *dwarf, const Dwarf_Die *unit, uint64_t address, struct scopes *scopes);

/// A place in the code, and the function or inlined copy whose variables are meant there.
struct code_site {
	uint64_t address;
	/// Its `addr` is NULL if DWARF does not tell.
	Dwarf_Die unit, function;
	const char *name;
	bool is_inlined;
	/// Of a statement, or of the function's name. The file may be NULL.
	const char *file;
	uint32_t line;
};

struct code_sites {
	VECTOR_OF(struct code_site);
};

/// Adds the entries of the functions that fit a name or a glob, and of their inlined copies. FILE, unless NULL, is how
/// the path of their source ends. NEAR, unless NULL, is offered the names of the others.
MUST_USE struct stint_error *dwarf_find_functions(struct dwarf *dwarf, const char *pattern, const char *file,
						  struct near_names *near, struct code_sites *sites);

/// The site at any address, which means the innermost function there, or with OUTERMOST the real one.
struct code_site dwarf_site_at(struct dwarf *dwarf, uint64_t address, bool outermost);

/// Adds a site for each copy of each line of FUNCTION that starts a statement. Its copies are in ENTRIES.
MUST_USE struct stint_error *dwarf_function_statements(struct dwarf *dwarf, const struct code_site *function,
						       const struct code_sites *entries, struct code_sites *sites);

/// Likewise for the files whose paths end with FILE. NEAR is offered the names of the others.
MUST_USE struct stint_error *dwarf_file_statements(struct dwarf *dwarf, const char *file, struct near_names *near,
						   struct code_sites *sites);

/// Where the code of a function has stored its parameters, given the site at its entry.
uint64_t dwarf_prologue_end(struct dwarf *dwarf, const struct code_site *entry);

/// Whether the site is an entry at which the parameters are not yet where DWARF says, as without optimisation.
bool dwarf_needs_prologue(struct dwarf *dwarf, const struct code_site *site);

/// Adds the variables that can be named at a site or, with AT_RETURN, $retval.
MUST_USE struct stint_error *dwarf_variables(struct dwarf *dwarf, const struct code_site *site, bool at_return,
					     struct variables *variables);

/// For this folder.
struct code_site dwarf_site_of(struct dwarf *dwarf, const Dwarf_Die *unit, Dwarf_Die *function, uint64_t address);
const char *dwarf_full_path(struct dwarf *dwarf, Dwarf_Die *unit, const char *path);
bool dwarf_is_function(const struct dwarf *dwarf, Dwarf_Die *die);
bool path_ends_with(const char *path, const char *end);
struct c_type dwarf_type_of(struct dwarf *dwarf, Dwarf_Die *die);
void text_dwarf_type(struct text *out, struct dwarf *dwarf, Dwarf_Die *die);
struct type_reader dwarf_type_reader(struct dwarf *dwarf);
