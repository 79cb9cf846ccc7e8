// The kernel's list of its symbols: /proc/kallsyms, a copy of it, or System.map.
#pragma once

#include "binary/symbols.h"

#include <stdatomic.h>

struct module_symbol {
	uint64_t address;
	const char *name, *module;
	bool is_code;
};

/// A zeroed one is empty.
struct kallsyms {
	/// Sealed, and without the modules.
	struct symbols core;
	VECTOR(struct module_symbol) modules;
	/// The addresses of the symbols by which recordings tell where the kernel was, or 0.
	uint64_t text, stext;
};

/// Fails with STINT_ERROR_DENIED if every address is zero, which is how the kernel hides them.
MUST_USE struct stint_error *kallsyms_read(const char *path, const atomic_bool *cancelled, struct kallsyms *kallsyms);
/// Likewise, but `core` is left as drafts in the file's order, with every name that an address has.
MUST_USE struct stint_error *kallsyms_read_drafts(const char *path, const atomic_bool *cancelled,
						  struct kallsyms *kallsyms);
void kallsyms_release(struct kallsyms *kallsyms);

/// The address of _text or _stext, or 0.
uint64_t kallsyms_reference(const struct kallsyms *kallsyms, const char *name);

/// The page in which a module's code begins, which is where it was loaded, or 0. MODULE is as in [ext4].
uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module);

/// Fills an empty table with a module's symbols, moved by SHIFT, and seals it. The names stay in KALLSYMS.
MUST_USE struct stint_error *kallsyms_module_symbols(const struct kallsyms *kallsyms, const char *module,
						     uint64_t shift, struct symbols *symbols);
