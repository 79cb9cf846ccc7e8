// Uprobes without a name. They need no tracefs, and each is gone when its descriptor is closed, even by `kill -9`.
//
// One is for a single process and all its threads, and lasts through an exec. It does not pass to a child: the kernel
// would read the path again from the parent's memory, and fail the fork.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct uprobe {
	const char *path;
	/// In the file. The second is that of an SDT marker's semaphore, or 0.
	uint64_t offset, semaphore_offset;
	/// It fires when the function that begins there returns. The kernel changes the return address for that, which
	/// breaks C++ exceptions, Go, fibres and the unwinding of stacks.
	bool is_return;
};

/// Sets the type and the configs. ATTR then points at the path, and must not be opened with `inherit`.
MUST_USE struct stint_error *uprobe_describe(const struct uprobe *probe, struct perf_event_attr *attr);

/// Places in one file, at each of which a BPF program of the kind SEC("uprobe") is to run.
struct uprobe_set {
	const char *path;
	/// The program gets the cookie of its place from bpf_get_attach_cookie().
	const uint64_t *offsets, *cookies;
	size_t count;
	/// As in struct uprobe.
	bool is_return;
};

/// A zeroed one is empty. The probes last until it is released.
struct probe_links {
	VECTOR_OF(int);
};

void probe_links_release(struct probe_links *links);

/// The expected attach type with which such a program must be loaded.
int uprobe_attach_type(void);

/// If the process has ended, it adds nothing and gives no error.
MUST_USE struct stint_error *uprobes_attach(const struct uprobe_set *set, pid_t pid, int program,
					    struct probe_links *links);
