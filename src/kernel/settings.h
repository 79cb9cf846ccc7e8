// The one-line files in /proc and /sys by which the kernel describes itself.
#pragma once

#include "base/text.h"

#include <time.h>

/// A sorted list without repeats.
struct cpu_list {
	VECTOR_OF(int);
};

enum {
	MOST_CPUS = 1 << 16
};

/// Adds the CPUs of a text such as "0-3,8".
MUST_USE struct stint_error *cpu_list_parse(const char *text, struct cpu_list *list);

/// STATE is "online", "present" or "possible".
MUST_USE struct stint_error *cpu_list_of_machine(const char *state, struct cpu_list *list);

bool cpu_list_has(const struct cpu_list *list, int cpu);
void cpu_list_release(struct cpu_list *list);

/// The contents of a small file, without the white space around them, kept in BUFFER. NULL if it cannot be read.
PRINTF_LIKE(2, 3) char *setting_text(struct text *buffer, const char *path_format, ...);

/// The value of the sysctl kernel.NAME, or FALLBACK.
long kernel_setting(const char *name, long fallback);

/// What a time namespace adds to a clock. The kernel's records know nothing of it.
uint64_t time_namespace_offset(clockid_t clock);
