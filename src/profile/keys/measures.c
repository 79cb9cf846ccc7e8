// The measures: what the samples of a row add up to.
#include "profile/keys/key.h"

static uint64_t children_of(const struct measures *measures)
{
	return measures->children;
}

static uint64_t period_of(const struct measures *measures)
{
	return measures->self.period;
}

static uint64_t kernel_period_of(const struct measures *measures)
{
	return measures->in_kernel;
}

static uint64_t user_period_of(const struct measures *measures)
{
	return measures->in_user;
}

static uint64_t samples_of(const struct measures *measures)
{
	return measures->self.samples;
}

const struct column children_measure = { "overhead_children", "Children", TOPIC_MEASURES, .measure = children_of };
const struct column overhead_measure = { "overhead", "Overhead", TOPIC_MEASURES, .measure = period_of };
const struct column kernel_overhead_measure = { "overhead_sys", "sys", TOPIC_MEASURES, .measure = kernel_period_of };
const struct column user_overhead_measure = { "overhead_us", "usr", TOPIC_MEASURES, .measure = user_period_of };
const struct column samples_measure = { "sample", "Samples", TOPIC_MEASURES, .measure = samples_of, .is_count = true };
const struct column period_measure = { "period", "Period", TOPIC_MEASURES, .measure = period_of, .is_count = true };
