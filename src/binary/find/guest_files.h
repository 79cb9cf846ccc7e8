// Where the files of virtual machines are. Each guest is searched for as a machine of its own, whose root is its folder
// under --guestmount; nothing of this machine describes it but by a build id.
#pragma once

#include "binary/binary.h"

struct guest_module {
	/// As in [ext4].
	const char *name;
	uint64_t start, length;
};

typedef struct stint_error *guest_module_taker(void *context, const struct guest_module *module);

/// Calls TAKE for each module in the guest's list of them, if the user gave one. GUEST is its hypervisor's pid.
MUST_USE struct stint_error *binaries_guest_modules(struct binaries *store, int32_t guest, guest_module_taker *take,
						    void *context);

/// Whether --guestmount has a folder for this guest.
bool binaries_guest_is_mounted(struct binaries *store, int32_t guest);
