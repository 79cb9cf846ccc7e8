// Making errors. Each function takes over the error that it is given and never returns NULL for a failure.
#pragma once

#include "base/macros.h"
#include "stint/error.h"

#define TRY(call)                                    \
	do {                                         \
		struct stint_error *error_ = (call); \
		if (UNLIKELY(error_))                \
			return error_;               \
	} while (0)

/// Fails for want of memory unless an allocation gave a pointer or true.
#define TRY_ALLOC(allocation)                     \
	do {                                      \
		if (UNLIKELY(!(allocation)))      \
			return error_no_memory(); \
	} while (0)

#define MAKES_ERROR __attribute__((returns_nonnull, warn_unused_result, cold))

MAKES_ERROR struct stint_error *error_no_memory(void);
MAKES_ERROR PRINTF_LIKE(2, 3) struct stint_error *error_new(enum stint_error_code code, const char *format, ...);

/// "MESSAGE: what the errno value means", with the code that fits it.
MAKES_ERROR PRINTF_LIKE(2, 3) struct stint_error *error_system(int number, const char *format, ...);

/// Sets what the user can do, in whole sentences.
MAKES_ERROR PRINTF_LIKE(2, 3) struct stint_error *error_cure(struct stint_error *error, const char *format, ...);

/// Another with the same code, message and cure. The caller keeps this one.
MAKES_ERROR struct stint_error *error_copy(const struct stint_error *error);

/// Puts "CONTEXT: " before the message. NULL stays NULL.
MUST_USE PRINTF_LIKE(2, 3) struct stint_error *error_within(struct stint_error *error, const char *format, ...);

/// Keeps the words that the user typed and the place of the mistake in them, for a caret.
MAKES_ERROR struct stint_error *error_point_at(struct stint_error *error, const char *source, size_t column);

/// What error_point_at() was given, or NULL.
const char *error_source(const struct stint_error *error, size_t *column);

DEFINE_OWNED(stint_error)
