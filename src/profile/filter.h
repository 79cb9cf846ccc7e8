// Applies a filter to a profile, where what it hides still counts towards the whole.
#pragma once

#include "profile/keys/key.h"
#include "stream/filter.h"

/// What a profile must tell apart for the filter to be applied to it; of enum detail.
static inline unsigned filter_details(const struct filter *filter)
{
	return (filter->comms.count ? DETAIL_COMM : 0) | (filter->pids.count ? DETAIL_PROCESS : 0) |
	       (filter->tids.count ? DETAIL_THREAD : 0) | (filter->shown_cpus.count ? DETAIL_CPU : 0);
}

static inline bool filter_shows_context(const struct filter *filter, const struct context_key *context)
{
	if (filter->parallelisms.count &&
	    !ranges_allow(&filter->parallelisms, key_trait(&parallelism_key, context).number))
		return false;
	if (!ranges_allow(&filter->shown_cpus, (uint32_t)context->cpu) ||
	    (filter->only_with_parent && !key_trait(&parent_key, context).bytes))
		return false;
	return filter_shows_task(filter, &(struct task){ context->pid, context->tid, context->comm,
							 .machine_pid = context->machine_pid, .vcpu = context->vcpu });
}
