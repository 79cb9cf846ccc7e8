// Registers by the names that the kernel's probes have for them. MACHINE is EM_X86_64 and so on.
#pragma once

#include "base/error.h"

#include <elf.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

/// "%di" for its DWARF number, or NULL for one that a probe cannot read.
const char *register_of_number(uint16_t machine, uint64_t number);

/// For any of an assembler's names without its %, such as edi, r8d and w0. NULL if there is none.
const char *register_of_name(uint16_t machine, const char *name, size_t length);

/// The one that has a function's argument at its entry, counted from 0, or NULL.
const char *register_of_argument(uint16_t machine, size_t index);

/// Fails if an argument in the kernel's syntax names a register that the kernel does not know.
MUST_USE struct stint_error *registers_check(uint16_t machine, const char *value);
