// A program, a library or the running kernel as a place for probes: its functions by name, and where they are.
#pragma once

#include "base/arena.h"
#include "base/spelling.h"
#include "base/text.h"
#include "binary/elf/elf_layout.h"
#include "binary/find/locate.h"

struct program_symbol {
	/// As the file has it.
	const char *name;
	/// Where it was linked. In the running kernel it is where it runs, or 0 if that is hidden from this user.
	uint64_t address;
	/// In the file, which is what a uprobe takes.
	uint64_t offset;
	/// 0 if it is not known.
	uint64_t size;
	/// It only chooses, once, which function will do the work, as strlen does.
	bool is_indirect;
	/// The kernel's module that has it, or NULL.
	const char *module;
};

struct program_symbols {
	VECTOR_OF(struct program_symbol);
};

struct program {
	/// Absolute, or "the kernel".
	const char *path;
	/// The debug file is one with DWARF, if that is apart. The running kernel has neither file.
	struct binary_files files;
	struct elf_layout layout;
	/// In the order of addresses, with every alias.
	struct program_symbols functions;
	struct program_symbols data;
	bool is_kernel;
	/// Of a kernel: the address of _text, or 0.
	uint64_t text;
	struct arena arena;
};

/// NAME is a path, or a name in the current folder or on PATH. The result is absolute, and is from malloc().
MUST_USE struct stint_error *program_locate(const char *name, char **path);
/// Likewise, but PATH comes first, as it does for a shell.
MUST_USE struct stint_error *program_locate_command(const char *name, char **path);

/// NAME is as for program_locate(). SEARCH says where debug files may be, and may be NULL.
MUST_USE struct stint_error *program_open(const char *name, const struct binary_search *search, struct program **out);

/// From /proc/kallsyms. Unless MODULE is NULL, only that module's functions.
MUST_USE struct stint_error *program_open_kernel(const char *module, struct program **out);

void program_free(struct program *program);
DEFINE_OWNED(program)

/// Leaves in OUT what the source calls a symbol: without its version or the suffix of a copy.
const char *program_source_name(const char *name, bool demangled, struct text *out);

/// Whether a symbol's name, as it is or demangled without parameters, fits a name or a glob. SCRATCH is for its work.
bool program_name_matches(const char *pattern, const char *name, struct text *scratch);

/// Adds the functions that fit a name or a glob, each address once. Copies that the compiler made for some callers,
/// such as NAME.constprop.0, are among them, and parts of a function, such as NAME.cold, are not. If there is none it
/// fails with STINT_ERROR_NOT_FOUND and the nearest names.
MUST_USE struct stint_error *program_find_functions(const struct program *program, const char *pattern,
						    struct program_symbols *found);

void program_offer_functions(const struct program *program, struct near_names *near);

/// The function that holds an address, or NULL. One without a size holds only its start.
const struct program_symbol *program_function_at(const struct program *program, uint64_t address);
const struct program_symbol *program_data_named(const struct program *program, const char *name);

/// False if the file has nothing at ADDRESS in a segment with these FLAGS, such as PF_X.
MUST_USE bool program_offset_of(const struct program *program, uint64_t address, uint32_t flags, uint64_t *offset);

/// Fails unless an instruction starts at ADDRESS, by decoding its function from the start.
MUST_USE struct stint_error *program_check_instruction(const struct program *program, uint64_t address);

/// Go moves its stacks, and dies when it finds a return probe's address on one.
bool program_is_go(const struct program *program);

/// For this folder.
void program_sort_functions(struct program *program);
