// The names of arm64's system calls, on any machine: it has the kernel's generic table, with these options.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
#define __ARCH_WANT_RENAMEAT
#define __ARCH_WANT_NEW_STAT
#define __ARCH_WANT_SET_GET_RLIMIT
#define __ARCH_WANT_SYS_CLONE3
#define __ARCH_WANT_MEMFD_SECRET
// NOLINTEND(*-reserved-identifier,cert-dcl*)
#include <asm-generic/unistd.h>

#ifndef ONLY_NUMBERS
#include <stddef.h>

// Its header would bring this machine's own numbers.
const char *arm64_call_name(size_t number);

const char *arm64_call_name(size_t number)
{
	static const char names[][32] = {
#define CALL(name) [__NR_##name] = #name,
#include "kernel/calls/arm64_call_list.h"
	};
	return number < sizeof(names) / sizeof(*names) ? names[number] : "";
}
#endif
