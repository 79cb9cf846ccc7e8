// scripts/lint puts this before each file. clang 14's analyser ignores returns_nonnull, and so would follow paths on
// which a new error is NULL.
#pragma once

#include "base/error.h"

static inline struct stint_error *never_null(struct stint_error *error)
{
	if (!error)
		__builtin_unreachable();
	return error;
}

// The analyser follows calls only so deep, and this is the commonest at the end of a long path.
#define error_no_memory() (error_no_memory() ?: (__builtin_unreachable(), (struct stint_error *)NULL))
#define error_new(...) never_null(error_new(__VA_ARGS__))
#define error_system(...) never_null(error_system(__VA_ARGS__))
#define error_copy(...) never_null(error_copy(__VA_ARGS__))
#define error_cure(...) never_null(error_cure(__VA_ARGS__))
#define error_point_at(...) never_null(error_point_at(__VA_ARGS__))

// NULL stays NULL, and an error stays one.
#define error_within(error, ...)                                                    \
	({                                                                          \
		struct stint_error *within_ = (error);                              \
		within_ ? never_null(error_within(within_, __VA_ARGS__)) : within_; \
	})
