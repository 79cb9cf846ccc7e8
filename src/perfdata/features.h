// A recording's feature sections: what its recorder noted of the machine and the events.
#pragma once

#include "perfdata/recording.h"

/// The features of simpleperf and hiperf, which each number theirs from their list of files.
enum {
	SIMPLEPERF_FILES = 128,
	SIMPLEPERF_META = 129,
	SIMPLEPERF_FILE_MESSAGES = 132,
	SIMPLEPERF_LAST_FEATURE = 134,
	HIPERF_FILES = 192,
	HIPERF_LAST_FEATURE = 199
};

/// Keeps a copy of a feature's body, which is in the writer's byte order.
MUST_USE struct stint_error *features_add(struct recording *recording, unsigned feature, const void *body, size_t size);

/// Gives the events the names and groups that the features hold for them.
MUST_USE struct stint_error *features_describe_events(struct recording *recording);

static inline bool has_feature(const struct recording *recording, unsigned feature)
{
	return recording->features[feature].at;
}

/// A cursor at the start of a feature's body. An absent one is empty.
static inline struct cursor feature_body(const struct recording *recording, unsigned feature)
{
	return has_feature(recording, feature) ? recording->features[feature] : cursor_over(NULL, 0);
}

/// Reads a string that is stored with its length. A bad one is an overrun, and gives "".
const char *feature_string(struct cursor *body);

/// The text of a feature that is one string, such as the host name, or NULL.
const char *feature_text(const struct recording *recording, unsigned feature);

/// The PMU that an attr's type stood for on the recording's machine, or NULL.
const char *feature_pmu_name(const struct recording *recording, uint32_t type);

/// The size of a cache line on the recording's machine: a power of two, and 64 if it does not say.
uint64_t feature_line_bytes(const struct recording *recording);

/// "HOSTNAME" and so on; NULL for one that perf does not have.
const char *feature_name(unsigned feature);
