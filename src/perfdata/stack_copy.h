// What --call-graph auto does to a sample: first it drops the unused part of the copy of the stack, and later it puts
// a call chain in place of the copy.
#pragma once

#include "base/text.h"
#include "perfdata/sample.h"

/// Makes an attr describe samples that have been unwound. KEEP_REGISTERS is for a user who asked for them.
void attr_drop_stack_copies(struct perf_event_attr *attr, bool keep_registers);

/// Appends the sample with no more than the first MOST bytes of its copy, which then counts as full if it was longer.
void encode_with_short_copy(const struct sample *sample, const struct sample_extras *extras, size_t most,
			    struct text *out);

/// Appends the sample as attr_drop_stack_copies() describes it, with CHAIN for its own.
void encode_with_chain(const struct sample *sample, const struct sample_extras *extras, struct words chain,
		       bool keep_registers, struct text *out);
