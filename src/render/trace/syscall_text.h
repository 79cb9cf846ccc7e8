// A system call as `stint trace` shows it: its name, its arguments and its result.
#pragma once

#include "analysis/syscalls/syscall_reader.h"
#include "kernel/bpf/kernel_enums.h"
#include "kernel/calls/object_names.h"
#include "kernel/calls/signatures.h"

enum {
	REMEMBERED_DESCRIPTORS = 64
};

/// Set the first member, and zero the rest.
struct syscall_texts {
	const struct syscall_table *table;
	struct kernel_enums enums;
	struct found_object object;
	struct remembered_descriptor {
		struct text detail, name;
	} descriptors[REMEMBERED_DESCRIPTORS];
};

/// NAME(ARGUMENT: VALUE, ...). As in perf, an argument that is 0 is left out unless that has a meaning.
void text_syscall(struct text *out, struct syscall_texts *texts, const struct traced_syscall *call);

void text_syscall_result(struct text *out, const struct syscall_texts *texts, const struct traced_syscall *call);

/// Between quotes, with C's escapes. Bytes above 127 are escaped too, unless it IS_TEXT.
void text_quoted(struct text *out, struct cursor bytes, bool is_text);

void syscall_texts_release(struct syscall_texts *texts);
