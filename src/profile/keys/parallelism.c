// The key `parallelism`: how many threads were running. And latency, in which a sample weighs its period over that.
#include "profile/keys/key.h"

static uint64_t extract_parallelism(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	return sample->window->parallelism[sample->seen->entry - sample->window->entries.items];
}

static uint64_t latency_of(const struct measures *measures)
{
	return measures->latency;
}

static uint64_t children_latency_of(const struct measures *measures)
{
	return measures->children_latency;
}

const struct column parallelism_key = { "parallelism", "Parallelism", .extract = extract_parallelism,
					.is_right_aligned = true };

#define LATENCY "Latency", TOPIC_MEASURES, .trait_of = &parallelism_key
const struct column latency_measure = { "latency", LATENCY, .measure = latency_of };
const struct column children_latency_measure = { "latency_children", LATENCY, .measure = children_latency_of,
						 .least_width = 7 };
