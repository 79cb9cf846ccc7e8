// The tables of `stint trace -s`: perf's, with two percentiles after its columns.
#pragma once

#include "analysis/syscalls/syscall_sums.h"
#include "render/trace/trace.h"

/// It puts the sums in order, so nothing can be added to them afterwards.
void text_trace_summary(struct text *out, struct syscall_sums *sums, const struct syscall_table *table,
			const struct trace_style *style);
