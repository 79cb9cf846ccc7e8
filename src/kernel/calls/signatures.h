// The system calls of an architecture, and how to read their arguments.
#pragma once

#include "base/text.h"
#include "kernel/calls/constants.h"
#include "kernel/calls/shapes.h"
#include "perfdata/traced_syscalls.h"

enum argument_form {
	FORM_HEX,
	/// The next three have 32 bits.
	FORM_BITS,
	FORM_INT,
	FORM_UNSIGNED,
	FORM_LONG,
	FORM_SIZE,
	FORM_OCTAL,
	/// An int for which 0 is as good as any other.
	FORM_NUMBER,
	FORM_PID,
	FORM_DESCRIPTOR,
	/// A descriptor, or AT_FDCWD.
	FORM_FOLDER,
	/// Bytes that are read or written, which are private.
	FORM_DATA,
	FORM_CONSTANTS,
	FORM_ENUM,
	/// Of setsockopt(), whose meaning hangs on the argument before.
	FORM_SOCKET_OPTION,
};

struct syscall_argument {
	/// Ends with ": ".
	char label[24];
	uint8_t label_length;
	/// Of enum argument_form, and enum syscall_detail_kind.
	uint8_t form, detail;
	const struct constant_set *constants;
	/// For FORM_ENUM: its name in the kernel's BTF, up to a space or a newline.
	const char *enum_name;
};

struct syscall {
	/// Empty if the number is unknown.
	char name[32];
	uint8_t argument_count, result_form;
	bool never_returns;
	struct syscall_argument arguments[SYSCALL_ARGUMENTS];
};

struct syscall_table {
	/// The last stands for all higher numbers.
	struct syscall calls[CALL_NUMBERS];
};

/// MACHINE is as uname() has it, or NULL for that of the build. Free the table with free().
MUST_USE struct stint_error *syscall_table_new(const char *machine, struct syscall_table **out);

static inline const struct syscall *syscall_of(const struct syscall_table *table, uint64_t number)
{
	return &table->calls[MIN(number, CALL_NUMBERS - 1)];
}

/// One that the table lacks is syscall_N, or compat_syscall_N.
void text_syscall_name(struct text *out, const struct syscall_table *table, unsigned number);

/// Private.
extern const char syscall_signatures[];
const char *arm64_call_name(size_t number);
