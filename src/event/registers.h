// perf's names for the registers in a sample. MACHINE is uname's word: x86_64, i686, aarch64, armv7l and so on.
#pragma once

#include "base/text.h"

/// The name of a bit in sample_regs_user or sample_regs_intr, or NULL. Both halves of an XMM register have its name.
const char *register_name(const char *machine, unsigned bit);

/// The bits of every general register that the kernel will sample, as for a bare -I. 0 for an unknown machine.
uint64_t registers_general(const char *machine);

/// Reads names between commas, in any letter case.
MUST_USE struct stint_error *registers_parse(const char *machine, const char *names, uint64_t *mask);

/// Appends the name of each register in MASK with a space after it, as for -I?.
void registers_list(const char *machine, uint64_t mask, struct text *out);
