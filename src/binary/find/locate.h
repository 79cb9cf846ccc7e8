// Finds the ELF files that describe a binary. It knows nothing of what is then read from them.
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/find/finder.h"

/// Open files, each of which may be NULL. Both are known to be of the build that ran, unless there is a doubt.
struct binary_files {
	/// Has the code.
	struct elf_file *runtime;
	/// Has more of the wanted section than `runtime` has.
	struct elf_file *debug;
};

void binary_files_release(struct binary_files *files);

/// For a file, a module or a vdso. WANTED is the section that the caller needs, such as .symtab. If neither file is
/// found, VERDICT gets the cause. KERNEL, which may be NULL, is the kernel that the binary ran under.
void locate_files(const struct finder *finder, const struct binary_identity *identity,
		  const struct binary_identity *kernel, const char *wanted, struct binary_files *files,
		  struct verdict *verdict);

/// A vmlinux with this build id and the wanted section, or NULL. Only ASK_SERVERS lets it be downloaded.
struct elf_file *locate_vmlinux(const struct finder *finder, const struct build_id *id, const char *wanted,
				bool ask_servers);
