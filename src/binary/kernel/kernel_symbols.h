// Chooses where the names of a kernel and its modules come from, and moves them to where the code ran.
//
// Without a build id, /proc/kallsyms serves only if the host name, release, boot and address of _text are the
// recording's. A module is named from it if the same build is loaded or the module is still where it was; else from its
// .ko file; else, with a warning, from cached kallsyms that has it at the recorded address.
#pragma once

#include "binary/find/finder.h"
#include "binary/symbols.h"

#include <pthread.h>

/// The lists of kernel symbols that were read, each once, for a kernel and all its modules. Any thread may use it.
struct kernel_lists {
	pthread_mutex_t lock;
	struct kernel_list *first;
};

void kernel_lists_init(struct kernel_lists *lists);
void kernel_lists_release(struct kernel_lists *lists);

/// One search for the symbols of a kernel or module.
struct kernel_search {
	const struct finder *finder;
	struct kernel_lists *lists;
	/// For a module, the kernel that it was loaded into, or NULL.
	const struct binary_identity *kernel;
	/// An empty table, for symbols that cannot be shared.
	struct symbols *own;
	struct verdict *verdict;
};

/// A sealed table that lives as long as `lists` and `own` do. NULL if there is none, with a cause.
const struct symbols *kernel_symbols_find(const struct kernel_search *search);

/// Likewise. NAME is as in [ext4].
const struct symbols *module_symbols_find(const struct kernel_search *search, const struct binary_identity *module,
					  const char *name);
