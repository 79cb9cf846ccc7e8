// Which fields `script` prints for each event: perf's defaults, as changed by -F.
#pragma once

#include "perfdata/recording.h"

/// In the order in which they are printed.
enum script_field {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_MISC = 1 << 4,
	FIELD_TIME = 1 << 5,
	FIELD_PERIOD = 1 << 6,
	FIELD_EVENT = 1 << 7,
	FIELD_TRACE = 1 << 8,
	FIELD_ADDR = 1 << 9,
	FIELD_DATA_SOURCE = 1 << 10,
	FIELD_WEIGHT = 1 << 11,
	FIELD_INSTRUCTION_LATENCY = 1 << 12,
	FIELD_RETIRE_LATENCY = 1 << 13,
	FIELD_CGROUP = 1 << 14,
	FIELD_IP = 1 << 15,
	FIELD_SYMBOL = 1 << 16,
	FIELD_SYMBOL_OFFSET = 1 << 17,
	FIELD_FILE = 1 << 18,
	FIELD_FILE_OFFSET = 1 << 19,
	FIELD_INTERRUPT_REGISTERS = 1 << 20,
	FIELD_USER_REGISTERS = 1 << 21,
	FIELD_BRANCHES = 1 << 22,
	FIELD_BRANCH_SYMBOLS = 1 << 23,
	FIELD_BRANCH_OFFSETS = 1 << 24,
	FIELD_PHYSICAL_ADDRESS = 1 << 25,
	FIELD_DATA_PAGE_SIZE = 1 << 26,
	FIELD_CODE_PAGE_SIZE = 1 << 27,
	FIELD_LINE = 1 << 28,
	/// These two come before all others, on the lines of guests alone.
	FIELD_MACHINE = 1 << 29,
	FIELD_VCPU = 1 << 30,
};

/// These come before the address. An enum has no room for them.
#define FIELD_OBJECT BIT(31)
#define FIELD_WAKER BIT(32)
/// This follows the event's name.
#define FIELD_FLAGS BIT(33)
/// These come last.
#define FIELD_INSTRUCTION_LENGTH BIT(34)
#define FIELD_INSTRUCTION BIT(35)
#define FIELD_SOURCE_CODE BIT(36)
#define FIELD_METRIC BIT(37)

enum event_class {
	CLASS_HARDWARE,
	CLASS_SOFTWARE,
	CLASS_TRACEPOINT,
	CLASS_RAW,
	CLASS_BREAKPOINT,
	CLASS_OTHER,
	CLASS_END,
};

/// What -F has said so far. A zeroed one has said nothing.
struct field_choice {
	struct {
		/// The defaults are gone: `added` is all there is.
		bool replaced;
		uint64_t added, removed;
	} classes[CLASS_END];
};

/// Takes one -F: "[TYPE:]FIELD,..." or "[TYPE:]+FIELD,-FIELD".
MUST_USE struct stint_error *field_choice_parse(struct field_choice *choice, const char *text);

/// Of enum wait_need.
unsigned field_choice_needs_of_waits(const struct field_choice *choice);

/// The fields of an event's lines, as a set of enum script_field; 0 if it is not printed. A field that the samples lack
/// is dropped if it is a default, and is an error if it was asked for.
MUST_USE struct stint_error *fields_for_event(const struct field_choice *choice, const struct recording *recording,
					      const struct recorded_event *event, bool chains, uint64_t *fields);
