// Opens one of our BPF programs, given the packed bytes of its NAME_object.h.
#pragma once

#include "base/packed.h"

#include <bpf/libbpf.h>
#include <errno.h>

/// Gives NULL, and leaves errno for the caller, if it fails.
static inline struct bpf_object *packed_object_open(const void *bytes, size_t size, const char *name)
{
	// libbpf copies what it keeps.
	SCOPED(text) elf = { 0 };
	text_unpacked(&elf, bytes, size);
	if (elf.failed) {
		errno = ENOMEM;
		return NULL;
	}
	const struct bpf_object_open_opts options = { .sz = sizeof(options), .object_name = name };
	struct bpf_object *object = bpf_object__open_mem(elf.items, elf.count, &options);
	return libbpf_get_error(object) ? NULL : object;
}
