// The names that CPU makers give their events, through libpfm. It is loaded on first use, and may be absent.
//
// libpfm has its own copy of linux/perf_event.h, so no attr appears here.
#pragma once

#include "base/error.h"

struct vendor_encoding {
	uint32_t type;
	uint64_t config, config1, config2;
	/// libpfm's name for the kind of core, or other PMU, on which this encoding means what was asked: skl,
	/// arm_ac53.
	const char *model;
};

/// Whether a model's events are those that every Intel core has, with one encoding.
bool vendor_means_any_core(const char *model);

/// Reads inst_retired.any_p, INST_RETIRED:ANY_P:c=1 or skl::INST_RETIRED. False if libpfm lacks it or is absent.
bool vendor_encode(const char *name, struct vendor_encoding *encoding);

/// The strings last only for the call.
typedef struct stint_error *vendor_visitor(void *context, const char *pmu, const char *name, const char *meaning);

/// Visits each event of this machine's CPU, as event.umask in small letters.
MUST_USE struct stint_error *vendor_visit(vendor_visitor *visit, void *context);

bool vendor_names_available(void);
