// Works out which binary a mapping is of, from its record and from all else that the recording says of its path.
#pragma once

#include "base/words.h"
#include "machine/jits.h"

struct known_path {
	const char *key;
	struct build_id build_id;
	bool stamped;
	/// What its name tells: jits_see_file() wants it, and it has code that was compiled ahead of time.
	bool concerns_jits, is_precompiled;
	uint64_t size, modified_ns;
	/// What its last mapping said of the file, and the binary that this led to, or NULL. Most say the same again.
	struct file_as_mapped {
		uint64_t inode, inode_generation, file_offset, fixed_address;
		uint32_t device_major, device_minor, protection, flags;
	} mapped;
	struct build_id mapped_id;
	struct binary *binary;
};

#define KERNEL_PATH "[kernel.kallsyms]"
#define GUEST_KERNEL_PREFIX "[guest.kernel.kallsyms"
/// A format, for the pid of its hypervisor.
#define GUEST_KERNEL_PATH GUEST_KERNEL_PREFIX ".%d]"

/// One machine's.
struct catalogue {
	const struct recording *recording;
	struct binaries *binaries;
	/// The pid of its hypervisor, or 0 for the host.
	int32_t guest;
	/// KERNEL_PATH or GUEST_KERNEL_PATH, as in perf.
	char kernel_path[40];
	struct strings paths;
	SET(struct known_path) known;
	size_t build_ids_seen;
	struct jits jits;
};

void catalogue_init(struct catalogue *catalogue, const struct recording *recording, struct binaries *binaries,
		    int32_t guest);

MUST_USE struct stint_error *catalogue_stamp(struct catalogue *catalogue, const struct file_stamp *stamp);

/// Sets the binary, bias and start of a mapping. The binary stays NULL for one that is of no use. CONCERNS_JITS says
/// whether it is for jits_see_file().
MUST_USE struct stint_error *catalogue_identify(struct catalogue *catalogue, const struct mmap_record *mmap,
						bool in_kernel, struct mapping *mapping, bool *concerns_jits);

void catalogue_release(struct catalogue *catalogue);

/// The host kernel's build id as the recording's table has it; of size 0 if it does not.
struct build_id listed_kernel_build_id(const struct recording *recording);
