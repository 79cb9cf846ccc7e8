// The flags of `top`. Most are those of `record` or of `report`.
#pragma once

#include "cli/flags/record_flags.h"
#include "cli/flags/report_flags.h"

struct top_flags {
	struct record_flags record;
	struct report_flags report;
	uint64_t delay_ns;
	/// 0 for as many as fit, and for no end.
	unsigned entries, iterations;
	/// The function whose code the browser is to open, once it has samples, or NULL.
	const char *annotated;
	bool zero;
};

MUST_USE struct stint_error *top_flags_parse(char **argv, struct top_flags *flags);
void top_flags_release(struct top_flags *flags);
