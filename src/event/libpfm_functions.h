// What vendor.c takes from libpfm, through base/linkage.h.
#pragma once

#include <perfmon/pfmlib_perf_event.h>

#define LIBPFM_LIBRARY "libpfm.so.4"
// clang-format off
#define LIBPFM_FUNCTIONS(X) \
	X(pfm_initialize) X(pfm_get_os_event_encoding) X(pfm_get_pmu_info) X(pfm_get_event_info) \
	X(pfm_get_event_next) X(pfm_get_event_attr_info)
// clang-format on
