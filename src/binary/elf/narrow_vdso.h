// The vdso that the running kernel gives to 32-bit x86 programs. It is in no file, and not in our own process.
#pragma once

#include "base/build_id.h"

/// As perf calls it in a recording's table of build ids. Its mappings are called [vdso] like any other.
#define NARROW_VDSO_NAME "[vdso32]"

static inline bool is_narrow_address(uint64_t address)
{
	return address <= (uint64_t)UINT32_MAX + 1;
}

/// A descriptor of a copy, or -1 where there is none or the kernel does not hand it out.
int narrow_vdso_open(void);

/// Its size is 0 in those cases.
struct build_id narrow_vdso_build_id(void);
