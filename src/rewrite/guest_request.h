// One guest's recording that is to be merged into its host's, as --guest-data gives it.
#pragma once

#include "base/error.h"

struct guest_request {
	char *path;
	/// Of its hypervisor.
	int32_t pid;
	/// Its cycle counter is the host's, times the scale, plus the offset.
	bool has_offset, has_scale;
	uint64_t offset;
	long double scale;
	/// Another user may own it.
	bool any_owner;
};

/// Reads PATH,PID[,OFFSET[,SCALE]]. The caller frees the path, also after a failure.
MUST_USE struct stint_error *guest_request_parse(const char *text, struct guest_request *request);
