// Probes and ranges of lines as the user writes them, in perf's syntax. Nothing here looks at a program.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

enum {
	/// The kernel's limits.
	LONGEST_EVENT_NAME = 63,
	LONGEST_ARGUMENT_NAME = 32,
	MOST_PROBE_ARGUMENTS = 128,
	MOST_ARGUMENT_STEPS = 12,
};

/// FUNCTION[@FILE][:LINE|+OFFSET|%return|;PATTERN], FILE:LINE, FILE;PATTERN, an address or a marker.
struct probe_point {
	const char *typed;
	/// Each may be NULL. The function may be a glob, as may both parts of a marker.
	const char *function, *file, *pattern, *provider, *marker;
	/// With a function, it counts from the line of that one's name, and 0 is its entry.
	uint32_t line;
	uint64_t offset;
	/// The offset is an address in the file, as it was linked.
	bool is_address;
	bool is_return;
};

struct argument_step {
	enum {
		STEP_MEMBER,
		STEP_ARROW,
		STEP_INDEX,
	} kind;
	const char *member;
	int32_t index;
};

/// [NAME=]VALUE[:TYPE][@user]
struct probe_argument {
	const char *typed;
	/// Either may be NULL.
	const char *name, *type;
	enum {
		/// A variable, or $retval, and then its steps.
		ARGUMENT_VARIABLE,
		/// In the kernel's own syntax, as %di and +8(%sp) are.
		ARGUMENT_RAW,
		/// $params and $vars.
		ARGUMENT_PARAMETERS,
		ARGUMENT_LOCALS,
	} kind;
	const char *value;
	struct argument_step steps[MOST_ARGUMENT_STEPS];
	size_t step_count;
	bool is_user_memory;
};

/// A zeroed one is empty.
struct probe_request {
	/// Either may be NULL.
	const char *group, *event;
	struct probe_point point;
	VECTOR(struct probe_argument) arguments;
	struct arena arena;
};

MUST_USE struct stint_error *probe_request_parse(const char *text, struct probe_request *request);

/// FUNCTION[@FILE][:FIRST[+COUNT|-LAST]] or FILE[:FIRST[+COUNT|-LAST]]. The point's line is FIRST. LAST is UINT32_MAX
/// if the range is open.
MUST_USE struct stint_error *probe_range_parse(const char *text, struct probe_request *request, uint32_t *last);

void probe_request_release(struct probe_request *request);

/// Whether the kernel takes it as the name of a group, an event or an argument.
bool is_probe_name(const char *name, size_t longest);

/// Makes such a name of any text. NULL if there is no memory.
char *probe_name_of(struct arena *arena, const char *text, size_t longest);
