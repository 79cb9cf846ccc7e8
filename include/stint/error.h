// How libstint reports failure: a function that can fail returns NULL on success, or an error that the caller frees.
//
// An error never changes, so any thread may read it. Later releases may add codes.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define STINT_PUBLIC __attribute__((visibility("default")))
#define STINT_FALLIBLE __attribute__((visibility("default"), warn_unused_result))

enum stint_error_code {
	STINT_ERROR_NO_MEMORY = 1,
	/// The caller asked for something that makes no sense.
	STINT_ERROR_USAGE,
	STINT_ERROR_NOT_FOUND,
	STINT_ERROR_DENIED,
	/// This kernel, machine or build cannot do it.
	STINT_ERROR_UNSUPPORTED,
	/// A file is not what it claims to be.
	STINT_ERROR_DAMAGED,
	/// A documented limit was passed.
	STINT_ERROR_LIMIT,
	/// Whoever read the output has gone.
	STINT_ERROR_CLOSED,
	/// Any other failure of a system call.
	STINT_ERROR_SYSTEM,
};

struct stint_error;

STINT_PUBLIC enum stint_error_code stint_error_code(const struct stint_error *error);

/// What went wrong, without a final full stop. It may quote names from a recording, so escape it for a terminal.
STINT_PUBLIC const char *stint_error_message(const struct stint_error *error);

/// What the user can do about it, in whole sentences, or NULL.
STINT_PUBLIC const char *stint_error_cure(const struct stint_error *error);

/// Accepts NULL.
STINT_PUBLIC void stint_error_free(struct stint_error *error);

#ifdef __cplusplus
}
#endif
