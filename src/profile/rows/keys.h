// The columns of a report: the keys that tell rows apart, and the measures that are summed in them.
#pragma once

#include "profile/profile.h"

enum column {
	COLUMN_CHILDREN,
	COLUMN_OVERHEAD,
	COLUMN_KERNEL_OVERHEAD,
	COLUMN_USER_OVERHEAD,
	COLUMN_SAMPLES,
	COLUMN_PERIOD,

	// Keys of the frame.
	COLUMN_FILE,
	COLUMN_SYMBOL,
	COLUMN_SYMBOL_OFFSET,
	COLUMN_ADDRESS,
	COLUMN_LINE,
	COLUMN_LINE_FILE,
	COLUMN_TARGET_FILE,
	COLUMN_TARGET_SYMBOL,
	COLUMN_TARGET_ADDRESS,

	// Keys of the context.
	COLUMN_COMM,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_PROCESS,
	COLUMN_CPU,
	COLUMN_TIME,
	COLUMN_STATE,
	COLUMN_CGROUP,
	COLUMN_TRACE,
	COLUMN_SOURCE_FILE,
	COLUMN_SOURCE_SYMBOL,
	COLUMN_SOURCE_ADDRESS,
	COLUMN_MISPREDICTED,
	COLUMN_ABORTED,
	COLUMN_IN_TRANSACTION,
	COLUMN_BRANCH_CYCLES,
	COLUMN_DATA_FILE,
	COLUMN_DATA_SYMBOL,
	COLUMN_PHYSICAL_ADDRESS,
	COLUMN_DATA_PAGE_SIZE,
	COLUMN_CODE_PAGE_SIZE,
	COLUMN_MEMORY_LEVEL,
	COLUMN_SNOOP,
	COLUMN_TLB,
	COLUMN_LOCKED,
	COLUMN_BLOCKED,
	COLUMN_LOCAL_WEIGHT,
	COLUMN_WEIGHT,
	COLUMN_LOCAL_INSTRUCTION_LATENCY,
	COLUMN_INSTRUCTION_LATENCY,
	COLUMN_LOCAL_RETIRE_LATENCY,
	COLUMN_RETIRE_LATENCY,
	COLUMN_MACHINE,
	COLUMN_VCPU,
	COLUMN_END,
};

static inline bool is_measure(enum column column)
{
	return column < COLUMN_FILE;
}

static inline bool is_frame_key(enum column column)
{
	return column >= COLUMN_FILE && column < COLUMN_COMM;
}

/// Each column at most once.
struct columns {
	enum column items[COLUMN_END];
	size_t count;
};

bool columns_have(const struct columns *columns, enum column column);
void columns_add(struct columns *columns, enum column column);

/// Adds the columns that a list of perf's names, or their beginnings, stands for.
MUST_USE struct stint_error *columns_parse(struct columns *columns, const char *names);

/// What a profile must tell apart to have these columns; of enum detail.
unsigned columns_details(const struct columns *columns);

const char *column_name(enum column column);
const char *column_title(enum column column);

/// What a row stands for.
struct subject {
	const struct context_key *context;
	const struct frame *frame;
	/// As in perf, a frame without a symbol is known by its address in a call chain, and by its offset as a leaf.
	bool in_chain;
	/// Its file is shown by its path, so one of the same name in another folder is another.
	bool by_path;
};

static inline const char *subject_file(const struct subject *subject, const struct binary *binary)
{
	return subject->by_path ? binary_identity(binary)->path : binary_short_name(binary);
}

/// The frame that a key of a file, symbol or address is about.
static inline const struct frame *subject_frame(const struct subject *subject, enum column key)
{
	return is_frame_key(key) ? subject->frame : &subject->context->other;
}

/// Subjects with equal values share a row. Rows are in the order of their names, and then of their numbers.
struct key_value {
	uint64_t number;
	uintptr_t name;
};

/// The cases that key_value() does not settle inline.
struct key_value rare_key_value(enum column key, const struct subject *subject);

static inline struct key_value function_value(const struct frame *frame, bool in_chain)
{
	return frame->symbol ? (struct key_value){ 0, (uintptr_t)frame->symbol }
			     : (struct key_value){ in_chain ? frame->key.address : frame->key.offset, frame->key.mode };
}

/// For a key of a symbol, the number is the address that is shown if there is none.
static inline struct key_value key_value(enum column key, const struct subject *subject)
{
	if (key == COLUMN_SYMBOL)
		return function_value(subject->frame, subject->in_chain);
	if (key == COLUMN_FILE && subject->frame->key.binary)
		return (struct key_value){ 0, (uintptr_t)subject_file(subject, subject->frame->key.binary) };
	if (key == COLUMN_COMM && subject->context->comm)
		return (struct key_value){ 0, (uintptr_t)subject->context->comm };
	return rare_key_value(key, subject);
}

/// The order of two values' names, which depends on nothing but what the recording says.
int key_compare_names(enum column key, const struct subject *a, const struct subject *b);
