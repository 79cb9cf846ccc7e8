// ELF files that are compressed whole, with xz, zstd or gzip: MiniDebugInfo and kernel modules.
#pragma once

#include "binary/elf/elf_file.h"

enum {
	MOST_UNPACKED_BYTES = 512 << 20
};

MUST_USE struct stint_error *unpack_elf(const void *bytes, size_t size, const char *name, struct elf_file **out);

/// As elf_file_open(), but unpacks a file whose name ends in .ko.xz, .ko.zst or .ko.gz.
MUST_USE struct stint_error *unpack_open_elf(const char *path, struct elf_file **out);
